"""The string kernel (equation 3): how many k-mers two haplotypes share at equal positions.

Those of a stretch lie in its left part, lie in its right part, or cross between them. The last
number is the run of matches that ends the left times the run that begins the right. A window is
cut into blocks of up to 32 sites, which are halved, and halved again into leaves. Linkage leaves
few distinct haplotypes in so short a stretch, and each of them is compared once.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from laibench.core.arrays import Array, IntArray, UIntArray
from laibench.methods.simd import LANES, lanes, where_equal
from laibench.runtime.jit import inlined, kernel

_BLOCK_SITES, _LEAVES_OF_A_BLOCK = 32, 4
# What a comparison keeps: the shared k-mers, and the runs of matches at either end.
_SHARED, _FIRST_RUN, _LAST_RUN = range(3)
# What a node holds. A leaf's holds its alleles in place of its halves.
_LEFT, _RIGHT, _FIRST_COPY = range(3)


@kernel
def leaf_alleles(bits: UIntArray, edges: IntArray) -> UIntArray:
    """Packed haplotypes between each two `edges`, as one byte: shape (leaves, haplotypes)."""
    leaves = np.empty((len(edges) - 1, len(bits)), np.uint8)
    for leaf in range(len(leaves)):
        start, stop = edges[leaf], edges[leaf + 1]
        low, high = bits[:, start >> 3], bits[:, (stop - 1) >> 3]
        for h in range(len(bits)):
            leaves[leaf, h] = (low[h] | high[h] << 8) >> (start & 7) & ((1 << stop - start) - 1)
    return leaves


@inlined
def _number(
    left: UIntArray, right: UIntArray, first: int, slots: IntArray, nodes: Array, out: UIntArray
) -> int:
    """Number the distinct pairs as they appear, from `first`, and return the next free number.

    They are added to `nodes`. `slots` is a hash table, whose entries below `first` are stale.
    """
    free, mask = first, len(slots) - 1
    for h in range(len(left)):
        one, other = left[h], right[h]
        slot = (one * 0x9E3779B1 + other * 0x85EBCA6B) >> 12 & mask
        while slots[slot] >= first:
            if nodes[slots[slot], _LEFT] == one and nodes[slots[slot], _RIGHT] == other:
                break
            slot = (slot + 1) & mask
        else:
            nodes[free, _LEFT], nodes[free, _RIGHT], nodes[free, _FIRST_COPY] = one, other, h
            slots[slot], free = free, free + 1
        out[h] = slots[slot]
    return free


@kernel
def _distinct(
    leaves: UIntArray, population: UIntArray, slots: IntArray, nodes: Array, numbers: Array
) -> IntArray:
    """Fill `nodes`, and `numbers` (stretches, haplotypes). Returns `References.ends`.

    Row 0 of `numbers` is equal for equal haplotypes of one population, and row 1 for those of any.
    """
    blocks, ends = len(leaves) // _LEAVES_OF_A_BLOCK, np.zeros(len(numbers) + 1, np.int64)
    for stretch in range(len(numbers) - 1, -1, -1):
        if stretch >= len(leaves):
            left = right = leaves[stretch - len(leaves)]
        elif stretch >= blocks:
            left, right = numbers[2 * stretch], numbers[2 * stretch + 1]
        elif stretch:  # The window's last blocks, one more each time.
            left, right = numbers[blocks + stretch - 1], numbers[stretch + 1]
            if stretch == blocks - 1:
                right = numbers[2 * blocks - 1]
        else:
            left, right = numbers[1], population
        ends[stretch] = _number(left, right, ends[stretch + 1], slots, nodes, numbers[stretch])
    return ends


@inlined
def _compare_leaves(nodes: Array, matches: Any, sites: int, found: Any) -> None:
    """`matches[site, allele]` is 1 in the lanes that have that allele, and 0 in the rest."""
    none = matches[0, 0] * 0
    for node in range(len(nodes)):
        shared, first_run, last_run, unbroken = none, none, none, none + 1
        for site in range(sites):
            match = matches[site, np.uint32(nodes[node, _LEFT] >> site & 1)]
            last_run, unbroken = last_run * match + match, unbroken * match
            shared, first_run = shared + last_run, first_run + unbroken
        found[node, _SHARED] = shared
        found[node, _FIRST_RUN], found[node, _LAST_RUN] = first_run, last_run


@inlined
def _extended(shared: Any, run: Any, found: Any, node: int, sites: Any) -> tuple[Any, Any]:
    """The shared k-mers and the last run, once `node`, which has these `sites`, is added."""
    first_run = found[node, _FIRST_RUN]
    return (
        shared + found[node, _SHARED] + run * first_run,
        found[node, _LAST_RUN] + where_equal(first_run, sites, run),
    )


@inlined
def _join_halves(nodes: Array, found: Any, on_left: Any, on_right: Any, out: Any) -> None:
    for node in range(len(nodes)):
        left, right = nodes[node, _LEFT], nodes[node, _RIGHT]
        first_run = found[left, _FIRST_RUN]
        out[node, _FIRST_RUN] = first_run + where_equal(
            first_run, on_left, found[right, _FIRST_RUN]
        )
        out[node, _SHARED], out[node, _LAST_RUN] = _extended(
            found[left, _SHARED], found[left, _LAST_RUN], found, right, on_right
        )


@kernel
def _fill(
    sites: Array, nodes: Array, ends: IntArray, rows: Array, others: UIntArray, out: Array
) -> None:
    """`sites` holds each stretch's length, in the type that the sums are taken in."""
    leaves, blocks, similarity = len(others), rows.shape[1], lanes(out)
    # Nodes are in order of first appearance, so the first rows need the first of each stretch.
    needed, last_copy = ends.copy(), nodes[ends[1] + len(out) - 1, _FIRST_COPY]
    for stretch in range(blocks, 2 * leaves):
        while nodes[needed[stretch] - 1, _FIRST_COPY] > last_copy:
            needed[stretch] -= 1
    found = lanes(np.empty((ends[blocks], 3, LANES), sites.dtype))
    has_allele = np.zeros((8, 2, LANES), sites.dtype)
    matches = lanes(has_allele)
    for tile in range(out.shape[1]):
        for stretch in range(2 * leaves - 1, blocks - 1, -1):
            span = slice(ends[stretch + 1], needed[stretch])
            if stretch < leaves:
                on_left, on_right = sites[2 * stretch], sites[2 * stretch + 1]
                _join_halves(nodes[span], found, on_left, on_right, found[span])
                continue
            length = int(sites[stretch])
            for lane in range(min(LANES, others.shape[1] - tile * LANES)):
                for site in range(length):
                    allele = others[stretch - leaves, tile * LANES + lane] >> site & 1
                    has_allele[site, 0, lane], has_allele[site, 1, lane] = 1 - allele, allele
            _compare_leaves(nodes[span], matches, length, found[span])
        lengths = sites[blocks:]
        for row in range(len(out)):
            shared, run = found[rows[row, 0], _SHARED], found[rows[row, 0], _LAST_RUN]
            for block in range(1, blocks):
                shared, run = _extended(shared, run, found, rows[row, block], lengths[block])
            similarity[row, tile] = shared


@dataclass(frozen=True)
class References:
    """The reference haplotypes of one window. A row is a distinct haplotype of one population.

    With B blocks, those are the stretches B to 2B - 1, and stretch s has the halves 2s and 2s + 1.
    Its distinct haplotypes are `nodes[ends[s + 1]:ends[s]]`, and the rows are stretch 0's.

    edges: the sites between which the leaves lie. sites: the length of each stretch.
    blocks, leaves: each row's node in each block, and its `leaf_alleles`.
    haplotype, population: for each row. The first is equal where the alleles are.
    row_of: for each haplotype that was given.
    """

    edges: IntArray
    sites: Array
    nodes: UIntArray
    ends: IntArray
    blocks: UIntArray
    leaves: UIntArray
    haplotype: IntArray
    population: IntArray
    row_of: IntArray

    @classmethod
    def of(cls, bits: UIntArray, span: slice, population: IntArray) -> Self:
        """From complete, packed haplotypes, which are sorted by `population`."""
        length = span.stop - span.start
        blocks = max(2, -(-length // _BLOCK_SITES))
        leaves = _LEAVES_OF_A_BLOCK * blocks
        edges = span.start + np.arange(leaves + 1) * length // leaves
        # The narrowest type that holds a haplotype's kernel with itself.
        sites = np.zeros(2 * leaves, np.uint16 if length * (length + 1) < 2**17 else np.float32)
        sites[blocks:] = np.concatenate([np.diff(edges[::step]) for step in (4, 2, 1)])
        alleles, numbers = leaf_alleles(bits, edges), np.empty((2 * leaves, len(bits)), np.uint32)
        nodes = np.empty((numbers.size, 3), np.uint32)
        slots = np.full(4 << len(bits).bit_length(), -1, np.int32)
        ends = _distinct(
            alleles.astype(np.uint32), population.astype(np.uint32), slots, nodes, numbers
        )
        haplotype, owner, first = nodes[ends[1] : ends[0]].T.astype(np.int64, order="C")
        return cls(
            edges, sites, nodes, ends, numbers[blocks : 2 * blocks].T.take(first, axis=0),
            alleles.take(first, axis=1), haplotype - ends[2], owner, numbers[0] - ends[1],
        )  # fmt: skip

    @property
    def kernel_with_itself(self) -> int:
        """It is the same for every haplotype."""
        length = int(self.edges[-1] - self.edges[0])
        return length * (length + 1) // 2

    def compare(self, others: UIntArray, out: Array) -> Array:
        """Fill `out` (the first rows, tiles, LANES) with their kernel against `others`.

        Those are `leaf_alleles`, and lanes past the last of them hold no meaning. `out` is float32
        or has the type of `sites`.
        """
        _fill(self.sites, self.nodes, self.ends, self.blocks, np.ascontiguousarray(others), out)
        return out
