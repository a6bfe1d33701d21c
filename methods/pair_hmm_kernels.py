"""Forward-backward for the pair HMM with switch errors, for one person in each SIMD lane.

For one haplotype, transition times emission is a diagonal plus a rank-one matrix:
`diagonal[y] * (y' == y) + leave[y'] * enter[y]`. So a step over pairs costs O(K²).
`diagonal[s, h]` is that of haplotype h after s switches, and `chance[s]` is P(s).

A matrix over pairs goes with its `sums`: `sums[h, y]` adds up the cells in which haplotype h has
y, each times a weight for the other's population. Loads bound the speed, so the loop that writes
a matrix also takes its sums.
"""

from typing import Any

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray
from laibench.methods.simd import LANES, lanes, splat
from laibench.runtime.jit import inlined, kernel

# The rows of the expected counts.
STARTS, STAYS, LEAVES, ENTERS = range(4)


@inlined
def _fill_enter(on_change: Any, prior: Any, enter: Any) -> None:
    for h in range(2):
        for y in range(len(prior)):
            enter[h, y] = prior[y] * on_change[h, y]


@inlined
def _fill_diagonal(on_stay: Any, prior: Any, leave: Any, enter: Any, diagonal: Any) -> None:
    for y in range(len(prior)):
        unchanged = leave[y] * prior[y] + 1 - leave[y]  # f(y, y) in equation 4
        for h in range(2):
            for s in range(2):
                # One row of `on_stay` serves both states where a switch changes no emission.
                stay = on_stay[min(s, len(on_stay) - 1), h, y]
                diagonal[s, h, y] = unchanged * stay - leave[y] * enter[h, y]


@inlined
def _dot(left: Any, right: Any) -> Any:
    total = splat(0)
    for y in range(len(left)):
        total += left[y] * right[y]
    return total


@inlined
def _sum(values: Any) -> Any:
    total = splat(0)
    for y in range(len(values)):
        total += values[y]
    return total


@inlined
def _outer(factors: Any, weights: Any, out: Any, sums: Any) -> None:
    """Fill `out` with the product of two haplotypes' `factors`, and take its `sums`."""
    first, second = _dot(factors[0], weights[0]), _dot(factors[1], weights[1])
    for i in range(len(out)):
        sums[0, i], sums[1, i] = factors[0, i] * second, factors[1, i] * first
        for j in range(len(out)):
            out[i, j] = factors[0, i] * factors[1, j]


@inlined
def _advance(
    pairs: Any,
    sums: Any,
    both: Any,
    diagonal: Any,
    chance: tuple[Any, Any],
    landing: Any,
    weights: Any,
    out: Any,
    out_sums: Any,
    first_lands: Any,
) -> None:
    """One step in either direction. `both` is the sum of `pairs` under both haplotypes' weights.

    Fills `out`, and `out_sums` under `weights`.
    """
    stay, switch = chance
    for j in range(len(pairs)):
        first_lands[j] = stay * diagonal[0, 1, j] * sums[1, j]
        first_lands[j] += switch * diagonal[1, 1, j] * sums[0, j]
        out_sums[1, j] = splat(0)
    for i in range(len(pairs)):
        straight, crossed = stay * diagonal[0, 0, i], switch * diagonal[1, 0, i]
        lands, weight = landing[0, i], weights[0, i]
        second_lands = straight * sums[0, i] + crossed * sums[1, i] + (stay + switch) * both * lands
        weighted = splat(0)
        for j in range(len(pairs)):
            cell = straight * diagonal[0, 1, j] * pairs[i, j] + second_lands * landing[1, j]
            cell += crossed * diagonal[1, 1, j] * pairs[j, i] + lands * first_lands[j]
            out[i, j] = cell
            weighted += cell * weights[1, j]
            out_sums[1, j] += cell * weight
        out_sums[0, i] = weighted


@inlined
def _staying_weights(
    before: Any, after: Any, sums: Any, later_sums: Any, diagonal: Any, through: Any
) -> None:
    """`through[s, h, y]`: the weight of paths on which haplotype h keeps y, bar its own factor."""
    for s in range(2):
        for h in range(2):
            for y in range(len(before)):
                through[s, h, y] = sums[h ^ s, y] * later_sums[h, y]
    for i in range(len(before)):
        straight_row, crossed_row = through[0, 0, i], through[1, 0, i]
        if_straight, if_crossed = diagonal[0, 0, i], diagonal[1, 0, i]
        for j in range(len(before)):
            straight, crossed = before[i, j] * after[i, j], before[j, i] * after[i, j]
            straight_row += straight * diagonal[0, 1, j]
            crossed_row += crossed * diagonal[1, 1, j]
            through[0, 1, j] += straight * if_straight
            through[1, 1, j] += crossed * if_crossed
        through[0, 0, i], through[1, 0, i] = straight_row, crossed_row


@inlined
def _to_posterior(filtered: Any, backward: Any, scale: Any, occupancy: Any) -> None:
    """Turn `filtered` into the posterior, and count the haplotypes in each population."""
    for j in range(len(filtered)):
        occupancy[j] = splat(0)
    for i in range(len(filtered)):
        row = splat(0)
        for j in range(len(filtered)):
            cell = filtered[i, j] * scale * backward[i, j]
            filtered[i, j] = cell
            row += cell
            occupancy[j] += cell
        occupancy[i] += row


@kernel
def forward(
    change_emission: FloatArray,
    stay_emission: FloatArray,
    opens_chromosome: BoolArray,
    prior_lanes: FloatArray,
    leave_lanes: FloatArray,
    switch_lanes: FloatArray,
    filtered: FloatArray,
    filtered_sums: FloatArray,
) -> FloatArray:
    """A factor of its chromosome's likelihood for each window, shape (windows, LANES).

    change_emission (windows, 2, K, LANES): a haplotype's emission when its ancestry changed.
    stay_emission (windows, 1 or 2, 2, K, LANES): when it did not, after 0 or 1 switches.
    prior_lanes, leave_lanes (K, LANES) and switch_lanes (1, LANES): μ, θ and σ.

    `filtered` (rows, K, K, LANES) and `filtered_sums` (rows, 2, K, LANES) are filled in a ring, so
    two rows do for the likelihood alone.
    """
    windows, count = len(opens_chromosome), len(prior_lanes)
    on_change, on_stay = lanes(change_emission), lanes(stay_emission)
    pairs, sums = lanes(filtered), lanes(filtered_sums)
    prior, leave, switch = lanes(prior_lanes), lanes(leave_lanes), lanes(switch_lanes)[0]
    likelihoods = np.empty((windows, LANES), np.float32)
    mass = lanes(likelihoods)
    vectors = lanes(np.empty((5, 2, count, LANES), np.float32))
    enter, leaves, start, spare = vectors[0], vectors[1], vectors[2, 0], vectors[2, 1]
    diagonal, start_total = vectors[3:], splat(0)
    for y in range(count):
        leaves[0, y] = leaves[1, y] = leave[y]
        start_total += prior[y] / leave[y]
    for y in range(count):
        start[y] = prior[y] / leave[y] / start_total  # π

    # A row is left unnormalised; dividing the next step's chances by its mass is cheaper.
    for w in range(windows):
        now, last = w % len(pairs), (w - 1) % len(pairs)
        if opens_chromosome[w]:
            _fill_enter(on_change[w], start, enter)
            _outer(enter, leaves, pairs[now], sums[now])
        else:
            _fill_enter(on_change[w], prior, enter)
            _fill_diagonal(on_stay[w], prior, leave, enter, diagonal)
            chance = (splat(1) - switch) / mass[w - 1], switch / mass[w - 1]
            _advance(
                pairs[last], sums[last], _dot(sums[last, 0], leave), diagonal, chance, enter,
                leaves, pairs[now], sums[now], spare,
            )  # fmt: skip
        # Within a chromosome any scale cancels, and this one is the sum if θ is shared.
        mass[w] = _sum(sums[now, 0]) / _dot(start, leave)
        if w == windows - 1 or opens_chromosome[w + 1]:
            mass[w] = splat(0)
            for i in range(count):
                mass[w] += _sum(pairs[now, i])
    return likelihoods


@kernel
def backward(
    change_emission: FloatArray,
    stay_emission: FloatArray,
    opens_chromosome: BoolArray,
    prior_lanes: FloatArray,
    leave_lanes: FloatArray,
    switch_lanes: FloatArray,
    filtered: FloatArray,
    filtered_sums: FloatArray,
    likelihoods: FloatArray,
    counting: bool,
) -> tuple[FloatArray, FloatArray]:
    """Turn `filtered`, which `forward` filled for every window, into the posterior.

    Returns the expected counts (4, K, LANES) and number of switches (1, LANES), if `counting`.
    """
    windows, count = len(filtered), len(prior_lanes)
    on_change, on_stay = lanes(change_emission), lanes(stay_emission)
    pairs, sums = lanes(filtered), lanes(filtered_sums)
    prior, leave, switch = lanes(prior_lanes), lanes(leave_lanes), lanes(switch_lanes)[0]
    expected = np.zeros((4, count, LANES), np.float32)
    expected_switches = np.zeros((1, LANES), np.float32)
    mass, counts, switches = lanes(likelihoods), lanes(expected), lanes(expected_switches)
    vectors = lanes(np.empty((12, 2, count, LANES), np.float32))
    leaves, ones, occupancy, spare = vectors[0], vectors[1], vectors[2], vectors[3, 0]
    diagonal, through = vectors[4:6], vectors[6:8]
    # These, and `occupancy`, hold two windows in turn.
    enter, later_sums = vectors[8:10], vectors[10:]
    later = lanes(np.empty((2, count, count, LANES), np.float32))
    for y in range(count):
        leaves[0, y] = leaves[1, y] = leave[y]
        ones[0, y] = ones[1, y] = splat(1)

    for w in range(windows - 1, -1, -1):
        now, last = w % 2, 1 - w % 2
        if w == windows - 1 or opens_chromosome[w + 1]:
            _fill_enter(on_change[w], prior, enter[now])
            _outer(ones, enter[now], later[now], later_sums[now])
            _to_posterior(pairs[w], later[now], 1 / mass[w], occupancy[now])
        if opens_chromosome[w]:
            for y in range(count):
                counts[STARTS, y] += occupancy[now, y]
            continue
        _fill_enter(on_change[w - 1], prior, enter[last])
        _fill_diagonal(on_stay[w], prior, leave, enter[now], diagonal)
        chance, scale = ((splat(1) - switch) / mass[w], switch / mass[w]), 1 / mass[w - 1]
        both = _dot(later_sums[now, 0], enter[now, 0])
        if counting:
            _staying_weights(
                pairs[w - 1], later[now], sums[w - 1], later_sums[now], diagonal, through
            )
            switched = _dot(sums[w - 1, 0], leave) * both + _dot(diagonal[1, 0], through[1, 0])
            for y in range(count):
                switched += diagonal[1, 1, y] * sums[w - 1, 0, y] * later_sums[now, 1, y]
            switches[0] += switched * chance[1] * scale
        # Going backwards, a switch exchanges the two haplotypes' diagonals.
        for y in range(count):
            diagonal[1, 0, y], diagonal[1, 1, y] = diagonal[1, 1, y], diagonal[1, 0, y]
        _advance(
            later[now], later_sums[now], both, diagonal, chance, leaves,
            enter[last], later[last], later_sums[last], spare,
        )  # fmt: skip
        _to_posterior(pairs[w - 1], later[last], scale, occupancy[last])
        for y in range(count if counting else 0):
            stays = splat(0)
            for s in range(2):
                for h in range(2):
                    stay = on_stay[w, min(s, on_stay.shape[1] - 1), h, y]
                    stays += chance[s] * stay * through[s, h, y]
            stays *= scale * (1 - leave[y])
            counts[STAYS, y] += stays
            counts[LEAVES, y] += occupancy[last, y] - stays
            counts[ENTERS, y] += occupancy[now, y] - stays
    return expected, expected_switches
