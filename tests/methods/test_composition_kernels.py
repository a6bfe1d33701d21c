from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from laibench.core.genotypes import pack
from laibench.core.windows import Windows
from laibench.methods.composition.classifier import fit_classifiers, vote
from laibench.methods.composition.emissions import Emissions
from laibench.methods.composition.pools import Pools
from laibench.methods.composition.rehearsal import Rehearsal, folds_needed
from laibench.methods.composition.storage import packed, stored, unpacked
from laibench.methods.composition.string_kernel import References, leaf_alleles
from laibench.methods.composition.svm import units_in_cost
from laibench.methods.simd import LANES, empty_lanes, padded
from tests.toys import drifted_haplotypes, even_sites, toy
from tests.twins.pair_hmm import draw_person
from tests.twins.string_kernel import shared_kmers

seeds = st.integers(0, 2**32 - 1)


def references_of(alleles, population=None):
    population = np.arange(len(alleles)) if population is None else population
    return References.of(pack(alleles), slice(0, alleles.shape[1]), population)


def in_tiles(references, others):
    out = empty_lanes(len(references.population), padded(len(others)) // LANES)
    return references.compare(leaf_alleles(pack(others), references.edges), out)


def string_kernel(left, right):
    return in_tiles(references_of(left), right).reshape(len(left), -1)[:, : len(right)]


@given(seeds, st.integers(1, 110), st.integers(0, 9), st.sampled_from([0.02, 0.5]))
def test_string_kernel_counts_shared_kmers(seed, sites, start, density):
    left, right = np.random.default_rng(seed).random((2, 3, start + sites + 3)) < density
    span = slice(start, start + sites)
    found = in_tiles(References.of(pack(left), span, np.arange(3)), right)[:, 0, :3]
    assert found.tolist() == [[shared_kmers(a, b) for b in right[:, span]] for a in left[:, span]]


@pytest.mark.parametrize("sites", [361, 362, 5000])
def test_string_kernel_does_not_overflow_in_long_windows(sites):
    alleles = np.zeros((20, sites), bool)
    assert (string_kernel(alleles, alleles) == sites * (sites + 1) // 2).all()


@given(seeds, st.integers(1, 100))
def test_a_row_is_a_distinct_haplotype_of_one_population(seed, sites):
    rng = np.random.default_rng(seed)
    alleles, population = rng.random((60, sites)) < 0.02, np.sort(rng.integers(3, size=60))
    references, keys = references_of(alleles, population), [row.tobytes() for row in alleles]
    rows = list(dict.fromkeys(zip(population, keys, strict=True)))
    assert references.row_of.tolist() == [*map(rows.index, zip(population, keys, strict=True))]
    assert references.population.tolist() == [owner for owner, _ in rows]
    same = np.equal.outer(references.haplotype, references.haplotype)
    assert same.tolist() == [[a == b for _, a in rows] for _, b in rows]


@given(seeds, st.integers(3, 60), st.sampled_from([0.01, 1.0]))
def test_solver_reaches_the_optimum_of_libsvm_with_conflicting_copies(seed, sites, cost):
    haplotypes = drifted_haplotypes(np.random.default_rng(seed), 41, np.full(sites, 0.3))
    population = (np.arange(41) >= 18).astype(int)
    references, sign = references_of(haplotypes, population), 1 - 2 * population
    seen = [np.arange(0, 41, 2), np.arange(41)]
    ours = fit_classifiers(references, seen, cost, 1e-4, False)[-1]
    unit = cost / units_in_cost(cost, 1e-4, references.kernel_with_itself)
    gram = string_kernel(haplotypes, haplotypes).astype(float)
    peer = SVC(C=cost, kernel="precomputed", tol=1e-7).fit(gram, sign)

    def primal(points, weights, offset):
        weights = np.bincount(points, weights, 41)
        slack = (1 - sign * (gram @ weights + offset)).clip(0)
        return weights @ gram @ weights / 2 + cost * slack.sum()

    first_copies = np.unique(references.row_of, return_index=True)[1]
    found = primal(first_copies, unit * (ours.weights[1] - ours.weights[0]), unit * ours.bias[0, 1])
    best = primal(peer.support_, peer.dual_coef_[0], peer.intercept_[0])
    assert found == pytest.approx(best, abs=0.02 * cost, rel=0.01)


@given(seeds)
def test_votes_are_counted_and_ties_go_to_the_larger_decision_sum(seed):
    rng = np.random.default_rng(seed)
    sums, upper = rng.normal(size=(4, 4, 1)).astype("f4"), np.triu(rng.normal(size=(4, 4)), 1)
    tally = np.zeros((4, 2))
    for a, b in combinations(range(4), 2):
        decision = sums[b, a, 0] - sums[a, b, 0] + upper[a, b]
        tally[a] += decision > 0, decision
        tally[b] += decision < 0, -decision
    assert vote(sums, (upper - upper.T).astype("f4"))[0] == max(
        range(4), key=lambda k: tuple(tally[k])
    )


@pytest.mark.parametrize(
    ("sites", "tolerance", "agreement"), [(60, 0.01, 0.98), (60, 0.1, 0.93), (400, 0.01, 0.98)]
)
def test_each_fit_agrees_with_libsvm_on_what_it_saw(sites, tolerance, agreement):
    rng, labels = np.random.default_rng(0), np.repeat(range(3), 50)
    haplotypes = np.vstack([drifted_haplotypes(rng, 50, np.full(sites, 0.3)) for _ in range(3)])
    haplotypes[:6] = haplotypes[50:56]
    strangers = np.tile(haplotypes, (2, 1)) ^ (rng.random((300, sites)) < 15 / sites)
    seen = [np.flatnonzero(np.arange(150) % 5 != fold) for fold in (0, 1, None)]
    fitted = fit_classifiers(references_of(haplotypes, labels), seen, 1.0, tolerance, False)
    for ours, rows in zip(fitted, seen, strict=True):
        peer = SVC(kernel="precomputed", break_ties=True)
        peer.fit(string_kernel(haplotypes[rows], haplotypes[rows]), labels[rows])
        theirs = peer.predict(string_kernel(strangers, haplotypes[rows]))
        assert (ours.classify(pack(strangers)) == theirs).mean() > agreement


def test_one_against_all_agrees_with_libsvm_on_unequal_populations():
    rng, labels = np.random.default_rng(0), np.repeat(range(3), [20, 40, 90])
    haplotypes = np.vstack([drifted_haplotypes(rng, n, np.full(60, 0.3)) for n in (20, 40, 90)])
    strangers = haplotypes ^ (rng.random((150, 60)) < 0.2)
    (ours,) = fit_classifiers(references_of(haplotypes, labels), [np.arange(150)], 1, 0.01, True)
    peer = OneVsRestClassifier(SVC(kernel="precomputed"))
    peer.fit(string_kernel(haplotypes, haplotypes), labels)
    theirs = peer.predict(string_kernel(strangers, haplotypes))
    assert len(set(theirs)) == 3
    assert (ours.classify(pack(strangers)) == theirs).mean() > 0.96


def test_weights_are_stored_without_loss_and_small_ones_in_a_few_bits():
    rng = np.random.default_rng(0)
    weights = [rng.integers(-most, most + 1, (3, 2000)) for most in (3, 0, 127, 128, 2**15, 2**24)]
    parameters = stored([packed(each, np.eye(3)) for each in weights], np.arange(3))
    for window, each in enumerate(weights):
        assert np.array_equal(unpacked(parameters, window, 2000)[0], each)
    assert 8 * parameters["weight_bounds"][1] / weights[0].size < 3.3


@pytest.mark.parametrize(
    ("sizes", "folds"), [([300, 300], 5), ([100] * 16, 2), ([600, 600, 8], 5), ([22, 14_000], 1)]
)
def test_large_panels_hold_out_fewer_folds(sizes, folds):
    population = np.repeat(range(len(sizes)), sizes)
    assert folds_needed(SimpleNamespace(sizes=np.array(sizes), population=population)) == folds


def test_chromosomes_test_other_people_but_as_many_and_no_svm_sees_its_own():
    panel = toy().panel
    rehearsals = [
        Rehearsal.of(part, part.genotypes.alt_bits, 2, 1) for part in map(panel.chromosome, (0, 1))
    ]
    first, second = (set(np.concatenate(each.tested)) for each in rehearsals)
    assert len(first) == len(second) == 24
    assert first != second
    for rehearsal in rehearsals:
        for tested, seen in zip(rehearsal.tested, rehearsal.seen(), strict=True):
            assert not np.isin(seen // 2, tested).any()
    for one, other in zip(*(each.bred for each in rehearsals), strict=True):
        assert np.array_equal(one.generations, other.generations)


DRAWN = np.array([[0.7, 0.2, 0.1], [0.25, 0.6, 0.15], [0.05, 0.15, 0.8]])
RESET = np.array([[0.5, 0.8, 0.9], [0.7, 0.4, 0.9], [0.9, 0.8, 0.6]])


def test_supervised_em_recovers_the_emissions():
    rng, mu, theta = np.random.default_rng(0), np.full(3, 1 / 3), np.full(3, 0.02)
    truth, calls = zip(
        *(draw_person(rng, 1500, DRAWN, RESET, mu, theta, 0) for _ in range(20)), strict=True
    )
    fitted = Emissions.fit(np.array(calls), np.array(truth), np.arange(1500) == 0, 3, True)
    assert fitted.drawn == pytest.approx(DRAWN, abs=0.04)
    assert fitted.reset == pytest.approx(RESET, abs=0.08)


def test_naive_bayes_picks_the_pool_with_the_persons_ancestry():
    rng, theta = np.random.default_rng(0), np.full(3, 0.05)
    mixes = np.array([[0.9, 0.09, 0.01], [0.01, 0.09, 0.9]])
    calls = np.array(
        [draw_person(rng, 200, DRAWN, RESET, mixes[n % 2], theta, 0.1)[1] for n in range(24)]
    )
    windows = Windows.of_size(even_sites(200, 200), 1)
    pools = Pools.fit(calls[:20], Emissions(DRAWN, RESET), windows, 2, False, rng)
    assert pools.transitions.stationary[pools.choose(calls[20:])].argmax(axis=1).tolist() == [
        0,
        2,
        0,
        2,
    ]
