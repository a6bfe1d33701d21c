"""Annotation's draws: each reference's passes through a graph, and the sites that they hide."""

from typing import NamedTuple, Self

import numpy as np

from laibench.core.arrays import FloatArray, IntArray, UIntArray
from laibench.core.genotypes import MISSING
from laibench.methods.simd import QUAD
from laibench.runtime.jit import kernel, next_random


class Draws(NamedTuple):
    """Four draws to a row, one in each lane.

    genotype: whose they are.
    hidden (rows, sites): the lanes that hide each site, as bits.
    shares (rows, QUAD): what each counts for.
    """

    genotype: IntArray
    hidden: UIntArray
    shares: FloatArray

    @classmethod
    def of(cls, alleles: IntArray, each: int, hiding: float, rng: np.random.Generator) -> Self:
        """`each` draws of every genotype, which hide a site with the chance `hiding`."""
        count, rows = len(alleles), -(-each // QUAD)
        shares = (np.arange(rows * QUAD).reshape(rows, QUAD) < each) / np.float32(each)
        hidden = np.empty((count * rows, alleles.shape[2]), np.uint8)
        _hide(rng.integers(2**64, size=len(hidden), dtype=np.uint64), int(hiding * 2**32), hidden)
        return cls(np.arange(count).repeat(rows), hidden, np.tile(shares, (count, 1)))

    def left(self, alleles: IntArray) -> tuple[IntArray, IntArray, FloatArray]:
        """The draws that still count: whose, their `alleles` with sites hidden, and shares."""
        row, lane = np.nonzero(self.shares)
        hidden = self.hidden[row] >> lane[:, None].astype(np.uint8) & 1
        whose = self.genotype[row]
        return whose, np.where(hidden[:, None], MISSING, alleles[whose]), self.shares[row, lane]


@kernel
def _hide(seeds: UIntArray, below: int, hidden: UIntArray) -> None:
    """A row's draws hide different sites as far as they can: less noise, and no bias."""
    for row in range(len(hidden)):
        random_state = seeds[row]
        for site in range(np.uint64(hidden.shape[1])):
            random_state, lanes = next_random(random_state), 0
            for lane in range(QUAD):
                uniform = np.uint32((random_state >> np.uint64(32)) + np.uint64(lane << 30))
                lanes |= int(uniform < below) << lane
            hidden[row, site] = lanes
