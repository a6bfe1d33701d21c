"""The best score without genotypes, shares, and calls with gaps."""

from dataclasses import replace
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laibench import api
from laibench.core.calls import Calls
from laibench.core.hierarchy import Hierarchy
from laibench.core.windows import Windows
from laibench.evaluate.baseline import TruePairs, baseline
from laibench.evaluate.scoring import BatchScorer
from laibench.evaluate.statistics import estimates
from tests.toys import even_sites, frame_of

SITES, TREE = even_sites(4, 3), Hierarchy.over("ABC")
WINDOWS = Windows.of_size(SITES, 1)


def examiner_of(labels):
    truth = WINDOWS.tracts(labels, [f"p{n}" for n in range(len(labels))], "ABC", True)
    return BatchScorer(truth, truth, SITES, TREE, {})


def values(statistics):
    table = estimates(statistics, slice(None))
    return table.set_index(["metric", "population"])["value"].to_dict()


@given(st.integers(0, 2**32 - 1), st.sampled_from(["ABC", "AB", "BC"]))
def test_the_baseline_is_the_best_of_all_fixed_answers(seed, names):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, size=(7, 2, 4), p=rng.dirichlet(np.ones(3)))
    pairs = TruePairs.join([examiner_of(part).true_pairs()[0] for part in (labels[:3], labels[3:])])
    cohort = np.array([0, 2, 3, 5, 6])
    found = values(baseline(pairs, cohort, names))

    copies = (labels[cohort, ..., None] == np.arange(3)).sum(axis=1)
    allowed = ["ABC".index(name) for name in names]
    answers = [np.bincount(pair, minlength=3) for pair in combinations_with_replacement(allowed, 2)]
    eighths = [np.array(q) / 8 for q in product(range(9), repeat=3) if sum(q) == 8]
    callable_shares = copies.mean(axis=1) / 2 * np.isin(range(3), allowed)
    assert list(found.values()) == pytest.approx(
        [
            max((copies == answer).all(axis=2).mean() for answer in answers),
            max(np.minimum(copies, answer).sum(axis=2).mean() / 2 for answer in answers),
            max(np.minimum(callable_shares, q).sum(axis=1).mean() for q in eighths),
        ]
    )


def test_shares_are_means_over_people():
    truth = frame_of("p 0 1 1 100 A; p 1 1 1 100 B; q 0 1 1 10 A; q 1 1 1 10 A")
    calls = frame_of("p 0 1 1 100 A; p 1 1 1 50 B; q 0 1 1 10 A; q 1 1 1 10 C")
    found = api.score(truth=truth, calls=calls)
    assert found["true_share"] == pytest.approx({"A": 0.75, "B": 0.25, "C": 0})
    assert found["called_share"] == pytest.approx({"A": 0.5, "B": 0.125, "C": 0.25})


def test_a_window_without_a_call_is_wrong_and_claims_no_confidence():
    # Everybody is C, the population that an index of -1 would pick.
    scorer = examiner_of(np.full((2, 2, 4), 2))
    best = np.array([[[2, 2, 2, -1], [2, 2, -1, -1]], np.full((2, 4), -1)])
    posteriors = np.where(best[..., None] < 0, 1 / 3, [0.1, 0.1, 0.8])
    intervals = np.array([[[0, 0], [0, 0], [0.5, 1]], np.full((3, 2), np.nan)])
    calls = Calls(scorer.truth.samples, TREE, WINDOWS, best, np.ones(2, bool), posteriors)
    marks = scorer.score(replace(calls, intervals=intervals), np.zeros(2, int), 1)
    found = values(marks.statistics)
    assert found["diploid_concordance", ""] == 0.25
    assert found["called_share", "C"] == 5 / 16
    assert found["precision", "C"] == found["bin_share", "0.8"] == 1
    assert found["calibration_error", ""] == pytest.approx(0.2)
    assert (found["interval_coverage", ""], found["interval_width", ""]) == (1, 0.5)
    assert marks.confusion[0, 2].tolist() == [0, 0, 5, 11]
