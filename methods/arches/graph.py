"""BEAGLE's haplotype-cluster graph for one window (Browning and Browning 2007).

The haplotypes start as a trie. Level by level, nodes whose futures look alike are merged.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from laibench.core.arrays import Array, FloatArray, IntArray
from laibench.runtime.jit import inlined, kernel

# A trie row holds each allele's child, then each allele's count. Row 0 stands for "no node".
_COUNT = 2
_SKETCH = 48
_APART = np.inf


class Graph(NamedTuple):
    """Level d has the nodes `levels[d]:levels[d + 1]`, and there is one level more than sites.

    child (nodes, 2): each allele's destination, numbered within the next level. An allele that
        no haplotype took leads where the other does.
    counts (nodes, 2): the haplotypes on each edge.
    """

    levels: IntArray
    child: IntArray
    counts: IntArray

    def frequencies(self) -> FloatArray:
        """P(u): the share of haplotypes in each node, for every level after the first."""
        sizes = self.counts.sum(axis=1)
        return np.asarray(sizes[1:] / sizes[0])

    def edge_chances(self, error: float) -> FloatArray:
        """ρ(u, a), with `error` for an allele that no haplotype took."""
        return _edge_chances(self.counts, error)


@kernel
def _edge_chances(counts: IntArray, error: float) -> FloatArray:
    chances = np.empty(counts.shape, np.float32)
    for node in range(len(counts)):
        for allele in range(2):
            own, other = counts[node, allele], counts[node, 1 - allele]
            chances[node, allele] = own / (own + other) if own and other else abs((own > 0) - error)
    return chances


@kernel
def _trie(haplotypes: Array) -> Array:
    trie = np.empty((haplotypes.size + 2, 4), np.int32)
    trie[:2] = 0
    used = 2
    for haplotype in haplotypes:
        node = 1
        for allele in haplotype:
            if trie[node, allele] == 0:
                trie[node, allele] = used
                for column in range(4):
                    trie[used, column] = 0
                used += 1
            trie[node, _COUNT + allele] += 1
            node = trie[node, allele]
        trie[node, _COUNT] += 1  # The last level has no edges, only a size.
    return trie


@inlined
def _sketch(trie: Array, node: int, shares: Array) -> int:
    """A node's commonest way on, as bits. `shares[d]` becomes the share still on it at depth d."""
    path, per_haplotype = 0, 1 / (trie[node, _COUNT] + trie[node, _COUNT + 1])
    for depth in range(_SKETCH + 1):
        shares[depth] = (trie[node, _COUNT] + trie[node, _COUNT + 1]) * per_haplotype
        allele = int(trie[node, _COUNT + 1] > trie[node, _COUNT])
        path |= allele << depth
        node = trie[node, allele]
    shares[_SKETCH + 1] = per_haplotype
    return path & ((1 << _SKETCH) - 1)


@inlined
def _distance(
    trie: Array,
    nodes: Array,
    paths: Array,
    shares: Array,
    i: int,
    j: int,
    rule: tuple[float, float],
    stack: Array,
) -> float:
    """The largest difference in the chance of any downstream sequence; _APART past the cutoff.

    Most pairs are settled at once by the sequence at which their commonest ways part.
    """
    per_a, per_b = shares[i, _SKETCH + 1], shares[j, _SKETCH + 1]
    cutoff = rule[0] * np.sqrt(per_a + per_b) + rule[1] - 1e-9
    if paths[i] != paths[j]:
        fork = trailing_zeros(paths[i] ^ paths[j])
        ways = shares[i, fork + 1] + shares[j, fork + 1]
        least = max(ways - shares[j, fork], ways - shares[i, fork])
        if least >= cutoff:
            return _APART
        if least > 1 - 1e-12:
            return 1.0
    return _search(trie, nodes[i], nodes[j], per_a, per_b, cutoff, stack)


@inlined
def _search(
    trie: Array, a: int, b: int, per_a: float, per_b: float, cutoff: float, stack: Array
) -> float:
    largest, depth = 0.0, 0
    while True:
        for allele in range(2):
            share_a, share_b = trie[a, _COUNT + allele] * per_a, trie[b, _COUNT + allele] * per_b
            largest = max(largest, abs(share_a - share_b))
            # No longer sequence can differ by more than the larger of the two shares.
            if trie[a, allele] and trie[b, allele] and max(share_a, share_b) > largest:
                stack[depth, 0], stack[depth, 1] = trie[a, allele], trie[b, allele]
                depth += 1
        if largest >= cutoff:
            return _APART
        if depth == 0:
            return largest
        depth -= 1
        a, b = stack[depth, 0], stack[depth, 1]


@inlined
def _absorb(trie: Array, a: int, b: int, stack: Array) -> None:
    """Add the subtree under `b` to the one under `a`."""
    depth = 0
    while True:
        for allele in range(2):
            trie[a, _COUNT + allele] += trie[b, _COUNT + allele]
            if trie[a, allele] == 0:
                trie[a, allele] = trie[b, allele]
            elif trie[b, allele]:
                stack[depth, 0], stack[depth, 1] = trie[a, allele], trie[b, allele]
                depth += 1
        if depth == 0:
            return
        depth -= 1
        a, b = stack[depth, 0], stack[depth, 1]


@inlined
def _nearest_later(distances: Array, i: int) -> int:
    nearest = i
    for j in range(i + 1, len(distances)):
        if distances[i, j] < distances[i, nearest]:
            nearest = j
    return nearest


@kernel
def _merge_level(
    trie: Array, nodes: Array, cohort: Array, scale: float, shift: float, stack: Array
) -> Array:
    """Merge the most similar pair until none is close enough. Returns each node's survivor.

    Nodes that share a `cohort` above zero are known to be too far apart.
    """
    count = len(nodes)
    distances = np.full((count, count), _APART, np.float32)
    nearest, survivor = np.empty(count, np.int64), np.arange(count)
    paths, shares = np.empty(count, np.int64), np.empty((count, _SKETCH + 2))
    for i in range(count):
        paths[i] = _sketch(trie, nodes[i], shares[i])
    for i in range(count):
        for j in range(i + 1, count):
            if cohort[i] == 0 or cohort[i] != cohort[j]:
                distances[i, j] = _distance(trie, nodes, paths, shares, i, j, (scale, shift), stack)
        nearest[i] = _nearest_later(distances, i)
    while True:
        kept = 0
        for i in range(count):
            if distances[i, nearest[i]] < distances[kept, nearest[kept]]:
                kept = i
        gone = nearest[kept]
        if distances[kept, gone] == _APART:
            return survivor
        _absorb(trie, nodes[kept], nodes[gone], stack)
        paths[kept] = _sketch(trie, nodes[kept], shares[kept])
        for i in range(count):
            distances[i, gone] = distances[gone, i] = _APART
            if survivor[i] == gone:
                survivor[i] = kept
            elif survivor[i] == i and i != kept:
                distance = _distance(trie, nodes, paths, shares, i, kept, (scale, shift), stack)
                distances[min(i, kept), max(i, kept)] = distance
        for i in range(gone + 1):
            if nearest[i] == gone or nearest[i] == kept or i == kept:
                nearest[i] = _nearest_later(distances, i)
            elif i < kept:
                new, old = distances[i, kept], distances[i, nearest[i]]
                if new < old or (new == old and new < _APART and kept < nearest[i]):
                    nearest[i] = kept


@kernel
def _build(haplotypes: IntArray, scale: float, shift: float) -> tuple[IntArray, IntArray, IntArray]:
    rows, sites = haplotypes.shape
    trie = _trie(haplotypes)
    stack = np.empty((2 * sites + 2, 2), np.int32)
    levels = np.zeros(sites + 2, np.int64)
    child, node_of = np.empty((rows * sites + 1, 2), np.int32), np.empty(rows * sites + 1, np.int32)
    candidates, cohort = np.empty(rows, np.int32), np.empty(rows, np.int32)
    number = np.empty(rows, np.int32)
    node_of[0], levels[1] = 1, 1
    for site in range(sites):
        count = 0
        for node in range(levels[site], levels[site + 1]):
            edges = trie[node_of[node]]
            for allele in range(2):
                if edges[allele]:
                    # Nodes that stayed apart and all take one allele have the same futures still.
                    candidates[count] = edges[allele]
                    cohort[count] = 0 if edges[1 - allele] else 1 + allele
                    count += 1
            child[node, 1] = count - 1
            child[node, 0] = count - 2 if edges[0] and edges[1] else count - 1
        survivor = _merge_level(trie, candidates[:count], cohort, scale, shift, stack)
        used = levels[site + 1]
        for i in range(count):
            if survivor[i] == i:
                node_of[used], number[i] = candidates[i], used - levels[site + 1]
                child[used, 0] = child[used, 1] = 0
                used += 1
        levels[site + 2] = used
        for node in range(levels[site], levels[site + 1]):
            for allele in range(2):
                child[node, allele] = number[survivor[child[node, allele]]]
    counts = np.empty((levels[-1], 2), np.int32)
    for node in range(levels[-1]):
        counts[node, 0], counts[node, 1] = trie[node_of[node], 2], trie[node_of[node], 3]
    return levels, child[: levels[-1]].copy(), counts


def build_graph(haplotypes: Array, scale: float, shift: float) -> Graph:
    """From complete haplotypes of shape (haplotypes, sites). Their order does not matter."""
    return Graph(*_build(np.ascontiguousarray(haplotypes, np.int8), float(scale), float(shift)))
