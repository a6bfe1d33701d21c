from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laibench.methods.arches import ancestry_hmm, haplotype_hmm
from laibench.methods.arches.annotation import Annotation
from laibench.methods.arches.detours import annotate_by_detours
from laibench.methods.arches.draws import Draws
from laibench.methods.arches.graph import Graph
from laibench.methods.arches.merging import build_graph
from laibench.methods.arches.orientation import crossed_windows
from laibench.methods.arches.references import References
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.arches.storage import from_dense, stored_window
from laibench.methods.arches.weighting import Weighting
from laibench.methods.arches.window_model import AnnotatedWindow, WindowModel, fit_window_model
from laibench.methods.posteriors import aligned_posteriors
from tests.toys import drifted_haplotypes
from tests.twins import cluster_graph as twin
from tests.twins.ancestry_hmm import path_chances, transition_matrix, weighted_scores

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.sampled_from([0.4, 0.7, 1.0]), st.sampled_from([0, 0.1]))
def test_graph_has_the_clusters_of_literal_merging(seed, scale, shift):
    rng = np.random.default_rng(seed)
    check_clusters(drifted_haplotypes(rng, 30, np.full(7, 0.35)).astype(np.int8), scale, shift)


@pytest.mark.parametrize("sites", [64, 65, 131])
def test_clusters_are_literal_across_words_of_sites(sites):
    rng = np.random.default_rng(sites)
    founders = rng.integers(2, size=(3, sites), dtype=np.int8)
    switches = (rng.random((12, sites)) < 0.02).cumsum(axis=1) + rng.integers(3, size=(12, 1))
    check_clusters(founders[switches % 3, np.arange(sites)], 0.75, 0)


def check_clusters(haplotypes, scale, shift):
    graph = build_graph(haplotypes, scale, shift)
    steps = graph.steps(0.01)
    paths = [twin.walk(graph, graph.counts, haplotype)[1] for haplotype in haplotypes]
    for level, nodes in enumerate(twin.clusters_by_level(haplotypes, scale, shift)[1:]):
        ours = {}
        for haplotype, path in zip(haplotypes, paths, strict=True):
            ours.setdefault(path[level], []).append(tuple(haplotype))
        assert sorted(map(sorted, ours.values())) == sorted(map(sorted, nodes))
        sizes = steps.frequencies[steps.nodes["chain"][1:][list(ours)]] * len(haplotypes)
        assert sizes == pytest.approx([*map(len, ours.values())])


@given(seeds, st.sampled_from([1, 40, 600]))
def test_a_stored_graph_comes_back_whole(seed, count):
    haplotypes = drifted_haplotypes(np.random.default_rng(seed), count, np.full(12, 0.3))
    graph = build_graph(haplotypes, 0.5, 0)
    for restored, built in zip(Graph.restored(graph.stored()), graph, strict=True):
        assert np.array_equal(restored, built)


def test_annotations_are_kept_to_two_percent_and_the_unvisited_exactly():
    rng = np.random.default_rng(0)
    ratios = 0.1 + rng.lognormal(0, 2, (500, 19)).clip(0, 1000) * (rng.random((500, 19)) < 0.3)
    annotation = Annotation.of(ratios)
    kept = twin.ratios(annotation, 19)
    assert kept == pytest.approx(ratios, rel=0.02)
    assert kept[ratios == 0.1] == pytest.approx(0.1, rel=1e-6)
    assert len(annotation.codes) < 0.32 * ratios.size


def small_model(rng, sites=5, **settings):
    haplotypes = drifted_haplotypes(rng, 40, np.full(sites, 0.4))
    settings = ArchesSettings(
        **{"trim": 0, "annotation_trim": 0, "hidden": 0, "edge_error": 0.01} | settings
    )
    model = WindowModel(build_graph(haplotypes, 0.5, 0), settings)
    return model, twin.edge_chances(model.graph, 0.01)


def visits_of(model, genotypes, haploid, rng):
    """For each node after the first."""
    alleles = np.ascontiguousarray(genotypes[:, : 2 - haploid])
    visits = model.visits([References(alleles, np.zeros(len(alleles), int))], 1, rng)
    return visits[0, model.steps.nodes["chain"][1:]]


@given(seeds, st.booleans())
def test_annotation_agrees_with_enumerated_phasings(seed, haploid):
    rng = np.random.default_rng(seed)
    model, chance = small_model(rng)
    genotypes = rng.choice([-1, 0, 1], (3, 2, 5), p=[0.2, 0.4, 0.4]).astype(np.int8)
    expected = sum(twin.visits(model.graph, chance, each, haploid) for each in genotypes)
    assert visits_of(model, genotypes, haploid, rng) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("haploid", [False, True])
def test_down_sampling_estimates_the_expectation_over_masks(haploid):
    rng = np.random.default_rng(3)
    model, chance = small_model(rng, hidden=0.3, draws=9999)
    genotype = rng.integers(2, size=(2, 5), dtype=np.int8)
    expected = twin.visits_over_masks(model.graph, chance, genotype, 0.3, haploid)
    assert np.abs(expected - twin.visits(model.graph, chance, genotype, haploid)).max() > 0.1
    assert visits_of(model, genotype[None], haploid, rng) == pytest.approx(expected, abs=0.02)


def test_detours_sum_what_forward_backward_sums_and_leave_it_the_hardest():
    rng = np.random.default_rng(1)
    haplotypes = drifted_haplotypes(rng, 500, np.full(30, 0.4)).astype(np.int8)
    steps, groups = build_graph(haplotypes[:400], 0.75, 0).steps(0.002), np.arange(100) % 2
    references = np.where(rng.random((100, 1, 30)) < 0.02, np.int8(-1), haplotypes[400:, None])
    references[:5, :, 3:] = -1
    draws, work = Draws.of(references, 6, 0.1, rng), haplotype_hmm.workspace(30)
    general, mixed = np.zeros((2, 2, len(steps.lengths)))

    def annotate_rest(visits):
        whose, drawn, shares = draws.left(references)
        haplotype_hmm.annotate(steps.nodes, drawn, groups[whose], shares, 0.0, visits, work)
        return len(whose)

    assert annotate_rest(general) == 600
    annotate_by_detours(steps.nodes, references, groups, draws, 0.0, mixed)
    assert 30 <= annotate_rest(mixed) < 300
    assert mixed == pytest.approx(general, rel=1e-4, abs=1e-4)


@given(seeds, st.sampled_from([2, 17]))
def test_emissions_agree_with_equation_2(seed, count):
    rng = np.random.default_rng(seed)
    model, chance = small_model(rng)
    shape = len(model.steps.lengths), count
    annotation = Annotation.of(rng.uniform(-1, 3, shape).clip(0.1))
    ratios = twin.ratios(annotation, count)[model.steps.nodes["chain"][1:]]
    genotypes = rng.choice([-1, 0, 1], (3, 2, 5), p=[0.1, 0.45, 0.45]).astype(np.int8)
    genotypes[:, :, 0] = genotypes[:, :, 0].clip(0)
    annotated = AnnotatedWindow(model, annotation, count)
    found = annotated.pair_log_likelihoods(genotypes)
    by_haplotype = annotated.haplotype_log_likelihoods(genotypes)
    for person, genotype in enumerate(genotypes):
        expected = twin.pair_likelihoods(model.graph, chance, ratios, genotype)
        assert found[person] == pytest.approx(np.log(expected[np.triu_indices(count)]), abs=1e-4)
        expected = twin.visits(model.graph, chance, genotype, haploid=True) @ ratios / 5
        assert by_haplotype[person, 0] == pytest.approx(np.log(expected), abs=1e-4)


def large_window(**settings):
    rng = np.random.default_rng(2)
    haplotypes = drifted_haplotypes(rng, 3200, np.full(40, 0.4)).astype(np.int8)
    model = WindowModel(build_graph(haplotypes[:3000], 0.4, 0), ArchesSettings(**settings))
    references = References(haplotypes[:3000, None].copy(), np.arange(3000) % 3)
    annotation = model.annotation(model.visits([references], 3, rng))
    return AnnotatedWindow(model, annotation, 3), haplotypes[3000:].reshape(100, 2, 40), rng


def test_a_persons_evidence_is_the_same_in_any_batch_even_one_that_overflows(monkeypatch):
    # A workspace of its own, since a longer window's would have room to spare.
    monkeypatch.setattr(haplotype_hmm, "_of_thread", SimpleNamespace())
    annotated, genotypes, _ = large_window()
    genotypes[70:, :, 1:] = -1
    alone = [annotated.pair_log_likelihoods(genotype[None])[0] for genotype in genotypes]
    assert np.array_equal(annotated.pair_log_likelihoods(genotypes), alone)
    work, steps = haplotype_hmm.workspace(40), annotated.model.steps.nodes
    work.kinds[:] = work.kinds[:, :1]
    count, states, _ = haplotype_hmm.graph_forward_backward(steps, 64, (2, 40), 1e-3, work)
    assert count == 1
    assert 10 * haplotype_hmm.MOST_STATES < states <= 40 * haplotype_hmm.MOST_STATES


def test_evidence_of_partly_missing_genotypes_converges_as_trim_falls():
    annotated, genotypes, rng = large_window()
    genotypes = np.where(rng.random((100, 1, 40)) < 0.2, np.int8(-1), genotypes)
    models = (replace(annotated.model, settings=ArchesSettings(trim=t)) for t in (1e-3, 1e-6, 0))
    rough, fine, exact = (
        replace(annotated, model=m).pair_log_likelihoods(genotypes) for m in models
    )
    assert np.abs(fine - exact).mean() < 0.5 * np.abs(rough - exact).mean()


def test_dense_annotations_of_old_models_keep_their_nodes():
    rng = np.random.default_rng(0)
    models = [small_model(rng, sites)[0] for sites in (9, 6)]
    graphs, chains = [m.graph for m in models], [m.steps.nodes["chain"][1:] for m in models]
    ratios = [np.where(c[:, None], rng.uniform(0.1, 9, (99, 3))[c], 1).astype("f2") for c in chains]
    dense = dict(
        zip(
            ("levels", "child", "count"),
            map(np.concatenate, zip(*graphs, strict=True)),
            strict=True,
        )
    )
    dense["level_bounds"] = np.cumsum([0, *(len(graph.levels) for graph in graphs)])
    dense["node_bounds"] = np.cumsum([0, *(len(graph.child) for graph in graphs)])
    stored = from_dense(dense | {"ratios": np.concatenate(ratios)})
    for window in range(2):
        graph, annotation = stored_window(stored, window)
        assert np.array_equal(graph.child, graphs[window].child)
        assert twin.ratios(annotation, 3)[chains[window]] == pytest.approx(ratios[window], rel=0.01)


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
    chance = twin.edge_chances(model.graph, 1e-6)
    assert sum(twin.walk(model.graph, chance, haplotype)[0] for haplotype in true) > 0.9


def padded(states, values):
    """With the last axis laid out as the HMM's states are."""
    return np.ascontiguousarray(values[..., states.unpadded] * states.real)


def small_hmm(seed, count=3, groups=4):
    """The HMM's arguments, and each path's chance."""
    rng, states = np.random.default_rng(seed), ancestry_hmm.States.of(count)
    pairs, opens = ancestry_hmm.pair_states(count)[0], np.array([1, 0, seed % 2, 0][:groups], bool)
    emission = rng.uniform(0.01, 1, (groups, len(pairs))).astype(np.float32)
    pi, tau = rng.dirichlet(np.ones(len(pairs))), rng.uniform(0.01, 0.8)
    chances = path_chances(emission.astype(float), opens, pairs, pi, tau)
    return (padded(states, emission), opens, states, padded(states, pi), tau), chances


@given(seeds, st.sampled_from([(2, 4), (3, 4), (4, 2), (9, 2)]))
def test_ancestry_hmm_agrees_with_enumerated_paths(seed, shape):
    hmm, chances = small_hmm(seed, *shape)
    emission, opens, states = hmm[:3]
    forward, posterior = np.zeros((2, *emission.shape))
    likelihood, moves = ancestry_hmm.forward_backward(*hmm, forward, posterior)
    paths, weights = np.array(list(chances)), np.array(list(chances.values()))
    assert likelihood == pytest.approx(np.log(weights.sum()))
    weights /= weights.sum()
    expected = np.array([np.bincount(column, weights) for column in paths.T])
    assert posterior == pytest.approx(padded(states, expected))
    assert moves == pytest.approx(weights @ ((np.diff(paths) != 0) & ~opens[1:]).sum(axis=1))
    assert tuple(states.unpadded[ancestry_hmm.viterbi(*hmm)]) == max(chances, key=chances.get)
    summed = np.zeros((1, emission.shape[1]))
    assert ancestry_hmm.forward_backward(*hmm, forward, summed) == (likelihood, moves)
    assert summed[0] == pytest.approx(posterior.sum(axis=0))


def test_ancestry_hmm_stays_exact_when_pi_is_sharp():
    (emission, opens, states, _, _), _ = small_hmm(0)
    pi, pairs = np.array([1e-12, 1, 1e-12, 1e-12, 1e-12, 1e-12]), ancestry_hmm.pair_states(3)[0]
    chances = path_chances(emission[:, states.real].astype(float), opens, pairs, pi, 0.01)
    paths, weights = np.array(list(chances)), np.array(list(chances.values()))
    expected = np.array([np.bincount(column, weights / weights.sum()) for column in paths.T])
    posterior = ancestry_hmm.fit(emission, opens, states, padded(states, pi), 0.01, 0, 0, 0)[3]
    assert posterior == pytest.approx(padded(states, expected), rel=1e-4, abs=1e-9)


@pytest.mark.parametrize("seed", [2, 3])
def test_sampled_paths_follow_the_posterior(seed):
    hmm, chances = small_hmm(seed)
    forward, states = ancestry_hmm.fit(*hmm, 0, False, False)[2], hmm[2]
    uniform = np.random.default_rng(0).random((4, 100_000))
    paths = ancestry_hmm.sample_paths(forward, *hmm[1:], uniform)
    drawn, total = Counter(map(tuple, states.unpadded[paths].T)), sum(chances.values())
    assert (
        max(abs(drawn[path] / 100_000 - chance / total) for path, chance in chances.items()) < 0.005
    )
    assert all(chances[path] > 0 for path in drawn)


@given(seeds, st.integers(2, 6))
def test_haplotype_posteriors_are_those_of_the_ordered_pairs(seed, count):
    rng, states = np.random.default_rng(seed), ancestry_hmm.States.of(count)
    posterior = padded(states, rng.dirichlet(np.ones(states.real.sum()), 5))
    best = np.ascontiguousarray(states.pairs[rng.integers(len(states.pairs), size=5)].T, np.int16)
    ordered = np.ascontiguousarray(posterior[:, states.state] * (1 + np.eye(count)) / 2, "f4")
    found = ancestry_hmm.haplotype_posteriors(posterior, states.pairs, best)
    assert found == pytest.approx(aligned_posteriors(ordered, best), abs=1e-6)


def test_weighted_scores_agree_with_their_literal_parts():
    rng, clusters = np.random.default_rng(0), np.array([[0, 0, 0, 1, 1], [0, 1, 0, 2, 2]])
    weighting = Weighting(clusters, rng.uniform(0.3, 2, 3), rng.normal(size=5))
    evidence = -rng.exponential(25, (6, 15)).astype(np.float16)
    expected = [weighted_scores(row.astype(float), weighting) for row in evidence]
    assert weighting.scores(evidence) == pytest.approx(np.array(expected), abs=1e-3)


def test_em_recovers_tau_and_never_lowers_the_likelihood_with_pi_fixed():
    rng, states, pi = np.random.default_rng(0), ancestry_hmm.States.of(3), np.full(6, 1 / 6)
    matrix, path = transition_matrix(ancestry_hmm.pair_states(3)[0], pi, 0.05), [0]
    for _ in range(9999):
        path.append(rng.choice(6, p=matrix[path[-1]]))
    signal = 2.5 * np.eye(6)[path] + rng.normal(size=(10_000, 6))
    hmm = padded(states, np.exp(2.5 * signal, dtype="f4")), np.arange(10_000) == 0, states
    fits = [ancestry_hmm.fit(*hmm, padded(states, pi), 0.001, n, False, True) for n in range(8)]
    likelihoods = [ancestry_hmm.forward_backward(*hmm, *fit)[0] for fit in fits]
    assert np.diff(likelihoods).min() > -1e-6
    assert fits[-1][1] == pytest.approx(0.05, rel=0.12)


def test_orientation_follows_the_haplotypes_and_bridges_silent_windows():
    best, evidence = np.array([[[0] * 6, [1] * 6]]), np.zeros((1, 6, 2, 2))
    evidence[0, [0, 2]], evidence[0, [3, 5]] = 3 * np.eye(2), 3 * np.eye(2)[::-1]
    assert crossed_windows(best, evidence, np.arange(6) == 0).tolist() == [[False] * 3 + [True] * 3]
