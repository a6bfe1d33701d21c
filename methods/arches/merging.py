"""Building BEAGLE's haplotype-cluster graph (Browning and Browning 2007).

The haplotypes start as a trie. Level by level, nodes whose futures look alike are merged. A node's
future is a trie too, in which each run of sites without a branch is a single entry.
"""

from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from laibench.core.arrays import Array, FloatArray, IntArray, UIntArray
from laibench.core.genotypes import as_words, pack
from laibench.methods.arches.graph import Graph
from laibench.runtime.jit import inlined, kernel

_WORD = 64
# `count` haplotypes have the `alleles` of one word up to the site `stop`. There they go on to the
# run `ref` or `alt`, which begins with that site. Run 0 stands for none.
_RUN = np.dtype(
    [("alleles", "u8"), ("stop", "u4"), ("count", "u4"), ("ref", "u4"), ("alt", "u4")], align=True
)
_NONE = np.uint32(0)
# How many sites ahead a sketch looks.
_SKETCH = 32
_APART = np.inf
_REVERSED = pack(np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1))[:, 0]


class _Tries(NamedTuple):
    """`spare` is a stack of the unused runs, whose first item is its height."""

    runs: Array
    spare: UIntArray
    stack: UIntArray
    sites: int


class _Sketches(NamedTuple):
    """Each node's commonest way on as bits, the share still on it at each depth, and 1 / size."""

    ways: UIntArray
    shares: FloatArray
    weights: FloatArray


@inlined
def _new_run(tries: _Tries) -> Any:
    tries.spare[0] -= 1
    return tries.spare[tries.spare[0] + 1]


@inlined
def _release(tries: _Tries, run: Any) -> None:
    tries.spare[0] += 1
    tries.spare[tries.spare[0]] = run


@inlined
def _onward(runs: Array, run: Any, site: Any) -> tuple[Any, Any]:
    """The runs that those with REF and with ALT at `site` are in."""
    here = runs[run]
    stops = np.uint64(here.stop == site)
    going = np.uint64(run) * (np.uint64(1) - stops)
    alt = going * (here.alleles >> (site & (_WORD - 1)) & np.uint64(1))
    return np.uint32(stops * here.ref + going - alt), np.uint32(stops * here.alt + alt)


@inlined
def _parting(runs: Array, a: Any, b: Any, site: Any) -> Any:
    """The first site from `site` on at which two runs differ, or either stops."""
    differ = np.uint64((runs[a].alleles ^ runs[b].alleles) >> (site & (_WORD - 1)))
    return min(np.uint32(site + trailing_zeros(differ)), runs[a].stop, runs[b].stop)


@inlined
def _distance(tries: _Tries, a: Any, b: Any, site: Any, scale: float, shift: float) -> float:
    """The largest difference in the chance of any downstream sequence; _APART past the cutoff."""
    runs, stack = tries.runs, tries.stack
    per_a, per_b = 1 / runs[a].count, 1 / runs[b].count
    cutoff = scale * np.sqrt(per_a + per_b) + shift - 1e-9
    largest, depth = 0.0, 0
    while True:
        site = _parting(runs, a, b, site)
        if site < tries.sites:
            ways_a, ways_b = _onward(runs, a, site), _onward(runs, b, site)
            ref_a, alt_a = runs[ways_a[0]].count * per_a, runs[ways_a[1]].count * per_a
            ref_b, alt_b = runs[ways_b[0]].count * per_b, runs[ways_b[1]].count * per_b
            largest = max(largest, abs(ref_a - ref_b), abs(alt_a - alt_b))
            if largest >= cutoff:
                return _APART
            # The commoner way is searched first, as it is the likelier to settle the matter.
            ref = ways_a[0], ways_b[0], max(ref_a, ref_b) * (ref_a * ref_b > 0)
            alt = ways_a[1], ways_b[1], max(alt_a, alt_b) * (alt_a * alt_b > 0)
            for way in (ref, alt) if alt[2] > ref[2] else (alt, ref):
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = way[0], way[1], site
                # No longer sequence can differ by more than the larger of the two shares.
                depth += way[2] > largest
        if depth == 0:
            return largest
        depth -= 1
        a, b, site = stack[depth, 0], stack[depth, 1], stack[depth, 2]


@kernel
def _absorb(tries: _Tries, a: Any, b: Any, site: Any) -> None:
    """Add the trie under `b` to the one under `a`."""
    runs, stack, depth = tries.runs, tries.stack, 0
    while True:
        site, run = _parting(runs, a, b, site), runs[a]
        if site < run.stop:
            rest = _new_run(tries)
            runs[rest] = run
            run.ref, run.alt = _onward(runs, rest, site)
            run.stop = site
        run.count += runs[b].count
        ref, alt = _onward(runs, b, site)
        if runs[b].stop == site:
            _release(tries, b)
        for ours, theirs in (run.ref, ref), (run.alt, alt):
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = ours, theirs, site
            depth += (ours > 0) & (theirs > 0)
        run.ref, run.alt = run.ref or ref, run.alt or alt
        if depth == 0:
            return
        depth -= 1
        a, b, site = stack[depth, 0], stack[depth, 1], stack[depth, 2]


@inlined
def _chain(tries: _Tries, haplotype: UIntArray) -> Any:
    """The trie of one haplotype."""
    ways = _NONE, _NONE
    for word in range(len(haplotype) - 1, -1, -1):
        first = _new_run(tries)
        run = tries.runs[first]
        run.alleles, run.stop, run.count = haplotype[word], min(_WORD * (word + 1), tries.sites), 1
        run.ref, run.alt = ways
        ways = _onward(tries.runs, first, np.uint32(_WORD * word))
    return first


@inlined
def _sketch(tries: _Tries, run: Any, site: Any, sketches: _Sketches, node: int) -> None:
    runs, way, depth = tries.runs, np.uint64(0), np.uint64(0)
    weight = sketches.weights[node] = np.float32(1 / runs[run].count)
    sketches.shares[0, node] = 1
    while depth < _SKETCH:
        stop, share = runs[run].stop, np.float32(runs[run].count) * weight
        length = np.uint64(min(stop - site, np.uint64(_SKETCH)))
        alleles = np.uint64(runs[run].alleles >> (site & (_WORD - 1)))
        way |= (alleles & (np.uint64(1) << length) - np.uint64(1)) << depth
        reach = np.uint64(_SKETCH)
        if stop < tries.sites and depth + length < reach:
            reach = depth + length
        while depth < reach:
            depth += np.uint64(1)
            sketches.shares[depth, node] = share
        ref, alt = runs[run].ref, runs[run].alt
        run, site = alt if runs[alt].count > runs[ref].count else ref, stop
    sketches.ways[node] = way


@inlined
def _maybe_near(
    sketches: _Sketches, node: int, stop: int, scale: float, shift: float, found: UIntArray
) -> Any:
    """List the nodes below `stop` that might merge with `node`, and return their number.

    Most pairs are told apart by the sequence at which their commonest ways part.
    """
    ways, shares, weights = sketches
    own, count = np.uint64(node), np.uint64(0)
    squared, slack = np.float32(scale**2), np.float32(shift + 1e-5)
    way, weight = ways[own] | np.uint64(1 << _SKETCH), weights[own]
    for other in range(np.uint64(stop)):
        fork = np.uint64(trailing_zeros(way ^ ways[other]))
        after = fork + np.uint64(1)
        apart = shares[after, own] + shares[after, other] - slack
        least = max(apart - min(shares[fork, own], shares[fork, other]), np.float32(0))
        found[count] = other
        count += np.uint64(least * least < squared * (weight + weights[other]))
    return np.int64(count)


@inlined
def _merge_equals(
    tries: _Tries, nodes: UIntArray, cohort: IntArray, site: Any, taker: IntArray, seen: UIntArray
) -> None:
    """Merge the nodes that have one and the same future. They would be the first to merge anyway.

    Near the window's end there are many, and this spares measuring every pair of them.
    """
    runs, count = tries.runs, 0
    for node in range(len(nodes)):
        if runs[nodes[node]].stop == tries.sites:
            at, seen[count] = 0, node
            while _parting(runs, nodes[seen[at]], nodes[node], site) < tries.sites:
                at += 1
            if at == count:
                count += 1
            else:
                _absorb(tries, nodes[seen[at]], nodes[node], site)
                taker[node] = seen[at]
                if cohort[seen[at]] != cohort[node]:
                    cohort[seen[at]] = 2


@kernel
def _take_closest(pairs: list[Any], changed: UIntArray) -> tuple[Any, Any, Any]:
    """The closest pair of the heap that was measured since either of its nodes last `changed`."""
    while True:
        distance, kept, gone, measured = heappop(pairs)
        if distance == _APART or measured >= max(changed[kept], changed[gone]):
            return distance, kept, gone


@kernel
def _merge_level(
    tries: _Tries, nodes: UIntArray, cohort: IntArray, site: Any, scale: float, shift: float
) -> IntArray:
    """Merge the most similar pair until none is close enough. Returns the node that took each.

    Nodes of `cohort` 0 are known to be too far apart, and so are those of cohort 1.
    """
    count, taker = len(nodes), np.arange(len(nodes))
    # Sketches are kept by cohort, so that those to compare with are adjacent.
    order, place, found = np.empty_like(nodes), np.empty_like(nodes), np.empty_like(nodes)
    sketches = _Sketches(
        np.empty(count, np.uint32),
        np.zeros((_SKETCH + 2, count), np.float32),
        np.empty(count, np.float32),
    )
    _merge_equals(tries, nodes, cohort, site, taker, found)
    # How many of the first places each place is compared with.
    partners, placed = np.empty(count, np.int64), 0
    for each in range(3):
        first = placed
        for node in range(count):
            if cohort[node] == each and taker[node] == node:
                order[placed], place[node] = node, placed
                _sketch(tries, nodes[node], site, sketches, placed)
                partners[placed] = placed if each == 2 else first
                placed += 1
    # A heap of (distance, kept, gone, the merges made by then), whose last item ends the work.
    pairs = [(np.float32(_APART), np.uint32(0), np.uint32(0), np.uint32(0))]
    first, stop, merges, changed = 0, placed, 0, np.zeros(count, np.uint32)
    while True:
        for at in range(first, stop):
            node = order[at]
            for near in range(_maybe_near(sketches, at, partners[at], scale, shift, found)):
                other = order[found[near]]
                if other != node:
                    distance = _distance(tries, nodes[node], nodes[other], site, scale, shift)
                    if distance < _APART:
                        low, high = min(node, other), max(node, other)
                        heappush(pairs, (np.float32(distance), low, high, np.uint32(merges)))
        closest, kept, gone = _take_closest(pairs, changed)
        if closest == _APART:
            return taker
        merges += 1
        changed[kept] = changed[gone] = merges
        _absorb(tries, nodes[kept], nodes[gone], site)
        first = place[kept]
        _sketch(tries, nodes[kept], site, sketches, first)
        taker[gone], sketches.weights[place[gone]] = kept, -1  # Now nothing is near it.
        stop, partners[first] = first + 1, placed


@kernel
def _build(
    tries: _Tries, haplotypes: UIntArray, scale: float, shift: float
) -> tuple[IntArray, IntArray, IntArray]:
    rows, sites, runs = len(haplotypes), tries.sites, tries.runs
    levels = np.zeros(sites + 2, np.int64)
    child, counts = (
        np.empty((rows * sites + 1, 2), np.int32),
        np.empty((rows * sites + 1, 2), np.int32),
    )
    nodes, candidates = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    cohort, number = np.empty(rows, np.int32), np.empty(rows, np.int32)
    for row in range(rows):
        nodes[row] = _chain(tries, haplotypes[row])
    step = 1
    while step < rows:  # Sorted neighbours' tries share only a spine, so these sums are quick.
        for row in range(0, rows - step, 2 * step):
            _absorb(tries, nodes[row], nodes[row + step], np.uint32(0))
        step *= 2
    levels[1] = 1
    for site in range(sites):
        count, first = 0, levels[site]
        for node in range(first, levels[site + 1]):
            ways = _onward(runs, nodes[node - first], np.uint32(site))
            if runs[nodes[node - first]].stop == site:
                _release(tries, nodes[node - first])
            for allele in range(2):
                counts[node, allele] = runs[ways[allele]].count
                if ways[allele]:
                    # Nodes that stayed apart and all take one allele have the same futures still.
                    candidates[count] = ways[allele]
                    cohort[count] = 2 if ways[1 - allele] else allele
                    count += 1
            child[node, 1] = count - 1
            child[node, 0] = count - 2 if ways[0] and ways[1] else count - 1
        taker = _merge_level(tries, candidates[:count], cohort, np.uint32(site + 1), scale, shift)
        left = 0
        for i in range(count):
            if taker[i] == i:
                nodes[left], number[i] = candidates[i], left
                left += 1
            else:
                number[i] = number[taker[i]]
        levels[site + 2] = levels[site + 1] + left
        for node in range(first, levels[site + 1]):
            child[node, 0], child[node, 1] = number[child[node, 0]], number[child[node, 1]]
    for node in range(levels[sites], levels[-1]):
        child[node, 0] = child[node, 1] = counts[node, 1] = 0
        counts[node, 0] = runs[nodes[node - levels[sites]]].count
    return levels, child[: levels[-1]].copy(), counts[: levels[-1]].copy()


def build_graph(haplotypes: Array, scale: float, shift: float) -> Graph:
    """From complete haplotypes of shape (haplotypes, sites). Their order does not matter."""
    words, sites = as_words(pack(haplotypes), np.uint64), haplotypes.shape[1]
    words = words[np.argsort(_REVERSED[words[:, :1].view(np.uint8)].view(">u8")[:, 0])]
    # Each haplotype needs a run for each word, and can split one other.
    room = words.size + len(words) + 2 * sites
    spare = np.arange(room + 1, 0, -1, dtype=np.uint32)
    spare[0] = room
    tries = _Tries(np.zeros(room + 1, _RUN), spare, np.empty((sites + 3, 3), np.uint32), sites)
    return Graph(*_build(tries, words, float(scale), float(shift)))
