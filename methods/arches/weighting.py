"""How much a window's evidence counts, fitted on people bred from the references.

Equation 2 averages over a graph's levels, so it understates what a window says about distant
populations, and minor sources are lost. Between close ones it is mostly noise that neighbouring
windows repeat. So the evidence is split into three parts, each with a weight of its own: what it
says of the continents, what it adds on their regions, and what it adds on the populations.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from laibench.core.arrays import FloatArray, IntArray, run_starts
from laibench.core.fst import fst_clusters
from laibench.core.windows import Windows
from laibench.methods.arches.ancestry_hmm import pair_states

# Populations are one continent, and one region, if closer than this in Fst.
_CLUSTER_FST = (0.06, 0.025)
# Weights are fitted on stretches of one ancestry, so that they allow for repeated evidence.
_STRETCH_CM = 2
_MOST_VALUES = 2**22
_LEAST_LOG_LIKELIHOOD = -60
# Within a region, a log would let a few windows that rule a population out decide everything.
_WITHIN_POWER = 0.45
_OFFSET_RIDGE = 300
_WEIGHT_BOUNDS = (0.02, 10)
# The HMM does best with these multiples of each part's weight and offsets from the stretches.
_SMOOTHER_FACTORS = np.array([1.5, 1.0, 0.5])
_OFFSET_FACTORS = np.array([0.7, 1.0, 0.45])


class _Averaging:
    """Means of the states' likelihoods over each pair of clusters of populations."""

    def __init__(self, cluster: IntArray) -> None:
        pairs, sizes = pair_states(len(cluster))[0], np.bincount(cluster)
        first, second = np.sort(cluster[pairs], axis=1).T
        both_orders = (first == second) & (pairs[:, 0] != pairs[:, 1])
        share = (1 + both_orders) / (sizes[first] * sizes[second])
        self._group = np.unique(first * len(sizes) + second, return_inverse=True)[1]
        self._order = np.argsort(self._group, kind="stable")
        self._share = share[self._order].astype(np.float32)
        self._starts = np.flatnonzero(run_starts(self._group[self._order]))

    def log_means(self, likelihoods: FloatArray) -> FloatArray:
        """For each state, the log of its pair of clusters' mean. Shapes are (groups, states)."""
        means = np.add.reduceat(likelihoods[:, self._order] * self._share, self._starts, axis=1)
        return np.asarray(np.log(means)[:, self._group])


@dataclass(frozen=True)
class Weighting:
    """The weights of the evidence.

    clusters: each population's continent and region, shape (2, populations).
    weights: of the three parts. offsets: each population's bias in a group.
    """

    clusters: IntArray
    weights: FloatArray
    offsets: FloatArray

    @cached_property
    def _averagings(self) -> list[_Averaging]:
        return [_Averaging(cluster) for cluster in self.clusters]

    @cached_property
    def _state_offsets(self) -> FloatArray:
        return np.asarray(self.offsets[pair_states(len(self.offsets))[0]].sum(axis=1), np.float32)

    def _parts(self, log_likelihoods: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        logs = log_likelihoods.astype(np.float32).clip(_LEAST_LOG_LIKELIHOOD)
        likelihoods = np.exp(logs)
        continents, regions = (each.log_means(likelihoods) for each in self._averagings)
        within = np.exp(_WITHIN_POWER * (logs - regions)) / _WITHIN_POWER
        return continents, regions - continents, within

    def scores(self, log_likelihoods: FloatArray) -> FloatArray:
        """The weighted log-likelihoods of one person, shape (groups, states). The best is zero."""
        parts = zip(self.weights.tolist(), self._parts(log_likelihoods), strict=True)
        scores = sum((weight * part for weight, part in parts), self._state_offsets)
        return np.asarray(scores - scores.max(axis=1, keepdims=True))

    @classmethod
    def fit(
        cls,
        log_likelihoods: FloatArray,
        truth: IntArray,
        windows: Windows,
        fst: FloatArray,
        offsets: bool,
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
        count, parts = len(fst), len(_SMOOTHER_FACTORS)
        clusters = np.array([fst_clusters(fst, height) for height in _CLUSTER_FST])
        plain = cls(clusters, np.ones(parts), np.zeros(count))
        pairs, state = pair_states(count)
        length = int(np.clip(round(_STRETCH_CM / max(windows.mean_cm, 1e-6)), 1, len(windows)))
        whole = len(windows) // length * length
        states = state[truth[:, :whole, 0], truth[:, :whole, 1]].reshape(len(truth), -1, length)
        person, stretch = np.nonzero((states == states[..., :1]).all(axis=2))
        step = len(person) * len(pairs) // _MOST_VALUES + 1
        person, stretch = person[::step], stretch[::step]
        summed = np.zeros((parts, len(person), len(pairs)), np.float32)
        for window in range(length):
            summed += plain._parts(log_likelihoods[person, stretch * length + window])
        copies = np.eye(count)[pairs].sum(axis=1) * offsets
        weights, biases = _regress(summed, copies, states[person, stretch, 0].astype(int))
        means = [(np.bincount(each, biases) / np.bincount(each))[each] for each in clusters]
        bias_parts = np.diff([*means, biases], axis=0, prepend=0)
        return cls(clusters, weights * _SMOOTHER_FACTORS, _OFFSET_FACTORS @ bias_parts / length)


def _regress(
    parts: FloatArray, copies: FloatArray, true: IntArray
) -> tuple[FloatArray, FloatArray]:
    """The weights of `parts` (parts, stretches, states), and of `copies` (states, populations)."""
    # Only training pays for these imports.
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    parts = parts - parts.mean(axis=2, keepdims=True)
    is_weight = np.arange(len(parts) + copies.shape[1]) < len(parts)
    start, ridge = is_weight.astype(float), np.where(is_weight, 1, _OFFSET_RIDGE)
    log_prior = np.log(np.bincount(true, minlength=len(copies)) + 0.5)
    at_truth = np.arange(len(true)), true

    def loss_and_gradient(values: FloatArray) -> tuple[float, FloatArray]:
        scores = np.tensordot(values[is_weight].astype(np.float32), parts, 1)
        scores += copies @ values[~is_weight] + log_prior
        log_chances = log_softmax(scores, axis=1)
        errors, pull = np.exp(log_chances), ridge * (values - start)
        errors[at_truth] -= 1
        gradient = np.append(np.tensordot(parts, errors, 2), errors.sum(axis=0) @ copies)
        return pull @ (values - start) / 2 - log_chances[at_truth].sum(dtype=float), gradient + pull

    bounds = [_WEIGHT_BOUNDS if weight else (None, None) for weight in is_weight]
    options = {"maxiter": 30, "ftol": 1e-6}
    best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x
    return best[is_weight], best[~is_weight]
