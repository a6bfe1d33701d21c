"""One window's haplotype-cluster graph: as it is built, as it is walked, and as it is stored."""

from typing import NamedTuple, Self

import numpy as np

from laibench.core.arrays import Array, Arrays, FloatArray, IntArray, UIntArray
from laibench.runtime.jit import kernel

# Each allele leads `to` a node with some `chance`. `forking` is ALT's chance if it has an edge of
# its own, and 0 if it shares REF's.
STEP = np.dtype([("to", "u4", 2), ("chance", "f4", 2), ("forking", "f4"), ("chain", "u4")], True)
_UNREACHED, _OPENS_CHAIN = -1, -2


class Steps(NamedTuple):
    """A graph as the HMM walks it: a STEP for each node.

    A chain is a run of nodes with no other way in or out. Every path that enters it passes through
    all of it, so its nodes share one annotation. Chain 0 begins at the root.

    lengths: each chain's number of nodes.
    frequencies: P(u), the share of the haplotypes in each chain.
    """

    nodes: Array
    lengths: IntArray
    frequencies: FloatArray


class Graph(NamedTuple):
    """Level d has the nodes `levels[d]:levels[d + 1]`, and there is one level more than sites.

    child (nodes, 2): each allele's destination, numbered within the next level. An allele that
        no haplotype took leads where the other does.
    counts (nodes, 2): the haplotypes on each edge. The last level has only a size, in column 0.
    """

    levels: IntArray
    child: IntArray
    counts: IntArray

    def steps(self, error: float) -> Steps:
        """With ρ(u, a) = `error` for an allele that no haplotype took."""
        nodes, lengths, sizes = _steps(*self, np.float32(error))
        return Steps(nodes, lengths, sizes / sizes[0])

    def stored(self) -> Arrays:
        """About two bytes a node, since most edges lead to the next node that is yet unreached.

        edges: for each node, two bits for the alleles taken, and two for those that lead elsewhere.
        joins: a zero, then where those lead.
        splits: the number of haplotypes, then those with ALT in each node that has both alleles.
        """
        edges, joins = _edges_and_joins(*self)
        splits = np.append(self.counts[0].sum(), self.counts[edges & 3 == 3, 1])
        narrow = [each.astype(np.min_scalar_type(each.max())) for each in (joins, splits)]
        return {"levels": self.levels, "edges": edges, "joins": narrow[0], "splits": narrow[1]}

    @classmethod
    def restored(cls, stored: Arrays) -> Self:
        joins, splits = (stored[key].astype(np.int32) for key in ("joins", "splits"))
        return cls(stored["levels"], *_restored(stored["levels"], stored["edges"], joins, splits))


@kernel
def _steps(
    levels: IntArray, child: IntArray, counts: IntArray, error: np.float32
) -> tuple[Array, IntArray, IntArray]:
    nodes, heir = np.empty(len(child), STEP), np.full(len(child) + 1, _UNREACHED, np.int32)
    lengths, sizes = np.zeros(len(child), np.int32), np.empty(len(child), np.int32)
    chains, one = 0, np.float32(1)
    for level in range(len(levels) - 1):
        base = levels[level + 1]
        for node in range(np.uint64(levels[level]), np.uint64(base)):
            step, ref, alt = nodes[node], counts[node, 0], counts[node, 1]
            chain = np.uint32(max(heir[node], (heir[node] < 0) * chains))
            chains += heir[node] < 0
            lengths[chain] += 1
            sizes[chain] = ref + alt
            first, second = np.uint32(base + child[node, 0]), np.uint32(base + child[node, 1])
            forks, per_haplotype = first != second, one / np.float32(ref + alt)
            unseen = error * np.float32((ref == 0) - (alt == 0))
            alt_chance = np.float32(alt) * per_haplotype - unseen
            step.to[0], step.to[1], step.chain = first, second, chain
            step.chance[0] = np.float32(ref) * per_haplotype + unseen
            step.chance[1], step.forking = alt_chance, alt_chance * forks
            continues = (heir[first] == _UNREACHED) & (not forks)
            heir[first] = heir[second] = _OPENS_CHAIN + continues * (chain - _OPENS_CHAIN)
    return nodes, lengths[:chains], sizes[:chains]


@kernel
def _edges_and_joins(
    levels: IntArray, child: IntArray, counts: IntArray
) -> tuple[UIntArray, IntArray]:
    edges, joins, count = np.zeros(len(child), np.uint8), np.zeros(child.size + 2, np.int32), 1
    for level in range(len(levels) - 2):
        unreached = 0
        for node in range(levels[level], levels[level + 1]):
            for allele in range(2):
                taken = counts[node, allele] > 0
                elsewhere = taken & (child[node, allele] != unreached)
                edges[node] |= (taken + 4 * elsewhere) << allele
                joins[count] = child[node, allele]
                count, unreached = count + elsewhere, unreached + taken - elsewhere
    return edges, joins[:count]


@kernel
def _restored(
    levels: IntArray, edges: UIntArray, joins: IntArray, splits: IntArray
) -> tuple[IntArray, IntArray]:
    # Choices are made by arithmetic, since no branch on a graph's shape can be predicted.
    child, counts = np.zeros((len(edges), 2), np.int32), np.zeros((len(edges), 2), np.int32)
    counts[0, 0], join, split = splits[0], np.uint64(0), np.uint64(0)
    for level in range(len(levels) - 2):
        unreached, base = 0, levels[level + 1]
        for node in range(np.uint64(levels[level]), np.uint64(base)):
            has_ref, has_alt = edges[node] & 1, edges[node] >> 1 & 1
            ref_joins, alt_joins = edges[node] >> 2 & 1, edges[node] >> 3
            join += np.uint64(ref_joins)
            to_ref = unreached + ref_joins * (joins[join] - unreached)
            unreached += has_ref - ref_joins
            join += np.uint64(alt_joins)
            to_alt = unreached + alt_joins * (joins[join] - unreached)
            unreached += has_alt - alt_joins
            to_ref, to_alt = (
                to_alt + has_ref * (to_ref - to_alt),
                to_ref + has_alt * (to_alt - to_ref),
            )
            split += np.uint64(has_ref & has_alt)
            size = counts[node, 0]
            alt = has_alt * (size + has_ref * (splits[split] - size))
            child[node, 0], child[node, 1] = to_ref, to_alt
            counts[node, 0], counts[node, 1] = size - alt, alt
            counts[np.uint64(base + to_ref), 0] += size - alt
            counts[np.uint64(base + to_alt), 0] += alt
    return child, counts
