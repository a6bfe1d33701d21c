"""The Li-Stephens copying filter: which populations' haplotypes a query has been following.

Eight sites make one step, so that a donor's alleles are a byte and its mismatches a popcount.
A person's two haplotypes are filtered together and pass each other some weight at heterozygous
sites, which lets a long match survive a switch error.
"""

from typing import Any

import numpy as np

from laibench.core.arrays import FloatArray, IntArray, UIntArray
from laibench.runtime.jit import inlined, kernel

BLOCK = 8
# A mismatch costs a factor of 2**-8, so an emission is made by writing a float's exponent.
_MISMATCH_BITS = 8
_ONE_AS_FLOAT_BITS, _MANTISSA_BITS = 127 << 23, 23


@inlined
def _emission(mismatches: Any) -> Any:
    count = np.uint8(mismatches - ((mismatches >> 1) & 0x55))
    count = np.uint8((count & 0x33) + ((count >> 2) & 0x33))
    count = np.uint8((count + (count >> 4)) & 0x0F)
    exponent_drop = np.int32(np.int32(count) * np.int32(_MISMATCH_BITS << _MANTISSA_BITS))
    return np.int32(np.int32(_ONE_AS_FLOAT_BITS) - exponent_drop).view(np.float32)


@kernel
def filtered_shares(
    query: UIntArray,
    called: UIntArray,
    swap: FloatArray,
    donors: UIntArray,
    bounds: IntArray,
    barred: IntArray,
    jump: FloatArray,
    readouts: IntArray,
    out: FloatArray,
) -> None:
    """Fill `out` (readouts, 2, K) with each population's share of the copying.

    query, called (2, blocks): one person's allele bytes, and which of their bits count.
    swap (blocks,): the chance that the haplotypes traded places on entering each block.
    donors (blocks, donors): bytes, with population k in `bounds[k]:bounds[k + 1]`.
    barred: the donors that this person may not copy.
    jump (blocks,): the chance of a new donor. Every population is equally likely to give it.
    readouts: the blocks after which the shares are recorded, in increasing order.
    """
    count = len(bounds) - 1
    prior = np.empty(donors.shape[1], np.float32)
    for k in range(count):
        prior[bounds[k] : bounds[k + 1]] = 1 / count / (bounds[k + 1] - bounds[k])
    for donor in barred:
        prior[donor] = 0
    first, second = prior.copy(), prior.copy()
    first_total = second_total = np.float32(1)
    readout = 0
    for block in range(readouts[-1] + 1):
        straight, crossed = (1 - jump[block]) * (1 - swap[block]), (1 - jump[block]) * swap[block]
        first_keeps, first_gives = (
            np.float32(straight / first_total),
            np.float32(crossed / first_total),
        )
        second_keeps, second_gives = (
            np.float32(straight / second_total),
            np.float32(crossed / second_total),
        )
        new_donor, row = np.float32(jump[block]), donors[block]
        first_byte, second_byte = query[0, block], query[1, block]
        first_called, second_called = called[0, block], called[1, block]
        first_total = second_total = np.float32(0)
        for j in range(len(row)):
            x, y, new = first[j], second[j], new_donor * prior[j]
            first_match = _emission(np.uint8((row[j] ^ first_byte) & first_called))
            second_match = _emission(np.uint8((row[j] ^ second_byte) & second_called))
            x, y = (
                (first_keeps * x + second_gives * y + new) * first_match,
                (second_keeps * y + first_gives * x + new) * second_match,
            )
            first[j], second[j] = x, y
            first_total += x
            second_total += y
        while readout < len(readouts) and readouts[readout] == block:
            for k in range(count):
                x = y = np.float32(0)
                for j in range(np.uint32(bounds[k]), np.uint32(bounds[k + 1])):
                    x += first[j]
                    y += second[j]
                out[readout, 0, k], out[readout, 1, k] = x / first_total, y / second_total
            readout += 1
