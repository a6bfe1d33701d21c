"""People who would be seen twice in training, found by genotype whatever their names."""

import numpy as np

from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.genetics.kinship import KinSearch, duplicate_pairs
from laibench.genetics.markers import choose_markers


def without_duplicates(panel: Panel, where: str) -> Panel:
    """The panel with each person once. Somebody with two labels is refused."""
    pairs, samples, labels = duplicate_pairs(panel), panel.genotypes.samples, panel.labels
    for first, second, *_ in pairs:
        if labels[first] != labels[second]:
            raise InputError(
                f"{where}: {samples[first]} and {samples[second]} have the same genotypes, but the "
                f"labels {labels[first]} and {labels[second]}. Keep one of them."
            )
    repeats = [pair.second for pair in pairs]
    return panel.take_people(np.setdiff1d(np.arange(len(samples)), repeats)) if pairs else panel


def strangers_to(panel: Panel, cohort: Genotypes) -> Genotypes | None:
    """The people of `cohort` who are neither in the panel nor close kin of anybody in it.

    Through the others, a method would see the references that it holds out and a study's founders.
    """
    markers = choose_markers(panel)
    pairs = KinSearch(panel.take_sites(markers)).close_kin(cohort.take_sites(markers))
    known = [kin.first for kin in pairs]
    others = np.setdiff1d(np.arange(len(cohort)), known)
    return cohort.take_people(others) if len(others) else None
