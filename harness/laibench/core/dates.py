"""Dates of admixture, from the likelihood of each rate at which ancestry is redrawn.

After one pulse g generations ago that rate is g - 1 a Morgan. A method misses short tracts and
invents others, so what it fits at each true date is learnt from bred people, as a `Clock`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import perm
from typing import Self

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, normalised
from laibench.core.records import record

# The rates at which likelihoods are computed, a window. At the last, windows are all but unlinked.
LOG_RATES = np.log(3e-4 * 2.5 ** np.arange(10))
# The dates at which a clock is calibrated.
KNOTS = np.array([1, 3, 10, 30, 100, 400])
# The rate a Morgan that stands in for none, since rates are on a log scale.
_LEAST_RATE = 0.3
# Dates below 1 count as 1, which gives the first generation a prior weight of its own.
_GENERATIONS = np.geomspace(0.7, KNOTS[-1], 160).clip(1)
_FINE_LOG_RATES = np.linspace(LOG_RATES[0], LOG_RATES[-1], 256)
_QUANTILES = np.array([0.5, 0.05, 0.95])
# Tracts must explain a person this much better than their absence does, in log-likelihood: a
# margin, and a multiple of what the unadmixed show.
_LEAST_CONTRAST, _CONTRAST_OVER_UNADMIXED = 3, 2
# With less than this a Morgan, the best rate follows the method's errors and not the date.
_LEAST_CONTRAST_A_MORGAN = 6
# An interval that reaches this far has no upper end that the data support.
_OLDEST = 300
# A cohort gets no date if its interval is wider than both of these: as a ratio, and in generations.
_WIDEST_RATIO, _WIDEST_GAP = 1.8, 2


def interpolated(log_likelihoods: FloatArray) -> Callable[..., FloatArray]:
    """A not-a-knot cubic spline through values at `LOG_RATES`, which lie on the last axis.

    It takes places within their range, and the order of a derivative. It equals scipy's
    `CubicSpline`, which takes longer to import than one person takes to call.
    """
    count, step = len(LOG_RATES), LOG_RATES[1] - LOG_RATES[0]
    one = np.eye(count)
    # The second derivative at each knot, as weights on the values. Knots are a unit apart.
    smoothness = one[:-2] + 4 * one[1:-1] + one[2:]
    differences = np.diff(one, 2, axis=0)
    bends = np.linalg.solve(
        np.vstack([smoothness, differences[[0, -1]]]), np.pad(6 * differences, ((0, 2), (0, 0)))
    )
    slopes = np.diff(one, axis=0) - (2 * bends[:-1] + bends[1:]) / 6
    powers = np.array([one[:-1], slopes, bends[:-1] / 2, np.diff(bends, axis=0) / 6])

    def spline(log_rates: FloatArray, order: int = 0) -> FloatArray:
        at = (log_rates - LOG_RATES[0]) / step
        piece = at.astype(int).clip(0, count - 2)
        weights = sum(
            perm(power, order) * powers[power, piece] * (at - piece)[:, None] ** (power - order)
            for power in range(order, 4)
        )
        return np.asarray(np.einsum("...k,rk->...r", log_likelihoods, weights / step**order))

    return spline


def contrasts(log_likelihoods: FloatArray) -> FloatArray:
    """How much better tracts explain each person than an even blend of their sources does."""
    return np.asarray(log_likelihoods.max(axis=-1) - log_likelihoods[..., -1])


def knot_weights(generations: FloatArray) -> FloatArray:
    """The weights that interpolate between `KNOTS` on a log scale, shape (dates, knots)."""
    at, knots = np.log(generations), np.log(KNOTS)
    return np.column_stack([np.interp(at, knots, one) for one in np.eye(len(KNOTS))])


def true_log_rates(generations: FloatArray, window_cm: float) -> FloatArray:
    return np.asarray(np.log((generations - 1 + _LEAST_RATE) * window_cm / 100))


@record
class Clock:
    """How a model's fitted rates stand to the true ones.

    bias, error: at each of `KNOTS`, the log of fitted over true rate, and the standard deviation
        of that which no number of people averages out.
    dispersion: how many times more people's fits vary than their likelihoods say.
    unadmixed_contrast: the mean of `contrasts` among unadmixed people, a window.
    """

    bias: FloatArray
    error: FloatArray
    dispersion: FloatArray
    unadmixed_contrast: FloatArray


@record
class DateEvidence:
    """What some people's genomes say about the date of their admixture.

    log_likelihoods: at each of `LOG_RATES`, shape (people, rates).
    windows, window_cm: the number and mean length of the windows that they come from.
    """

    log_likelihoods: FloatArray
    clock: Clock
    windows: int
    window_cm: float

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """The people of several batches that one model called on the same chromosomes."""
        everybody = np.concatenate([batch.log_likelihoods for batch in batches])
        return replace(batches[0], log_likelihoods=everybody)

    def without(self, people: BoolArray) -> Self:
        """With nothing known of these people."""
        return replace(self, log_likelihoods=np.where(people[:, None], 0, self.log_likelihoods))

    def _posterior_quantiles(self, log_likelihoods: FloatArray) -> FloatArray:
        """The median and interval for each row, under a prior that is flat in the log date."""
        clock, weights = self.clock, knot_weights(_GENERATIONS)
        fitted = true_log_rates(_GENERATIONS, self.window_cm) + weights @ clock.bias
        offsets = _FINE_LOG_RATES[:, None] - fitted.clip(LOG_RATES[0], LOG_RATES[-1])
        rate_given_date = normalised(np.exp(-((offsets / (weights @ clock.error)) ** 2) / 2), 0)
        fine = interpolated(log_likelihoods / clock.dispersion)(_FINE_LOG_RATES)
        likelihood = np.exp(fine - fine.max(axis=1, keepdims=True))
        # Not a matrix product, whose rounding depends on the other rows.
        posterior = normalised(np.einsum("pr,rg->pg", likelihood, rate_given_date) + 1e-300)
        below = posterior.cumsum(axis=1) - posterior / 2
        return np.array([np.interp(_QUANTILES, row, _GENERATIONS) for row in below])

    def _shows_tracts(self, contrast: FloatArray) -> BoolArray:
        unadmixed = self.clock.unadmixed_contrast * self.windows
        least = _LEAST_CONTRAST_A_MORGAN * self.windows * self.window_cm / 100
        clear = contrast > _LEAST_CONTRAST + _CONTRAST_OVER_UNADMIXED * unadmixed
        return np.asarray(clear & (contrast > least))

    def of_people(self) -> FloatArray:
        """Each person's generations, low and high, shape (people, 3).

        They are NaN for somebody who shows no clear tracts, or whose interval has no upper end.
        """
        dates = self._posterior_quantiles(self.log_likelihoods)
        dated = self._shows_tracts(contrasts(self.log_likelihoods)) & (dates[:, 2] < _OLDEST)
        return np.where(dated[:, None], dates, np.nan)

    def of_cohort(self) -> tuple[FloatArray | None, str]:
        """The generations, low and high of one pulse behind everybody, and any reason to reject it.

        Without clear tracts there is only a reason.
        """
        if not self._shows_tracts(contrasts(self.log_likelihoods).mean()):
            return None, (
                "the tracts are faint, or no clearer than in unadmixed people. Either there is "
                "little admixture, or it is too old or its sources too alike for these references"
            )
        date = self._posterior_quantiles(self.log_likelihoods.sum(axis=0, keepdims=True))[0]
        _, low, high = date
        if high >= _OLDEST:
            return date, f"the data say only that it was over {low:.0f} generations ago"
        if high > max(_WIDEST_RATIO * low, low + _WIDEST_GAP):
            return date, f"the data allow anything from {low:.0f} to {high:.0f} generations"
        return date, ""
