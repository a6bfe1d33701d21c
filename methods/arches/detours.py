"""Annotating with haplotypes: the same sum as forward-backward's, at a fraction of the work.

A whole haplotype has one path through a graph. With some sites hidden, every other path that fits
is that one with detours, each of which leaves it at a hidden fork and joins it again or runs to the
window's end. Detours are few and short, so only they are searched, and all draws share the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from laibench.core.arrays import Array, FloatArray, IntArray, UIntArray
from laibench.methods.arches.draws import Draws
from laibench.methods.simd import QUAD
from laibench.runtime.jit import inlined, kernel

# Detours that meet are not merged, so past these limits forward-backward is the better way.
_MOST_DETOURS, _MOST_STEPS_A_SITE = 96, 24
_ALL_LANES = 2**QUAD - 1
_ONE = np.uint64(1)
# The haplotype at each level: its node, its next allele, the lanes that hide that, and the
# reciprocal of its next edge's chance where the allele is seen and where it is hidden.
_LEVEL = np.dtype(
    [("node", "u4"), ("allele", "u2"), ("hidden", "u2"), ("if_seen", "f4"), ("if_hidden", "f4")],
    align=True,
)
# A detour leaves from the level `start` and is back at `stop`. Its `odds` are against the path's
# between them. `before` and `after` are the odds of all ways to its start, and on from its stop.
_DETOUR = np.dtype(
    [
        *((name, "u8") for name in ("lane", "start", "stop")),
        *((name, "f8") for name in ("odds", "before", "after")),
    ],
    align=True,
)
_BRANCH = np.dtype([("level", "u8"), ("node", "u8"), ("odds", "f8")], align=True)


class _Search(NamedTuple):
    """`chains` (detours, levels) holds each detour's way, and `pending` the untaken branches."""

    path: Array
    detours: Array
    chains: UIntArray
    pending: Array


@inlined
def _walk(steps: Array, haplotype: IntArray, hidden: UIntArray, path: Array, forks: Array) -> Any:
    """Fill `path`, and list the `forks` on it that some lane hides. Returns their number."""
    node, count = np.uint32(0), np.uint64(0)
    for site in range(np.uint64(len(haplotype))):
        step, here = steps[node], path[site]
        allele, lanes = np.uint64(haplotype[site] > 0), np.int64(hidden[site])
        if haplotype[site] < 0:
            allele, lanes = np.uint64(step.chance[1] > step.chance[0]), _ALL_LANES
        per_chance, forking = np.float32(1) / step.chance[allele], step.forking > 0
        here.node, here.allele, here.hidden = node, allele, lanes
        here.if_seen, here.if_hidden = per_chance, 1 + forking * (per_chance - np.float32(1))
        forks[count] = site
        node, count = step.to[allele], count + np.uint64(forking & (lanes > 0))
    path[len(haplotype)].node = node
    return count


@inlined
def _search(
    steps: Array, search: _Search, lane: Any, start: Any, least: float, found: int, budget: int
) -> tuple[int, int]:
    """Add the detours from `start` whose odds never fall to `least` to those `found`.

    Returns their number and what is left of the `budget` of steps, which is negative on giving up.
    """
    path, detours, chains, pending = search
    first, other = steps[path[start].node], _ONE - np.uint64(path[start].allele)
    level, node = start + _ONE, np.uint64(first.to[other])
    odds, waiting = np.float64(first.chance[other] * path[start].if_seen), 0
    way, end = chains[_MOST_DETOURS], np.uint64(len(path))
    while True:
        while odds > least and node != path[level].node:
            step, here = steps[node], path[level]
            way[level], level, budget = step.chain, level + _ONE, budget - 1
            if level == end:
                break
            if here.hidden >> lane & 1:
                odds, branch = odds * here.if_hidden, pending[waiting]
                branch.level, branch.node, branch.odds = level, step.to[1], odds * step.forking
                waiting += branch.odds > least
                node, odds = np.uint64(step.to[0]), odds * (1 - step.forking)
            else:
                node, odds = step.to[here.allele], odds * (step.chance[here.allele] * here.if_seen)
        if budget < 0 or found == _MOST_DETOURS:
            return found, -1
        if odds > least:
            detour = detours[found]
            detour.lane, detour.start, detour.stop, detour.odds = lane, start, level, odds
            for passed in range(start + _ONE, level):
                chains[found, passed] = way[passed]
            found += 1
        if not waiting:
            return found, budget
        waiting -= 1
        level, node, odds = pending[waiting].level, pending[waiting].node, pending[waiting].odds


@inlined
def _weigh(detours: Array, totals: FloatArray) -> None:
    """Forward-backward over `detours`, in order of their starts. `totals` sums each lane's odds."""
    for lane in range(QUAD):
        totals[lane] = 1
    count = np.uint64(len(detours))
    for number in range(count):
        detour, mirror = detours[number], detours[count - _ONE - number]
        before = after = 1.0
        for other in range(number):
            earlier, later = detours[other], detours[count - _ONE - other]
            precedes = (earlier.lane == detour.lane) & (earlier.stop <= detour.start)
            follows = (later.lane == mirror.lane) & (later.start >= mirror.stop)
            before += precedes * earlier.before * earlier.odds
            after += follows * later.odds * later.after
        detour.before, mirror.after = before, after
        totals[detour.lane] += before * detour.odds


@kernel
def annotate_by_detours(
    steps: Array,
    haplotypes: IntArray,
    groups: IntArray,
    draws: Draws,
    trim: float,
    visits: FloatArray,
) -> None:
    """As `annotate`. Draws that are done get shares of 0, and the rest are left to it."""
    sites, totals = haplotypes.shape[2], np.empty(QUAD)
    path, detours = np.empty(sites + 1, _LEVEL), np.empty(_MOST_DETOURS, _DETOUR)
    chains = np.empty((_MOST_DETOURS + 1, sites + 1), np.uint32)
    search = _Search(path, detours, chains, np.empty(sites + 1, _BRANCH))
    # How the posterior of the haplotype's own path changes from level to level.
    change, forks = np.zeros(sites + 2), np.empty(sites, np.uint64)
    for row in range(len(draws.genotype)):
        shares, who = draws.shares[row], draws.genotype[row]
        found, budget, chain_visits = 0, _MOST_STEPS_A_SITE * sites, visits[groups[who]]
        for fork in range(_walk(steps, haplotypes[who, 0], draws.hidden[row], path, forks)):
            lanes = np.uint64(path[forks[fork]].hidden)
            while lanes and budget >= 0:
                lane, lanes = trailing_zeros(lanes), lanes & (lanes - _ONE)
                if shares[lane]:
                    found, budget = _search(
                        steps, search, lane, forks[fork], trim / QUAD, found, budget
                    )
        _weigh(detours[:found], totals)
        if budget < 0 or not totals.sum() < 1e300:
            continue
        for number in range(found):
            detour = detours[number]
            odds = detour.before * detour.odds * detour.after
            posterior = shares[detour.lane] * odds / totals[detour.lane]
            change[detour.start + _ONE] -= posterior
            change[detour.stop] += posterior
            for level in range(detour.start + _ONE, detour.stop):
                chain_visits[chains[number, level]] += posterior
        own = np.float64(shares.sum())
        for level in range(np.uint64(sites + 1)):
            own, change[level] = own + change[level], 0
            chain_visits[steps[path[level].node].chain] += max(own, 0.0)
        shares[:] = 0
