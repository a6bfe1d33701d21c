"""A linear discriminant on the alleles around each window's middle.

Copying follows a haplotype's few nearest donors. Where populations parted long ago and have been
large since, much of what tells them apart lies instead in small shifts of common alleles.
"""

from typing import Any

import numpy as np

from laibench.core.arrays import Arrays, FloatArray, IntArray, UIntArray, slices
from laibench.core.fst import allele_counts
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.methods.simd import LANES, bits_set, lanes, padded, splat
from laibench.runtime.jit import kernel
from laibench.runtime.parallel import parallel_map

# The sites around a middle, and the ridge that keeps their linkage matrix invertible.
_SITES, _RIDGE = 48, 0.045
# A normal tail overstates how surely a population can be ruled out.
_LEAST_SCORE = -6
_WINDOWS_AT_ONCE = 8 * LANES


def _spans(windows: Windows) -> tuple[IntArray, int]:
    """The first site of each window's span, and the width of all."""
    width = min(_SITES, len(windows.sites))
    return (windows.middles - width // 2).clip(0, len(windows.sites) - width), width


@kernel
def _carriers(bits: UIntArray, first: int, stop: int) -> UIntArray:
    """Who has ALT at the sites `first:stop`, in words of 64 haplotypes: shape (sites, words)."""
    low, high = first >> 3, (stop + 7) >> 3
    words = np.zeros(((len(bits) + 63) >> 6, high - low, 8), np.uint64)
    for haplotype in range(len(bits)):
        row, place = words[haplotype >> 6], np.uint64(haplotype & 63)
        for byte, value in enumerate(bits[haplotype, low:high]):
            for bit in range(8):
                row[byte, bit] |= np.uint64((value >> bit) & 1) << place
    return words.reshape(len(words), -1)[:, first & 7 :].T.copy()


@kernel
def _solve(matrix: Any, sides: Any) -> None:
    """Solve in place for each row of `sides`, by LDL' on the lower triangle: a system a lane."""
    size = len(matrix)
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[k, j]
            # The upper triangle takes L', and the lower keeps LD.
            matrix[i, j] = rest
            if j < i:
                matrix[j, i] = rest / matrix[j, j]
    for side in sides:
        for i in range(size):
            for later in range(i + 1, size):
                side[later] -= matrix[i, later] * side[i]
        for i in range(size - 1, -1, -1):
            rest = side[i] / matrix[i, i]
            for later in range(i + 1, size):
                rest -= matrix[i, later] * side[later]
            side[i] = rest


@kernel
def _slopes(
    carriers: UIntArray, starts: IntArray, means: FloatArray, haplotypes: IntArray
) -> FloatArray:
    """The inverse linkage times the centred `means`, in their shape (batches, K, sites, LANES).

    Each lane is a window, whose first site is in `starts` (batches, LANES).
    """
    _, count, width, _ = means.shape
    total, slopes = haplotypes.sum(), np.empty_like(means)
    together = np.empty((width, width, LANES), np.float32)
    linkage = lanes(together)
    for batch in range(len(starts)):
        for lane, start in enumerate(starts[batch]):
            for i in range(width):
                for j in range(i + 1):
                    both, one, other = np.uint64(0), np.uint64(start + i), np.uint64(start + j)
                    for word in range(carriers.shape[1]):
                        both += bits_set(carriers[one, word] & carriers[other, word])
                    together[i, j, lane] = both
        mean, sides = lanes(means[batch]), lanes(slopes[batch])
        for i in range(width):
            centre = splat(0)
            for k in range(count):
                centre += mean[k, i] / count
                for j in range(i + 1):
                    linkage[i, j] -= haplotypes[k] * mean[k, i] * mean[k, j]
            linkage[i, i] += _RIDGE * total
            for k in range(count):
                sides[k, i] = total * (mean[k, i] - centre)
        _solve(linkage, sides)
    return slopes


def fit_discriminant(panel: Panel, windows: Windows) -> Arrays:
    """`slopes` (windows, sites, K) and `offsets` (windows, K), from one complete chromosome."""
    haplotypes, (starts, width) = 2 * panel.sizes, _spans(windows)
    frequency = (allele_counts(panel)[0] / haplotypes[:, None]).astype(np.float32)

    def fit(some: slice) -> tuple[FloatArray, FloatArray]:
        count = some.stop - some.start
        firsts = np.resize(starts[some], padded(count)).reshape(-1, LANES)
        low, high = starts[some.start], starts[some.stop - 1] + width
        means = frequency[:, firsts[:, None] + np.arange(width)[:, None]].swapaxes(0, 1).copy()
        carriers = _carriers(panel.genotypes.alt_bits, low, high)
        slopes = _slopes(carriers, firsts - low, means, haplotypes)
        offsets = np.einsum("bksl,bksl->blk", means + means.mean(axis=1, keepdims=True), slopes)
        by_window = slopes.transpose(0, 3, 2, 1).reshape(-1, width, len(haplotypes))
        return by_window[:count], offsets.reshape(-1, len(haplotypes))[:count] / -2

    parts = zip(*parallel_map(fit, slices(len(starts), _WINDOWS_AT_ONCE)), strict=True)
    return dict(zip(("slopes", "offsets"), map(np.concatenate, parts), strict=True))


def discriminant_scores(fitted: Arrays, windows: Windows, query: Genotypes) -> FloatArray:
    """Log-likelihoods of complete haplotypes, shape (people, windows, 2, K)."""
    starts, width = _spans(windows)
    result = np.empty((len(query), len(windows), 2, fitted["offsets"].shape[1]), np.float16)

    def fill(some: slice) -> None:
        low, high = starts[some.start], starts[some.stop - 1] + width
        by_site = np.ascontiguousarray(query.alleles(slice(low, high)).T)
        alleles = by_site[starts[some, None] - low + np.arange(width)].astype(np.float32)
        scores = fitted["slopes"][some].swapaxes(1, 2) @ alleles + fitted["offsets"][some, :, None]
        relative = np.exp(scores - scores.max(axis=1, keepdims=True))
        floored = np.log(relative + np.float32(np.exp(_LEAST_SCORE)))
        result[:, some] = floored.reshape(*floored.shape[:2], -1, 2).transpose(2, 0, 3, 1)

    parallel_map(fill, slices(len(starts), LANES))
    return result
