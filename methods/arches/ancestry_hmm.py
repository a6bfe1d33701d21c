"""The genome-wide HMM on unordered pairs of populations (equation 3), for one person.

State s is the pair `pairs[s]`. A move changes exactly one of the two ancestries, so it stays among
the states that hold one population, and a step costs O(K²).
"""

from typing import NamedTuple, Self

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, UIntArray
from laibench.methods.simd import QUAD, lane_sum, quads, splat_wide
from laibench.runtime.jit import inlined, kernel

_LEAST_PRIOR = 1e-12
_TAU_BOUNDS = (1e-9, 0.999)
_NEGLIGIBLE = 1e-16


def pair_states(count: int) -> tuple[IntArray, UIntArray]:
    """Each state's two populations (states, 2), and the state of each pair (K, K)."""
    pairs = np.column_stack(np.triu_indices(count))
    state = np.empty((count, count), np.uint32)
    state[pairs[:, 0], pairs[:, 1]] = state[pairs[:, 1], pairs[:, 0]] = np.arange(len(pairs))
    return pairs, state


class States(NamedTuple):
    """The HMM's states: each row of the triangle of pairs, padded to whole SIMD quads of columns.

    pairs, state: as from `pair_states`.
    unpadded: each state's number in `pair_states`. Padding repeats a pair, and has no prior.
    real: which are not padding.
    """

    pairs: IntArray
    state: UIntArray
    unpadded: UIntArray
    real: BoolArray

    @classmethod
    def of(cls, count: int) -> Self:
        columns = np.arange(-(-count // QUAD) * QUAD)
        p, q = np.nonzero(columns // QUAD >= columns[:count, None] // QUAD)
        (pairs, state), real = pair_states(count), (p <= q) & (q < count)
        unpadded = state[p, q.clip(p, count - 1)]
        return cls(pairs[unpadded], np.flatnonzero(real).astype(np.uint32)[state], unpadded, real)


@kernel
def _leaving(states: States, pi: FloatArray, tau: float) -> FloatArray:
    """τ over the prior of each state's neighbours, which times π[s] is the chance of moving to s.

    The sums are of prefixes and suffixes: a total less the state loses everything once π is sharp.
    """
    state, others = states.state, np.zeros(len(pi))
    for kept in range(len(state)):
        before = after = 0.0
        for other in range(len(state)):
            rising, falling = state[kept, other], state[kept, len(state) - 1 - other]
            others[rising] += before
            others[falling] += after
            before += pi[rising]
            after += pi[falling]
    for s in range(len(pi)):
        others[s] = tau / others[s] if states.real[s] else 0
    return others


@inlined
def _step(
    values: FloatArray,
    terms: tuple[FloatArray, FloatArray, FloatArray],
    emission: FloatArray,
    scale: float,
    sums: FloatArray,
    forward: FloatArray,
    posterior: FloatArray,
    is_backward: bool,
) -> float:
    """Take `values` one group on, in either direction, and through its `emission`.

    `terms` are each state's factor for staying, and for receiving from and sending to `sums[0]`,
    the total of the states that hold each population. Going forward, this fills `forward` and
    returns its sum. Going back, it adds to `posterior` and returns Σ `forward` × the old values.
    """
    state_values, emitted, stored = quads(values), quads(emission), quads(forward)
    staying, receiving, sending = quads(terms[0]), quads(terms[1]), quads(terms[2])
    old, new, blocks = quads(sums)[0], quads(sums)[1], np.uint64(sums.shape[1])
    for block in range(blocks):
        new[block] = splat_wide(0)
    at, total, p = np.uint64(0), splat_wide(0), np.uint64(0)
    while at < len(values):
        first, lane = p // np.uint64(QUAD), p % np.uint64(QUAD)
        own, row = splat_wide(sums[0, first, lane]), splat_wide(0)
        for block in range(first, blocks):
            arrived = staying[at] * state_values[at] + receiving[at] * (own + old[block])
            value = arrived * (emitted[at] * splat_wide(scale))
            if is_backward:
                total += stored[at] * state_values[at]
                quads(posterior)[at] += stored[at] * arrived
            else:
                total, stored[at] = total + value, value
            state_values[at], sent = value, value * sending[at]
            new[block] += sent
            row, at = row + sent, at + np.uint64(1)
        sums[2, first, lane], p = lane_sum(row), p + np.uint64(1)
    for block in range(blocks):
        old[block] = new[block] + quads(sums)[2, block]
    return lane_sum(total)  # type: ignore[no-any-return]


@inlined
def _restart(values: FloatArray, start: FloatArray, scale: float, sums: FloatArray) -> None:
    for at in range(len(values)):
        quads(values)[at] = quads(start)[at] * scale
    for block in range(sums.shape[1]):
        quads(sums)[0, block] = splat_wide(0)


@kernel
def forward_backward(
    emission: FloatArray,
    opens: BoolArray,
    states: States,
    pi: FloatArray,
    tau: float,
    forward: FloatArray,
    posterior: FloatArray,
) -> tuple[float, float]:
    """Fill `forward`, to a scale, and add to `posterior`: to its only row, if it has one.

    Returns the log-likelihood and the expected moves. These are appendix equations 2 to 9.
    """
    windows, blocks, whole = len(emission), len(pi) // QUAD, len(posterior) > 1
    leaving, terms = _leaving(states, pi, tau), np.empty((5, len(pi)))
    for s in range(len(pi)):
        # A state is in the sums of both its populations, so it takes itself out again. With π at
        # its least, rounding then costs a ten-thousandth of τ.
        half = 0.5 if states.pairs[s, 0] == states.pairs[s, 1] else 1.0
        terms[0, s] = (1 - tau) * states.real[s] - 2 * half * pi[s] * leaving[s]
        terms[1, s], terms[2, s] = half * pi[s], half * leaving[s]
        terms[3, s], terms[4, s] = pi[s], states.real[s]
    blocked = terms.reshape(5, blocks, QUAD)
    staying, entering, exiting = blocked[0], blocked[1], blocked[2]
    prior, ones = blocked[3], blocked[4]
    emitted, stored = emission.reshape(-1, blocks, QUAD), forward.reshape(-1, blocks, QUAD)
    summed, values = posterior.reshape(-1, blocks, QUAD), np.empty((blocks, QUAD))
    sums, scales = np.zeros((3, -(-len(states.state) // QUAD), QUAD)), np.ones(windows + 1)
    log_likelihood, moves, first = 0.0, 0.0, 0
    while first < windows:
        # Until the last pass every chromosome uses the same rows, which stay in the cache.
        stop, offset = first, 0 if whole else first
        _restart(values, prior, 1.0, sums)
        while stop == first or (stop < windows and not opens[stop]):
            factors, row = (ones if stop == first else staying, entering, exiting), stop - offset
            total = _step(
                values, factors, emitted[stop], scales[stop], sums, stored[row], summed[0], False
            )
            log_likelihood, stop = log_likelihood + np.log(total), stop + 1
            scales[stop] = 1 / total
        _restart(values, ones, scales[stop], sums)
        for w in range(stop - 1, first - 1, -1):
            factors, row = (ones if w == stop - 1 else staying, exiting, entering), w - offset
            stayed = _step(
                values, factors, emitted[w], scales[w], sums, stored[row], summed[w * whole], True
            )
            moves += (w < stop - 1) * (1 - (1 - tau) * stayed)
        first, scales[stop] = stop, 1
    return log_likelihood, moves


def fit(
    emission: FloatArray,
    opens: BoolArray,
    states: States,
    pi: FloatArray,
    tau: float,
    steps: int,
    learn_pi: bool,
    learn_tau: bool,
) -> tuple[FloatArray, float, FloatArray, FloatArray]:
    """π and τ after the paper's updates (appendix A), with the last forward and posterior.

    `emission` is float32 of shape (groups, states).
    """
    forward, gaps = np.empty(emission.shape), (~opens).sum()
    pi = np.maximum(pi, _LEAST_PRIOR) * states.real
    for _ in range(steps if learn_pi or learn_tau else 0):
        visits = np.zeros((1, len(pi)))
        _, moves = forward_backward(emission, opens, states, pi, tau, forward, visits)
        if learn_pi:  # Appendix equations 10 and 11
            pi = np.maximum(visits[0] / len(opens), _LEAST_PRIOR) * states.real
        if learn_tau and gaps:  # Appendix equation 12
            tau = min(max(moves / gaps, _TAU_BOUNDS[0]), _TAU_BOUNDS[1])
    posterior = np.zeros(emission.shape)
    forward_backward(emission, opens, states, pi, tau, forward, posterior)
    return pi, tau, forward, posterior


@kernel
def haplotype_posteriors(posterior: FloatArray, pairs: IntArray, best: IntArray) -> FloatArray:
    """Shape (2, groups, K), with each pair in the order that agrees most with the call `best`."""
    by_haplotype = np.zeros((2, len(posterior), pairs.max() + 1), np.float32)
    for w in range(len(posterior)):
        first, second = best[0, w], best[1, w]
        for s in range(np.uint64(len(pairs))):
            if posterior[w, s] > _NEGLIGIBLE:
                p, q = np.uint64(pairs[s, 0]), np.uint64(pairs[s, 1])
                lean = (pairs[s, 0] == first) + (pairs[s, 1] == second)
                lean -= (pairs[s, 1] == first) + (pairs[s, 0] == second)
                straight = np.float32(posterior[w, s] * (1 + np.sign(lean)) / 2)
                crossed = np.float32(posterior[w, s] * (1 - np.sign(lean)) / 2)
                by_haplotype[0, w, p] += straight
                by_haplotype[1, w, q] += straight
                by_haplotype[0, w, q] += crossed
                by_haplotype[1, w, p] += crossed
    return by_haplotype


@kernel
def viterbi(
    emission: FloatArray, opens: BoolArray, states: States, pi: FloatArray, tau: float
) -> IntArray:
    """The likeliest path of states (appendix equations 13 to 18)."""
    (windows, count), state = emission.shape, states.state
    leaving, score, best = _leaving(states, pi, tau), np.ones(count), np.empty(count)
    origin = np.empty((windows, count), np.uint32)
    for w in range(windows):
        leader = score.argmax()
        for s in range(count):
            best[s] = pi[s] if opens[w] else (1 - tau) * score[s] / score[leader]
            origin[w, s] = leader if opens[w] else s
        for kept in range(0 if opens[w] else len(state)):
            # The best two sources that hold `kept`: a state cannot move to itself.
            first = second = 0.0
            first_at = second_at = state[kept, 0]
            for s in state[kept]:
                offer = score[s] / score[leader] * leaving[s]
                if offer > first:
                    first, second, first_at, second_at = offer, first, s, first_at
                elif offer > second:
                    second, second_at = offer, s
            for s in state[kept]:
                offer, source = (second, second_at) if s == first_at else (first, first_at)
                if offer * pi[s] > best[s]:
                    best[s], origin[w, s] = offer * pi[s], source
        for s in range(count):
            score[s] = best[s] * emission[w, s]
    path = np.empty(windows, np.int64)
    path[-1] = score.argmax()
    for w in range(windows - 1, 0, -1):
        path[w - 1] = origin[w, path[w]]
    return path


@kernel
def sample_paths(
    forward: FloatArray,
    opens: BoolArray,
    states: States,
    pi: FloatArray,
    tau: float,
    uniform: FloatArray,
) -> UIntArray:
    """Appendix C: paths from the posterior, (groups, paths), one for each column of `uniform`."""
    (windows, count), pairs, state = forward.shape, states.pairs, states.state
    leaving, paths = _leaving(states, pi, tau), np.empty(uniform.shape, np.uint32)
    # The mass that moves to each state, and the group for which that was last worked out.
    moved, known_at = np.empty(count), np.full(count, -1)
    for w in range(windows - 1, -1, -1):
        here = forward[w]
        if w == windows - 1 or opens[w + 1]:
            total = here.sum()
            for path in range(uniform.shape[1]):
                left = uniform[w, path] * total
                for s in range(count):
                    if here[s] > 0 and left >= 0:
                        paths[w, path], left = s, left - here[s]
            continue
        for path in range(np.uint64(uniform.shape[1])):
            later = paths[w, path] = paths[w + 1, path]
            sides = 1 + (pairs[later, 0] != pairs[later, 1])
            if known_at[later] != w:
                total = 0.0
                for side in range(sides):
                    for s in state[pairs[later, side]]:
                        total += here[s] * leaving[s] if s != later else 0
                moved[later], known_at[later] = pi[later] * total, w
            stay = (1 - tau) * here[later]
            left = uniform[w, path] * (stay + moved[later]) - stay
            for side in range(sides if left > 0 else 0):
                for s in state[pairs[later, side]]:
                    if s != later and left > 0:
                        paths[w, path], left = s, left - pi[later] * here[s] * leaving[s]
    return paths


@kernel
def path_lengths(paths: UIntArray, pairs: IntArray, lengths: FloatArray) -> FloatArray:
    """How much of each of the `paths` is in each population, shape (paths, K)."""
    found = np.zeros((paths.shape[1], pairs.max() + 1))
    for w in range(len(paths)):
        for path in range(np.uint64(len(found))):
            for side in range(2):
                found[path, np.uint64(pairs[paths[w, path], side])] += lengths[w]
    return found
