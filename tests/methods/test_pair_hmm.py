import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from laibench.methods.composition.emissions import Emissions
from laibench.methods.pair_hmm import Smoother, Transitions, maximise
from laibench.methods.pair_hmm_kernels import ENTERS, LEAVES
from laibench.methods.posteriors import decode, fit_recalibration, recalibrated
from tests.twins.pair_hmm import draw_person, enumerate_paths

seeds = st.integers(0, 2**32 - 1)


def random_model(rng, count):
    drawn, reset = rng.dirichlet(np.ones(count), count), rng.uniform(0.05, 1, (count, count))
    return (
        drawn,
        reset,
        rng.dirichlet(np.full(count, 3)),
        rng.uniform(0.02, 0.6, count),
        rng.uniform(0.01, 0.45),
    )


@settings(max_examples=15)
@given(seeds, st.sampled_from([(3, [1, 0, 0]), (2, [1, 0, 0, 0]), (2, [1, 0, 1, 0]), (3, [1, 1])]))
def test_forward_backward_agrees_with_enumerated_paths(seed, shape):
    rng, count, opens = np.random.default_rng(seed), shape[0], np.array(shape[1], bool)
    drawn, reset, mu, theta, sigma = random_model(rng, count)
    calls = rng.integers(count, size=(len(opens), 2))
    smoother = Smoother(opens, *Emissions(drawn, reset).of(calls[None]))
    transitions = Transitions(mu[None], theta[None], np.array([sigma]))
    found, by_chromosome = smoother.expect(transitions), smoother.log_likelihoods(transitions)
    total, posterior, switches, leaves, enters = enumerate_paths(
        calls, opens, drawn, reset, mu, theta, sigma
    )
    assert found.log_likelihood[0] == pytest.approx(np.log(total), abs=1e-4)
    assert by_chromosome.shape == (1, opens.sum())
    assert by_chromosome.sum() == pytest.approx(np.log(total), abs=1e-4)
    assert smoother.pairs[0] == pytest.approx(posterior, abs=1e-5)
    assert found.switches[0] == pytest.approx(switches, abs=1e-5)
    assert found.counts[0, LEAVES] == pytest.approx(leaves, abs=1e-5)
    assert found.counts[0, ENTERS] == pytest.approx(enters, abs=1e-5)
    smoother.pairs[...] = 0
    assert smoother.smooth(transitions) == pytest.approx(np.log(total), abs=1e-4)
    assert smoother.pairs[0] == pytest.approx(posterior, abs=1e-5)


def test_one_emission_serves_whether_or_not_ancestry_changes():
    rng, opens = np.random.default_rng(0), np.arange(30) % 11 == 0
    emitted, transitions = rng.random((3, 30, 2, 4)), Transitions.uniform(3, 4, 0.1, 0.2)
    plain, full = Smoother(opens, emitted), Smoother(opens, emitted, np.stack([emitted] * 2, 2))
    assert plain.expect(transitions).counts == pytest.approx(full.expect(transitions).counts)
    assert plain.pairs == pytest.approx(full.pairs)


@given(seeds, st.booleans())
def test_em_never_lowers_the_likelihood(seed, shared_leave):
    rng = np.random.default_rng(seed)
    drawn, reset, *transitions = random_model(rng, 3)
    calls = draw_person(rng, 40, drawn, reset, *transitions)[1]
    smoother = Smoother(np.arange(40) % 8 == 0, *Emissions(drawn, reset).of(calls[None]))
    current, likelihoods = Transitions.uniform(1, 3, 0.1, 0.2), []
    for _ in range(12):
        expected = smoother.expect(current)
        likelihoods.append(expected.log_likelihood[0])
        current = maximise(expected, current, shared_leave)
    assert np.diff(likelihoods).min() > -1e-3
    assert likelihoods[-1] > likelihoods[0]


def test_em_recovers_the_transitions():
    drawn, reset = 0.85 * np.eye(3) + 0.05, np.full((3, 3), 0.8)
    mu, theta = np.array([0.5, 0.3, 0.2]), np.array([0.04, 0.04, 0.04])
    calls = draw_person(np.random.default_rng(1), 20_000, drawn, reset, mu, theta, 0.15)[1]
    smoother = Smoother(np.arange(20_000) == 0, *Emissions(drawn, reset).of(calls[None]))
    fitted = smoother.fit(Transitions.uniform(1, 3, 0.1, 0.3), 40, shared_leave=True)
    assert fitted.prior[0] == pytest.approx(mu, abs=0.04)
    assert fitted.leave[0] == pytest.approx(theta, rel=0.12)
    assert fitted.switch[0] == pytest.approx(0.15, abs=0.015)


def test_a_sure_pair_of_unsure_order_gives_sure_calls():
    pairs = np.array([[[[0.1, 0.46], [0.44, 0.0]]]], np.float32)
    assert decode(pairs, by_pair=False)[0].ravel().tolist() == [0, 0]
    best, posteriors = decode(pairs, by_pair=True)
    assert best.ravel().tolist() == [0, 1]
    assert posteriors[0, :, 0] == pytest.approx(np.array([[1, 0], [0.1, 0.9]]))


def test_recalibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    honest = rng.dirichlet(np.full(3, 0.6), (40, 1, 400)).repeat(2, axis=1).astype("f4")
    truth = (honest[:, :1].cumsum(axis=-1) < rng.random((40, 1, 400, 1))).sum(axis=-1).repeat(2, 1)
    cocky = honest**2 / (honest**2).sum(axis=-1, keepdims=True)
    fitted = fit_recalibration(cocky.argmax(axis=-1), cocky, truth)
    mended = recalibrated(cocky, fitted, called=np.ones((40, 400, 2)))
    assert np.abs(mended - honest).mean() < 0.015 < np.abs(cocky - honest).mean()
