"""The scorer for old admixture, fitted through the pair HMM as a conditional random field."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray
from laibench.genetics.pairs import changes_between
from laibench.methods.copying_kernels import subtract_greatest
from laibench.methods.painter.scorer import Scorer, copying_feature, emissions, whitening
from laibench.methods.pair_hmm import Smoother, Transitions, in_lanes
from laibench.methods.simd import LANES, lanes, splat
from laibench.runtime.jit import kernel
from laibench.runtime.parallel import parallel_map

# The features' weights where the search starts: the copying models, tempered and little else.
_PLAIN_WEIGHTS = np.array([0.5, 0.15, 0.05])
# The penalty on the cross terms, against the loss of ten windows.
_RIDGE = 0.007
# The search ends at this relative gain. Sooner leaves the balance between neighbours to chance.
_LEAST_GAIN, _MOST_STEPS = 5e-5, 30
# The curvature is estimated from this many stretches of each bred person.
_STRETCHES = 4
# The scale of the bias and cross terms against the weights.
_MINOR = 0.3


@kernel
def _slopes(
    feature_lanes: FloatArray, copying_lanes: FloatArray, error_lanes: FloatArray, stretch: int
) -> FloatArray:
    """The gradient by weights, biases and cross terms: shape (stretches, parameters, LANES)."""
    features, copying, errors = lanes(feature_lanes), lanes(copying_lanes), lanes(error_lanes)
    first_bias, count = len(features), errors.shape[2]
    shape = -(-len(errors) // stretch), first_bias + count + count * count, LANES
    result = np.zeros(shape, np.float32)
    for w in range(len(errors)):
        sums = lanes(result)[w // stretch]
        for h in range(2):
            for k in range(count):
                for number in range(len(features)):
                    sums[number] += features[number, w, h, k] * errors[w, h, k]
                sums[first_bias + k] += errors[w, h, k]
        for i in range(count):
            one, other, row = copying[w, 0, i], copying[w, 1, i], first_bias + count * (i + 1)
            for k in range(count):
                sums[np.uint64(row + k)] += one * errors[w, 0, k] + other * errors[w, 1, k]
    return result


@kernel
def _true_scores(score_lanes: FloatArray, is_true_lanes: FloatArray) -> FloatArray:
    """The score of each window's true pair, straight and crossed: shape (2, windows, LANES)."""
    result = np.empty((2, len(score_lanes), LANES), np.float32)
    scores, is_true, fits = lanes(score_lanes), lanes(is_true_lanes), lanes(result)
    for w in range(len(scores)):
        for crossed in range(2):
            fit = splat(0)
            for h in range(2):
                for k in range(scores.shape[2]):
                    fit += scores[w, h, k] * is_true[w, h ^ crossed, k]
            fits[crossed, w] = fit
    return result


@kernel
def _subtract_truth(
    error_lanes: FloatArray, is_true_lanes: FloatArray, straight_lanes: FloatArray
) -> None:
    """Take the true pairs from posteriors, with these chances of being in their own order."""
    errors, is_true = lanes(error_lanes), lanes(is_true_lanes)
    for w, straight in enumerate(lanes(straight_lanes)):
        for h in range(2):
            for k in range(errors.shape[2]):
                errors[w, h, k] -= straight * is_true[w, h, k]
                errors[w, h, k] -= (1 - straight) * is_true[w, 1 - h, k]


def _true_transitions(truth: IntArray, count: int) -> Transitions:
    """Each bred person's true rate of change, with equal priors on the populations.

    σ is one half, so the order of a pair is left out of the fit.
    """
    changes = changes_between(truth[:, :-1], truth[:, 1:], axis=2)
    leave = (changes.sum(axis=1) / 2 / truth.shape[1] / (1 - 1 / count) + 0.001).clip(0, 0.5)
    flat = Transitions.uniform(len(truth), count, 0, 0.5)
    return Transitions(flat.prior, flat.leave + leave[:, None], flat.switch)


@dataclass(frozen=True)
class BredBatch:
    """LANES bred people. `copying` and `is_true` have the shape of one feature."""

    features: FloatArray
    copying: FloatArray
    is_true: FloatArray
    transitions: Transitions
    opens: BoolArray

    @classmethod
    def of(cls, features: FloatArray, truth: IntArray, opens: BoolArray) -> "BredBatch":
        """`truth` has shape (LANES, windows, 2)."""
        count = features.shape[3]
        is_true = (
            in_lanes(truth.astype(np.float32))[:, :, None] == np.arange(count)[:, None]
        ).astype(np.float32)
        transitions = _true_transitions(truth, count)
        return cls(features, copying_feature(features), is_true, transitions, opens)

    def loss_and_slopes(self, scorer: Scorer, stretch: int) -> tuple[float, FloatArray]:
        """Minus the log-likelihood of the true pairs in either order, and its gradient.

        That has a row for each `stretch` of each person's windows.
        """
        scores = scorer.combine(self.features, self.copying)
        subtract_greatest(scores)
        smoother = Smoother(self.opens, np.moveaxis(emissions(scores, 1), -1, 0))
        total = smoother.smooth(self.transitions).sum()
        straight, crossed = _true_scores(scores, self.is_true)
        lead = straight - crossed
        likelier = 1 / (1 + np.exp(-np.abs(lead)))
        either = np.maximum(straight, crossed) - np.log(likelier)
        errors = in_lanes(smoother.marginals)
        _subtract_truth(errors, self.is_true, 0.5 + np.copysign(likelier - 0.5, lead))
        slopes = _slopes(self.features, self.copying, errors, stretch)
        return total - either.sum(dtype=float), slopes.swapaxes(1, 2).reshape(-1, slopes.shape[1])


def _preconditioner(slopes: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """Multiplies by the inverse root of the curvature, which the slopes' products estimate."""
    _, roots, axes = np.linalg.svd(slopes, full_matrices=False)
    change = (roots**2 + _RIDGE) ** -0.5 - _RIDGE**-0.5
    return lambda values: values * _RIDGE**-0.5 + (change * (axes @ values)) @ axes


def fit_for_short_tracts(batches: list[BredBatch], used: BoolArray, cross_terms: bool) -> Scorer:
    """Maximise the likelihood of the true pairs, with weights for the features that are `used`."""
    from scipy.optimize import minimize  # Only training pays for this import.

    _, windows, _, count, _ = batches[0].features.shape
    free, rows = len(used), 2 * windows * LANES * len(batches)
    products = sum(np.matmul(b.copying, b.copying.swapaxes(2, 3)).sum(axis=(0, 1)) for b in batches)
    cross_axes = _MINOR * whitening(np.asarray(products, float) / rows, 0.01) * cross_terms
    penalised, scale = np.arange(free + count + count**2) >= free + count, 20 / rows

    def unpacked(values: FloatArray) -> Scorer:
        weights, bias, cross = np.split(values, [free, free + count])
        parts = weights * used, cross_axes @ cross.reshape(count, count), _MINOR * bias
        return Scorer(*(part.astype(np.float32) for part in parts))

    def loss_and_slopes(values: FloatArray, stretch: int) -> tuple[float, FloatArray]:
        scorer = unpacked(values)
        found = parallel_map(lambda batch: batch.loss_and_slopes(scorer, stretch), batches)
        slopes = np.concatenate([rows for _, rows in found], dtype=float)
        weights, bias, cross = np.split(slopes, [free, free + count], axis=1)
        cross = (cross_axes.T @ cross.reshape(-1, count, count)).reshape(len(cross), -1)
        return sum(loss for loss, _ in found), np.hstack([weights * used, _MINOR * bias, cross])

    start = np.pad(_PLAIN_WEIGHTS[:free], (0, count + count**2))
    first = loss_and_slopes(start, windows // _STRETCHES + 1)
    conditioned = _preconditioner(first[1] * scale**0.5)
    # The optimiser's first step has unit length, which is made Newton's.
    unit = np.linalg.norm(conditioned(scale * first[1].sum(axis=0)))

    def loss_and_gradient(steps: FloatArray) -> tuple[float, FloatArray]:
        values = start + unit * conditioned(steps)
        loss, slopes = loss_and_slopes(values, windows) if steps.any() else first
        pull = _RIDGE * values * penalised
        gradient = unit * conditioned(scale * slopes.sum(axis=0) + pull)
        return scale * loss + pull @ values / 2, gradient

    options = {"maxiter": _MOST_STEPS, "ftol": _LEAST_GAIN}
    best = minimize(loss_and_gradient, 0 * start, jac=True, method="L-BFGS-B", options=options)
    return unpacked(start + unit * conditioned(best.x))
