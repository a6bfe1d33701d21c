"""The scorer for recent admixture: a logistic regression on the sums over long stretches.

Along a long tract the errors of nearby windows do not cancel, since one founder gave them all, and
the least bias between neighbouring populations adds up. Only sums over such lengths show either.
"""

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, slices
from laibench.methods.painter.scorer import Scorer, copying_feature, whitening
from laibench.methods.painter.short_tracts import BredBatch

_STRETCH_CM = 30
# A stretch teaches about a population that holds at least this share of one haplotype's length.
_LEAST_SHARE = 0.3
# Where bred people are few, or never called wrongly, the weights stay near these.
_PLAIN_WEIGHTS = np.array([0.3, 0.1, 0.03])
# The precisions of the priors on the weights, the biases over a stretch, and the cross terms.
_WEIGHT_PRECISION, _BIAS_PRECISION, _CROSS_PRECISION = 100, 0.5, 5
_STEPS = 50


def _stretches(batches: list[BredBatch], length: int) -> tuple[FloatArray, FloatArray, IntArray]:
    """For each person, stretch and true population: the features summed over its haplotypes there,
    shape (features, rows, K), the windows in that sum, and the population."""
    sums, windows = [], []
    for batch in batches:
        features, _, _, count, people = batch.features.shape
        for span in slices(len(batch.is_true), length):
            is_true = batch.is_true[span].reshape(-1, count, people).T
            values = batch.features[:, span].reshape(features, -1, count, people)
            sums.append((is_true @ np.moveaxis(values, -1, 1).copy()).reshape(features, -1, count))
            windows.append(is_true.sum(axis=2).ravel())
    sizes = np.concatenate(windows).astype(float)
    kept = np.flatnonzero(sizes >= _LEAST_SHARE * length)
    return np.concatenate(sums, axis=1)[:, kept].astype(float), sizes[kept], kept % count


def fit_for_long_tracts(
    batches: list[BredBatch], used: BoolArray, cross_terms: bool, window_cm: float
) -> Scorer:
    """Tell the true population of each stretch, with weights for the features that are `used`."""
    from scipy.optimize import minimize  # Only training pays for these imports.
    from scipy.special import log_softmax

    length = min(int(_STRETCH_CM / max(window_cm, 1e-3)) + 1, len(batches[0].is_true))
    sums, sizes, truth = _stretches(batches, length)
    # Where both haplotypes have one ancestry, their mean counts twice.
    repeats = (sizes / length).clip(1)
    sums, shares = sums / repeats[:, None], sizes / repeats / length
    count, free, rows = sums.shape[2], int(used.sum()), max(len(truth), 1)
    flat, copying = sums[used].reshape(free, -1), copying_feature(sums)
    weight_axes = whitening(flat @ flat.T / rows / count + np.eye(free), 0)
    cross_axes = whitening(copying.T @ copying / rows, 0.01) * cross_terms
    plain, is_true = _PLAIN_WEIGHTS[: len(used)][used], np.eye(count)[truth]
    precision = np.repeat([0, _BIAS_PRECISION, _CROSS_PRECISION], [free, count, count**2])

    def unpacked(values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        shift, bias, cross = np.split(values, [free, free + count])
        return weight_axes @ shift, cross_axes @ cross.reshape(count, count), bias

    def loss_and_gradient(values: FloatArray) -> tuple[float, FloatArray]:
        shift, cross, bias = unpacked(values)
        scores = ((plain + shift) @ flat).reshape(-1, count) + copying @ cross
        logs = log_softmax(scores + shares[:, None] * bias, axis=1)
        errors = (np.exp(logs) - is_true) * repeats[:, None]
        gradient = [
            weight_axes.T @ (flat @ errors.ravel() + _WEIGHT_PRECISION * shift),
            shares @ errors,
            (cross_axes.T @ (copying.T @ errors)).ravel(),
        ]
        penalty = (_WEIGHT_PRECISION * shift @ shift + precision @ values**2) / 2
        loss = penalty - (logs * is_true).sum(axis=1) @ repeats
        return loss, np.concatenate(gradient) + precision * values

    start, options = np.zeros(len(precision)), {"maxiter": _STEPS}
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    shift, cross, bias = unpacked(best.x)
    weights = np.zeros(len(used))
    weights[used] = plain + shift
    return Scorer(*(part.astype(np.float32) for part in (weights, cross, bias / length)))
