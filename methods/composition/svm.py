"""Soft-margin SVMs on one Gram matrix, for the whole panel and each fold at once.

The solver is coordinate descent on the dual, with the constraint that gives the bias held by a
multiplier. Identical haplotypes are one point: with p positive and n negative copies, its signed
coefficient lies in [-nC, pC], and the dual's linear term turns from rising to falling at (p - n)C.
"""

import numpy as np

from laibench.core.arrays import Array
from laibench.core.jit import kernel

_MOST_SWEEPS = 1000
# The weight of the squared constraint, as a share of the centred kernel's mean diagonal / points.
_PENALTY = 4.0


@kernel
def _centre(gram: Array) -> tuple[Array, float]:
    """Centre `gram` in place and add the penalty. Returns the row means and the penalty.

    Where coefficients sum to zero this changes nothing, and it removes the one large eigenvalue
    that would slow the descent.
    """
    count = len(gram)
    means = np.empty(count, np.float32)
    trace = 0.0
    for i in range(count):
        row, total = gram[i], np.float32(0)
        for j in range(count):
            total += row[j]
        means[i] = total / count
        trace += row[i]
    grand = means.sum() / count
    penalty = _PENALTY * max(trace / count - grand, 1.0) / count
    for i in range(count):
        row, shift = gram[i], np.float32(grand + penalty - means[i])
        for j in range(count):
            row[j] += shift - means[j]
    return means, penalty


@kernel
def solve(gram: Array, positive: Array, negative: Array, tolerance: float) -> tuple[Array, Array]:
    """Coefficients (fits, points) and biases (fits,). `gram` is overwritten.

    `positive` and `negative`, of shape (fits, points), hold C times each point's copies in each
    class. A fit ends when no step would move its own point's margin by more than `tolerance`.
    """
    fits, count = positive.shape
    means, penalty = _centre(gram)
    coefficients = np.zeros((fits, count))
    margins = np.zeros((fits, count), np.float32)
    bias, worst = np.zeros(fits), np.full(fits, np.inf)
    running = np.ones(fits, np.bool_)
    order, state = np.arange(count), np.uint64(1)
    for _ in range(_MOST_SWEEPS):
        for k in range(count - 1, 0, -1):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = (np.int64(state >> np.uint64(33)) * (k + 1)) >> 31
            order[k], order[other] = order[other], order[k]
        worst[:] = 0
        for i in order:
            row = gram[i]
            curvature = np.float64(row[i])
            reach = 1 / curvature
            for fit in range(fits):
                if not running[fit]:
                    continue
                up, down, old = positive[fit, i], negative[fit, i], coefficients[fit, i]
                free = old - (margins[fit, i] + bias[fit]) * reach
                new = min(max(min(max(up - down, free - reach), free + reach), -down), up)
                moved = abs(new - old) * curvature
                worst[fit] = max(worst[fit], moved)
                if moved > tolerance / 2:
                    coefficients[fit, i], step = new, np.float32(new - old)
                    for j in range(count):
                        margins[fit, j] += step * row[j]
        for fit in range(fits):
            if running[fit]:
                drift = penalty * coefficients[fit].sum()
                bias[fit] += drift
                running[fit] = max(worst[fit], abs(drift)) > tolerance
        if not running.any():
            break
    # Express the same function through the uncentred kernel.
    for fit in range(fits):
        excess = coefficients[fit].sum()
        bias[fit] += penalty * excess
        for i in range(count):
            coefficients[fit, i] -= excess / count
            bias[fit] -= coefficients[fit, i] * means[i]
    return coefficients, bias
