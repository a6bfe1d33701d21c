"""Choosing the unlabelled people who join the donors, and finding their foreign tracts.

Both need only long tracts, so a rough painting does. People are labelled once, on the surveyed
chromosomes, and their fit there is used on all the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Self

import numpy as np

from laibench.core.arrays import Array, Arrays, BoolArray, IntArray, slices
from laibench.core.fst import allele_frequencies
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.seeds import random_stream
from laibench.core.windows import Windows
from laibench.methods.painter.long_tracts import fit_for_long_tracts
from laibench.methods.painter.painting import donor_arrays, paint_roughly
from laibench.methods.painter.rehearsal import painted_bred_people
from laibench.methods.painter.scorer import Scorer, features_of
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.painter.smoothing import (
    History,
    bred_batches,
    fitted_transitions,
    smoother_of,
)
from laibench.methods.pair_hmm import Smoother, Transitions, in_batches
from laibench.methods.protocol import join_windows
from laibench.methods.thinning import best_sites, on_all_sites
from laibench.methods.window_length import genetic_windows
from laibench.runtime.progress import progress_bar

_CANDIDATES_PER_REFERENCE = 2
_RECRUIT_SHARE = 0.8
_PEOPLE_AT_ONCE = 256
_SITES_PER_CM, _WINDOW_CM = 60, 0.8
# Most unlabelled people are unadmixed, but a cohort may be admixed in the last twenty generations.
_HISTORY, _EM_STEPS, _TEMPERING = History(2, (0.5, 20), 0.3), 2, 0.85


@dataclass(frozen=True)
class _Thinned:
    """One chromosome of a panel at the sites that are `kept`, and its windows there."""

    kept: IntArray
    panel: Panel
    windows: Windows

    @classmethod
    def of(cls, panel: Panel) -> Self:
        frequency = allele_frequencies(panel).mean(axis=0)
        kept = best_sites(panel.genotypes.sites, frequency * (1 - frequency), _SITES_PER_CM)
        thinned = panel.take_sites(kept)
        return cls(kept, thinned, genetic_windows(thinned.genotypes.sites, _WINDOW_CM))


def _without_discriminant(settings: PainterSettings) -> PainterSettings:
    return PainterSettings(**vars(settings) | {"discriminant": False})


def _ancestry(
    chromosomes: Sequence[_Thinned],
    people: Genotypes,
    scorer: Scorer,
    settings: PainterSettings,
    transitions_of: Callable[[Smoother, IntArray], Transitions],
) -> tuple[Array, ...]:
    """Each person's shares, best populations (people, windows, 2), and fields of `Transitions`.

    `transitions_of` is given a smoother and the numbers of its people.
    """
    opens = Windows.join([each.windows for each in chromosomes]).opens_chromosome
    donors = [
        donor_arrays(each.panel, len(each.panel.population), each.windows, settings)
        for each in chromosomes
    ]

    def on_batch(numbers: IntArray) -> tuple[Array, ...]:
        batch = people.take_people(numbers)
        evidence = join_windows(
            paint_roughly(
                donors[n], each.windows, batch.chromosome(n).take_sites(each.kept), settings
            )
            for n, each in enumerate(chromosomes)
        )

        def on_lanes(some: slice) -> tuple[Array, ...]:
            scores = scorer.scores(features_of(evidence, some, opens), evidence["called"][some])
            smoother = smoother_of(scores, _TEMPERING, opens, some)
            smoother.smooth(transitions := transitions_of(smoother, numbers[some]))
            marginals = np.ascontiguousarray(smoother.marginals)
            best = marginals.argmax(axis=3).astype(np.int16)
            return np.einsum("pwhk->pk", marginals) / best[0].size, best, *astuple(transitions)

        return in_batches(on_lanes, len(batch))

    found, batches = [], slices(len(people), _PEOPLE_AT_ONCE)
    with progress_bar("Painting the unlabelled", len(batches)) as advance:
        for some in batches:
            found.append(on_batch(np.arange(some.start, some.stop)))
            advance()
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def _foreign(best: IntArray, population: IntArray) -> BoolArray:
    """Shape (people, windows). Which haplotype holds a tract is less sure than the tract itself."""
    return np.asarray((best != population[:, None, None]).any(axis=2))


def choose_recruits(
    panel: Panel,
    unlabelled: Genotypes,
    bred_on: int,
    settings: PainterSettings,
    seed: int,
) -> Arrays:
    """The `recruits`, who come out as nearly all of one `population`, and their `foreign_tracts`.

    Also returns what that function needs to find those on other chromosomes. People are bred on
    the first `bred_on` chromosomes.
    """
    settings, labelled = _without_discriminant(settings), len(panel.population)
    names = panel.genotypes.sites.chromosomes
    chromosomes = [_Thinned.of(panel.chromosome(number)) for number in range(len(names))]
    windows = Windows.join([each.windows for each in chromosomes])
    held_out = join_windows(
        painted_bred_people(each.panel, labelled, each.windows, settings, seed, paint_roughly)
        for each in chromosomes[:bred_on]
    )
    scorer = fit_for_long_tracts(bred_batches(held_out), np.ones(1, bool), True, windows.mean_cm)
    order = random_stream(seed, "recruits").permutation(len(unlabelled))
    candidates = np.sort(order[: _CANDIDATES_PER_REFERENCE * labelled])

    def fit(smoother: Smoother, _: IntArray) -> Transitions:
        return fitted_transitions(smoother, _HISTORY, windows.mean_cm / 100, _EM_STEPS, True)

    people = unlabelled.take_people(candidates)
    shares, best, *transitions = _ancestry(chromosomes, people, scorer, settings, fit)
    sure = np.flatnonzero(shares.max(axis=1) >= _RECRUIT_SHARE)
    population = shares[sure].argmax(axis=1)
    foreign, sites = _foreign(best[sure], population), windows.sites
    return {
        "recruits": candidates[sure],
        "population": population,
        **asdict(Transitions(*transitions).take(sure)),
        **scorer.stored("rough"),
        **{
            f"foreign on {name}": foreign[:, sites.chromosome[windows.starts] == number]
            for number, name in enumerate(names)
        },
    }


def foreign_tracts(
    chosen: Arrays, panel: Panel, recruits: Genotypes, settings: PainterSettings
) -> tuple[BoolArray, Windows]:
    """Where recruits are foreign to their population on one chromosome, by person and window."""
    here, sites = _Thinned.of(panel), recruits.sites
    foreign = chosen.get(f"foreign on {sites.chromosomes[0]}")
    if foreign is None:
        fitted = Transitions(chosen["prior"], chosen["leave"], chosen["switch"])
        scorer, settings = Scorer.restored(chosen, "rough"), _without_discriminant(settings)
        best = _ancestry([here], recruits, scorer, settings, lambda _, some: fitted.take(some))[1]
        foreign = _foreign(best, chosen["population"])
    return foreign, on_all_sites(here.windows, here.kept, sites)
