"""How well each population's haplotypes predict a query, window by window.

Each population has its own Li-Stephens filter. Its predictions multiply along a chromosome, so
the windows' log-likelihoods add up, and a long match is counted once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from laibench.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    UIntArray,
    ranks_within,
    run_starts,
    slices,
)
from laibench.core.genotypes import Genotypes, haplotypes_of
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.methods.simd import LANES, clamp, lanes, splat
from laibench.runtime.jit import inlined, kernel
from laibench.runtime.parallel import parallel_map

MISMATCH = 0.01
# A donor can change only between blocks, which hold at most this many sites and expected changes.
_BLOCK_SITES, _BLOCK_JUMPS = 12, 0.4
# A block's emission is the product of two tables' entries, one for each half of its sites.
_PATTERNS = 1 << _BLOCK_SITES // 2
# The blocks whose emissions are tabulated at once. Their tables then stay in the fastest cache.
_RUN_BLOCKS = 4
# A run's likelihood starts at the top of float32's range, and is kept above the bottom.
_LARGEST, _SMALLEST = 1e36, 1e-36
# Even where the map is flat, a donor may change: this share of the mean distance is added.
_DISTANCE_FLOOR = 0.15
_LEAST_JUMP = 1e-4
# The chances that a window copies any population: after one that did not, and after one that did.
_STRAY, _STAY_ASTRAY = np.float32(0.03), np.float32(0.3)
_LEAST_LOG_LIKELIHOOD = -30


@dataclass(frozen=True)
class Donors:
    """One chromosome of complete haplotypes, with population k in `bounds[k]:bounds[k + 1]`.

    `bits` has shape (bytes of 8 sites, haplotypes).
    """

    bits: UIntArray
    bounds: IntArray

    @classmethod
    def of(cls, panel: Panel) -> Self:
        """From a panel with nothing missing. `places` says where each of its people goes."""
        in_order = panel.genotypes.take_people(np.argsort(panel.population, kind="stable"))
        bounds = np.concatenate([[0], 2 * np.cumsum(panel.sizes)])
        return cls(np.ascontiguousarray(in_order.alt_bits.T), bounds)


def places(population: IntArray) -> IntArray:
    """Each person's number among the `Donors` of their panel."""
    return np.argsort(np.argsort(population, kind="stable"))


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
def _alt_chances(alleles: IntArray) -> FloatArray:
    """The chance of each of LANES haplotypes' alleles if the donor's is ALT, by site."""
    by_allele = np.array([0.5, MISMATCH, 1 - MISMATCH], np.float32)
    chances = np.empty((alleles.shape[1], LANES), np.float32)
    for site in range(len(chances)):
        for lane in range(LANES):
            chances[site, lane] = by_allele[np.uint8(alleles[lane, site] + 1)]
    return chances


@inlined
def _tabulate(alt_chance: Any, first: Any, stop: Any, table: Any) -> None:
    """The emission of each pattern of a donor's alleles in a block, the first site lowest."""
    table[0] = splat(1)
    for site in range(first, stop):
        known = 1 << (site - first)
        for pattern in range(known):
            table[known + pattern] = table[pattern] * alt_chance[site]
            table[pattern] *= 1 - alt_chance[site]


@inlined
def _read_patterns(bits: Any, first: Any, stop: Any, patterns: Any) -> None:
    low, high = bits[min(first, stop - 1) >> 3], bits[(stop - 1) >> 3]
    shift, mask = np.uint16(first & 7), np.uint16((1 << (stop - first)) - 1)
    for donor in range(len(patterns)):
        both = np.uint16(low[donor] | np.uint16(high[donor] << 8))
        patterns[donor] = np.uint16(both >> shift) & mask


@inlined
def _advance(weights: Any, keep: Any, fresh: Any, tables: Any, patterns: Any, bounds: Any) -> Any:
    """The step of the donors within `bounds` over a block. Returns the sum of their new weights."""
    even, odd, left, right = splat(0), splat(0), tables[0], tables[1]
    lefts, rights = patterns[0], patterns[1]
    for one in range(np.uint64(bounds[0]), np.uint64(bounds[1]), np.uint64(2)):
        other = one + np.uint64(1)
        x = (weights[one] * keep + fresh) * (left[lefts[one]] * right[rights[one]])
        y = (weights[other] * keep + fresh) * (left[lefts[other]] * right[rights[other]])
        weights[one], weights[other] = x, y
        even += x
        odd += y
    return even + odd


@kernel
def _run_likelihoods(
    alt_chance_lanes: FloatArray,
    bits: UIntArray,
    bounds: IntArray,
    gated: IntArray,
    gate_lanes: FloatArray,
    blocks: Blocks,
    backwards: bool,
) -> FloatArray:
    """One direction's likelihoods times `_LARGEST`, shape (runs, K, LANES), a haplotype a lane.

    alt_chance_lanes (sites, LANES): the chance of the query's allele if the donor's is ALT.
    gated: the donors, in order, whom only the lanes with a 1 in `gate_lanes` may copy. They take
    their steps apart, and in the main loop they show a pattern whose emission is zero.
    """
    edges, jump, runs = blocks
    count, gate_bounds = len(bounds) - 1, np.searchsorted(gated, bounds)
    alt_chance, gates = lanes(alt_chance_lanes), lanes(gate_lanes)
    weights = lanes(np.zeros((bits.shape[1], LANES), np.float32))
    gated_weights = lanes(np.zeros((len(gated), LANES), np.float32))
    tables = lanes(np.zeros((_RUN_BLOCKS, 2, _PATTERNS + 1, LANES), np.float32))
    patterns = np.empty((_RUN_BLOCKS, 2, bits.shape[1]), np.uint8)
    gated_patterns = np.empty((_RUN_BLOCKS, len(gated)), np.uint8)
    totals = lanes(np.ones((count, LANES), np.float32))
    priors = lanes(np.empty((count, LANES), np.float32))
    result = np.empty((len(runs), count, LANES), np.float32)
    likelihoods = lanes(result)
    for k in range(count):
        allowed = splat(bounds[k + 1] - bounds[k] - (gate_bounds[k + 1] - gate_bounds[k]) + 1e-9)
        for number in range(gate_bounds[k], gate_bounds[k + 1]):
            allowed += gates[number]
        priors[k] = 1 / allowed
    for turn in range(len(runs)):
        run = len(runs) - 1 - turn if backwards else turn
        first, length = runs[run, 0], runs[run, 1] - runs[run, 0]
        for at in range(length):
            start, stop = edges[first + at], edges[first + at + 1]
            middle = (start + stop + 1) // 2
            for half, (low, high) in enumerate(((start, middle), (middle, stop))):
                _tabulate(alt_chance, low, high, tables[at, half])
                _read_patterns(bits, low, high, patterns[at, half])
            for number, donor in enumerate(gated):
                gated_patterns[at, number] = patterns[at, 0, donor]
                patterns[at, 0, donor] = _PATTERNS
        for k in range(count):
            product = splat(_LARGEST)
            for step in range(length):
                at = length - 1 - step if backwards else step
                chance = jump[first + at + backwards]
                keep, fresh = (1 - chance) / totals[k], chance * priors[k]
                total = _advance(weights, keep, fresh, tables[at], patterns[at], bounds[k:])
                for number in range(gate_bounds[k], gate_bounds[k + 1]):
                    emission = tables[at, 0, gated_patterns[at, number]] * gates[number]
                    emission *= tables[at, 1, patterns[at, 1, gated[number]]]
                    gated_weights[number] = (gated_weights[number] * keep + fresh) * emission
                    total += gated_weights[number]
                # The last term stands for a population whose donors are all barred.
                totals[k] = total + 1e-30
                product = clamp(product * totals[k], splat(_SMALLEST), splat(_LARGEST))
            likelihoods[run, k] = product
    return result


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
def _by_window(run_logs: FloatArray, runs: IntArray) -> FloatArray:
    """The sum of each window's runs, less the greatest over the populations."""
    sums = np.zeros((runs[-1, 2] + 1, run_logs.shape[1], LANES), np.float32)
    by_window, by_run = lanes(sums), lanes(run_logs)
    for run in range(len(runs)):
        for k in range(by_run.shape[1]):
            by_window[runs[run, 2], k] += by_run[run, k]
    subtract_greatest(sums)
    return sums


def _gates(barred: list[IntArray]) -> tuple[IntArray, FloatArray]:
    """The kernel's gated donors and their gates, from the people whom each may not copy."""
    closed = np.unique(np.concatenate(barred))
    gates = np.ones((len(closed), LANES), np.float32)
    for person, theirs in enumerate(barred):
        gates[np.searchsorted(closed, theirs), 2 * person : 2 * person + 2] = 0
    return haplotypes_of(closed), gates.repeat(2, axis=0)


def copying_log_likelihoods(
    donors: Donors,
    windows: Windows,
    query: Genotypes,
    jumps_per_cm: float,
    barred: Mapping[int, IntArray],
    both_ways: bool = True,
) -> FloatArray:
    """Each haplotype's log-likelihood in each window under each population, less the greatest.

    Parameters
    ----------
    donors, windows, query
        One chromosome. A missing allele of the query matches every donor equally.
    jumps_per_cm
        The rate at which the donor changes.
    barred
        For any person of the query, the `places` of the people whom they may not copy.
    both_ways
        Take the mean of both directions. One has the same sum, but finds a tract's ends late.

    Returns
    -------
    Shape (people, windows, 2, populations).
    """
    blocks, count = Blocks.of(windows, jumps_per_cm), len(donors.bounds) - 1
    result = np.empty((len(query), len(windows), 2, count), np.float16)
    nobody, directions = np.zeros(0, int), (False, True)[: 1 + both_ways]

    def fill(some: slice) -> None:
        people = np.arange(some.start, some.stop)
        alleles = query.take_people(np.resize(people, LANES // 2)).alleles()
        gated, gates = _gates([barred.get(n, nobody) for n in people])
        arguments = _alt_chances(alleles), donors.bits, donors.bounds, gated, gates, blocks
        by_run = [np.log(_run_likelihoods(*arguments, backwards)) for backwards in directions]
        by_window = _by_window((by_run[0] + by_run[-1]) / 2, blocks.runs)
        by_person = by_window.reshape(len(windows), count, -1, 2).transpose(2, 0, 3, 1)
        result[some] = by_person[: len(people)]

    parallel_map(fill, slices(len(query), LANES // 2))
    return result


@kernel
def _mixed_likelihoods(likelihood_lanes: FloatArray, opens_chromosome: BoolArray) -> FloatArray:
    """The product over both directions of a two-state filter's predictions."""
    result = np.ones_like(likelihood_lanes)
    likelihoods, product = lanes(likelihood_lanes), lanes(result)
    astray = lanes(np.empty_like(likelihood_lanes[0]))
    windows, _, count = likelihoods.shape
    for backwards in range(2):
        for step in range(windows):
            w = windows - 1 - step if backwards else step
            starts = step == 0 or opens_chromosome[w + backwards]
            for h in range(2):
                anywhere = splat(0)
                for k in range(count):
                    anywhere += likelihoods[w, h, k] * (1 / count)
                for k in range(count):
                    chance = splat(_STRAY) if starts else astray[h, k]
                    away = chance * anywhere
                    either = away + (1 - chance) * likelihoods[w, h, k]
                    product[w, h, k] *= either
                    astray[h, k] = _STRAY + (_STAY_ASTRAY - _STRAY) * away / either
    return result


def with_stray_tracts(log_likelihoods: FloatArray, opens_chromosome: BoolArray) -> FloatArray:
    """Log-likelihoods (windows, 2, K, LANES) if a haplotype may briefly copy any population.

    No panel holds all of a population's haplotypes. Without this, one that it lacks and another
    population has would be called as a tract.
    """
    likelihoods = np.exp(np.maximum(log_likelihoods, _LEAST_LOG_LIKELIHOOD))
    return np.asarray(np.log(_mixed_likelihoods(likelihoods, opens_chromosome)) / 2)
