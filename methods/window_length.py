"""How many sites a window needs on a given panel and map."""

from collections.abc import Mapping

import numpy as np

from laibench.core.arrays import FloatArray
from laibench.core.sites import Sites

# Shorter windows resolve no more tracts, and only repeat their neighbours' evidence.
SHORTEST_CM = 0.2


def least_fst(fst: FloatArray) -> float:
    """The Fst of the closest two populations, kept above zero."""
    return max(float(fst[np.triu_indices(len(fst), 1)].min()), 1e-6)


def fitting_window(sites: Sites, fst: FloatArray, needed: Mapping[float, int], most: int) -> int:
    """The shortest window that tells the closest two populations apart and spans `SHORTEST_CM`.

    Parameters
    ----------
    sites, fst
        One chromosome of the panel, and its populations' Fst there.
    needed
        The sites that the method needs at rising values of Fst. Between them it is interpolated.
    most
        The longest window to give, however dense the sites.
    """
    to_separate = np.interp(least_fst(fst), list(needed), list(needed.values()))
    to_span = SHORTEST_CM * len(sites) / max(sites.lengths_cm.sum(), 1e-9)
    return round(float(min(max(to_separate, to_span), most)))
