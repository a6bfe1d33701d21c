"""Soft-margin SVMs on one Gram matrix, for the whole panel and each fold at once.

The solver is coordinate descent on the dual, with the constraint that gives the bias held by a
multiplier. Identical haplotypes are one point: with p positive and n negative copies, its signed
coefficient lies in [-nC, pC], and the dual's linear term turns from rising to falling at (p - n)C.
"""

from typing import Any

import numpy as np

from laibench.core.arrays import Array
from laibench.core.jit import kernel, next_random
from laibench.core.simd import LANES, any_above, clamp, lanes, splat

_MOST_SWEEPS = 10_000
# A full step of the multiplier overshoots, since each sweep solves only part of the way.
_BIAS_STEP = 0.3
# Margins are computed for this many points in one pass over the coefficients.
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


@kernel
def _descend(gram: Array, positive: Any, negative: Any, tolerance: float, out: Array) -> None:
    count = len(gram)
    means, penalty = _centre(gram)
    up, down, coefficients = lanes(positive), lanes(negative), lanes(out)
    margins = lanes(np.empty((_ROWS, LANES), np.float32))
    order, state, active = np.empty(count + _ROWS, np.int64), np.uint64(1), 0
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
        order[active : active + _ROWS] = 0
        visited, active, moving = active, 0, False
        for first in range(0, visited, _ROWS):
            i0, i1, i2, i3 = order[first], order[first + 1], order[first + 2], order[first + 3]
            m0 = m1 = m2 = m3 = bias
            n0 = n1 = n2 = n3 = splat(0)
            for j in range(count // 2):
                even, odd = coefficients[2 * j], coefficients[2 * j + 1]
                m0, n0 = m0 + even * gram[i0, 2 * j], n0 + odd * gram[i0, 2 * j + 1]
                m1, n1 = m1 + even * gram[i1, 2 * j], n1 + odd * gram[i1, 2 * j + 1]
                m2, n2 = m2 + even * gram[i2, 2 * j], n2 + odd * gram[i2, 2 * j + 1]
                m3, n3 = m3 + even * gram[i3, 2 * j], n3 + odd * gram[i3, 2 * j + 1]
            margins[0], margins[1], margins[2], margins[3] = m0 + n0, m1 + n1, m2 + n2, m3 + n3
            for row in range(_ROWS if count % 2 else 0):
                margins[row] += coefficients[count - 1] * gram[order[first + row], count - 1]
            for row in range(min(_ROWS, visited - first)):
                i = order[first + row]
                reach = np.float32(1) / gram[i, i]
                free = coefficients[i] - margins[row] * reach
                new = clamp(clamp(up[i] - down[i], free - reach, free + reach), 0 - down[i], up[i])
                step, coefficients[i] = new - coefficients[i], new
                moving |= any_above(step * step, (tolerance * reach) ** 2)
                if any_above(step * step, (tolerance * reach / 2) ** 2):
                    order[active], active = i, active + 1
                total += step
                for later in range(row + 1, _ROWS):
                    margins[later] += step * gram[i, order[first + later]]
        drift = total * penalty
        bias += drift * _BIAS_STEP
        if everybody and not (moving or any_above(drift * drift, tolerance**2)):
            break
    # Express the same function through the uncentred kernel.
    bias += total * penalty
    for i in range(count):
        coefficients[i] -= total / count
        bias -= coefficients[i] * means[i]
    coefficients[count] = bias


def solve(gram: Array, positive: Array, negative: Array, tolerance: float) -> tuple[Array, Array]:
    """Coefficients (points, LANES) and biases (LANES,). `gram`, float32, is overwritten.

    Each lane is one fit. `positive` and `negative`, of shape (points, LANES), hold C times each
    point's copies in each class. The descent ends when no step moves a margin by `tolerance`.
    """
    out = np.zeros((len(gram) + 1, LANES), np.float32)
    _descend(gram, positive, negative, tolerance, out)
    return out[:-1], out[-1]
