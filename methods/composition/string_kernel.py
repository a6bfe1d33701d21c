"""The string kernel: how many k-mers two haplotypes share at equal positions, over all k.

A run of r matching sites holds r(r+1)/2 of them. Sites go 16 to a block. A block's matches add
their own runs, and extend the run that reaches it by as far as they match from the left. Linkage
leaves few distinct blocks, so those numbers are worked out once for each and shared.
"""

import numpy as np

from laibench.core.arrays import Array
from laibench.core.genotypes import as_words, pack
from laibench.core.jit import kernel

_BLOCK = 16
_TILE = 256


def _run_table() -> Array:
    """For each pattern of mismatches, in the low three bytes: the matches from the left, those
    at the right, and the sum over runs."""
    patterns = np.arange(2**_BLOCK, dtype=np.uint32)
    run, total, from_left = (np.zeros_like(patterns) for _ in range(3))
    for site in range(_BLOCK):
        run = (run + 1) * (1 - (patterns >> site & 1))
        total += run
        from_left += run == site + 1
    return np.asarray(from_left | run << 8 | total << 16)


_RUNS = _run_table()


def as_blocks(alleles: Array) -> Array:
    """Complete haplotypes (haplotypes, sites) as uint16 blocks."""
    return as_words(pack(alleles), np.uint16)


@kernel
def _fill(
    patterns: Array,
    bounds: Array,
    which: Array,
    right: Array,
    padding: int,
    runs: Array,
    out: Array,
) -> None:
    blocks = len(right)
    tile = np.empty((len(patterns), _TILE), np.uint32)
    run, total = np.empty(_TILE, np.uint32), np.empty(_TILE, np.uint32)
    for first in range(0, right.shape[1], _TILE):
        width = min(_TILE, right.shape[1] - first)
        for block in range(blocks):
            # The padding after the last site must never match.
            unequal = np.uint16(0xFFFF << (_BLOCK - padding) if block == blocks - 1 else 0)
            others = right[block, first : first + width]
            for pattern in range(bounds[block], bounds[block + 1]):
                row, own = tile[pattern], patterns[pattern]
                for j in range(width):
                    row[j] = runs[np.uint16((own ^ others[j]) | unequal)]
        for i in range(len(which)):
            run[:] = 0
            total[:] = 0
            for block in range(blocks):
                pattern = which[i, block]
                for j in range(_TILE):
                    summary, reaching = tile[pattern, j], run[j]
                    from_left = np.uint32(summary & 0xFF)
                    total[j] += np.uint32(reaching * from_left) + np.uint32(summary >> 16)
                    carried = reaching if from_left == _BLOCK else np.uint32(0)
                    run[j] = carried + np.uint32((summary >> 8) & 0xFF)
            values = out[i, first : first + width]
            for j in range(width):
                values[j] = np.int32(total[j])


def string_kernel(left: Array, right: Array, sites: int) -> Array:
    """The kernel between two sets of haplotypes in blocks, as float32 (left, right)."""
    blocks = left.shape[1]
    keys = left.astype(np.int64) + (np.arange(blocks) << _BLOCK)
    distinct, which = np.unique(keys, return_inverse=True)
    out = np.empty((len(left), len(right)), np.float32)
    _fill(
        distinct.astype(np.uint16),
        np.searchsorted(distinct, np.arange(blocks + 1) << _BLOCK),
        which.reshape(left.shape).astype(np.uint32),
        np.ascontiguousarray(right.T),
        blocks * _BLOCK - sites,
        _RUNS,
        out,
    )
    return out
