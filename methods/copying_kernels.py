"""The Li-Stephens filters, a haplotype in each SIMD lane and a block of sites at a step."""

from typing import Any, NamedTuple

import numpy as np

from laibench.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    UIntArray,
    ranks_within,
    run_starts,
)
from laibench.core.genotypes import haplotypes_of
from laibench.core.windows import Windows
from laibench.methods.simd import LANES, clamp, empty_lanes, lanes, splat
from laibench.runtime.jit import inlined, kernel

MISMATCH = 0.01
# A donor can change only between blocks, which hold at most this many sites and expected changes.
_BLOCK_SITES, _BLOCK_JUMPS = 12, 0.3
# A pattern's emission is the product of three tables' entries, each for four of its sites.
_THIRD = _BLOCK_SITES // 3
# The blocks whose emissions are tabulated at once. Their tables then stay in the fastest cache.
_RUN_BLOCKS = 4
# A run's likelihood starts at the top of float32's range, and is kept above the bottom.
_LARGEST, _SMALLEST = 1e36, 1e-36
# Even where the map is flat, a donor may change: this share of the mean distance is added.
_DISTANCE_FLOOR = 0.15
_LEAST_JUMP = 1e-4


class Blocks(NamedTuple):
    """Block b holds the sites `edges[b]:edges[b + 1]`, and never crosses a window's edge.

    `jump[b]` is the chance of a new donor at edge b. Each row of `runs` is a first block, a stop,
    and the window that holds them.
    """

    edges: IntArray
    jump: FloatArray
    runs: IntArray

    @classmethod
    def of(cls, windows: Windows, jumps_per_cm: float) -> "Blocks":
        cm = windows.sites.cm
        floor = np.linspace(0, _DISTANCE_FLOOR * (cm[-1] - cm[0]), len(cm))
        expected = jumps_per_cm * (cm + floor)
        window = np.repeat(np.arange(len(windows)), windows.sizes)
        since_start = expected - expected[windows.starts][window]
        starts = _divided(run_starts(window, since_start // _BLOCK_JUMPS), _BLOCK_SITES)
        edges = np.append(starts, len(cm))
        middles = np.add.reduceat(expected, starts) / np.diff(edges)
        jump = np.concatenate([[1], -np.expm1(-np.diff(middles) - _LEAST_JUMP), [1]])
        firsts = _divided(run_starts(window[starts]), _RUN_BLOCKS)
        runs = firsts, np.append(firsts[1:], len(starts)), window[starts[firsts]]
        return cls(edges, jump.astype(np.float32), np.column_stack(runs))


def _divided(opens: BoolArray, longest: int) -> IntArray:
    """The starts of the stretches that `opens` marks, after long ones are cut into equal parts."""
    starts = np.flatnonzero(opens)
    lengths = np.diff(starts, append=len(opens))
    parts = -(-lengths // longest)
    within = ranks_within(parts) * lengths.repeat(parts) // parts.repeat(parts)
    return np.asarray(starts.repeat(parts) + within)


@kernel
def alt_chances(alleles: IntArray) -> FloatArray:
    """The chance of each of LANES haplotypes' alleles if the donor's is ALT, by site."""
    by_allele = np.array([0.5, MISMATCH, 1 - MISMATCH], np.float32)
    chances = np.empty((alleles.shape[1], LANES), np.float32)
    for site in range(len(chances)):
        for lane in range(LANES):
            chances[site, lane] = by_allele[np.uint8(alleles[lane, site] + 1)]
    return chances


@kernel
def number_patterns(bits: UIntArray, edges: IntArray) -> tuple[UIntArray, UIntArray, IntArray]:
    """Each donor's pattern of alleles in each block, by a number that starts at 1.

    Also returns the patterns under those numbers, the first site lowest, and how many there are.
    """
    blocks, donors = len(edges) - 1, bits.shape[1]
    numbers, counts = np.empty((blocks, donors), np.uint16), np.zeros(blocks, np.int64)
    patterns = np.empty((blocks, 1 + min(donors, 1 << _BLOCK_SITES)), np.uint16)
    number_of = np.zeros(1 << _BLOCK_SITES, np.uint16)
    for block in range(blocks):
        first, last, row = edges[block], edges[block + 1] - 1, numbers[block]
        low, middle, high = bits[first >> 3], bits[min(first + 8, last) >> 3], bits[last >> 3]
        shift, mask = np.uint32(first & 7), np.uint32((2 << (last - first)) - 1)
        for donor in range(donors):
            word = np.uint32(low[donor] | middle[donor] << 8 | high[donor] << 16)
            row[donor] = np.uint32(word >> shift) & mask
        for donor in range(donors):
            pattern = row[donor]
            if number_of[pattern] == 0:
                counts[block] += 1
                number_of[pattern], patterns[block, counts[block]] = counts[block], pattern
            row[donor] = number_of[pattern]
        for number in range(1, counts[block] + 1):
            number_of[patterns[block, number]] = 0
    return numbers, patterns, counts


@inlined
def _tabulate(alt_chance: Any, patterns: Any, thirds: Any, table: Any) -> None:
    """The emissions of a block's numbered `patterns`. Number 0 has none."""
    for third in range(3):
        part, first = thirds[third], third * _THIRD
        part[0] = splat(1)
        for site in range(first, min(first + _THIRD, len(alt_chance))):
            known = 1 << (site - first)
            for pattern in range(known):
                part[known + pattern] = part[pattern] * alt_chance[site]
                part[pattern] *= 1 - alt_chance[site]
    table[0], mask = splat(0), (1 << _THIRD) - 1
    for number in range(1, len(patterns)):
        pattern = patterns[number]
        low, middle, high = pattern & mask, pattern >> _THIRD & mask, pattern >> 2 * _THIRD
        table[number] = thirds[0, low] * thirds[1, middle] * thirds[2, high]


@inlined
def _advance(weights: Any, keep: Any, fresh: Any, table: Any, numbers: Any) -> Any:
    """Some donors' step over a block. Returns the sum of their new weights."""
    even, odd = splat(0), splat(0)
    for person in range(len(weights) // 2):
        one, other = 2 * person, 2 * person + 1
        x = (weights[one] * keep + fresh) * table[numbers[one]]
        y = (weights[other] * keep + fresh) * table[numbers[other]]
        weights[one], weights[other] = x, y
        even += x
        odd += y
    return even + odd


class Room(NamedTuple):
    """What the filter works in. Its kernel is inlined, which spares it counting references."""

    weights: FloatArray
    gated_weights: FloatArray
    thirds: FloatArray
    tables: FloatArray
    totals: FloatArray
    numbers: UIntArray

    @classmethod
    def of(cls, bounds: IntArray, gated: int, most_patterns: int) -> "Room":
        room = cls(
            empty_lanes(bounds[-1]),
            empty_lanes(gated),
            empty_lanes(3, 1 << _THIRD),
            empty_lanes(_RUN_BLOCKS, 1 + most_patterns),
            empty_lanes(len(bounds) - 1),
            np.empty((_RUN_BLOCKS, bounds[-1]), np.uint16),
        )
        room.weights[:], room.gated_weights[:], room.totals[:] = 0, 0, 1
        return room


class Gates(NamedTuple):
    """The `donors`, in order, whom only the lanes with a 1 in `open` may copy.

    `bounds` divides them by population. `priors` (K, LANES) is each allowed donor's share.
    """

    donors: IntArray
    open: FloatArray
    bounds: IntArray
    priors: FloatArray

    @classmethod
    def of(cls, barred: list[IntArray], bounds: IntArray) -> "Gates":
        """From the people whom each of a few may not copy, and the bounds of all the donors."""
        people = np.unique(np.concatenate(barred))
        is_open = np.ones((len(people), LANES), np.float32)
        for person, theirs in enumerate(barred):
            is_open[np.searchsorted(people, theirs), 2 * person : 2 * person + 2] = 0
        donors, is_open = haplotypes_of(people), is_open.repeat(2, axis=0)
        allowed = np.repeat(np.diff(bounds)[:, None] + 1e-9, LANES, axis=1)
        np.subtract.at(allowed, np.searchsorted(bounds, donors, "right") - 1, 1 - is_open)
        return cls(donors, is_open, np.searchsorted(donors, bounds), (1 / allowed).astype("f4"))


@inlined
def run_filter(
    alt_chance_lanes: FloatArray,
    numbered: tuple[UIntArray, UIntArray, IntArray],
    bounds: IntArray,
    gates: Gates,
    blocks: Blocks,
    backwards: bool,
    room: Room,
    out: FloatArray,
) -> None:
    """Fill `out` (runs, K, LANES) with one direction's likelihoods times `_LARGEST`.

    Each lane is a haplotype. Gated donors take their steps apart, and in the main loop they show
    pattern 0.
    """
    (edges, jump, runs), (all_numbers, patterns, counts) = blocks, numbered
    alt_chance, is_open, priors = lanes(alt_chance_lanes), lanes(gates.open), lanes(gates.priors)
    weights, gated_weights = lanes(room.weights), lanes(room.gated_weights)
    tables, totals, numbers = lanes(room.tables), lanes(room.totals), room.numbers
    for turn in range(len(runs)):
        run = len(runs) - 1 - turn if backwards else turn
        first, length = runs[run, 0], runs[run, 1] - runs[run, 0]
        for at in range(length):
            block = first + at
            chances = alt_chance[edges[block] : edges[block + 1]]
            _tabulate(chances, patterns[block, : counts[block] + 1], lanes(room.thirds), tables[at])
            shown, true = numbers[at], all_numbers[block]
            for donor in range(len(shown)):
                shown[donor] = true[donor]
            for donor in gates.donors:
                shown[donor] = 0
        for k in range(len(totals)):
            product, own = splat(_LARGEST), slice(bounds[k], bounds[k + 1])
            for step in range(length):
                at = length - 1 - step if backwards else step
                chance = jump[first + at + backwards]
                keep, fresh = (1 - chance) / totals[k], chance * priors[k]
                total = _advance(weights[own], keep, fresh, tables[at], numbers[at, own])
                for n in range(gates.bounds[k], gates.bounds[k + 1]):
                    emission = tables[at, all_numbers[first + at, gates.donors[n]]] * is_open[n]
                    gated_weights[n] = (gated_weights[n] * keep + fresh) * emission
                    total += gated_weights[n]
                # The last term stands for a population whose donors are all barred.
                totals[k] = total + 1e-30
                product = clamp(product * totals[k], splat(_SMALLEST), splat(_LARGEST))
            lanes(out)[run, k] = product


@kernel
def subtract_greatest(values: FloatArray) -> None:
    """Make `values` (..., K, LANES) relative to the greatest over the populations, in place."""
    for row in lanes(values.reshape(-1, values.shape[-2], LANES)):
        greatest = row[0]
        for k in range(len(row)):
            greatest = clamp(row[k], greatest, splat(np.inf))
        for k in range(len(row)):
            row[k] -= greatest


@kernel
def sum_by_window(run_logs: FloatArray, runs: IntArray) -> FloatArray:
    """The sum of each window's runs, less the greatest over the populations."""
    sums = np.zeros((runs[-1, 2] + 1, run_logs.shape[1], LANES), np.float32)
    by_window, by_run = lanes(sums), lanes(run_logs)
    for run in range(len(runs)):
        for k in range(by_run.shape[1]):
            by_window[runs[run, 2], k] += by_run[run, k]
    subtract_greatest(sums)
    return sums
