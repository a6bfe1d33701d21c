"""Painting people who are bred from one fold of the panel, against the other folds."""

from collections.abc import Callable, Sequence

import numpy as np

from laibench.core.arrays import Arrays
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.methods.fold_breeding import breed_from_fold
from laibench.methods.folds import FOLDS, panel_folds
from laibench.methods.painter.painting import donor_arrays, paint
from laibench.methods.painter.settings import PainterSettings

_BRED_PER_FOLD, _ANCIENT_PER_FOLD = 48, 12
# The scorer has few parameters, so no people are bred on chromosomes past this many windows.
_MOST_BRED_WINDOWS = 1000
_NO_FOLD = -1


def bred_chromosomes(tilings: Sequence[Windows]) -> int:
    """On how many of these chromosomes, from the first, people are bred."""
    windows = np.cumsum([*map(len, tilings)])
    return min(int(np.searchsorted(windows, _MOST_BRED_WINDOWS)) + 1, len(tilings))


def painted_bred_people(
    panel: Panel,
    labelled: int,
    windows: Windows,
    settings: PainterSettings,
    seed: int,
    paint: Callable[[Arrays, Windows, Genotypes, PainterSettings], Arrays] = paint,
) -> Arrays:
    """On one chromosome. People after the first `labelled` are donors, and never founders."""
    painted, folds = [], np.full(len(panel.population), _NO_FOLD)
    folds[:labelled] = panel_folds(panel.take_people(np.arange(labelled)), seed)
    for fold in range(FOLDS):
        bred = breed_from_fold(
            panel, folds, fold, _BRED_PER_FOLD, seed, _ANCIENT_PER_FOLD, settings.switch_rate
        )
        rest = np.flatnonzero(folds != fold)
        donors = donor_arrays(panel.take_people(rest), (rest < labelled).sum(), windows, settings)
        evidence = paint(donors, windows, bred.genotypes, settings)
        known = {"truth": bred.truth(windows), "generations": bred.generations[:, None]}
        painted.append(evidence | known)
    joined = {key: np.concatenate([each[key] for each in painted]) for key in painted[0]}
    return joined | {"opens": windows.opens_chromosome[None]}
