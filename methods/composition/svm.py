"""Soft-margin SVMs on one Gram matrix, for the whole panel and each fold at once.

The solver is coordinate descent on the dual (equation 2) of the soft-margin problem (equation 1).
The constraint that gives the bias is held by a multiplier.
Identical haplotypes are one point: with p positive and n negative copies, its signed
coefficient lies in [-nC, pC], and the dual's linear term turns from rising to falling at (p - n)C.
"""

from typing import Any

import numpy as np

from laibench.core.arrays import Array, FloatArray
from laibench.methods.simd import LANES, any_above, clamp, lanes, splat
from laibench.runtime.jit import inlined, kernel, next_random

_MOST_SWEEPS = 10_000
# A full step of the multiplier overshoots, since even a whole sweep solves only part of the way.
_BIAS_STEP = 0.7
# Margins are brought up to date with this many steps in one pass.
_ROWS = 4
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


@inlined
def _update_margins(gram: Array, rows: Array, steps: Any, margins: Any) -> None:
    a, b, c, d = gram[rows[0]], gram[rows[1]], gram[rows[2]], gram[rows[3]]
    by_a, by_b, by_c, by_d = steps[0], steps[1], steps[2], steps[3]
    for j in range(len(gram)):
        margins[j] = margins[j] + by_a * a[j] + by_b * b[j] + by_c * c[j] + by_d * d[j]


@kernel
def _descend(
    gram: FloatArray, positive: Any, negative: Any, tolerance: float, out: FloatArray
) -> None:
    """Every margin is kept up to date, so only a point that moves costs a row of `gram`."""
    count = len(gram)
    means, penalty = _centre(gram)
    up, down, coefficients = lanes(positive), lanes(negative), lanes(out)
    margins = lanes(np.zeros((count, LANES), np.float32))
    rows, steps = np.zeros(_ROWS, np.uint32), lanes(np.zeros((_ROWS, LANES), np.float32))
    order, state, active, waiting = np.empty(count, np.uint32), np.uint64(1), 0, 0
    bias = total = splat(0)
    for _ in range(_MOST_SWEEPS):
        # Near-identical haplotypes settle slowly, so sweeps return to the points still moving.
        everybody = active == 0
        if everybody:
            active = count
            for k in range(count):
                order[k] = k
        for k in range(active - 1, 0, -1):
            state = next_random(state)
            other = (np.int64(state >> np.uint64(33)) * (k + 1)) >> 31
            order[k], order[other] = order[other], order[k]
        visited, active = active, 0
        for k in range(visited):
            i = order[k]
            margin, reach = margins[i] + bias, np.float32(1) / gram[i, i]
            for r in range(waiting):
                margin += steps[r] * gram[rows[r], i]
            free = coefficients[i] - margin * reach
            # The box of equation 2, around the kink in the dual's linear term.
            new = clamp(clamp(up[i] - down[i], free - reach, free + reach), 0 - down[i], up[i])
            step = new - coefficients[i]
            if any_above(step * step, (tolerance * reach) ** 2):
                coefficients[i], total = new, total + step
                rows[waiting], steps[waiting], waiting = i, step, (waiting + 1) % _ROWS
                order[active], active = i, active + 1
                if not waiting:
                    _update_margins(gram, rows, steps, margins)
        drift = total * penalty
        bias += drift * (_BIAS_STEP * visited / count)
        if everybody and not (active or any_above(drift * drift, tolerance**2)):
            break
    # Express the same function through the uncentred kernel.
    bias += total * penalty
    for i in range(count):
        coefficients[i] -= total / count
        bias -= coefficients[i] * means[i]
    coefficients[count] = bias


def solve(
    gram: FloatArray, positive: FloatArray, negative: FloatArray, tolerance: float
) -> tuple[FloatArray, FloatArray]:
    """Coefficients (points, LANES) and biases (LANES,). `gram`, float32, is overwritten.

    Each lane is one fit. `positive` and `negative`, of shape (points, LANES), hold C times each
    point's copies in each class. The descent ends when no step moves a margin by `tolerance`.
    """
    out = np.zeros((len(gram) + 1, LANES), np.float32)
    _descend(gram, positive, negative, tolerance, out)
    return out[:-1], out[-1]
