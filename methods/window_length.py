"""How many sites a window needs on a given panel and map."""

import numpy as np

from laibench.core.arrays import Array
from laibench.core.sites import Sites

# Sites times Fst: about what a window takes to tell the closest two populations apart.
_DIVERGENCE = 0.6
# Shorter windows resolve no more tracts, and only repeat their neighbours' evidence.
SHORTEST_CM = 0.2


def least_fst(fst: Array) -> float:
    """The Fst of the closest two populations, kept above zero."""
    return max(float(fst[np.triu_indices(len(fst), 1)].min()), 1e-6)


def fitting_window(sites: Sites, fst: Array, fewest: int, ample: int, most: int) -> int:
    """The shortest window that separates the populations and spans `SHORTEST_CM`.

    Parameters
    ----------
    sites, fst
        One chromosome of the panel, and its populations' Fst there.
    fewest, most
        The bounds of what the method works well with.
    ample
        The length past which close populations gain nothing more.
    """
    to_separate = min(_DIVERGENCE / least_fst(fst), ample)
    to_span = SHORTEST_CM * len(sites) / max(sites.lengths_cm.sum(), 1e-9)
    return round(float(np.clip(max(to_separate, to_span), fewest, most)))
