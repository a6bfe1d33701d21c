"""Stretches in which a haplotype has no data, and so gets no calls."""

import numpy as np

from laibench.core.arrays import FloatArray, IntArray, slices, sum_by
from laibench.core.genotypes import Genotypes, unpack
from laibench.core.windows import Windows

# Scattered missing genotypes are bridged: at a rate of 80%, under 1 site in 10,000 starts this run.
_SHORTEST_GAP = 40
# With less than this share of its sites called, a window or a chromosome would be guesswork.
LEAST_CALLED = 0.2
_CELLS_AT_ONCE = 2**22


def find_gaps(chromosome: Genotypes) -> IntArray:
    """Rows of haplotype, first site and stop site, in order, for one chromosome's genotypes."""
    sites, found = len(chromosome.sites), [np.zeros((0, 3), np.int64)]
    if chromosome.missing_bits is None:
        return found[0]
    for batch in slices(len(chromosome.missing_bits), _CELLS_AT_ONCE // sites + 1):
        missing = unpack(chromosome.missing_bits[batch], slice(0, sites)).view(bool)
        row, edge = np.nonzero(np.diff(missing, axis=1, prepend=False, append=False))
        runs = np.column_stack([row[::2], edge[::2], edge[1::2]])
        runs = runs[runs[:, 2] - runs[:, 1] >= _SHORTEST_GAP]
        outside = sites - np.bincount(runs[:, 0], runs[:, 2] - runs[:, 1], len(missing))
        called = sites - np.count_nonzero(missing, axis=1)
        empty = np.flatnonzero(called < np.maximum(LEAST_CALLED * outside, 1))
        whole = np.column_stack([empty, 0 * empty, 0 * empty + sites])
        found.append(replace_gaps(runs, whole) + np.array([batch.start, 0, 0]))
    return np.concatenate(found)


def replace_gaps(gaps: IntArray, wider: IntArray) -> IntArray:
    """One chromosome's `gaps`, with those of `wider` in place of their haplotypes' own."""
    return in_order(np.concatenate([gaps[~np.isin(gaps[:, 0], wider[:, 0])], wider]))


def in_order(gaps: IntArray) -> IntArray:
    """Sorted by haplotype and site."""
    return np.asarray(gaps[np.lexsort((gaps[:, 1], gaps[:, 0]))])


def sites_with_data(windows: Windows, gaps: IntArray, people: int) -> FloatArray:
    """How many of each window's sites lie outside the gaps, shape (people, 2, windows)."""
    row, shape = gaps[:, 0], (2 * people, len(windows))
    lost = np.zeros(shape)
    # A gap is everything from its first site on, less everything from its stop on.
    for sign, site in ((1, gaps[:, 1]), (-1, gaps[:, 2])):
        window = np.searchsorted(windows.starts, site, side="right") - 1
        reached = sum_by(np.ones(len(row)), shape, row, window).cumsum(axis=1)
        lost += sign * (
            reached * windows.sizes - sum_by(site - windows.starts[window], shape, row, window)
        )
    return np.asarray(windows.sizes - lost).reshape(people, 2, -1)
