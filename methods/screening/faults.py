"""Genotypes that cannot be what they claim: filled with REF, or with 0 and 1 exchanged.

A person's genotypes are counted by the frequency that their populations give ALT. People of any
population, however distant or inbred, stray from those frequencies smoothly and by way of
heterozygotes. Filling gives 0/0 whatever the frequency, and exchanging gives the rare homozygote
without the heterozygotes. Each explanation is fitted by maximum likelihood on a grid.
"""

from functools import cache

import numpy as np

from laibench.core.arrays import FloatArray, IntArray
from laibench.methods.screening.flags import EXCHANGED, FILLED
from laibench.methods.screening.residuals import FREQUENCY_BINS

FAULTS = (FILLED, EXCHANGED)

# The shares of sites that a fault may touch. Less cannot be told from drift.
_SHARES = np.array([0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
# Where ALT is common, the most distant population keeps well over this share of it.
_COMMON, _LEAST_ALT_KEPT = 0.15, 0.55
_GENOTYPE_ERROR = 0.001
_FREQUENCIES = (np.arange(FREQUENCY_BINS) + 0.5) / FREQUENCY_BINS
# What a fault must gain in log-likelihood: on the whole genome and on any one chromosome; for each
# marker, since the grid only approximates real people; and for each marker of a lone person.
_GENOME_MARGIN, _CHROMOSOME_MARGIN = 8, 30
_MARKER_MARGIN, _LONE_MARKER_MARGIN = 0.002, 0.006


def _genotype_chances(
    divergence: FloatArray, target: FloatArray, inbreeding: FloatArray
) -> FloatArray:
    """For every combination, shape (combinations, bins, 3).

    A distant population's frequencies have moved a share `divergence` of the way to `target`.
    """
    moved, toward, inbred = (a.reshape(-1, 1) for a in np.meshgrid(divergence, target, inbreeding))
    p = _FREQUENCIES + moved * (toward - _FREQUENCIES)
    heterozygous = 2 * p * (1 - p) * (1 - inbred)
    return np.stack([1 - p - heterozygous / 2, heterozygous, p - heterozygous / 2], axis=-1)


@cache
def _log_chances() -> list[FloatArray]:
    """Of sound genotypes, then of each fault: shape (bins × 3, points of its grid)."""
    sound = _genotype_chances(
        np.linspace(-0.04, 0.64, 18), np.linspace(0.1, 0.9, 5), np.linspace(-0.1, 1, 12)
    )
    near = _genotype_chances(
        np.array([-0.03, 0, 0.05, 0.15]), np.array(0.5), np.array([0, 0.1, 0.25])
    )
    share, is_major = _SHARES.reshape(-1, 1, 1, 1), _FREQUENCIES[:, None] > 0.5
    filled = near + share * ([1, 0, 0] - near)
    # Anywhere, or where coding by the major or the minor allele has replaced REF and ALT.
    exchanged = [near + share * at * (near[..., ::-1] - near) for at in (1, is_major, ~is_major)]
    return [
        np.log(np.clip(chances, 0, 1) + _GENOTYPE_ERROR).reshape(-1, 3 * FREQUENCY_BINS).T
        for chances in (sound, filled, np.array(exchanged))
    ]


def _alt_shortfall(spectrum: FloatArray) -> FloatArray:
    """The Poisson log-likelihood against having so few ALT alleles where they are common.

    On few sites, the grid can put a lack of ALT down to inbreeding. This cannot.
    """
    common = spectrum[..., _FREQUENCIES > _COMMON, :]
    seen = common.sum(axis=-2) @ np.arange(3)
    fewest = _LEAST_ALT_KEPT * common.sum(axis=-1) @ (2 * _FREQUENCIES[_FREQUENCIES > _COMMON])
    return np.where(seen < fewest, fewest - seen + seen * np.log(seen.clip(1) / fewest.clip(1)), 0)


def fault_evidence(spectrum: IntArray) -> tuple[FloatArray, FloatArray]:
    """The evidence for each fault, from counts of shape (people, regions, bins, 3).

    Returns
    -------
    The gain in log-likelihood over sound genotypes, shape (people, 1 + regions, faults), and the
    markers behind it, shape (people, 1 + regions). The whole genome comes first.
    """
    counts = spectrum.reshape(*spectrum.shape[:2], -1).astype(float)
    counts = np.concatenate([counts.sum(axis=1, keepdims=True), counts], axis=1)
    fits = [
        [(rows @ grid).max(axis=1) for grid in _log_chances()] for rows in counts.swapaxes(0, 1)
    ]
    by_person = np.transpose(fits, (2, 0, 1))
    gains = by_person[..., 1:] - by_person[..., :1]
    gains[..., 0] = np.maximum(
        gains[..., 0], _alt_shortfall(counts.reshape(*gains.shape[:2], -1, 3))
    )
    return gains, counts.sum(axis=2)


def faults_shown(gains: FloatArray, markers: FloatArray, people: int) -> IntArray:
    """The number of the fault in each region, or -1, when it is seen in so many `people`."""
    margin = np.where(np.arange(markers.shape[-1]) == 0, _GENOME_MARGIN, _CHROMOSOME_MARGIN)
    margin = margin + markers * (_MARKER_MARGIN + _LONE_MARKER_MARGIN / np.sqrt(people))
    return np.where(gains.max(axis=-1) > margin, gains.argmax(axis=-1), -1)
