"""The string kernel (equation 3): how many k-mers two haplotypes share at equal positions.

A run of r matching sites holds r(r+1)/2 of them. Sites go 16 to a block. A block's matches add
their own runs, and extend the run that reaches it by as far as they match from the left. Linkage
leaves few distinct blocks, so those numbers are worked out once for each and shared.
"""

import numpy as np

from laibench.core.arrays import Array, FloatArray, IntArray, UIntArray
from laibench.core.genotypes import as_words, pack
from laibench.runtime.jit import kernel

_BLOCK = 16
_TILE = 128


def _run_table() -> Array:
    """For each pattern of mismatches, in its high half: the matches at the right. In its low
    half: the sum over runs, above 5 bits for the matches from the left."""
    patterns = np.arange(2**_BLOCK, dtype=np.uint32)
    run, total, from_left = (np.zeros_like(patterns) for _ in range(3))
    for site in range(_BLOCK):
        run = (run + 1) * (1 - (patterns >> site & 1))
        total += run
        from_left += run == site + 1
    return np.asarray(from_left | total << 5 | run << 16)


_RUNS = _run_table()


def as_blocks(alleles: Array) -> UIntArray:
    """Complete haplotypes (haplotypes, sites) as uint16 blocks."""
    return as_words(pack(alleles), np.uint16)


@kernel
def _patterns(haplotypes: UIntArray) -> tuple[UIntArray, IntArray, UIntArray]:
    """Block b's distinct values are `patterns[bounds[b]:bounds[b + 1]]`, and `which` indexes them.

    Blocks are summed four at a time, so `which` is padded with a last pattern that never matches.
    """
    rows, blocks = haplotypes.shape
    patterns, bounds = np.empty(haplotypes.size, np.uint16), np.zeros(blocks + 1, np.int64)
    which = np.empty((rows, blocks + -blocks % 4), np.uint32)
    number, count = np.full(2**_BLOCK, -1, np.int32), 0
    for block in range(blocks):
        for row in range(rows):
            pattern = haplotypes[row, block]
            if number[pattern] < bounds[block]:
                patterns[count], number[pattern] = pattern, count
                count += 1
            which[row, block] = number[pattern]
        bounds[block + 1] = count
    which[:, blocks:] = count
    return patterns[:count], bounds, which


@kernel
def _fill(
    patterns: UIntArray,
    bounds: IntArray,
    which: UIntArray,
    right: UIntArray,
    padding: int,
    runs: UIntArray,
    total: UIntArray,
    out: FloatArray,
) -> None:
    """`total` is room for a tile's sums, in the narrowest type that holds them."""
    blocks, narrow = len(right), total.dtype.type
    lefts = np.empty((len(patterns) + 1, _TILE), np.uint16)
    rights = np.empty_like(lefts)
    lefts[-1] = rights[-1] = 0
    run = np.empty(_TILE, np.uint16)
    for first in range(0, right.shape[1], _TILE):
        width = min(_TILE, right.shape[1] - first)
        for block in range(blocks):
            # The padding after the last site must never match.
            unequal = np.uint16(0xFFFF << (_BLOCK - padding) if block == blocks - 1 else 0)
            others = right[block, first : first + width]
            for pattern in range(bounds[block], bounds[block + 1]):
                low, high, own = lefts[pattern], rights[pattern], patterns[pattern]
                for j in range(width):
                    summary = runs[np.uint16((own ^ others[j]) | unequal)]
                    low[j], high[j] = summary, summary >> 16
        for i in range(len(which)):
            run[:] = 0
            total[:] = 0
            for block in range(0, blocks, 4):
                four = (
                    which[i, block],
                    which[i, block + 1],
                    which[i, block + 2],
                    which[i, block + 3],
                )
                for j in range(_TILE):
                    reaching, added = run[j], total[j]
                    for pattern in four:
                        summary = lefts[pattern, j]
                        from_left = np.uint16(summary & 31)
                        added = narrow(added + narrow(reaching * from_left) + narrow(summary >> 5))
                        carried = reaching if from_left == _BLOCK else np.uint16(0)
                        reaching = np.uint16(carried + rights[pattern, j])
                    run[j], total[j] = reaching, added
            values = out[i, first : first + width]
            for j in range(width):
                values[j] = np.int32(total[j])


def string_kernel(left: UIntArray, right: UIntArray, sites: int) -> FloatArray:
    """The kernel between two sets of haplotypes in blocks, as float32 (left, right)."""
    out = np.empty((len(left), len(right)), np.float32)
    total: UIntArray = np.empty(_TILE, np.uint16 if sites * (sites + 1) // 2 < 2**16 else np.uint32)
    patterns, padding = _patterns(np.ascontiguousarray(left)), -sites % _BLOCK
    _fill(*patterns, np.ascontiguousarray(right.T), padding, _RUNS, total, out)
    return out
