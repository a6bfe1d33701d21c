from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laibench.methods.arches import ancestry_hmm
from laibench.methods.arches.graph import build_graph
from laibench.methods.arches.orientation import crossed_windows
from laibench.methods.arches.references import References
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.arches.window_model import WindowModel, fit_window_model
from tests.toys import drifted_haplotypes
from tests.twins import cluster_graph as twin
from tests.twins.ancestry_hmm import path_chances, transition_matrix

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.sampled_from([0.4, 0.7, 1.0]), st.sampled_from([0, 0.1]))
def test_graph_has_the_clusters_of_literal_merging(seed, scale, shift):
    rng = np.random.default_rng(seed)
    haplotypes = drifted_haplotypes(rng, 30, np.full(7, 0.35)).astype(np.int8)
    graph = build_graph(haplotypes, scale, shift)
    paths = [twin.walk(graph, graph.counts, haplotype)[1] for haplotype in haplotypes]
    for level, nodes in enumerate(twin.clusters_by_level(haplotypes, scale, shift)[1:]):
        ours = {}
        for haplotype, path in zip(haplotypes, paths, strict=True):
            ours.setdefault(path[level], []).append(tuple(haplotype))
        assert sorted(map(sorted, ours.values())) == sorted(map(sorted, nodes))
        assert graph.frequencies()[list(ours)] * 30 == pytest.approx([*map(len, ours.values())])


def small_model(rng, sites=5, **settings):
    haplotypes = drifted_haplotypes(rng, 40, np.full(sites, 0.4))
    settings = ArchesSettings(
        **{"trim": 0, "annotation_trim": 0, "hidden": 0, "edge_error": 0.01} | settings
    )
    model = WindowModel(build_graph(haplotypes, 0.5, 0), settings)
    return model, model.graph.edge_chances(0.01)


def visits_of(model, genotypes, haploid, rng):
    references = References(
        genotypes, np.full(len(genotypes), haploid), np.zeros(len(genotypes), int)
    )
    return model.visits(references, 1, rng)[0]


@given(seeds, st.booleans())
def test_annotation_agrees_with_enumerated_phasings(seed, haploid):
    rng = np.random.default_rng(seed)
    model, chance = small_model(rng)
    genotypes = rng.choice([-1, 0, 1], (3, 2, 5), p=[0.2, 0.4, 0.4]).astype(np.int8)
    expected = sum(twin.visits(model.graph, chance, each, haploid) for each in genotypes)
    assert visits_of(model, genotypes, haploid, rng) == pytest.approx(expected, abs=1e-4)


def test_down_sampling_estimates_the_expectation_over_masks():
    rng = np.random.default_rng(3)
    model, chance = small_model(rng, hidden=0.3, draws=10_000)
    genotype = rng.integers(2, size=(2, 5), dtype=np.int8)
    expected = twin.visits_over_masks(model.graph, chance, genotype, 0.3)
    assert np.abs(expected - twin.visits(model.graph, chance, genotype)).max() > 0.1
    assert visits_of(model, genotype[None], False, rng) == pytest.approx(expected, abs=0.03)


@given(seeds, st.sampled_from([2, 17]))
def test_emissions_agree_with_equation_2(seed, count):
    rng = np.random.default_rng(seed)
    model, chance = small_model(rng)
    ratios = rng.uniform(0.1, 3, (len(chance) - 1, count)).astype(np.float16)
    genotype = rng.choice([-1, 0, 1], (2, 5), p=[0.1, 0.45, 0.45]).astype(np.int8)
    expected = twin.pair_likelihoods(model.graph, chance, ratios.astype(float), genotype)
    found = model.pair_log_likelihoods(ratios, genotype[None])[0]
    assert found == pytest.approx(np.log(expected[np.triu_indices(count)]), abs=1e-4)


def test_trim_moves_annotations_less_than_another_hundred_draws_would():
    haplotypes = drifted_haplotypes(np.random.default_rng(0), 440, np.full(40, 0.4)).astype(np.int8)
    graph, genotypes = build_graph(haplotypes[:400], 1.0, 0.0), haplotypes[400:].reshape(20, 2, 40)

    def annotated(seed, **settings):
        model = WindowModel(graph, ArchesSettings(preset="paper", **settings))
        return visits_of(model, genotypes, False, np.random.default_rng(seed))

    literal = annotated(1, annotation_trim=0)
    assert (
        0
        < np.abs(annotated(1) - literal).sum()
        < np.abs(annotated(2, annotation_trim=0) - literal).sum()
    )


def test_sampled_phases_follow_the_posterior():
    rng = np.random.default_rng(5)
    model, chance = small_model(rng, sites=3)
    genotype = np.array([[0, 0, 0], [1, 1, 1]], np.int8)
    drawn = Counter(map(tuple, model.sampled_phase(np.tile(genotype, (8000, 1, 1)), rng)[:, 0]))
    odds = {
        h: twin.walk(model.graph, chance, h)[0] * twin.walk(model.graph, chance, 1 - np.array(h))[0]
        for h in np.ndindex(2, 2, 2)
    }
    for haplotype, weight in odds.items():
        assert drawn[haplotype] / 8000 == pytest.approx(weight / sum(odds.values()), abs=0.02)


def test_self_phasing_finds_the_true_haplotypes():
    rng = np.random.default_rng(0)
    true = rng.integers(2, size=(4, 20), dtype=np.int8)
    genotypes = np.sort(true[rng.integers(4, size=(150, 2))], axis=1)
    model = fit_window_model(genotypes, np.zeros(150, bool), ArchesSettings(), rng)
    chance = model.graph.edge_chances(1e-6)
    assert sum(twin.walk(model.graph, chance, haplotype)[0] for haplotype in true) > 0.9


def small_hmm(seed):
    rng = np.random.default_rng(seed)
    pairs, state = ancestry_hmm.pair_states(3)
    opens = np.array([True, False, seed % 2, False], bool)
    emission, pi, tau = (
        rng.uniform(0.01, 1, (4, 6)),
        rng.dirichlet(np.ones(6)),
        rng.uniform(0.01, 0.8),
    )
    return emission, opens, pairs, state, pi, tau, path_chances(emission, opens, pairs, pi, tau)


@given(seeds)
def test_ancestry_hmm_agrees_with_enumerated_paths(seed):
    emission, opens, _, state, pi, tau, chances = small_hmm(seed)
    forward, posterior = np.empty((2, 4, 6))
    likelihood, moves = ancestry_hmm.forward_backward(
        emission, opens, state, pi, tau, forward, posterior
    )
    paths, weights = np.array(list(chances)), np.array(list(chances.values()))
    assert likelihood == pytest.approx(np.log(weights.sum()))
    weights /= weights.sum()
    assert posterior == pytest.approx(
        np.array([np.bincount(column, weights) for column in paths.T])
    )
    assert moves == pytest.approx(weights @ ((np.diff(paths) != 0) & ~opens[1:]).sum(axis=1))
    assert tuple(ancestry_hmm.viterbi(emission, opens, state, pi, tau)) == max(
        chances, key=chances.get
    )


@pytest.mark.parametrize("seed", [2, 3])
def test_sampled_paths_follow_the_posterior(seed):
    emission, opens, pairs, state, pi, tau, chances = small_hmm(seed)
    forward = ancestry_hmm.fit(emission, opens, state, pi, tau, 0, False, False)[2]
    uniform = np.random.default_rng(0).random((4, 100_000))
    drawn = Counter(
        map(tuple, ancestry_hmm.sample_paths(forward, opens, pairs, state, pi, tau, uniform).T)
    )
    total = sum(chances.values())
    assert (
        max(abs(drawn[path] / 100_000 - chance / total) for path, chance in chances.items()) < 0.005
    )
    assert all(chances[path] > 0 for path in drawn)


def test_em_recovers_tau_and_never_lowers_the_likelihood_with_pi_fixed():
    rng, (pairs, state), pi = (
        np.random.default_rng(0),
        ancestry_hmm.pair_states(3),
        np.full(6, 1 / 6),
    )
    matrix, path = transition_matrix(pairs, pi, 0.05), [0]
    for _ in range(9999):
        path.append(rng.choice(6, p=matrix[path[-1]]))
    signal = 2.5 * np.eye(6)[path] + rng.normal(size=(10_000, 6))
    emission, opens = np.exp(2.5 * signal), np.arange(10_000) == 0
    fits = [ancestry_hmm.fit(emission, opens, state, pi, 0.001, n, False, True) for n in range(8)]
    likelihoods = [ancestry_hmm.forward_backward(emission, opens, state, *fit)[0] for fit in fits]
    assert np.diff(likelihoods).min() > -1e-6
    assert fits[-1][1] == pytest.approx(0.05, rel=0.12)


def test_orientation_follows_the_haplotypes_and_bridges_silent_windows():
    best, evidence = np.array([[[0] * 6, [1] * 6]]), np.zeros((1, 6, 2, 2))
    evidence[0, [0, 2]], evidence[0, [3, 5]] = 3 * np.eye(2), 3 * np.eye(2)[::-1]
    assert crossed_windows(best, evidence, np.arange(6) == 0).tolist() == [[False] * 3 + [True] * 3]
