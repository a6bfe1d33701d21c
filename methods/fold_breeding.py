"""Admixed people bred from the references, on whom a method can calibrate itself.

Each descends from one fold of the panel, so a model trained without that fold has not seen them.
"""

from dataclasses import dataclass, replace

import numpy as np

from laibench.core.arrays import Array, FloatArray, IntArray, normalised
from laibench.core.genotypes import Genotypes, pack
from laibench.core.hierarchy import Hierarchy
from laibench.core.panel import Panel
from laibench.core.seeds import derive_seed, random_stream
from laibench.core.sites import Sites
from laibench.core.windows import Windows
from laibench.genetics.meiosis import Mosaic, trace_pulse
from laibench.genetics.phase import apply_switches, draw_switches

# The shares of genotypes left to bred people, to learn what missing ones cost.
THINNED_SHARES = (0.3, 0.6)
# Switch errors per heterozygous site, about what statistical phasing leaves.
SWITCH_RATE = 0.025
# Bred people take these histories in turn.
_KINDS = ("unadmixed", "recent", "old", "recent", "old")
_MOST_SOURCES = 8
# Ancient admixture is spread evenly over this range of generations, on a log scale.
ANCIENT_GENERATIONS = (17, 200)


@dataclass(frozen=True)
class BredFromFold:
    """`ancestry` has shape (haplotypes, sites) and follows the genotypes' faulty phase.

    `generations` is each person's time since admixture, and 0 for the unadmixed.
    """

    genotypes: Genotypes
    ancestry: IntArray
    generations: IntArray

    def truth(self, windows: Windows) -> IntArray:
        """The ancestry in the middle of each window, shape (people, windows, 2)."""
        by_haplotype = self.ancestry[:, windows.middles].reshape(-1, 2, len(windows))
        return by_haplotype.transpose(0, 2, 1)


def thinned(bred: Genotypes, seed: int) -> Genotypes:
    """The same people with genotypes missing, each in turn at the next of `THINNED_SHARES`."""
    rng = random_stream(seed, "thinning", bred.sites.position[0], bred.sites.position[-1])
    called = np.resize(THINNED_SHARES, len(bred))[:, None]
    missing = pack(rng.random((len(bred), len(bred.sites)), np.float32) > called).repeat(2, axis=0)
    return replace(bred, alt_bits=bred.alt_bits & ~missing, missing_bits=missing)


def _histories(
    hierarchy: Hierarchy, kinds: Array, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Each person's generations since admixture, and the shares of their founders."""
    count, people = len(hierarchy.populations), len(kinds)
    first, regions = rng.integers(count, size=people), hierarchy.membership[:, count:].astype(float)
    # Favour sources from the first one's region: they are the hard case.
    waits = rng.exponential(1 / (1 + 4 * regions[first] @ regions.T))
    waits[np.arange(people), first] = 0
    rank = waits.argsort(axis=1).argsort(axis=1)
    others = rng.integers(1, min(count, _MOST_SOURCES), size=(people, 1))
    of_many = normalised(rng.gamma(3, size=rank.shape) * (rank <= others))
    second = rng.uniform(0.15, 0.5, (people, 1)) * (kinds == "recent")[:, None]
    of_two = (rank == 0) * (1 - second) + (rank == 1) * second
    youngest, oldest = np.log(ANCIENT_GENERATIONS)
    ancient = np.exp(rng.uniform(youngest, oldest, people)).round().astype(int)
    generations = np.select(
        [kinds == "ancient", kinds == "old"],
        [ancient, rng.integers(6, 17, people)],
        rng.integers(1, 5, people),
    )
    return generations, np.where(np.isin(kinds, ("old", "ancient"))[:, None], of_many, of_two)


def _ancient_mosaic(
    sites: Sites, generations: int, chances: FloatArray, rng: np.random.Generator
) -> Mosaic:
    """One person on one chromosome, whose segments copy the panel's haplotypes by `chances`.

    So deep a pedigree is slow to trace, and its crossovers are all but a Poisson process.
    """
    counts = rng.poisson((generations - 1) * sites.lengths_cm[0] / 100, 2)
    cuts = np.searchsorted(sites.cm, rng.uniform(sites.cm[0], sites.cm[-1], counts.sum()))
    edges = np.union1d(cuts + np.repeat([0, len(sites)], counts), [0, len(sites)])
    haplotype, start = np.divmod(edges, len(sites))
    stop = np.append(edges[1:], 2 * len(sites)) - haplotype * len(sites)
    return Mosaic(haplotype, start, stop, rng.choice(len(chances), len(start), p=chances))


def breed_from_fold(
    panel: Panel,
    folds: IntArray,
    fold: int,
    people: int,
    seed: int,
    ancient: int = 0,
    switch_rate: float = SWITCH_RATE,
) -> BredFromFold:
    """`people` bred from one fold, on one chromosome. One seed gives one set of pedigrees.

    The last `ancient` of them were admixed long ago, and the rest within 16 generations.
    """
    sites = panel.genotypes.sites
    traced = people - ancient
    kinds = np.append(np.resize(_KINDS, traced), ["ancient"] * ancient)
    generations, shares = _histories(panel.hierarchy, kinds, random_stream(seed, "histories", fold))
    pools = [
        np.flatnonzero((panel.population == number) & (folds == fold))
        for number in range(len(panel.populations))
    ]
    rng = random_stream(seed, "rehearsal", fold, sites.position[0], sites.position[-1])
    pedigree_seed = derive_seed(seed, "pedigrees", fold)
    mosaic, _ = trace_pulse(sites, generations[:traced], shares[:traced], pools, pedigree_seed, rng)
    in_pool = (folds == fold) / np.array([len(pool) for pool in pools])[panel.population]
    chances = np.repeat(shares[:, panel.population] * in_pool / 2, 2, axis=1)
    deep = [_ancient_mosaic(sites, generations[n], chances[n], rng) for n in range(traced, people)]
    mosaic = Mosaic.join([mosaic, *deep])
    alleles = mosaic.alleles(panel.genotypes)
    swapped = draw_switches(alleles, sites.cm, switch_rate, rng)
    samples = [f"rehearsal_{fold}_{person}" for person in range(people)]
    ancestry = mosaic.paint(np.repeat(panel.population, 2).astype(np.int16))
    return BredFromFold(
        Genotypes.from_alleles(sites, samples, apply_switches(alleles, swapped)),
        apply_switches(ancestry, swapped),
        np.where(kinds == "unadmixed", 0, generations),
    )
