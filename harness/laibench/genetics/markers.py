"""A few thousand sites a chromosome, which are enough to recognise people and judge their fit."""

import numpy as np

from laibench.core.arrays import IntArray
from laibench.core.fst import allele_frequencies
from laibench.core.panel import Panel

_PER_CHROMOSOME = 3000
_BOUNDS = (8000, 66_000)
_LEAST_FREQUENCY = 0.02


def choose_markers(panel: Panel) -> IntArray:
    """The indices of evenly spread sites, among those that are not rare in most populations."""
    sites, frequencies = panel.genotypes.sites, allele_frequencies(panel)
    wanted = int(np.clip(_PER_CHROMOSOME * len(sites.chromosomes), *_BOUNDS))
    common = np.flatnonzero(np.minimum(frequencies, 1 - frequencies).mean(0) > _LEAST_FREQUENCY)
    usable = common if len(common) else np.arange(len(sites))
    return np.unique(usable[np.linspace(0, len(usable) - 1, wanted).astype(int)])
