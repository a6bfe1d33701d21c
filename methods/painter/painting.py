"""Painting people against donors, in windows of about equal genetic length."""

from dataclasses import replace

import numpy as np

from laibench.core.arrays import Arrays
from laibench.core.fst import hudson_fst
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.sites import Sites
from laibench.core.windows import Windows
from laibench.methods.imputation import called_shares, completed, completed_from
from laibench.methods.painter.copying import BLOCK, filtered_shares
from laibench.methods.painter.discriminant import discriminant_scores, fit_discriminant
from laibench.methods.painter.recruits import own_donors
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.window_length import least_fst
from laibench.runtime.parallel import parallel_map

_FEWEST_SITES = 2 * BLOCK
# Even where the map is flat, a donor may change: this share of the mean distance is added.
_DISTANCE_FLOOR = 0.1
# This share of the spacing goes by sites, so that a flat stretch of the map is divided too.
_BY_SITES = 0.15
_WINDOW_CM_BOUNDS = (0.15, 0.35)
# Sites times Fst: about what it takes to tell on which side of a tract's end a window lies.
_DIVERGENCE_IN_A_WINDOW = 3


def fitting_window_cm(panel: Panel) -> float:
    """Windows are short only if even the closest two populations can be told apart in them."""
    sites = panel.genotypes.sites
    divergence = least_fst(hudson_fst(panel)) * len(sites)
    wanted = _DIVERGENCE_IN_A_WINDOW * sites.lengths_cm.sum() / divergence
    return float(np.clip(wanted, *_WINDOW_CM_BOUNDS))


def genetic_windows(sites: Sites, window_cm: float) -> Windows:
    """One chromosome's windows. Spacing them by cM puts their edges where crossovers fall."""
    length = sites.lengths_cm[0]
    count = max(1, round(min(length / window_cm, len(sites) / _FEWEST_SITES)))
    by_cm, by_sites = (sites.cm - sites.cm[0]) / max(length, 1e-9), np.arange(len(sites))
    progress = (1 - _BY_SITES) * by_cm + _BY_SITES * by_sites / len(sites)
    starts = np.searchsorted(progress, np.arange(count) / count).clip(0, len(sites) - 1)
    return Windows(sites, np.unique(starts))


def donor_arrays(
    panel: Panel, labelled: int, windows: Windows, settings: PainterSettings
) -> Arrays:
    """One chromosome of a panel as `paint` takes it. People after `labelled` are only copied."""
    order = np.argsort(panel.population, kind="stable")
    in_order = panel.take_people(order)
    complete = replace(in_order, genotypes=completed(in_order.genotypes))
    references = complete.take_people(np.flatnonzero(order < labelled))
    return {
        "donors": np.ascontiguousarray(complete.genotypes.alt_bits.T),
        "bounds": np.concatenate([[0], 2 * np.cumsum(panel.sizes)]),
        **(fit_discriminant(references, windows) if settings.discriminant else {}),
    }


def paint(donors: Arrays, windows: Windows, query: Genotypes, settings: PainterSettings) -> Arrays:
    """`shares` (people, windows, 2 haplotypes, 2 directions, K) at each window's middle, `called`
    (people, windows, 2), the share of the alleles behind them, and the `discriminant` scores."""
    cm, blocks = windows.sites.cm, len(donors["donors"])
    gaps = np.diff(cm[np.minimum(BLOCK * np.arange(blocks) + BLOCK // 2, len(cm) - 1)])
    gaps = gaps + _DISTANCE_FLOOR * (gaps.mean() if len(gaps) else 0) + 1e-6
    jump = np.concatenate([[1], -np.expm1(-settings.jump_rate * gaps), [1]])
    # Each direction is read out at the block boundary nearest to a window's middle.
    edges = (windows.middles + BLOCK // 2) // BLOCK
    from_left, from_right = (edges - 1).clip(0, blocks - 1), (blocks - 1 - edges[::-1]).clip(0)
    directions = (
        (slice(None), donors["donors"], jump[:-1], from_left),
        (slice(None, None, -1), donors["donors"][::-1].copy(), jump[:0:-1].copy(), from_right),
    )
    count, called_bits = len(donors["bounds"]) - 1, ~query.missing_or_zeros()
    own = own_donors(donors, query)
    shares = np.empty((len(query), len(windows), 2, 2, count), np.float16)

    def paint_person(person: int) -> None:
        alleles, called = (
            bits[2 * person : 2 * person + 2] for bits in (query.alt_bits, called_bits)
        )
        heterozygous = np.bitwise_count((alleles[0] ^ alleles[1]) & called[0] & called[1])
        swap = (1 - (1 - 2 * settings.switch_rate) ** heterozygous.astype(float)) / 2
        barred = own.get(person, np.zeros(0, int))
        seen = np.empty((2, len(edges), 2, count), np.float32)
        for side, (order, rows, chances, readouts) in enumerate(directions):
            inputs = alleles[:, order].copy(), called[:, order].copy(), swap[order].copy()
            filtered_shares(*inputs, rows, donors["bounds"], barred, chances, readouts, seen[side])
        shares[person] = np.stack([seen[0], seen[1, ::-1]], axis=2)

    parallel_map(paint_person, range(len(query)))
    evidence = {
        "shares": shares,
        "called": called_shares(query, windows, least=0).astype(np.float16),
    }
    if settings.discriminant:
        complete = completed_from(query, donors["donors"].T)
        evidence["discriminant"] = discriminant_scores(donors, windows, complete)
    return evidence
