"""Decoding, the cohort check's kernel, painter's gradient and ARCHes' intervals."""

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

from laibench.core.calls import shares_of
from laibench.core.genotypes import Genotypes
from laibench.core.hierarchy import Hierarchy
from laibench.core.windows import Windows
from laibench.methods.arches.ancestry_hmm import pair_states
from laibench.methods.arches.intervals import fit_widening, widened
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.arches.smoothing import smooth_people
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.painter.smoothing import Scorers
from laibench.methods.posteriors import aligned_posteriors, best_pairs
from laibench.methods.protocol import Layout
from laibench.methods.screening.residuals import residuals
from tests.toys import even_sites
from tests.twins import ancestry_hmm, decoding
from tests.twins.residuals import least_residual


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_decoding_agrees_with_enumerated_pairs(seed, count):
    draws = np.random.default_rng(seed).dirichlet(np.ones(count**2), 6)
    pairs = draws.reshape(6, count, count).astype(np.float32)
    best = best_pairs(pairs)
    assert [tuple(call) for call in best.T] == [decoding.best_pair(each) for each in pairs]
    expected = [decoding.aligned_posterior(*each) for each in zip(pairs, best.T, strict=True)]
    np.testing.assert_allclose(aligned_posteriors(pairs, best), np.swapaxes(expected, 0, 1), 1e-4)


@given(st.integers(0, 2**32))
def test_residuals_agree_with_enumerated_pairs(seed):
    rng, sites = np.random.default_rng(seed), even_sites(260, 10)
    frequencies = rng.uniform(0.05, 0.95, (3, 260)).astype(np.float32)
    person = Genotypes.from_alleles(
        sites, ["a"], rng.choice([-1, 0, 1], (2, 260), p=[0.1, 0.5, 0.4])
    )
    weights = 1 / ((frequencies * (1 - frequencies)).mean(axis=0) + 0.04)
    expected = least_residual(
        person.dosages()[0], frequencies, weights, Windows.of_size(sites, 128).spans
    )
    assert residuals(person, frequencies, np.full(3, 20)).observed == pytest.approx(expected, 1e-4)


def test_painters_gradients_agree_with_finite_differences(monkeypatch):
    rng, searches = np.random.default_rng(0), []
    truth = rng.integers(3, size=(32, 5, 2)).repeat(6, axis=1)
    held_out = {"truth": truth, "opens": np.arange(30)[None] % 15 == 0}
    for key in ("quick", "slow", "discriminant"):
        held_out[key] = rng.normal(size=(32, 30, 2, 3)) + np.eye(3)[truth] / 3

    def spy(function, start, **_):
        searches.append((function, start + rng.normal(0, 0.05, len(start))))
        return scipy.optimize.OptimizeResult(x=start)

    monkeypatch.setattr(scipy.optimize, "minimize", spy)
    Scorers.fit(held_out, 3, PainterSettings())
    assert len(searches) == 2
    for function, at in searches:
        steps = 0.01 * np.eye(len(at))
        slopes = [(function(at + step)[0] - function(at - step)[0]) / 0.02 for step in steps]
        assert np.abs(slopes).max() > 0.1
        np.testing.assert_allclose(function(at)[1], slopes, rtol=2e-3, atol=5e-3)


def intervals_on_drawn_people(seed, overconfidence):
    """People drawn from ARCHes' own HMM, whose evidence is then made too sure."""
    rng, (pairs, _) = np.random.default_rng(seed), pair_states(3)
    windows, people = Windows.of_size(even_sites(300, 300), 1), 300
    moves = ancestry_hmm.transition_matrix(pairs, np.full(6, 1 / 6), 0.05).cumsum(axis=1)
    states = np.full((people, 300), rng.integers(6, size=(people, 1)))
    for w in range(1, 300):
        states[:, w] = (moves[states[:, w - 1]] < rng.random((people, 1))).sum(axis=1)
    # The log-likelihoods of a unit normal signal around the true state.
    evidence = overconfidence * (np.eye(6)[states] + rng.normal(size=(people, 300, 6)))
    settings = ArchesSettings(tau=0.05, learn_tau=False, learn_pi=False)
    layout = Layout(windows, Hierarchy.over("abc"))
    smoothed = smooth_people(layout, evidence, np.ones((people, 300)), None, settings, 1)
    estimate, truth = (
        shares_of(labels, windows.sizes, 3)
        for labels in (smoothed.best, pairs[states].swapaxes(1, 2))
    )
    return estimate, smoothed.intervals, truth


def covered(bounds, truth):
    return ((bounds[..., 0] <= truth + 1e-9) & (truth - 1e-9 <= bounds[..., 1])).mean()


def test_intervals_cover_nine_tenths_where_the_model_is_true():
    assert covered(*intervals_on_drawn_people(0, 1)[1:]) == pytest.approx(0.9, abs=0.035)


def test_widening_restores_the_coverage_of_an_overconfident_model():
    widening = fit_widening(*intervals_on_drawn_people(1, 5))
    estimate, bounds, truth = intervals_on_drawn_people(2, 5)
    assert covered(bounds, truth) < 0.7
    assert covered(widened(estimate, bounds, widening), truth) == pytest.approx(0.9, abs=0.035)
