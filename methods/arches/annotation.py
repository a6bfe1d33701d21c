"""A graph's annotations P(u|p) / P(u), at a byte for each chain that a population visits."""

from typing import NamedTuple, Self

import numpy as np

from laibench.core.arrays import FloatArray, UIntArray
from laibench.core.genotypes import pack

_CODES = 256


class Annotation(NamedTuple):
    """Ratios, rounded to `values` that are evenly spaced in their logs, by 2 to 4% in most windows.

    The least value is that of a population that never visits a chain, and is not stored.

    visited: packed flags of shape (chains, populations), for the ratios above the least value.
    codes: a zero, then the index into `values` of each of those ratios.
    extremes: the least and the greatest value.
    """

    visited: UIntArray
    codes: UIntArray
    extremes: FloatArray

    @classmethod
    def of(cls, ratios: FloatArray) -> Self:
        """From positive ratios of shape (chains, populations)."""
        logs = np.log(np.ascontiguousarray(ratios, np.float32))
        least, greatest = logs.min(), logs.max()
        codes = ((logs - least) * ((_CODES - 1) / max(greatest - least, 1e-6)) + 0.5).astype("u1")
        visited = codes > 0
        listed = np.append(np.uint8(0), codes.compress(visited.ravel()))
        return cls(pack(visited), listed, np.exp([least, greatest]))

    @property
    def values(self) -> FloatArray:
        least, greatest = self.extremes.tolist()
        return np.asarray(least * (greatest / least) ** (np.arange(_CODES) / (_CODES - 1)), "f4")
