"""Credible intervals on ancestry proportions, and their recalibration on bred people.

Sampled paths take the model as true, and so miss its main error: calling one population for
another. The recalibrated half-width predicts the error from the paths' spread and from how much of
the estimate could have leaked in or out, then is scaled until 90% of bred people's truths fit.
"""

import numpy as np

from laibench.core.arrays import Arrays, FloatArray, normalised
from laibench.core.calls import INTERVAL_LEVEL, NOTABLE_SHARE

_TAILS = ((1 - INTERVAL_LEVEL) / 2, (1 + INTERVAL_LEVEL) / 2)


def path_intervals(lengths: FloatArray) -> FloatArray:
    """From each path's length in each population, shape (paths, K), to bounds of shape (K, 2)."""
    with np.errstate(invalid="ignore"):  # Somebody without data has no proportions.
        return np.asarray(np.quantile(normalised(lengths), _TAILS, axis=0).T)


def _features(estimate: FloatArray, bounds: FloatArray, leakage: FloatArray) -> FloatArray:
    """Predictors of the error, shape (people, K, features)."""
    leaked_in = estimate @ leakage
    leaked_out = estimate * leakage.sum(axis=1)
    spread = np.abs(bounds - estimate[..., None]).max(axis=-1)
    mixed = (1 - np.square(estimate).sum(axis=1, keepdims=True)).clip(0)
    rounding = np.sqrt((estimate * (1 - estimate)).clip(0))
    terms = spread, rounding, leaked_in, leaked_out, np.sqrt(leaked_in * mixed), 1 + 0 * estimate
    return np.stack(terms, axis=-1)


def fit_widening(estimate: FloatArray, bounds: FloatArray, truth: FloatArray) -> Arrays:
    """From people's estimated and true shares (people, K) and their path intervals."""
    from scipy.optimize import nnls  # Only training pays for this import.

    excess, deficit = (estimate - truth).clip(0), (truth - estimate).clip(0)
    # leakage[j, k]: the share of calls of j that were truly k.
    leakage = excess.T @ normalised(deficit + 1e-12) / (estimate.sum(axis=0)[:, None] + 0.5)
    notable = np.maximum(estimate, truth) > NOTABLE_SHARE
    features, errors = _features(estimate, bounds, leakage)[notable], (excess + deficit)[notable]
    weights = nnls(features, errors)[0]
    weights[-1] += 1e-3
    return {
        "leakage": leakage,
        "widening": weights * np.quantile(errors / (features @ weights), INTERVAL_LEVEL),
    }


def widened(estimate: FloatArray, bounds: FloatArray, calibration: Arrays) -> FloatArray:
    half_width = _features(estimate, bounds, calibration["leakage"]) @ calibration["widening"]
    return np.stack([estimate - half_width, estimate + half_width], axis=-1).clip(0, 1)
