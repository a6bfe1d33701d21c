"""The pair HMM with switch errors (Ancestry Composition, section 2.2, equation 4), and its EM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from laibench.core.arrays import Array, BoolArray, FloatArray, IntArray, normalised, slices
from laibench.methods.pair_hmm_kernels import ENTERS, LEAVES, STARTS, STAYS, backward, forward
from laibench.methods.simd import LANES, empty_lanes
from laibench.runtime.parallel import parallel_map

# These keep every pair of populations within float32's range.
LEAST_PRIOR = 1e-5
_LEAVE_BOUNDS = (1e-5, 0.9)
_SWITCH_BOUNDS = (1e-4, 0.5)


@dataclass(frozen=True)
class Transitions:
    """One row a person or pool.

    prior (μ): the ancestry drawn after a recombination, shape (rows, K).
    leave (θ): the chance of a recombination between windows, shape (rows, K).
    switch (σ): the chance of a switch error between windows, shape (rows,).
    """

    prior: FloatArray
    leave: Array
    switch: FloatArray

    @classmethod
    def uniform(cls, rows: int, populations: int, leave: float, switch: float) -> Self:
        shape = rows, populations
        return cls(np.full(shape, 1 / populations), np.full(shape, leave), np.full(rows, switch))

    def take(self, rows: IntArray) -> Self:
        return type(self)(self.prior[rows], self.leave[rows], self.switch[rows])

    @property
    def stationary(self) -> FloatArray:
        """π, which is proportional to μ / θ."""
        return normalised(self.prior / self.leave)

    @property
    def change_rates(self) -> FloatArray:
        """Each row's chance that a haplotype's ancestry changes between windows."""
        return np.asarray((self.stationary * self.leave * (1 - self.prior)).sum(axis=1))


@dataclass(frozen=True)
class Expectations:
    """Sufficient statistics by row: `counts` (rows, 4, K), switches, and the steps they span."""

    counts: FloatArray
    switches: FloatArray
    steps: Array
    log_likelihood: FloatArray

    def summed(self, group: IntArray) -> Self:
        member = (group == np.arange(group.max() + 1)[:, None]).astype(float)
        fields = self.counts, self.switches, self.steps, self.log_likelihood
        return type(self)(*(np.tensordot(member, field, 1) for field in fields))


def people_last(values: FloatArray) -> FloatArray:
    """As contiguous float32, with the first axis moved to the end."""
    return np.ascontiguousarray(np.moveaxis(values, 0, -1), np.float32)


def in_lanes(values: FloatArray) -> FloatArray:
    """People moved to the last axis and padded to LANES, as the kernel wants them."""
    out = empty_lanes(*values.shape[1:])
    out[..., : len(values)] = np.moveaxis(values, 0, -1)
    out[..., len(values) :] = values[-1][..., None]
    return out


class Smoother:
    """Up to LANES people's emissions, ready for repeated passes.

    on_change (people, windows, 2, K): a haplotype's emission where its ancestry changes.
    on_stay (people, windows, 2 switch states, 2, K): where it does not. By default, the same.
    """

    def __init__(
        self, opens_chromosome: BoolArray, on_change: FloatArray, on_stay: FloatArray | None = None
    ) -> None:
        self.people, windows, _, self.populations = on_change.shape
        self._opens = opens_chromosome
        self._on_change = in_lanes(on_change)
        self._on_stay = self._on_change[:, None] if on_stay is None else in_lanes(on_stay)
        self._pairs = empty_lanes(windows, self.populations, self.populations)
        self._sums = empty_lanes(windows, 2, self.populations)

    def _arguments(
        self, transitions: Transitions
    ) -> tuple[Array, Array, Array, Array, Array, Array]:
        return (
            self._on_change,
            self._on_stay,
            self._opens,
            in_lanes(transitions.prior),
            in_lanes(transitions.leave),
            in_lanes(transitions.switch[:, None]),
        )

    def log_likelihoods(self, transitions: Transitions) -> FloatArray:
        """Shape (people, chromosomes), by a forward pass that leaves the posterior as it is."""
        rings = empty_lanes(2, self.populations, self.populations), self._sums[:2]
        by_window = np.log(forward(*self._arguments(transitions), *rings), dtype=float)
        return np.add.reduceat(by_window, np.flatnonzero(self._opens)).T[: self.people]

    def _both_ways(self, transitions: Transitions, counting: bool) -> tuple[Array, Array, Array]:
        arguments = *self._arguments(transitions), self._pairs, self._sums
        likelihoods = forward(*arguments)
        counts, switches = backward(*arguments, likelihoods, counting)
        return np.log(likelihoods, dtype=float).sum(axis=0)[: self.people], counts, switches

    def smooth(self, transitions: Transitions) -> FloatArray:
        """Work out the posterior, and return each person's log-likelihood."""
        return self._both_ways(transitions, False)[0]

    def expect(self, transitions: Transitions) -> Expectations:
        """As `smooth`, with the counts that EM needs, which cost a third more."""
        log_likelihood, counts, switches = self._both_ways(transitions, True)
        return Expectations(
            np.moveaxis(counts, -1, 0)[: self.people].astype(float).clip(0),
            switches[0, : self.people].astype(float),
            np.full(self.people, (~self._opens).sum()),
            log_likelihood,
        )

    @property
    def pairs(self) -> FloatArray:
        """The last pass's posterior, shape (people, windows, K, K)."""
        return np.moveaxis(self._pairs, -1, 0)[: self.people]

    @property
    def marginals(self) -> FloatArray:
        """Each haplotype's posterior in the last pass, shape (people, windows, 2, K)."""
        # Products, since numpy's sums are slow over so short an inner axis.
        ones, pairs = np.ones(self.populations, np.float32), self._pairs
        second = ones @ pairs.reshape(len(pairs), self.populations, -1)
        both = np.stack([ones @ pairs, second.reshape(len(pairs), -1, LANES)], axis=1)
        return np.moveaxis(both, -1, 0)[: self.people]

    def fit(self, start: Transitions, steps: int, shared_leave: bool) -> Transitions:
        """EM for each person."""
        for _ in range(steps):
            start = maximise(self.expect(start), start, shared_leave)
        return start


def maximise(expected: Expectations, current: Transitions, shared_leave: bool) -> Transitions:
    """An M-step that never lowers the likelihood.

    Chromosomes start from π ∝ μ/θ, whose normaliser has no closed-form maximum. Its tangent
    bounds it, and θ and then μ maximise that bound. With one θ for all, π is simply μ.
    """
    starts, stays, leaves, enters = (
        expected.counts[:, at] for at in (STARTS, STAYS, LEAVES, ENTERS)
    )
    switch = (expected.switches / np.maximum(expected.steps, 1)).clip(*_SWITCH_BOUNDS)
    drawn = enters + starts
    if shared_leave:
        rate = leaves.sum(axis=1) / np.maximum((leaves + stays).sum(axis=1), 1e-9)
        leave = np.broadcast_to(rate[:, None], leaves.shape).clip(*_LEAVE_BOUNDS)
    else:
        slope = starts.sum(axis=1, keepdims=True) / (current.prior / current.leave).sum(1)[:, None]
        # The root in (0, 1) of (leaves - starts) / θ - stays / (1 - θ) + slope * μ / θ² = 0.
        net, pull = leaves - starts, slope * current.prior
        root = np.sqrt((net - pull) ** 2 + 4 * (net + stays) * pull + 1e-300)
        leave = (2 * pull / np.maximum(root - net + pull, 1e-300)).clip(*_LEAVE_BOUNDS)
        drawn = drawn / (enters.sum(axis=1, keepdims=True) + slope / leave)
    return Transitions(normalised(normalised(drawn).clip(LEAST_PRIOR)), leave, switch)


def in_batches(function: Callable[[slice], tuple[Array, ...]], people: int) -> tuple[Array, ...]:
    """`function` of each run of LANES people, with each of its results joined up."""
    return tuple(
        map(np.concatenate, zip(*parallel_map(function, slices(people, LANES)), strict=True))
    )
