"""Soft-margin SVMs between populations, for the whole panel and without each held-out fold.

The solver is coordinate descent on the dual (equation 2) of the soft-margin problem (equation 1).
The constraint that gives the bias is held by a multiplier.
Identical haplotypes are one point: with p positive and n negative copies, its signed
coefficient lies in [-nC, pC], and the dual's linear term turns from rising to falling at (p - n)C.

Coefficients are whole numbers of a `unit`. The descent ends when every step rounds to nothing, and
what it found can be stored in a few bits with no further loss.

A pair's points are the rows of one population and then of the other, each padded to whole tiles
of LANES. Their Gram matrix stays in its four blocks.
"""

import math
from typing import Any

import numpy as np

from laibench.core.arrays import Array, FloatArray, IntArray
from laibench.methods.simd import LANES, lanes, splat
from laibench.runtime.jit import inlined, kernel, next_random

_MOST_SWEEPS = 10_000
# A full step of the multiplier overshoots, since even a whole sweep solves only part of the way.
_BIAS_STEP = 0.7
# The weight of the squared constraint, as a share of a haplotype's kernel with itself.
_PENALTY = 0.05
_LEAST_UNITS_IN_COST = 8
# No step is taken of fewer units than this. The first is just over a half, so that a tie cannot go
# back and forth. SVMs without a fold serve only to count errors, and may be rougher.
_SLACK, _HELD_OUT_SLACK = 0.501, 1.0


def units_in_cost(cost: float, tolerance: float, kernel_with_itself: int) -> int:
    """How many units C is cut into, so that half of one moves a margin by `tolerance` at most."""
    units = cost * kernel_with_itself * (1 + _PENALTY) / (2 * tolerance)
    return max(math.ceil(units), _LEAST_UNITS_IN_COST)


@inlined
def _add_row(margins: Any, step: Any, first: Any, second: Any) -> None:
    by, rest = splat(step), margins[len(first) :]
    for tile in range(len(first)):
        margins[tile] += by * first[tile]
    for tile in range(len(second)):
        rest[tile] += by * second[tile]


@inlined
def _step(coefficient: Any, margin: Any, up: Any, down: Any, reach: Any, slack: Any) -> Any:
    """The best change of one coefficient, if it is over `slack`. `reach` moves its margin by 1."""
    free = coefficient - margin * reach
    # The box of equation 2, around the kink in the dual's linear term.
    best = min(max(min(max(up - down, free - reach), free + reach), -down), up)
    return np.rint(best - coefficient) if abs(best - coefficient) > slack else np.float32(0)


@inlined
def _descend(
    gram: Any,
    up: FloatArray,
    down: FloatArray,
    unit: Any,
    diagonal: Any,
    slack: Any,
    bias: Any,
    coefficients: FloatArray,
    margins: FloatArray,
    margin_lanes: Any,
    moving: Array,
) -> Any:
    """Carry on from `coefficients`, their `margins` and `bias`, and return the new bias.

    Every margin is kept up to date, so only a point that moves costs a row of `gram`.
    """
    own, own_to_other, other_to_own, other = gram
    count, split = len(margins), np.uint32(own.shape[1] * LANES)
    penalty = np.float32(_PENALTY * diagonal * unit)
    reach = np.float32(1) / (diagonal * unit + penalty)
    state, active, total = np.uint64(1), 0, np.float32(0)
    for i in range(count):
        total += coefficients[i]
    for _ in range(_MOST_SWEEPS):
        # Near-identical haplotypes settle slowly, so sweeps return to the points still moving.
        everybody, visited = active == 0, active or count
        if everybody:
            for i in range(count):
                step = _step(coefficients[i], margins[i] + bias, up[i], down[i], reach, slack)
                moving[i] = step != 0
            for i in range(count):
                moves, moving[np.uint32(active)] = moving[i], i
                active += moves
        for k in range(active - 1, 0, -1):
            state = next_random(state)
            swap = (np.uint64(state >> np.uint64(33)) * np.uint64(k + 1)) >> np.uint64(31)
            moving[k], moving[swap] = moving[swap], moving[k]
        candidates, active = active, 0
        for k in range(candidates):
            i = moving[k]
            step = _step(coefficients[i], margins[i] + bias, up[i], down[i], reach, slack)
            if step != 0:
                coefficients[i] += step
                total, bias = total + step, bias + step * penalty
                moving[active], active = i, active + 1
                if i < split:
                    _add_row(margin_lanes, step * unit, own[i], own_to_other[i])
                else:
                    _add_row(margin_lanes, step * unit, other_to_own[i - split], other[i - split])
        # The multiplier rests once it is near enough, or it and the rounding would never settle.
        if abs(total * penalty * reach) > slack:
            bias += total * penalty * np.float32(_BIAS_STEP * visited / count)
        elif everybody and not active:
            break
    return bias


@kernel
def fit_pair(
    gram: tuple[Array, Array, Array, Array], positive: FloatArray, negative: FloatArray, unit: float
) -> tuple[FloatArray, FloatArray]:
    """Coefficients (fits, points), in units, and biases (fits,).

    `positive` and `negative`, of shape (fits, points), hold C in units times each point's copies in
    each class. The last fit must have every copy of the one before, which it starts from.
    """
    fits, count = positive.shape
    blocks = lanes(gram[0]), lanes(gram[1]), lanes(gram[2]), lanes(gram[3])
    coefficients, bias = np.zeros((fits, count), np.float32), np.zeros(fits, np.float32)
    in_tiles, moving = np.empty((count // LANES, LANES), np.float32), np.empty(count, np.uint32)
    margins, diagonal = in_tiles.reshape(count), np.float32(gram[0][0, 0, 0])
    for fit in range(fits):
        for i in range(count):
            if 0 < fit == fits - 1:
                coefficients[fit, i], bias[fit] = coefficients[fit - 1, i], bias[fit - 1]
            else:
                margins[i] = 0
        slack = np.float32(_SLACK if fit == fits - 1 else _HELD_OUT_SLACK)
        bias[fit] = _descend(
            blocks, positive[fit], negative[fit], np.float32(unit), diagonal, slack, bias[fit],
            coefficients[fit], margins, lanes(in_tiles), moving,
        )  # fmt: skip
    return coefficients, bias


@inlined
def _transpose(block: Array, out: Array) -> None:
    """Both have shape (rows, tiles, LANES). The last row is repeated to fill the last tile."""
    for tile in range(out.shape[1]):
        for across in range(block.shape[1]):
            square = out[across * LANES :]
            for lane in range(LANES):
                row = block[np.uint32(min(tile * LANES + lane, len(block) - 1)), across]
                for j in range(LANES):
                    square[j, tile, lane] = row[j]


@kernel
def fit_against_earlier(
    strip: Array,
    within: Array,
    bounds: IntArray,
    haplotype: IntArray,
    capacity: FloatArray,
    unit: float,
    weights: IntArray,
    bias: FloatArray,
) -> None:
    """Fit the last population of `bounds` against each one before it.

    strip (rows, tiles, LANES): the kernel between all their rows and the last one's.
    within: each population's kernel with itself, flat and end to end.
    haplotype (rows,): equal for equal haplotypes. capacity (fits, rows): as `fit_pair`'s classes.
    weights (fits, K, rows) and bias (fits, K, K) are filled in, as `Classifier` has them.
    """
    a, fits = len(bounds) - 2, len(capacity)
    start, size, split = bounds[a], bounds[a + 1] - bounds[a], strip.shape[1] * LANES
    point_of, read = np.full(len(haplotype), -1, np.int32), 0
    for i in range(size):
        point_of[haplotype[start + i]] = i
    for b in range(a):
        first, count = bounds[b], bounds[b + 1] - bounds[b]
        tiles = -(-count // LANES)
        other = within[read : read + count * tiles * LANES].reshape(count, tiles, LANES)
        read += other.size
        across, back = strip[first : first + count], np.empty((split, tiles, LANES), strip.dtype)
        _transpose(across, back)
        sides = np.zeros((2, fits, split + tiles * LANES), np.float32)
        for fit in range(fits):
            for i in range(size):
                sides[0, fit, i] = capacity[fit, start + i]
            for j in range(count):
                twin = point_of[haplotype[first + j]]
                sides[1, fit, twin if twin >= 0 else split + j] = capacity[fit, first + j]
        signed, offsets = fit_pair((strip[start:], back, across, other), sides[0], sides[1], unit)
        for fit in range(fits):
            bias[fit, a, b], bias[fit, b, a] = offsets[fit], -offsets[fit]
            for i in range(size):
                weights[fit, b, start + i] = signed[fit, i]
            for j in range(count):
                weights[fit, a, first + j] = -signed[fit, split + j]
