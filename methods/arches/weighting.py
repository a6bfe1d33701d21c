"""How much a window's evidence counts, fitted on people bred from the references.

Equation 2 averages over a graph's levels, so it understates what a window says about distant
populations, and minor sources are lost. Between close ones it is mostly noise that neighbouring
windows repeat. So the evidence is split in two, each part with a weight of its own: the log of a
pair's mean likelihood over its regions, and a power of the pair's likelihood over that mean.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from laibench.core.arrays import Array
from laibench.core.fst import fst_clusters
from laibench.core.windows import Windows
from laibench.methods.arches.ancestry_hmm import pair_states

# Populations closer than this in Fst are one region.
_REGION_FST = 0.025
# Weights are fitted on stretches of one ancestry, so that they allow for repeated evidence.
_STRETCH_CM = 2
_MOST_VALUES = 2**22
_LEAST_LOG_LIKELIHOOD = -60
# Within a region, a log would let a few windows that rule a population out decide everything.
_WITHIN_POWER = 0.6
_OFFSET_RIDGE = 300
_WEIGHT_BOUNDS = (0.02, 10)
# The HMM does best with more weight between regions than the stretches give, and less within.
_SMOOTHER_FACTORS = np.array([1.5, 0.45])


@dataclass(frozen=True)
class Weighting:
    """region: each population's. weights: between and within regions. offsets: by population."""

    region: Array
    weights: Array
    offsets: Array

    @cached_property
    def _pairs(self) -> Array:
        return pair_states(len(self.region))[0]

    @cached_property
    def _averaging(self) -> tuple[Array, Array, Array, Array]:
        """States sorted by pair of regions: their order and shares, and each pair's start."""
        first, second = np.sort(self.region[self._pairs], axis=1).T
        sizes = np.bincount(self.region)
        both_orders = (first == second) & (self._pairs[:, 0] != self._pairs[:, 1])
        share = ((1 + both_orders) / (sizes[first] * sizes[second])).astype(np.float32)
        regions = np.unique(first * len(sizes) + second, return_inverse=True)[1]
        order = np.argsort(regions, kind="stable")
        return (
            order,
            share[order],
            np.searchsorted(regions[order], range(regions.max() + 1)),
            regions,
        )

    def _parts(self, log_likelihoods: Array) -> tuple[Array, Array]:
        order, share, starts, regions = self._averaging
        likelihoods = np.exp(log_likelihoods.astype(np.float32).clip(_LEAST_LOG_LIKELIHOOD))
        means = np.add.reduceat(likelihoods[:, order] * share, starts, axis=1)
        return np.log(means)[:, regions], (
            likelihoods / means[:, regions]
        ) ** _WITHIN_POWER / _WITHIN_POWER

    def scores(self, log_likelihoods: Array) -> Array:
        """The weighted log-likelihoods of one person, shape (groups, states). The best is zero."""
        between, within = self._parts(log_likelihoods)
        weights = self.weights.astype(np.float32)
        scores = weights[0] * between + weights[1] * within
        scores += self.offsets[self._pairs].sum(axis=1)
        return np.asarray(scores - scores.max(axis=1, keepdims=True))

    @classmethod
    def fit(
        cls, log_likelihoods: Array, truth: Array, windows: Windows, fst: Array, offsets: bool
    ) -> Self:
        """By multinomial regression of each stretch's true pair on its summed evidence.

        Parameters
        ----------
        log_likelihoods, truth
            Of bred people, shapes (people, groups, states) and (people, groups, 2).
        windows, fst
            The groups, and the Fst between the populations.
        offsets
            Whether to fit a bias for each population. Graphs that are built from the references
            suit them better than they suit strangers, and more so in a diverse population.
        """
        # Only training pays for these imports.
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        count = len(fst)
        plain = cls(fst_clusters(fst, _REGION_FST), np.ones(2), np.zeros(count))
        pairs, state = pair_states(count)
        length = int(np.clip(round(_STRETCH_CM / max(windows.mean_cm, 1e-6)), 1, len(windows)))
        whole = len(windows) // length * length
        states = state[truth[:, :whole, 0], truth[:, :whole, 1]].reshape(len(truth), -1, length)
        person, stretch = np.nonzero((states == states[..., :1]).all(axis=2))
        if not len(person):
            return plain
        step = len(person) * len(pairs) // _MOST_VALUES + 1
        person, stretch = person[::step], stretch[::step]
        true = states[person, stretch, 0].astype(int)
        summed = np.zeros((2, len(true), len(pairs)), np.float32)
        for window in range(length):
            summed += plain._parts(log_likelihoods[person, stretch * length + window])
        summed -= summed.mean(axis=2, keepdims=True)
        copies = np.eye(count)[pairs].sum(axis=1) * offsets
        log_prior = np.log(np.bincount(true, minlength=len(pairs)) + 0.5)
        start = np.append(plain.weights, plain.offsets)
        ridge = np.append([1, 1], np.full(count, _OFFSET_RIDGE))

        def loss_and_gradient(values: Array) -> tuple[float, Array]:
            scores = np.tensordot(values[:2].astype(np.float32), summed, 1)
            scores += copies @ values[2:] + log_prior
            log_chances = log_softmax(scores, axis=1)
            errors = np.exp(log_chances)
            errors[np.arange(len(true)), true] -= 1
            pull = ridge * (values - start)
            loss = pull @ (values - start) / 2 - log_chances[np.arange(len(true)), true].sum(
                dtype=float
            )
            return loss, np.append(
                np.tensordot(summed, errors, 2), errors.sum(axis=0) @ copies
            ) + pull

        bounds = [_WEIGHT_BOUNDS] * 2 + [(None, None)] * count
        best = minimize(
            loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": 30, "ftol": 1e-6}
        ).x
        return cls(
            plain.region, best[:2] * _SMOOTHER_FACTORS, best[2:] / length * _SMOOTHER_FACTORS[1]
        )
