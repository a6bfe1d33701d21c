"""How the local classifier errs: the emissions g of equation 4, fitted by EM (section 2.4)."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from laibench.core.arrays import Array, BoolArray, FloatArray, IntArray, normalised, sum_by
from laibench.runtime.jit import kernel

NO_CALL = -1
# A window at level n has about n tenths of its alleles missing.
MISSING_LEVELS = 10
_PSEUDO_COUNT = 0.5
_STEPS = 50


def masked(calls: IntArray, called: FloatArray) -> IntArray:
    """No calls where the share of `called` alleles was too low."""
    return np.where(called > 0, calls, NO_CALL).astype(np.int16)


@kernel
def _emitted(
    drawn: FloatArray, reset: FloatArray, calls: IntArray, level: IntArray
) -> tuple[FloatArray, FloatArray]:
    """From tables (levels, calls, K), and with people on the last axis, as the smoother wants."""
    (windows, _, people), count = calls.shape, drawn.shape[2]
    on_change = np.empty((windows, 2, count, people), np.float32)
    on_stay = np.empty((windows, 2, 2, count, people), np.float32)
    for w in range(windows):
        for h in range(2):
            for person in range(people):
                call, table = calls[w, h, person], level[w, h, person]
                for switched in range(2):
                    previous = NO_CALL if call == NO_CALL else calls[w - 1, h ^ switched, person]
                    repeats = np.float32(previous == call)
                    # g = μ(x|y) after a change of ancestry; otherwise ε μ(x|y) + (1 - ε) [x = x'].
                    for y in range(count):
                        mu, epsilon = drawn[table, call, y], reset[table, previous, y]
                        on_change[w, h, y, person] = mu
                        on_stay[w, switched, h, y, person] = epsilon * mu + (1 - epsilon) * repeats
    return on_change, on_stay


@dataclass(frozen=True)
class Emissions:
    """Both have shape (true population, called population), or are stacks of such tables.

    drawn: μ(x|y), the call after a reset. reset: ε(y,x), the chance of a reset after call x.
    """

    drawn: FloatArray
    reset: FloatArray

    @classmethod
    def fit(
        cls,
        calls: IntArray,
        truth: IntArray,
        opens_chromosome: BoolArray,
        count: int,
        autoregressive: bool,
    ) -> Self:
        """From held-out calls and the truth, both of shape (people, windows, 2).

        A changed call must be a reset. A repeated call is one with a chance that EM works out.
        """
        previous = np.roll(calls, 1, axis=1)
        follows = ~opens_chromosome[:, None] & (np.roll(truth, 1, axis=1) == truth)
        follows &= (previous != NO_CALL) & autoregressive

        def tally(where: BoolArray, call: IntArray) -> Array:
            where = where & (calls != NO_CALL)
            return sum_by(np.ones(where.sum()), (count, count), truth[where], call[where])

        repeats = tally(follows & (calls == previous), calls)
        changes_from = tally(follows & (calls != previous), previous)
        sure_draws = tally(~follows | (calls != previous), calls) + _PSEUDO_COUNT
        drawn, reset = normalised(sure_draws + repeats), np.full((count, count), 0.5)
        if not autoregressive:
            return cls(drawn, np.ones_like(reset))
        for _ in range(_STEPS):
            hidden = repeats * reset * drawn / (reset * drawn + 1 - reset)
            drawn = normalised(sure_draws + hidden)
            reset = (changes_from + hidden + 4 * _PSEUDO_COUNT) / (
                changes_from + repeats + 5 * _PSEUDO_COUNT
            )
        return cls(drawn, reset)

    def of(self, calls: IntArray, level: IntArray | int = 0) -> tuple[FloatArray, FloatArray]:
        """The function g, where ancestry changes and where it stays. NO_CALL says nothing.

        `level`, shaped as `calls`, picks among the tables that `by_missingness` made.
        """
        count = self.drawn.shape[-1]
        # NO_CALL indexes the added last row.
        drawn, reset = (
            np.pad(
                table.reshape(-1, count, count).swapaxes(1, 2),
                ((0, 0), (0, 1), (0, 0)),
                constant_values=1,
            ).astype(np.float32, order="C")
            for table in (self.drawn, self.reset)
        )
        calls, level = (
            np.ascontiguousarray(np.moveaxis(np.broadcast_to(each, calls.shape), 0, -1), np.int16)
            for each in (calls, level)
        )
        on_change, on_stay = _emitted(drawn, reset, calls, level)
        return np.moveaxis(on_change, -1, 0), np.moveaxis(on_stay, -1, 0)

    @classmethod
    def by_missingness(cls, fitted: Sequence[Self], called_shares: Sequence[float]) -> Self:
        """A table for each level, between those `fitted` at rising shares of called alleles."""
        levels = 1 - np.arange(MISSING_LEVELS + 1) / MISSING_LEVELS
        mix = np.column_stack(
            [np.interp(levels, called_shares, one) for one in np.eye(len(fitted))]
        )
        return cls(
            *(np.tensordot(mix, tables, 1) for tables in zip(*map(astuple, fitted), strict=True))
        )
