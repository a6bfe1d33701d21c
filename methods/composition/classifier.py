"""The local classifier of one window: string-kernel SVMs and their vote (section 2.1)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, UIntArray, slices, sum_by
from laibench.methods.composition.string_kernel import string_kernel
from laibench.methods.composition.svm import solve
from laibench.methods.simd import LANES
from laibench.runtime.jit import kernel
from laibench.runtime.limits import check_memory

# The margin is 1. About 0.2% of the calls, all near ties, then differ from the exact optimum's.
_TOLERANCE = 0.01
_CELLS_AT_ONCE = 2**25


def _distinct(blocks: UIntArray) -> tuple[UIntArray, IntArray, IntArray]:
    """The distinct haplotypes, the row of each one's first copy, and which one each row is."""
    rows = np.ascontiguousarray(blocks).view(f"V{blocks.itemsize * blocks.shape[1]}")
    _, first, which = np.unique(rows.ravel(), return_index=True, return_inverse=True)
    return blocks[first], first, which


@dataclass(frozen=True)
class Classifier:
    """SVMs over references sorted by population, which holds `bounds[k]:bounds[k + 1]`.

    `coefficients[i, k]` is haplotype i's weight in the SVM of its own population against k, and
    `bias[a, b]` that of a against b. Against all, column k and `bias[k, k]` are k's own SVM.
    """

    references: UIntArray
    sites: int
    bounds: IntArray
    coefficients: FloatArray
    bias: FloatArray
    against_all: bool

    def classify(self, blocks: UIntArray) -> IntArray:
        """The population of each haplotype."""
        distinct, _, which = _distinct(blocks)
        batches = slices(len(distinct), _CELLS_AT_ONCE // len(self.references) + 1)
        similarities = (
            string_kernel(self.references, distinct[rows], self.sites).T for rows in batches
        )
        return np.concatenate([self._decide(similarity) for similarity in similarities])[which]

    def _decide(self, similarity: FloatArray) -> IntArray:
        if self.against_all:
            return np.asarray((similarity @ self.coefficients + self.bias.diagonal()).argmax(1))
        spans = [slice(*pair) for pair in zip(self.bounds[:-1], self.bounds[1:], strict=True)]
        return vote(
            np.stack([similarity[:, s] @ self.coefficients[s] for s in spans], 1), self.bias
        )


@kernel
def vote(sums: FloatArray, bias: FloatArray) -> IntArray:
    """Majority vote, with ties broken by summed decision values.

    `sums[h, a, b]` is what a's references add in favour of a against b.
    """
    winners = np.empty(len(sums), np.int64)
    for h in range(len(sums)):
        best = (-1, -np.inf)
        for a in range(len(bias)):
            votes, margin = 0, 0.0
            for b in range(len(bias)):
                decision = sums[h, a, b] - sums[h, b, a] + bias[a, b]
                votes += decision > 0
                margin += decision
            if votes > best[0] or (votes == best[0] and margin > best[1]):
                best, winners[h] = (votes, margin), a
    return winners


@kernel
def _joined(
    first: FloatArray, across: FloatArray, second: FloatArray, kept: UIntArray
) -> FloatArray:
    """The Gram matrix of one population's points, then the `kept` ones of a second's."""
    size = len(first)
    out = np.empty((size + len(kept), size + len(kept)), np.float32)
    for i in range(size):
        for j in range(size):
            out[i, j] = first[i, j]
    for i in range(len(kept)):
        left, right = out[size + i, :size], out[size + i, size:]
        to_first, to_second = across[kept[i]], second[kept[i]]
        for j in range(size):
            left[j] = to_first[j]
        for j in range(len(kept)):
            right[j] = to_second[kept[j]]
    # Transposed a cache line at a time.
    for start in range(0, len(kept), LANES):
        rows = out[size + start : size + start + LANES]
        for j in range(size):
            line = out[j, size + start :]
            for i in range(len(rows)):
                line[i] = rows[i, j]
    return out


def _pair_grams(
    points: UIntArray, sites: int, held: BoolArray
) -> Iterator[tuple[int, int, IntArray, FloatArray]]:
    """Each pair of populations, the points that either holds, and their Gram matrix.

    `held` has shape (populations, points). No block of the kernel is worked out twice.
    """
    members = [np.flatnonzero(row) for row in held]
    starts = np.cumsum([0, *map(len, members)])
    stacked, within = points[np.concatenate(members)], []
    for a, own in enumerate(members):
        strip = string_kernel(stacked[: starts[a + 1]], points[own], sites)
        within.append(strip[starts[a] :].copy())
        for b in range(a):
            kept = np.flatnonzero(~held[a, members[b]]).astype(np.uint32)
            gram = _joined(within[a], strip[starts[b] :], within[b], kept)
            yield a, b, np.concatenate([own, members[b][kept]]), gram


def fit_classifiers(
    references: UIntArray,
    sites: int,
    bounds: IntArray,
    folds: IntArray,
    cost: float,
    against_all: bool,
) -> list[Classifier]:
    """One classifier without each fold, then one on all references.

    `references` are in blocks and sorted by population; `folds` has one entry a haplotype.
    """
    count, fits = len(bounds) - 1, folds.max() + 2
    population = np.repeat(np.arange(count), np.diff(bounds))
    points, first, point = _distinct(references)
    held_out = sum_by(
        np.full(len(point), cost), (count, len(points), LANES), population, point, folds
    )
    capacity = (held_out.sum(axis=2, keepdims=True) - held_out).clip(0).astype(np.float32)
    # A point's coefficient is stored on one of its copies in the population.
    copy = np.full((count, len(points)), -1)
    copy[population, point] = np.arange(len(point))

    coefficients = np.zeros((fits, len(point), count), np.float32)
    bias = np.zeros((fits, count, count), np.float32)
    if against_all:
        check_memory("One against all", 8 * len(points) ** 2, "Use one against one.")
        whole = string_kernel(points, points, sites)
        for a in range(count):
            others = np.delete(capacity, a, axis=0).sum(axis=0)
            signed, offsets = solve(whole.copy(), capacity[a], others, _TOLERANCE)
            coefficients[:, first, a], bias[:, a, a] = signed[:, :fits].T, offsets[:fits]
    for a, b, used, gram in () if against_all else _pair_grams(points, sites, copy >= 0):
        signed, offsets = solve(
            gram, capacity[a].take(used, 0), capacity[b].take(used, 0), _TOLERANCE
        )
        bias[:, a, b], bias[:, b, a] = offsets[:fits], -offsets[:fits]
        in_a = copy[a, used] >= 0
        coefficients[:, copy[a, used[in_a]], b] = signed[in_a, :fits].T
        coefficients[:, copy[b, used[~in_a]], a] = -signed[~in_a, :fits].T
    return [
        Classifier(references, sites, bounds, coefficients[fit], bias[fit], against_all)
        for fit in range(fits)
    ]
