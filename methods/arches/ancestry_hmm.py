"""The genome-wide HMM on unordered pairs of populations (equation 3), for one person.

State s is the pair `pairs[s]`. A move changes exactly one of the two ancestries, so it stays among
the states that hold one population, and a step costs O(K²). Sums over "the others" are built from
prefixes and suffixes, since subtracting a state from a total loses everything once π is sharp.
"""

import numpy as np

from laibench.core.arrays import Array, BoolArray, FloatArray, IntArray, UIntArray
from laibench.runtime.jit import kernel

_LEAST_PRIOR = 1e-12
_TAU_BOUNDS = (1e-9, 0.999)


def pair_states(count: int) -> tuple[IntArray, UIntArray]:
    """Each state's two populations (states, 2), and the state of each pair (K, K)."""
    pairs = np.column_stack(np.triu_indices(count))
    state = np.empty((count, count), np.uint32)
    state[pairs[:, 0], pairs[:, 1]] = state[pairs[:, 1], pairs[:, 0]] = np.arange(len(pairs))
    return pairs, state


@kernel
def _sum_over_neighbours(values: Array, state: Array, out: Array) -> None:
    """For each state, the sum of `values` over the states one move away."""
    out[:] = 0
    for kept in range(len(state)):
        before = after = 0.0
        for other in range(len(state)):
            rising, falling = state[kept, other], state[kept, len(state) - 1 - other]
            out[rising] += before
            out[falling] += after
            before += values[rising]
            after += values[falling]


@kernel
def forward_backward(
    emission: FloatArray,
    opens: BoolArray,
    state: UIntArray,
    pi: FloatArray,
    tau: float,
    forward: FloatArray,
    posterior: FloatArray,
) -> tuple[float, float]:
    """Fill `forward` and `posterior`. Returns the log-likelihood and the expected moves.

    These are appendix equations 2 to 5 and 6 to 9.
    """
    windows, states = emission.shape
    leaving, weighted, moved = np.empty(states), np.empty(states), np.empty(states)
    _sum_over_neighbours(pi, state, leaving)
    for s in range(states):
        leaving[s] = tau / leaving[s]
    mass = np.empty(windows)
    log_likelihood = moves = 0.0
    for w in range(windows):
        if opens[w]:
            for s in range(states):
                forward[w, s] = pi[s] * emission[w, s]
        else:
            for s in range(states):
                weighted[s] = forward[w - 1, s] * leaving[s]
            _sum_over_neighbours(weighted, state, moved)
            for s in range(states):
                forward[w, s] = ((1 - tau) * forward[w - 1, s] + pi[s] * moved[s]) * emission[w, s]
        total = 0.0
        for s in range(states):
            total += forward[w, s]
        for s in range(states):
            forward[w, s] /= total
        mass[w] = total
        log_likelihood += np.log(total)
    backward = np.empty(states)
    for w in range(windows - 1, -1, -1):
        if w == windows - 1 or opens[w + 1]:
            backward[:] = 1
        else:
            for s in range(states):
                backward[s] *= emission[w + 1, s] / mass[w + 1]
                weighted[s] = pi[s] * backward[s]
            _sum_over_neighbours(weighted, state, moved)
            for s in range(states):
                moves += forward[w, s] * leaving[s] * moved[s]
                backward[s] = (1 - tau) * backward[s] + leaving[s] * moved[s]
        for s in range(states):
            posterior[w, s] = forward[w, s] * backward[s]
    return log_likelihood, moves


def fit(
    emission: FloatArray,
    opens: BoolArray,
    state: UIntArray,
    pi: FloatArray,
    tau: float,
    steps: int,
    learn_pi: bool,
    learn_tau: bool,
) -> tuple[FloatArray, float, FloatArray, FloatArray]:
    """π and τ after the paper's updates (appendix A), with the last forward and posterior."""
    forward, posterior = np.empty_like(emission), np.empty_like(emission)
    gaps = (~opens).sum()
    _, moves = forward_backward(emission, opens, state, pi, tau, forward, posterior)
    for _ in range(steps if learn_pi or learn_tau else 0):
        if learn_pi:
            pi = np.maximum(posterior.mean(axis=0), _LEAST_PRIOR)  # Appendix equations 10 and 11
        if learn_tau and gaps:
            tau = min(max(moves / gaps, _TAU_BOUNDS[0]), _TAU_BOUNDS[1])  # Appendix equation 12
        _, moves = forward_backward(emission, opens, state, pi, tau, forward, posterior)
    return pi, tau, forward, posterior


@kernel
def viterbi(
    emission: FloatArray, opens: BoolArray, state: UIntArray, pi: FloatArray, tau: float
) -> IntArray:
    """The likeliest path of states (appendix equations 13 to 18)."""
    windows, states = emission.shape
    leaving, score, best = np.empty(states), np.ones(states), np.empty(states)
    _sum_over_neighbours(pi, state, leaving)
    origin = np.empty((windows, states), np.uint32)
    for w in range(windows):
        leader = score.argmax()
        for s in range(states):
            best[s] = pi[s] if opens[w] else (1 - tau) * score[s] / score[leader]
            origin[w, s] = leader if opens[w] else s
        for kept in range(0 if opens[w] else len(state)):
            # The best two sources that hold `kept`: a state cannot move to itself.
            first = second = 0.0
            first_at = second_at = state[kept, 0]
            for s in state[kept]:
                offer = tau * score[s] / score[leader] / leaving[s]
                if offer > first:
                    first, second, first_at, second_at = offer, first, s, first_at
                elif offer > second:
                    second, second_at = offer, s
            for s in state[kept]:
                offer, source = (second, second_at) if s == first_at else (first, first_at)
                if offer * pi[s] > best[s]:
                    best[s], origin[w, s] = offer * pi[s], source
        for s in range(states):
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
    pairs: IntArray,
    state: UIntArray,
    pi: FloatArray,
    tau: float,
    uniform: FloatArray,
) -> IntArray:
    """Appendix C: paths from the posterior, (windows, paths), one for each column of `uniform`."""
    windows, states = forward.shape
    leaving, weighted, moved = np.empty(states), np.empty(states), np.empty(states)
    _sum_over_neighbours(pi, state, leaving)
    paths = np.empty(uniform.shape, np.int64)
    for w in range(windows - 1, -1, -1):
        closes = w == windows - 1 or opens[w + 1]
        for s in range(states):
            weighted[s] = forward[w, s] * tau / leaving[s]
        _sum_over_neighbours(weighted, state, moved)
        for path in range(uniform.shape[1]):
            if closes:
                chosen, left = 0, uniform[w, path] - forward[w, 0]
                while left > 0 and chosen < states - 1:
                    chosen += 1
                    left -= forward[w, chosen]
            else:
                chosen = later = paths[w + 1, path]
                stay = (1 - tau) * forward[w, later]
                left = uniform[w, path] * (stay + pi[later] * moved[later]) - stay
                for side in range(1 + (pairs[later, 0] != pairs[later, 1]) if left > 0 else 0):
                    for s in state[pairs[later, side]]:
                        if s != later and left > 0:
                            chosen, left = int(s), left - pi[later] * weighted[s]
            paths[w, path] = chosen
    return paths
