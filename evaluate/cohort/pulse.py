"""What one pulse of admixture predicts, and whether a cohort agrees."""

import numpy as np

from laibench.core.arrays import FloatArray
from laibench.core.sites import Sites
from laibench.core.special import gamma_tail

_MOST_PLACES = 400
# The variance may be this many times that expected, for what the theory leaves out.
_TOLERANCE = 1.25


def founder_sharing(sites: Sites, generations: float) -> float:
    """The chance that two random `sites` of a haplotype come from the same founder."""
    at = np.linspace(0, len(sites) - 1, min(len(sites), _MOST_PLACES)).astype(int)
    morgans = np.abs(np.subtract.outer(sites.cm[at], sites.cm[at])) / 100
    linked = np.equal.outer(sites.chromosome[at], sites.chromosome[at])
    # By Haldane's function, for each of the meioses after the first.
    return float(np.mean(((1 + linked * np.exp(-2 * morgans)) / 2) ** (generations - 1)))


def excess_variance(shares: FloatArray, errors: FloatArray, sharing: float) -> tuple[float, float]:
    """Whether people's shares of some ancestry vary more than one pulse allows.

    The date follows the mean rate of ancestry change, and this variance the mean of its inverse.
    So several pulses, lasting migration, or groups with different histories all leave an excess.

    Parameters
    ----------
    shares, errors
        The people's proportions, and errors typical of them. Both have a column an ancestry.
    sharing
        `founder_sharing` at the most recent date that the data allow, where it is greatest.

    Returns
    -------
    For the ancestry that departs most: the chance of so great a variance in any of them after one
    pulse, and its ratio to that expected.
    """
    mean, people = shares.mean(axis=0, dtype=float), len(shares)
    spread = (mean * (1 - mean)).clip(1e-6)
    expected = spread / 2 * sharing + np.square(errors).mean(axis=0)
    excess = shares.var(axis=0, ddof=1, dtype=float) / expected
    # A rare source's shares have the long tail of a gamma variable, and so a noisy variance.
    kurtosis = (6 * expected / spread**2).clip(max=people)
    shape = people / (2 + kurtosis)
    chances = len(mean) * np.vectorize(gamma_tail)(shape, shape * excess / _TOLERANCE)
    worst = np.lexsort((-excess, chances))[0]
    return float(chances[worst]), float(excess[worst])


def tracts_longer_than(
    cm: FloatArray, share: float, generations: float, lengths_cm: FloatArray
) -> FloatArray:
    """A person's expected number of one source's tracts over each length, on these chromosomes."""
    rate = (generations - 1) * (1 - share) / 100
    room = np.subtract.outer(lengths_cm, cm)
    starts = np.where(room > 0, 1 + rate * room, 0).sum(axis=0)
    return np.asarray(2 * share * np.exp(-rate * cm) * starts)
