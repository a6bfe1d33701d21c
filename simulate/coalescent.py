"""Array genotypes from the coalescent, simulated by msprime in independent pieces."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import msprime
import numpy as np
import tskit

from laibench.core.arrays import BoolArray, IntArray, UIntArray
from laibench.core.errors import InputError, LaibenchError, check_known
from laibench.core.genetic_map import GeneticMap
from laibench.core.genotypes import Genotypes, pack
from laibench.core.panel import Panel
from laibench.core.seeds import derive_seed, random_stream
from laibench.core.sites import Sites
from laibench.runtime.parallel import parallel_map
from laibench.simulate.world import World, load_world, world_file

DISCOVERY_PEOPLE = 60
# Mutations are a Poisson process, so a rate that leaves just enough candidates gives the same
# array as the real rate followed by thinning, at a small part of the cost.
_CANDIDATES_PER_SITE = 8
_ATTEMPTS = 6


def _rate_map(genetic_map: GeneticMap, chromosome: str, first: int, stop: int) -> msprime.RateMap:
    knots = genetic_map.points_on(chromosome)[0]
    position = np.unique([first, *knots[(knots > first) & (knots < stop)], stop])
    rate = np.diff(genetic_map.cm_at(chromosome, position)) / 100 / np.diff(position)
    return msprime.RateMap(position=position - first, rate=rate.clip(0))


def _ancestry(world: World, samples: Any, **options: Any) -> tskit.TreeSequence:
    try:
        demography = msprime.Demography.from_demes(world.graph)
        return msprime.sim_ancestry(samples, demography=demography, **options)
    except (msprime._msprime.LibraryError, msprime._msprime.InputError, ValueError) as error:
        cause = str(error).rstrip(".")
        raise InputError(
            f"msprime cannot simulate this world: {cause}. Check its demes file."
        ) from None


def _alt_flags(trees: tskit.TreeSequence, sites: IntArray, nodes: IntArray) -> BoolArray:
    """Who carries the derived allele, shape (sites, nodes)."""
    variant = tskit.Variant(trees, samples=nodes, alleles=("0", "1"))
    flags = np.empty((len(sites), len(nodes)), bool)
    for row, site in zip(flags, sites, strict=True):
        variant.decode(site)
        row[:] = variant.genotypes
    return flags


def _ascertain(
    trees: tskit.TreeSequence, discovery: IntArray, count: int, min_frequency: float, seed: int
) -> tuple[tskit.TreeSequence, IntArray]:
    """Mutate `trees`, and pick `count` sites that are common among the `discovery` nodes."""
    ages = trees.nodes_time[trees.edges_parent] - trees.nodes_time[trees.edges_child]
    rate = _CANDIDATES_PER_SITE * count / ((trees.edges_right - trees.edges_left) * ages).sum()
    for attempt in range(_ATTEMPTS):
        mutated = msprime.sim_mutations(
            trees, rate * 2**attempt, model=msprime.BinaryMutationModel(), random_seed=seed
        )
        frequency = _alt_flags(mutated, np.arange(mutated.num_sites), discovery).mean(axis=1)
        common = np.flatnonzero(np.minimum(frequency, 1 - frequency) >= min_frequency)
        if len(common) >= count:
            return mutated, np.sort(random_stream(seed).choice(common, count, replace=False))
    raise LaibenchError("too few sites are common enough. Lower min_frequency or the density.")


def simulate_chromosome(
    world: World,
    people: Mapping[str, int],
    genetic_map: GeneticMap,
    chromosome: str,
    sites_per_mb: float,
    min_frequency: float,
    piece_mb: float,
    seed: int,
) -> Panel:
    """`people` of each population on one chromosome. A `piece_mb` of 0 keeps it whole.

    The discovery people, in whom array sites must be common, are extra and join no cohort.
    """
    discovery = world.notes.discovery or tuple(people)
    each = max(DISCOVERY_PEOPLE // len(discovery), 1)
    groups = [*people.items(), *((name, each) for name in discovery)]
    sample_sets = [msprime.SampleSet(size, name) for name, size in groups]
    haplotypes = 2 * sum(people.values())
    first, last = world.extents(genetic_map)[chromosome]
    pieces = max(1, round((last - first) / 1e6 / piece_mb)) if piece_mb else 1

    def simulate_piece(extent: tuple[int, int]) -> tuple[IntArray, UIntArray]:
        start, stop = extent
        trees = _ancestry(
            world,
            sample_sets,
            recombination_rate=_rate_map(genetic_map, chromosome, start, stop),
            random_seed=derive_seed(seed, "ancestry", chromosome, start),
            record_provenance=False,
        )
        nodes = trees.samples()
        count = max(1, round(sites_per_mb * (stop - start) / 1e6))
        mutation_seed = derive_seed(seed, "mutations", chromosome, start)
        trees, sites = _ascertain(trees, nodes[haplotypes:], count, min_frequency, mutation_seed)
        position = start + trees.sites_position[sites].astype(np.int64)
        return position, pack(_alt_flags(trees, sites, nodes[:haplotypes]).T)

    extents = list(pairwise(np.linspace(first, last + 1, pieces + 1).astype(int).tolist()))
    labels = [name for name, size in people.items() for _ in range(size)]
    samples = tuple(f"{name}_{n:04d}" for name, size in people.items() for n in range(size))
    phased = np.ones(len(samples), bool)
    parts = [
        Genotypes(Sites.on_one_chromosome(chromosome, at, 0.0 * at), samples, phased, bits, None)
        for at, bits in parallel_map(simulate_piece, extents, f"Simulating chromosome {chromosome}")
    ]
    joined = Genotypes.join_chromosomes(parts)
    sites = Sites.on_one_chromosome(chromosome, joined.sites.position, joined.sites.cm)
    genotypes = Genotypes(genetic_map.place(sites), samples, phased, joined.alt_bits, None)
    return Panel.labelled(genotypes, labels, world.hierarchy.parents)


def simulate_trees(
    world: str | Path,
    people: Mapping[str, int],
    megabases: float,
    seed: int = 1,
    sites_per_mb: float = 100,
) -> tskit.TreeSequence:
    """A tree sequence of a world at 1 cM/Mb, holding only sites that are common in its people.

    Parameters
    ----------
    world
        A built-in world's name, or a demes file.
    people
        How many diploid people to sample from each population.
    megabases
        The length of the one chromosome.
    seed
        Fixes the ancestry and the mutations.
    sites_per_mb
        The density of the sites, all of which have a minor allele frequency of at least 5%.

    Returns
    -------
    The tree sequence, which `train` and `infer` take as it is.
    """
    loaded = load_world(world_file(world))
    check_known("population", people, loaded.hierarchy.populations)
    trees = _ancestry(
        loaded,
        dict(people),
        sequence_length=round(megabases * 1e6),
        recombination_rate=1e-8,
        random_seed=derive_seed(seed, "ancestry"),
    )
    count = max(1, round(sites_per_mb * megabases))
    trees, sites = _ascertain(trees, trees.samples(), count, 0.05, derive_seed(seed, "mutations"))
    return trees.delete_sites(np.setdiff1d(np.arange(trees.num_sites), sites))
