"""People who would be seen twice in training, found by genotype whatever their names."""

from collections.abc import Iterable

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


def known_to(panel: Panel, batches: Iterable[Genotypes]) -> list[str]:
    """The people in `batches` who are in the panel, or are close kin of anybody in it.

    Through them, a method would see the references that it holds out and a study's founders.
    """
    markers = choose_markers(panel)
    search = KinSearch(panel.take_sites(markers))
    return [
        batch.samples[kin.first]
        for batch in batches
        for kin in search.close_kin(batch.take_sites(markers))
    ]
