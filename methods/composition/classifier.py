"""The local classifier of one window: string-kernel SVMs and their vote (section 2.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from laibench.core.arrays import FloatArray, IntArray, UIntArray, slices, sum_by
from laibench.methods.composition.string_kernel import References, leaf_alleles
from laibench.methods.composition.svm import fit_against_earlier, fit_pair, units_in_cost
from laibench.methods.simd import LANES, empty_lanes, lanes, padded, splat
from laibench.runtime.jit import kernel
from laibench.runtime.limits import check_memory

# Haplotypes are classified this many tiles at a time, which keeps their kernel in the cache.
_TILES = 4


@dataclass(frozen=True)
class Classifier:
    """SVMs over the rows of `references`.

    `weights[k, i]` is row i's weight in the SVM of its own population against k, and `bias[a, b]`
    that of a against b. Against all, `weights[k]` and `bias[k, k]` are k's own SVM. Both are in the
    solver's units, as the scale changes no call.
    """

    references: References
    weights: IntArray
    bias: FloatArray
    against_all: bool

    def classify(self, bits: UIntArray) -> IntArray:
        """The population of each of these packed, complete haplotypes."""
        references, count = self.references, len(self.bias)
        leaves, rows = leaf_alleles(bits, references.edges), self.weights.shape[1]
        support = _support(self.weights, row_bounds(references, count))
        room = empty_lanes(rows * _TILES)
        calls = np.empty(len(bits), np.int16)
        for some in slices(len(bits), _TILES * LANES):
            size = some.stop - some.start
            out = room[: rows * padded(size) // LANES].reshape(rows, -1, LANES)
            sums = _weighted_sums(references.compare(leaves[:, some], out), *support)
            sums = sums.reshape(count, count, -1)
            if self.against_all:
                calls[some] = (sums.sum(axis=1).T + self.bias.diagonal()).argmax(axis=1)[:size]
            else:
                calls[some] = vote(sums, self.bias)[:size]
        return calls


def row_bounds(references: References, count: int) -> IntArray:
    """Population k has the rows `bounds[k]:bounds[k + 1]`."""
    return np.searchsorted(references.population, np.arange(count + 1))


@kernel
def _support(weights: IntArray, bounds: IntArray) -> tuple[IntArray, UIntArray, FloatArray]:
    """The rows and values of the weights that are not zero, in runs by rival and population."""
    rows, values = np.empty(weights.size + 1, np.uint32), np.empty(weights.size + 1, np.float32)
    ends, used = np.zeros(len(weights) ** 2 + 1, np.int64), 0
    for rival in range(len(weights)):
        for own in range(len(weights)):
            for row in range(bounds[own], bounds[own + 1]):
                rows[used], values[used] = row, weights[rival, row]
                used += weights[rival, row] != 0
            ends[rival * len(weights) + own + 1] = used
    return ends, rows, values


@kernel
def _weighted_sums(
    kernel_rows: FloatArray, ends: IntArray, rows: UIntArray, values: FloatArray
) -> FloatArray:
    """Shape (runs of `_support`, _TILES, LANES). Missing tiles repeat the last."""
    similarity, last = lanes(kernel_rows), kernel_rows.shape[1] - 1
    count, out = int(np.sqrt(len(ends))), np.empty((len(ends) - 1, _TILES, LANES), np.float32)
    sums, second, third = lanes(out), np.uint32(min(1, last)), np.uint32(min(2, last))
    for own in range(count):
        for run in range(own, len(out), count):
            a = b = c = d = splat(0)
            for at in range(np.uint64(ends[run]), np.uint64(ends[run + 1])):
                row, weight = rows[at], splat(values[at])
                a, b = a + weight * similarity[row, 0], b + weight * similarity[row, second]
                c += weight * similarity[row, third]
                d += weight * similarity[row, np.uint32(last)]
            sums[run, 0], sums[run, 1], sums[run, 2], sums[run, 3] = a, b, c, d
    return out


@kernel
def vote(sums: FloatArray, bias: FloatArray) -> IntArray:
    """Majority vote, with ties broken by summed decision values.

    `sums[b, a, h]` is what a's references add in favour of a against b, for haplotype h.
    """
    count, _, haplotypes = sums.shape
    tally = np.zeros((2, count, haplotypes), np.float32)
    votes, margins, winners = tally[0], tally[1], np.zeros(haplotypes, np.int16)
    for a in range(count):
        for b in range(count):
            for h in range(haplotypes):
                decision = sums[b, a, h] - sums[a, b, h] + bias[a, b]
                votes[a, h] += np.float32(decision > 0)
                margins[a, h] += decision
        for h in range(haplotypes):
            lead = votes[a, h] - votes[winners[h], h]
            if lead > 0 or (lead == 0 and margins[a, h] > margins[winners[h], h]):
                winners[h] = a
    return winners


def _one_against_one(
    references: References,
    capacity: FloatArray,
    unit: float,
    weights: IntArray,
    bias: FloatArray,
) -> None:
    """No block of the kernel is worked out twice, and only those within populations are kept."""
    bounds = row_bounds(references, bias.shape[1])
    sizes = np.diff(bounds)
    tiles = -(-sizes // LANES)
    kept = np.append(0, np.cumsum(sizes * tiles))
    room, within = (
        empty_lanes(size, dtype=references.sites.dtype)
        for size in ((bounds[1:] * tiles).max(), kept[-1])
    )
    for a in range(len(sizes)):
        strip = room[: bounds[a + 1] * tiles[a]].reshape(-1, tiles[a], LANES)
        references.compare(references.leaves[:, bounds[a] : bounds[a + 1]], strip)
        within[kept[a] : kept[a + 1]] = strip[bounds[a] :].reshape(-1, LANES)
        fit_against_earlier(
            strip, within.ravel(), bounds[: a + 2], references.haplotype, capacity, unit, weights,
            bias,
        )  # fmt: skip


def _one_against_all(
    references: References,
    capacity: FloatArray,
    unit: float,
    weights: IntArray,
    bias: FloatArray,
) -> None:
    """The copies of a haplotype, in whatever population, are given to its first row."""
    fits, rows = capacity.shape
    check_memory("One against all", 4 * rows**2, "Use one against one.")
    whole = empty_lanes(rows, padded(rows) // LANES, dtype=references.sites.dtype)
    nothing = whole[:, :0].copy()
    gram = references.compare(references.leaves, whole), nothing, nothing, nothing
    _, first, which = np.unique(references.haplotype, return_index=True, return_inverse=True)
    for a in range(bias.shape[1]):
        sides = np.zeros((2, fits, padded(rows)), np.float32)
        side = (references.population != a).astype(int)
        for fit in range(fits):
            sides[:, fit] = sum_by(capacity[fit], (2, padded(rows)), side, first[which])
        signed, bias[:, a, a] = fit_pair(gram, sides[0], sides[1], unit)
        weights[:, a] = signed[:, :rows]


def fit_classifiers(
    references: References,
    seen: Sequence[IntArray],
    cost: float,
    tolerance: float,
    against_all: bool,
) -> list[Classifier]:
    """A classifier on each set of haplotypes in `seen`. The last set holds the one before it."""
    count, rows = references.population[-1] + 1, len(references.population)
    copies = [np.bincount(references.row_of[each], minlength=rows) for each in seen]
    weights = np.zeros((len(seen), count, rows), np.int32)
    bias = np.zeros((len(seen), count, count), np.float32)
    fit = _one_against_all if against_all else _one_against_one
    units = units_in_cost(cost, tolerance, references.kernel_with_itself)
    fit(references, np.float32(units) * np.array(copies, np.float32), cost / units, weights, bias)
    bias *= units / cost
    return [Classifier(references, *each, against_all) for each in zip(weights, bias, strict=True)]
