"""The special functions that calling needs. Importing scipy's takes longer than a small job."""

from functools import cache
from math import lgamma

import numpy as np

from laibench.core.arrays import FloatArray

# The asymptotic series of digamma in 1 / x², highest power first. It is used from x = 10.
_DIGAMMA_SERIES = (1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0)
_SHIFT = 10
_NODES, _NEWTON_STEPS = 64, 12


def digamma(values: FloatArray) -> FloatArray:
    """The derivative of log Γ, for positive values."""
    below = (1 / np.add.outer(values, np.arange(_SHIFT, dtype=float))).sum(axis=-1)
    x = values.astype(float) + _SHIFT
    series = np.log(x) - 0.5 / x - np.polyval(_DIGAMMA_SERIES, x**-2)
    return np.asarray(series - below, values.dtype)


def expit(values: FloatArray) -> FloatArray:
    """The logistic function."""
    return np.asarray(np.exp(-np.logaddexp(0, -values)))


@cache
def _quadrature() -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre nodes and weights between 0 and 1."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes + 1) / 2, weights / 2


@cache
def student_quantile(freedom: float, chance: float) -> float:
    """The value that Student's t stays below with a `chance` of 0.5 to 0.995."""
    # With t = √freedom × tan(angle), the angle has the density scale × cos(angle)^(freedom - 1).
    scale = np.exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) / np.sqrt(np.pi)
    (nodes, weights), angle = _quadrature(), 0.0
    for _ in range(_NEWTON_STEPS):
        below = 0.5 + scale * angle * weights @ np.cos(angle * nodes) ** (freedom - 1)
        angle += (chance - below) / (scale * np.cos(angle) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(angle))


def gamma_tail(shape: float, value: float) -> float:
    """The chance that a gamma variable of scale 1 exceeds `value`, for a shape of 0.5 or more."""
    # Its square root has a standard deviation of about a half, whatever the shape.
    centre, (nodes, weights) = np.sqrt(shape), _quadrature()
    low, high = max(np.sqrt(value), centre - 6), max(np.sqrt(value), centre) + 6
    roots = low + (high - low) * nodes
    density = 2 * np.exp((2 * shape - 1) * np.log(roots) - roots**2 - lgamma(shape))
    return float((high - low) * weights @ density)
