"""How much a window's evidence counts, fitted on people bred from the references.

Equation 2 averages over a graph's levels, so it understates what a window says about distant
populations, and minor sources are lost. Between close ones it is mostly noise that neighbouring
windows repeat. So the evidence is split into three parts, each with a weight of its own: what it
says of the continents, what it adds on their regions, and what it adds on the populations.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from laibench.core.arrays import FloatArray, IntArray, UIntArray
from laibench.core.fst import fst_clusters
from laibench.core.windows import Windows
from laibench.methods.arches.ancestry_hmm import pair_states
from laibench.runtime.jit import kernel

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


@cache
def _powers() -> FloatArray:
    """For the bits of each float16 log-likelihood: the likelihood, and that to _WITHIN_POWER."""
    logs = np.arange(2**16, dtype=np.uint16).view(np.float16)
    logs = np.where(np.isfinite(logs), logs, _LEAST_LOG_LIKELIHOOD).clip(_LEAST_LOG_LIKELIHOOD, 60)
    return np.exp(logs[:, None] * np.array([1, _WITHIN_POWER], np.float32))


def _averaging(cluster: IntArray) -> tuple[IntArray, FloatArray]:
    """Each state's pair of clusters of populations, and its share in that pair's mean."""
    pairs, sizes = pair_states(len(cluster))[0], np.bincount(cluster)
    first, second = np.sort(cluster[pairs], axis=1).T
    both_orders = (first == second) & (pairs[:, 0] != pairs[:, 1])
    group = np.unique(first * len(sizes) + second, return_inverse=True)[1]
    return group, (1 + both_orders) / (sizes[first] * sizes[second])


@kernel
def _add_parts(
    bits: UIntArray,
    powers: FloatArray,
    groups: UIntArray,
    shares: FloatArray,
    weights: FloatArray,
    out: FloatArray,
) -> None:
    """Add to each of `out` (sums, rows, states) the three parts, by its row of `weights`.

    `groups` and `shares` are the `_averaging` of the continents and of the regions.
    """
    (rows, states), continent, region = bits.shape, groups[0], groups[1]
    continents = np.empty(continent.max() + 1, np.float32)
    regions = np.empty(region.max() + 1, np.float32)
    per_region = np.empty_like(regions)
    raised, power = np.empty(states, np.float32), np.float32(_WITHIN_POWER)
    for row in range(rows):
        continents[:] = regions[:] = 0
        for s in range(np.uint64(states)):
            likelihood, raised[s] = powers[bits[row, s], 0], powers[bits[row, s], 1]
            continents[continent[s]] += likelihood * shares[0, s]
            regions[region[s]] += likelihood * shares[1, s]
        for pair in range(len(continents)):
            continents[pair] = np.log(continents[pair])
        for pair in range(len(regions)):
            regions[pair] = np.log(regions[pair])
            per_region[pair] = np.exp(-power * regions[pair]) / power
        for each in range(len(weights)):
            coarse, middle, fine = weights[each, 0], weights[each, 1], weights[each, 2]
            sums = out[each, row]
            for s in range(np.uint64(states)):
                sums[s] += (
                    (coarse - middle) * continents[continent[s]]
                    + middle * regions[region[s]]
                    + fine * raised[s] * per_region[region[s]]
                )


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
    def _averagings(self) -> tuple[UIntArray, FloatArray]:
        groups, shares = zip(*map(_averaging, self.clusters), strict=True)
        return np.array(groups, np.uint32), np.array(shares, np.float32)

    @cached_property
    def _state_offsets(self) -> FloatArray:
        return np.asarray(self.offsets[pair_states(len(self.offsets))[0]].sum(axis=1), np.float32)

    def _add(self, log_likelihoods: FloatArray, weights: FloatArray, out: FloatArray) -> None:
        bits = np.ascontiguousarray(log_likelihoods, np.float16).view(np.uint16)
        _add_parts(bits, _powers(), *self._averagings, weights.astype(np.float32), out)

    def scores(self, log_likelihoods: FloatArray) -> FloatArray:
        """The weighted log-likelihoods of one person, shape (groups, states). The best is zero."""
        scores = np.tile(self._state_offsets, (len(log_likelihoods), 1))
        self._add(log_likelihoods, self.weights[None], scores[None])
        scores -= scores.max(axis=1, keepdims=True)
        return scores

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
            plain._add(log_likelihoods[person, stretch * length + window], np.eye(parts), summed)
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
