"""A linear discriminant on the alleles around each window's middle.

Copying follows a haplotype's few nearest donors. Where populations parted long ago and have been
large since, much of what tells them apart lies instead in small shifts of common alleles.
"""

import numpy as np

from laibench.core.arrays import Arrays, FloatArray
from laibench.core.fst import allele_counts
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.windows import Windows

# The sites around a middle, and the ridge that keeps their linkage matrix invertible.
_SITES, _RIDGE = 48, 0.045
# Linkage is measured on about this many people.
_PEOPLE_FOR_LINKAGE = 400
# A normal tail overstates how surely a population can be ruled out.
_LEAST_SCORE = -6


def _spans(windows: Windows) -> list[slice]:
    width = min(_SITES, len(windows.sites))
    starts = (windows.middles - width // 2).clip(0, len(windows.sites) - width)
    return [slice(start, start + width) for start in starts.tolist()]


def fit_discriminant(panel: Panel, windows: Windows) -> Arrays:
    """`slopes` (windows, sites, K) and `offsets` (windows, K), from one complete chromosome."""
    frequency = allele_counts(panel)[0] / (2 * panel.sizes[:, None])
    sample = panel.take_people(
        np.arange(0, len(panel.population), len(panel.population) // _PEOPLE_FOR_LINKAGE + 1)
    )
    population, slopes, offsets = np.repeat(sample.population, 2), [], []
    for span in _spans(windows):
        means = frequency[:, span].astype(np.float32)
        residuals = sample.genotypes.alleles(span) - means[population]
        linkage = residuals.T @ residuals / len(residuals)
        centre = means.mean(axis=0)
        slope = np.linalg.solve(linkage + _RIDGE * np.eye(len(linkage)), (means - centre).T)
        slopes.append(slope)
        offsets.append(-((means + centre).T * slope).sum(axis=0) / 2)
    return {"slopes": np.array(slopes, np.float32), "offsets": np.array(offsets, np.float32)}


def discriminant_scores(fitted: Arrays, windows: Windows, query: Genotypes) -> FloatArray:
    """Log-likelihoods of complete haplotypes, shape (people, windows, 2, K)."""
    scores = np.stack(
        [
            query.alleles(span) @ slope + offset
            for span, slope, offset in zip(
                _spans(windows), fitted["slopes"], fitted["offsets"], strict=True
            )
        ]
    )
    floored = np.log(np.exp(scores - scores.max(axis=2, keepdims=True)) + np.exp(_LEAST_SCORE))
    by_person = floored.reshape(len(windows), len(query), 2, -1).swapaxes(0, 1)
    return np.ascontiguousarray(by_person, np.float16)
