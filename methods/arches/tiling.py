"""The overlapping windows of one chromosome, and the groups in which they are tied."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from laibench.core.arrays import FloatArray
from laibench.core.sites import Sites
from laibench.core.windows import Windows, even_starts
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.window_length import SHORTEST_CM, fitting_window

# Sites from one window's start to the next, by the Fst of the closest populations. Graphs from an
# unlabelled cohort hold longer haplotypes than those from the references alone.
_STEP_BY_FST = {0.015: 55, 0.03: 20}
_STEP_BY_FST_WITH_COHORT = {0.015: 75, 0.03: 20}
_LONGEST_STEP = 150


def fitting_shape(
    sites: Sites, fst: FloatArray, has_cohort: bool, settings: ArchesSettings
) -> tuple[int, int]:
    """`window` and `tie` for one chromosome: the user's, or else from the panel and the map."""
    needed = _STEP_BY_FST_WITH_COHORT if has_cohort else _STEP_BY_FST
    window = settings.window or settings.overlap + fitting_window(sites, fst, needed, _LONGEST_STEP)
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
