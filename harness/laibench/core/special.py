"""The special functions that calling needs. Importing scipy's takes longer than a small job."""

import numpy as np

from laibench.core.arrays import FloatArray

# The asymptotic series of digamma in 1 / x², highest power first. It is used from x = 10.
_DIGAMMA_SERIES = (1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0)
_SHIFT = 10


def digamma(values: FloatArray) -> FloatArray:
    """The derivative of log Γ, for positive values."""
    below = (1 / np.add.outer(values, np.arange(_SHIFT, dtype=float))).sum(axis=-1)
    x = values.astype(float) + _SHIFT
    series = np.log(x) - 0.5 / x - np.polyval(_DIGAMMA_SERIES, x**-2)
    return np.asarray(series - below, values.dtype)


def expit(values: FloatArray) -> FloatArray:
    """The logistic function."""
    return np.asarray(np.exp(-np.logaddexp(0, -values)))
