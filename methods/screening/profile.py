"""What a model keeps of its panel, so that any cohort can be checked against it."""

from dataclasses import replace

import numpy as np

from laibench.core.arrays import FloatArray
from laibench.core.fst import allele_frequencies
from laibench.core.genotypes import Genotypes, GenotypesOnDemand
from laibench.core.panel import Panel
from laibench.core.records import stored_as
from laibench.core.seeds import random_stream
from laibench.genetics.markers import choose_markers
from laibench.methods.folds import FOLDS
from laibench.methods.screening.residuals import residuals

# The median absolute deviation of a normal distribution, in standard deviations.
_MEDIAN_DEVIATION = 0.6745


@stored_as("PanelProfile", "references unlabelled frequencies usual_misfit spread")
class PanelProfile:
    """The references and any unlabelled people at markers spread over the model's sites.

    frequencies: of ALT, shape (populations, markers).
    usual_misfit: each population's median, among references held out from the frequencies.
    spread: the standard deviation of those references' misfit, as a share of that median.
    """

    references: Panel
    unlabelled: Genotypes | None
    frequencies: FloatArray
    usual_misfit: FloatArray
    spread: float


def frequency_profile(panel: Panel, unlabelled: GenotypesOnDemand | None = None) -> PanelProfile:
    """Enough to find faulty genotypes and kin. The usual misfit is only the theoretical one."""
    markers = choose_markers(panel)
    panel, usual = panel.take_sites(markers), np.ones(len(panel.populations))
    others = None if unlabelled is None else unlabelled.take_sites(markers)
    return PanelProfile(panel, others, allele_frequencies(panel), usual, 0.0)


def profile_panel(panel: Panel, unlabelled: GenotypesOnDemand | None = None) -> PanelProfile:
    """Summarise a panel, and measure how well its own people fit it when they are held out."""
    profile = frequency_profile(panel, unlabelled)
    panel = profile.references
    folds, misfit = panel.folds(FOLDS, random_stream(0, "profile")), np.empty(len(panel.population))
    for fold in np.unique(folds):
        rest = panel.take_people(np.flatnonzero(folds != fold))
        held_out = panel.genotypes.take_people(np.flatnonzero(folds == fold))
        misfit[folds == fold] = residuals(held_out, allele_frequencies(rest), rest.sizes).misfit
    # Haploid references have no genotypes to judge, and leave the theoretical value of one.
    judged, usual = np.isfinite(misfit), np.ones(len(panel.populations))
    for number in np.unique(panel.population[judged]):
        usual[number] = np.median(misfit[judged & (panel.population == number)])
    deviations = np.abs(misfit / usual[panel.population] - 1)[judged]
    spread = float(np.median(deviations)) / _MEDIAN_DEVIATION if judged.any() else 0.0
    return replace(profile, usual_misfit=usual, spread=spread)
