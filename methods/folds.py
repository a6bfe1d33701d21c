"""The folds in which a method holds references out, to learn how far to trust itself.

Somebody with a relative in another fold is far too easy to call. A method calibrated on such
people would then read a stranger's weaker evidence as a sign of the neighbouring population.
"""

import numpy as np

from laibench.core.arrays import IntArray, sum_by
from laibench.core.panel import Panel
from laibench.core.seeds import random_stream
from laibench.genetics.kinship import related_pairs

FOLDS = 5


def _families(panel: Panel) -> list[IntArray]:
    """Groups of relatives, the largest first. Kin are adjacent, so a split parts few pairs."""
    pairs = np.array([pair[:2] for pair in related_pairs(panel, across_populations=False)], int)
    if not len(pairs):
        return []
    from scipy.sparse import coo_array, csgraph  # Only relatives pay for this import.

    shape = (len(panel.population),) * 2
    kin = coo_array((np.ones(len(pairs)), tuple(pairs.reshape(-1, 2).T)), shape).tocsr()
    family = csgraph.connected_components(kin, directed=False)[1]
    order = csgraph.reverse_cuthill_mckee(kin, symmetric_mode=False)
    families = [order[family[order] == each] for each in np.flatnonzero(np.bincount(family) > 1)]
    return sorted(families, key=len, reverse=True)


def panel_folds(panel: Panel, seed: int) -> IntArray:
    """Each population spread evenly, with those who are related on this chromosome together."""
    drawn = panel.folds(FOLDS, random_stream(seed, "folds"))
    shape = len(panel.populations), FOLDS
    room = sum_by(np.ones(len(drawn)), shape, panel.population, drawn).astype(int)
    folds = np.full(len(drawn), -1)
    for family in _families(panel):
        free = room[panel.population[family[0]]]
        while len(family):
            fold = free.argmax()
            placed, family = np.split(family, [free[fold]])
            folds[placed] = fold
            free[fold] -= len(placed)
    for population, free in enumerate(room):
        rest = np.flatnonzero((panel.population == population) & (folds < 0))
        folds[rest[np.argsort(drawn[rest], kind="stable")]] = np.repeat(range(FOLDS), free)
    return folds
