"""Finding the references' own foreign tracts, and replacing them with their population's.

A tract from a distant population teaches every method to call that population as the wrong one.
Each reference is painted against the others. Those who are cleaned make better donors, so the
search is repeated.
"""

from dataclasses import replace

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, UIntArray, normalised
from laibench.core.fst import allele_frequencies, fst_clusters, hudson_fst
from laibench.core.genotypes import Genotypes, pack
from laibench.core.hierarchy import Hierarchy
from laibench.core.panel import Panel
from laibench.core.seeds import random_stream
from laibench.core.sex import diploid_panel
from laibench.core.windows import Windows
from laibench.methods.copying import Donors, copying_log_likelihoods, places
from laibench.methods.folds import panel_folds
from laibench.methods.imputation import completed
from laibench.methods.pair_hmm import LEAST_PRIOR, Smoother, Transitions, in_batches, in_lanes
from laibench.methods.phasing.people import phased_together
from laibench.methods.stray_tracts import with_stray_tracts
from laibench.methods.thinning import best_sites, on_all_sites
from laibench.methods.window_length import genetic_windows

# Populations closer than this are neighbours, and a tract of one is never foreign in the other.
_DISTANT_FST = 0.025
# Few references lack many of their own haplotypes, so Fst times their number must reach this too.
_LEAST_FST_TIMES_PEOPLE = 0.8
# A population is cleaned if this share of it is foreign with this certainty. A cline between two
# regions gives many doubtful tracts, and few sure ones.
_LEAST_SURE_SHARE, _SURE = 0.025, 0.95
_FURTHER_ROUNDS = 3
# Distant populations are told apart by few donors and sites, which keeps the search cheap.
_DONORS_OF_A_GROUP, _SITES_PER_CM = 80, 80
_WINDOW_CM, _JUMPS_PER_CM, _TEMPERING = 0.4, 5, 0.6
# The search is for admixture of about this age, in generations. Far older is the population's own.
_GENERATIONS, _SWITCH = 10, 0.02
_FIRST_FOREIGN_SHARE = 0.05


def _ancestry(
    people: Genotypes,
    prior: FloatArray,
    donors: Donors,
    barred: dict[int, IntArray],
    windows: Windows,
) -> FloatArray:
    """Each haplotype's posterior over the groups, shape (people, windows, 2, groups)."""
    logs = copying_log_likelihoods(donors, windows, people, _JUMPS_PER_CM, barred)
    opens, leave = (
        windows.opens_chromosome,
        np.clip(_GENERATIONS * windows.mean_cm / 100, 1e-5, 0.5),
    )

    def on_batch(some: slice) -> tuple[FloatArray]:
        scores = with_stray_tracts(in_lanes(logs[some]), opens)
        emissions = np.moveaxis(np.exp(np.float32(_TEMPERING) * scores), -1, 0)
        smoother = Smoother(opens, emissions[: len(prior[some])])
        rest = Transitions.uniform(smoother.people, prior.shape[1], leave, _SWITCH)
        smoother.smooth(replace(rest, prior=prior[some]))
        return (smoother.marginals.astype(np.float16),)

    return in_batches(on_batch, len(people))[0]


def _sources(
    foreign: BoolArray, panel: Panel, folds: IntArray, rng: np.random.Generator
) -> IntArray:
    """The haplotype that stands in for each one in each window; `foreign` has that shape too.

    A stand-in is kept for as long as it is native. It comes from the same fold if it can, or else
    people bred from one fold would find their own haplotypes in another.
    """
    sources = np.repeat(np.arange(len(foreign))[:, None], foreign.shape[1], axis=1)
    population, fold = panel.population.repeat(2), folds.repeat(2)
    for haplotype in np.flatnonzero(foreign.any(axis=1)):
        peers, source = np.flatnonzero(population == population[haplotype]), haplotype
        for window in np.flatnonzero(foreign[haplotype]):
            if foreign[source, window]:
                native = peers[~foreign[peers, window]]
                near = native[fold[native] == fold[haplotype]]
                choices = near if len(near) else native
                source = rng.choice(choices) if len(choices) else haplotype
            sources[haplotype, window] = source
    return sources


def _recombined(genotypes: Genotypes, sources: IntArray, starts: IntArray) -> Genotypes:
    """Each haplotype made of its `sources`, in the windows that begin at `starts`."""
    sizes = np.diff(starts, append=len(genotypes.sites))
    masks = [
        (haplotype, source, pack((row == source).repeat(sizes)[None])[0])
        for haplotype, row in enumerate(sources)
        for source in np.setdiff1d(row, haplotype)
    ]

    def spliced(bits: UIntArray) -> UIntArray:
        result = bits.copy()
        for haplotype, source, mask in masks:
            result[haplotype] = result[haplotype] & ~mask | bits[source] & mask
        return result

    missing = None if genotypes.missing_bits is None else spliced(genotypes.missing_bits)
    return replace(genotypes, alt_bits=spliced(genotypes.alt_bits), missing_bits=missing)


def cleaned(panel: Panel, seed: int) -> tuple[Panel, FloatArray]:
    """One chromosome of a panel without its foreign tracts, and each person's foreign share.

    The panel is returned as it came unless some population is clearly admixed, but for a man's X,
    which is doubled.
    """
    panel = diploid_panel(panel)
    fst = hudson_fst(panel)
    group_of = fst_clusters(fst, _DISTANT_FST)
    member = np.equal.outer(np.arange(group_of.max() + 1), group_of)
    group_sizes = member @ panel.sizes
    least = np.maximum(_DISTANT_FST, _LEAST_FST_TIMES_PEOPLE / group_sizes)[group_of]
    distant = np.column_stack([fst[:, each].min(axis=1) >= least for each in member])
    if not distant.any():
        return panel, np.zeros(len(panel.population))
    rng, genotypes = random_stream(seed, "cleaning"), phased_together(panel.genotypes)
    telling = best_sites(genotypes.sites, allele_frequencies(panel).var(axis=0), _SITES_PER_CM)
    original = completed(genotypes.take_sites(telling))
    windows, group = genetic_windows(original.sites, _WINDOW_CM), group_of[panel.population]
    order = rng.permutation(len(group))
    candidates = [order[group[order] == number] for number in range(len(member))]
    groups = Hierarchy.over(f"{number:05d}" for number in range(len(member)))
    priors = member.T + _FIRST_FOREIGN_SHARE * distant

    def search(people: IntArray, donors: Genotypes) -> FloatArray:
        """The chance that these people of one group are foreign, shape (people, 2, windows)."""
        # A group with more donors than their own would seem to explain anybody better.
        most = min(group_sizes[group[people[0]]], _DONORS_OF_A_GROUP)
        chosen = np.concatenate([each[:most] for each in candidates])
        place = dict(zip(chosen.tolist(), places(group[chosen])[:, None], strict=True))
        population = panel.population[people]
        posteriors = _ancestry(
            original.take_people(people),
            normalised(priors[population] + LEAST_PRIOR),
            Donors.of(Panel(donors.take_people(chosen), group[chosen], groups)),
            {n: place[person] for n, person in enumerate(people.tolist()) if person in place},
            windows,
        )
        for number in np.unique(population):
            priors[number] = posteriors[population == number].mean(axis=(0, 1, 2), dtype=float)
        return np.asarray(np.einsum("pwhg,pg->phw", posteriors, distant[population], dtype="f4"))

    chances = np.zeros((len(group), 2, len(windows)), np.float32)
    for people in candidates:
        chances[people] = search(people, original)
    sure = np.bincount(panel.population, (chances > _SURE).mean(axis=1) @ windows.shares)
    admixed = (sure >= _LEAST_SURE_SHARE * panel.sizes)[panel.population]
    if admixed.any():
        folds = panel_folds(panel, seed)

        def stand_ins() -> IntArray:
            foreign = (chances > 0.5) & admixed[:, None, None]
            return _sources(foreign.reshape(-1, len(windows)), panel, folds, rng)

        for _ in range(_FURTHER_ROUNDS):
            donors = _recombined(original, stand_ins(), windows.starts)
            for number in np.unique(group[admixed]):
                people = np.flatnonzero(admixed & (group == number))
                chances[people] = search(people, donors)
        clean = _recombined(
            genotypes, stand_ins(), on_all_sites(windows, telling, genotypes.sites).starts
        )
        panel = replace(panel, genotypes=replace(clean, phased=panel.genotypes.phased))
    return panel, (chances > 0.5).mean(axis=1) @ windows.shares
