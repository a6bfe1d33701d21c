"""Pedigrees against theory, and against msprime."""

import msprime
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laibench.genetics.meiosis import trace_pedigree, trace_pulse
from tests.toys import even_sites

POOLS = [np.arange(50), np.arange(50, 100)]


def pulse(sites, people, generations, share, seed=1, pedigree_seed=1):
    shares, rng = np.tile([1 - share, share], (people, 1)), np.random.default_rng(seed)
    mosaic, _ = trace_pulse(sites, np.full(people, generations), shares, POOLS, pedigree_seed, rng)
    return mosaic.paint(np.arange(200) >= 100)


def copies(parents, count):
    """`count` separate copies of a pedigree, and the last person of each."""
    offsets = len(parents) * np.arange(count)
    tiled = np.where(parents < 0, -1, parents + offsets[:, None, None]).reshape(-1, 2)
    return tiled, offsets + len(parents) - 1


TRIO = np.array([[-1, -1], [-1, -1], [0, 1]])
SIBLING_MATING = np.array([[-1, -1], [-1, -1], [0, 1], [0, 1], [2, 3]])


def test_crossovers_are_poisson_with_one_per_morgan():
    mosaic = trace_pedigree(even_sites(5000, 200), *copies(TRIO, 4000), np.random.default_rng(0))
    crossovers = np.bincount(mosaic.haplotype) - 1
    assert crossovers.mean() == pytest.approx(2, abs=0.05)
    assert crossovers.var() == pytest.approx(2, abs=0.12)


def test_crossovers_follow_the_map():
    sites = even_sites(1000, 100)
    sites.cm[:500] = sites.cm[500]
    mosaic = trace_pedigree(sites, *copies(TRIO, 500), np.random.default_rng(0))
    assert mosaic.start[mosaic.start > 0].min() > 500


@pytest.mark.parametrize(("generations", "share"), [(2, 0.5), (6, 0.2), (12, 0.45)])
def test_tract_counts_and_lengths_by_generation(generations, share):
    ancestry = pulse(even_sites(4000, 300), 1500, generations, share)
    ends = (ancestry[:, :-1] & ~ancestry[:, 1:]).sum()
    assert ends / len(ancestry) == pytest.approx(
        3 * (generations - 1) * share * (1 - share), rel=0.05
    )
    mean_cm = ancestry.mean() * 300 * len(ancestry) / ends
    assert mean_cm == pytest.approx(100 / ((generations - 1) * (1 - share)), rel=0.06)


@pytest.mark.parametrize("generations", [1, 3, 8])
def test_mean_and_variance_of_ancestry_proportions(generations):
    sites = even_sites(300, 150)
    proportions = pulse(sites, 6000, generations, 0.3).mean(axis=1)
    # Two loci share a founder if none of the later meioses parts them.
    stay = (1 + np.exp(-2 * np.abs(sites.cm[:, None] - sites.cm) / 100)) / 2
    assert proportions.mean() == pytest.approx(0.3, abs=0.012)
    assert proportions.var() == pytest.approx(0.21 * (stay ** (generations - 1)).mean(), rel=0.05)


def test_a_pulse_has_one_pedigree_whichever_chromosome_is_traced():
    first, second = (pulse(even_sites(10, 50), 50, 1, 0.5, seed) for seed in (1, 2))
    assert (first == second).all()
    assert (first != pulse(even_sites(10, 50), 50, 1, 0.5, pedigree_seed=2)).any()


def test_inbreeding_agrees_with_msprimes_pedigree_simulation():
    builder = msprime.PedigreeBuilder()
    for person, parents in enumerate(SIBLING_MATING.tolist()):
        builder.add_individual(time=[2, 2, 1, 1, 0][person], parents=parents, is_sample=person == 4)
    replicates = msprime.sim_ancestry(
        initial_state=builder.finalise(sequence_length=1e8),
        model="fixed_pedigree",
        recombination_rate=1e-8,
        num_replicates=2500,
        random_seed=1,
    )
    theirs = (
        np.array([sum(t.span for t in ts.trees() if t.num_roots == 1) for ts in replicates]) / 1e8
    )
    mosaic = trace_pedigree(
        even_sites(400, 100), *copies(SIBLING_MATING, 10_000), np.random.default_rng(0)
    )
    source = mosaic.paint(np.arange(100_000, dtype=np.int32))
    ours = (source[::2] == source[1::2]).mean(axis=1)
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.02)
    assert ours.std() == pytest.approx(theirs.std(), abs=0.015)
    assert (ours == 0).mean() == pytest.approx((theirs == 0).mean(), abs=0.03)


@given(st.integers(0, 2**32 - 1), st.integers(1, 30), st.integers(1, 100))
def test_segments_tile_every_haplotype(seed, sites, generations):
    genome, rng = even_sites(sites, 80, "ab"), np.random.default_rng(seed)
    mosaic, _ = trace_pulse(
        genome, np.array([generations, 1]), np.full((2, 2), 0.5), POOLS, seed, rng
    )
    places = mosaic.haplotype * len(genome)
    assert (places + mosaic.start).tolist() == [0, *(places + mosaic.stop)[:-1]]
    assert (genome.chromosome[mosaic.start] == genome.chromosome[mosaic.stop - 1]).all()
    assert (mosaic.start < mosaic.stop).all()
