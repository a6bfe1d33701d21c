"""Painting people against donors, in windows of about equal genetic length."""

from dataclasses import replace

import numpy as np

from laibench.core.arrays import Arrays
from laibench.core.fst import hudson_fst
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.methods.copying import Donors, copying_log_likelihoods
from laibench.methods.imputation import called_shares, completed, completed_from
from laibench.methods.painter.discriminant import discriminant_scores, fit_discriminant
from laibench.methods.painter.recruits import own_donors
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.window_length import least_fst

_WINDOW_CM_BOUNDS = (0.12, 0.3)
# Sites times Fst: about what it takes to tell on which side of a tract's end a window lies.
_DIVERGENCE_IN_A_WINDOW = 3
# The quick filter changes donor this many times as often as the slow one.
_QUICKER = 4


def fitting_window_cm(panel: Panel) -> float:
    """Windows are short only if even the closest two populations can be told apart in them."""
    sites = panel.genotypes.sites
    divergence = least_fst(hudson_fst(panel)) * len(sites)
    wanted = _DIVERGENCE_IN_A_WINDOW * sites.lengths_cm.sum() / divergence
    return float(np.clip(wanted, *_WINDOW_CM_BOUNDS))


def donor_arrays(
    panel: Panel, labelled: int, windows: Windows, settings: PainterSettings
) -> Arrays:
    """One chromosome of a panel as `paint` takes it. People after `labelled` are only copied."""
    complete = replace(panel, genotypes=completed(panel.genotypes))
    donors = Donors.of(complete)
    arrays: Arrays = {"donors": donors.bits, "bounds": donors.bounds}
    if settings.discriminant:
        arrays |= fit_discriminant(complete.take_people(np.arange(labelled)), windows)
    return arrays


def paint_roughly(
    stored: Arrays, windows: Windows, query: Genotypes, settings: PainterSettings
) -> Arrays:
    """As `paint` at far less cost: one filter in one direction, for sums over long tracts."""
    donors = Donors(stored["donors"], stored["bounds"])
    logs = copying_log_likelihoods(donors, windows, query, settings.jump_rate, {}, both_ways=False)
    return {"slow": logs, "called": called_shares(query, windows, least=0)}


def paint(stored: Arrays, windows: Windows, query: Genotypes, settings: PainterSettings) -> Arrays:
    """Log-likelihoods of shape (people, windows, 2, K), from the `quick` and `slow` copying filters
    and the `discriminant`, and the share of the alleles behind them that were `called`."""
    donors, own = Donors(stored["donors"], stored["bounds"]), own_donors(stored, query)
    rates = {"quick": _QUICKER * settings.jump_rate, "slow": settings.jump_rate}
    evidence = {
        key: copying_log_likelihoods(donors, windows, query, rate, own)
        for key, rate in rates.items()
    }
    evidence["called"] = called_shares(query, windows, least=0).astype(np.float16)
    if settings.discriminant:
        complete = completed_from(query, donors.bits.T)
        evidence["discriminant"] = discriminant_scores(stored, windows, complete)
    return evidence
