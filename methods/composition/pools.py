"""Smoother pools (section 2.4): transition parameters fitted on groups of admixed people."""

import warnings
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from laibench.core.arrays import Array, FloatArray, IntArray, normalised
from laibench.core.windows import Windows
from laibench.methods.composition.emissions import Emissions
from laibench.methods.pair_hmm import Expectations, Smoother, Transitions, in_batches, maximise

_STEPS = 10
_STARTING_GENERATIONS = 4
_STARTING_SWITCH = 0.2


def call_counts(calls: IntArray, count: int) -> IntArray:
    """How often each person was given each call, shape (people, K)."""
    return np.array([np.bincount(person[person >= 0], minlength=count) for person in calls])


def _group_people(counts: IntArray, pools: int, rng: np.random.Generator) -> IntArray:
    """k-means on the mix of calls stands in for the paper's groups of customers."""
    if pools == 1:
        return np.zeros(len(counts), int)
    from scipy.cluster.vq import kmeans2  # Only several pools pay for this import.

    profiles = np.sqrt(normalised(counts + 1.0))
    pools = min(pools, len(np.unique(profiles, axis=0)))
    with warnings.catch_warnings(action="ignore"):  # An empty cluster is simply dropped.
        group = kmeans2(profiles, pools, minit="++", seed=rng)[1]
    return np.asarray(np.unique(group, return_inverse=True)[1])


@dataclass(frozen=True)
class Pools:
    """Each pool's transitions, and the multinomial naive Bayes classifier that picks one."""

    transitions: Transitions
    log_share: FloatArray
    log_call_rates: FloatArray

    @classmethod
    def fit(
        cls,
        calls: IntArray,
        emissions: Emissions,
        windows: Windows,
        pools: int,
        shared_leave: bool,
        rng: np.random.Generator,
    ) -> Self:
        count = len(emissions.drawn)
        counts = call_counts(calls, count)
        pool = _group_people(counts, pools, rng)
        leave = float(np.clip(_STARTING_GENERATIONS * windows.mean_cm / 100, 1e-3, 0.5))
        transitions = Transitions.uniform(pool.max() + 1, count, leave, _STARTING_SWITCH)
        opens = windows.opens_chromosome

        def expect(people: slice) -> tuple[Array, ...]:
            smoother = Smoother(opens, *emissions.of(calls[people]))
            return astuple(smoother.expect(transitions.take(pool[people])))

        for _ in range(_STEPS):
            expected = Expectations(*in_batches(expect, len(calls)))
            transitions = maximise(expected.summed(pool), transitions, shared_leave)
        pooled = np.array([counts[pool == number].sum(axis=0) for number in range(pool.max() + 1)])
        return cls(
            transitions, np.log(np.bincount(pool) / len(pool)), np.log(normalised(pooled + 1.0))
        )

    def choose(self, calls: IntArray) -> IntArray:
        """Each person's likeliest pool."""
        counts = call_counts(calls, self.log_call_rates.shape[1])
        return np.asarray((counts @ self.log_call_rates.T + self.log_share).argmax(axis=1))

    def average(self, smoother: Smoother) -> tuple[FloatArray, FloatArray]:
        """Pair posteriors and rates of change, averaged over pools by how well each fits."""
        rows = [np.full(smoother.people, pool) for pool in range(len(self.log_share))]
        fits = np.array([smoother.log_likelihoods(self.transitions.take(r)).sum(1) for r in rows])
        fits += self.log_share[:, None]
        weights = normalised(np.exp(fits - fits.max(axis=0)), axis=0)
        pairs = np.zeros(smoother.pairs.shape, np.float32)
        for row, weight in zip(rows, weights, strict=True):
            smoother.smooth(self.transitions.take(row))
            pairs += weight[:, None, None, None].astype(np.float32) * smoother.pairs
        return pairs, self.transitions.change_rates @ weights
