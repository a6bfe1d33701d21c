from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from laibench.core.windows import Windows
from laibench.methods.composition.classifier import fit_classifiers, vote
from laibench.methods.composition.emissions import Emissions
from laibench.methods.composition.pools import Pools
from laibench.methods.composition.string_kernel import as_blocks, string_kernel
from laibench.methods.composition.svm import solve
from tests.toys import drifted_haplotypes, even_sites
from tests.twins.pair_hmm import draw_person
from tests.twins.string_kernel import shared_kmers

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 70), st.sampled_from([0.02, 0.5]))
def test_string_kernel_counts_shared_kmers(seed, sites, density):
    left, right = np.random.default_rng(seed).random((2, 3, sites)) < density
    expected = [[shared_kmers(a, b) for b in right] for a in left]
    assert string_kernel(as_blocks(left), as_blocks(right), sites).tolist() == expected


@pytest.mark.parametrize("sites", [361, 362, 5000])
def test_string_kernel_does_not_overflow_in_long_windows(sites):
    blocks = as_blocks(np.zeros((300, sites), bool))
    assert (string_kernel(blocks, blocks, sites) == sites * (sites + 1) // 2).all()


@given(seeds, st.integers(3, 60), st.sampled_from([0.01, 1.0]))
def test_solver_reaches_the_optimum_of_libsvm_with_conflicting_copies(seed, sites, cost):
    rng = np.random.default_rng(seed)
    blocks = as_blocks(drifted_haplotypes(rng, 41, np.full(sites, 0.3)))
    sign = np.where(np.arange(41) < 18, 1, -1)
    points, point = np.unique(blocks, axis=0, return_inverse=True)
    gram = string_kernel(points, points, sites).astype(float)
    copies = [np.bincount(point, cost * (sign == side)) for side in (1, -1)]
    lanes = [np.tile(side[:, None], 16).astype(np.float32) for side in copies]
    coefficients, bias = solve(gram.astype(np.float32), *lanes, 1e-4)
    whole = gram[point][:, point]
    peer = SVC(C=cost, kernel="precomputed", tol=1e-7).fit(whole, sign)
    theirs = np.bincount(point[peer.support_], peer.dual_coef_[0], len(points))

    def primal(weights, offset):
        slack = (1 - sign * (gram @ weights + offset)[point]).clip(0)
        return weights @ gram @ weights / 2 + cost * slack.sum()

    ours = primal(coefficients[:, 0], bias[0])
    assert ours == pytest.approx(primal(theirs, peer.intercept_[0]), abs=0.02 * cost, rel=0.01)


@given(seeds)
def test_votes_are_counted_and_ties_go_to_the_larger_decision_sum(seed):
    rng = np.random.default_rng(seed)
    sums, upper = rng.normal(size=(1, 4, 4)).astype("f4"), np.triu(rng.normal(size=(4, 4)), 1)
    tally = np.zeros((4, 2))
    for a, b in combinations(range(4), 2):
        decision = sums[0, a, b] - sums[0, b, a] + upper[a, b]
        tally[a] += decision > 0, decision
        tally[b] += decision < 0, -decision
    assert vote(sums, (upper - upper.T).astype("f4"))[0] == max(
        range(4), key=lambda k: tuple(tally[k])
    )


def test_fold_classifiers_agree_with_libsvm_trained_without_the_fold():
    rng = np.random.default_rng(0)
    groups = [drifted_haplotypes(rng, 50, np.full(60, 0.3)) for _ in range(3)]
    groups[0][:6] = groups[1][:6]
    blocks, labels, folds = (
        as_blocks(np.vstack(groups)),
        np.repeat(range(3), 50),
        np.arange(150) % 5,
    )
    strangers = as_blocks(rng.random((300, 60)) < 0.3)
    ours = fit_classifiers(blocks, 60, np.arange(4) * 50, folds, 1.0, False)[2].classify(strangers)
    seen = blocks[folds != 2]
    peer = SVC(kernel="precomputed", break_ties=True).fit(
        string_kernel(seen, seen, 60), labels[folds != 2]
    )
    assert (ours == peer.predict(string_kernel(strangers, seen, 60))).mean() > 0.96


def test_one_against_all_agrees_with_libsvm_on_unequal_populations():
    rng, sizes = np.random.default_rng(0), [20, 40, 90]
    haplotypes = np.vstack([drifted_haplotypes(rng, n, np.full(60, 0.3)) for n in sizes])
    blocks, strangers = as_blocks(haplotypes), as_blocks(haplotypes ^ (rng.random((150, 60)) < 0.2))
    ours = fit_classifiers(blocks, 60, np.cumsum([0, *sizes]), np.arange(150) % 5, 1.0, True)[-1]
    peer = OneVsRestClassifier(SVC(kernel="precomputed"))
    peer.fit(string_kernel(blocks, blocks, 60), np.repeat(range(3), sizes))
    theirs = peer.predict(string_kernel(strangers, blocks, 60))
    assert len(set(theirs)) == 3
    assert (ours.classify(strangers) == theirs).mean() > 0.96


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
