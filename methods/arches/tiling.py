"""The overlapping windows of one chromosome, and the groups in which they are tied."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from laibench.core.arrays import Array
from laibench.core.sites import Sites
from laibench.core.windows import Windows, even_starts
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.window_length import SHORTEST_CM, fitting_window

# Sites from one window's start to the next, as `fitting_window` takes them.
_FEWEST, _AMPLE, _MOST = 20, 55, 150


def fitting_shape(sites: Sites, fst: Array, settings: ArchesSettings) -> tuple[int, int]:
    """`window` and `tie` for one chromosome: the user's, or else from the panel and the map."""
    window = settings.window or settings.overlap + fitting_window(
        sites, fst, _FEWEST, _AMPLE, _MOST
    )
    window_cm = (window - settings.overlap) * sites.lengths_cm.sum() / len(sites)
    return window, settings.tie or max(1, round(SHORTEST_CM / max(window_cm, 1e-3)))


@dataclass(frozen=True)
class Tiling:
    """`spans` are the windows' sites, and `members` the windows of each of the `groups`."""

    spans: list[slice]
    members: list[range]
    groups: Windows

    @classmethod
    def of(cls, sites: Sites, window: int, tie: int, overlap: int) -> Self:
        starts = even_starts(max(len(sites) - overlap, 1), window - overlap)
        stops = np.append(starts[1:] + overlap, len(sites))
        count = -(-len(starts) // tie)
        edges = np.arange(count + 1) * len(starts) // count
        return cls(
            [slice(*pair) for pair in zip(starts.tolist(), stops.tolist(), strict=True)],
            [range(*pair) for pair in pairwise(edges)],
            Windows(sites, starts[edges[:-1]]),
        )
