"""From posteriors over pairs of populations to calls, and their recalibration."""

import numpy as np

from laibench.core.arrays import Array, Arrays, FloatArray, IntArray, normalised, slices
from laibench.core.calls import Calls
from laibench.core.gaps import LEAST_CALLED
from laibench.genetics.pairs import ordered_like
from laibench.methods.bred_accuracy import bred_accuracy
from laibench.methods.dating import date_evidence, fit_clock
from laibench.methods.protocol import Layout
from laibench.methods.settings import HmmSettings
from laibench.runtime.jit import kernel

# Recalibration tries each of these powers on about this many posteriors, in bands of doubt.
_CALIBRATION_ROWS = 20_000
_TINY = np.float32(1e-12)
_LOG_POWERS = np.linspace(-1.8, 0.6, 25)
_BANDS = 4
# Older admixture is called far worse at the same doubt, and would set everybody's power.
_OLDEST_FOR_POWERS = 50
# Errors come in longer runs where alleles are missing. This keeps bred people calibrated there.
_MISSING_POWER = 0.15
_CELLS_IN_CACHE = 2**16


@kernel
def best_pairs(pairs: FloatArray) -> IntArray:
    """The likeliest unordered pair, in its likelier order: (windows, K, K) to (2, windows)."""
    best = np.zeros((2, len(pairs)), np.int16)
    for w in range(len(pairs)):
        most = -1.0
        for i in range(pairs.shape[1]):
            for j in range(i + 1):
                either = pairs[w, i, j] + (pairs[w, j, i] if i != j else 0)
                if either > most:
                    most = either
                    best[0, w], best[1, w] = (i, j) if pairs[w, i, j] > pairs[w, j, i] else (j, i)
    return best


@kernel
def aligned_posteriors(pairs: FloatArray, best: IntArray) -> FloatArray:
    """Each haplotype's posterior, shape (2, windows, K), with doubt about phase set aside.

    Each pair is put in the order that agrees most with the call, so a sure pair of unsure order
    gives two sure posteriors.
    """
    posteriors = np.zeros((2, len(pairs), pairs.shape[1]), np.float32)
    for w in range(len(pairs)):
        first, second = best[0, w], best[1, w]
        for i in range(pairs.shape[1]):
            straight_row, crossed_row = np.float32(0), np.float32(0)
            for j in range(pairs.shape[1]):
                is_crossed = (j == first) + (i == second) > (i == first) + (j == second)
                crossed = pairs[w, i, j] * np.float32(is_crossed)
                straight = pairs[w, i, j] - crossed
                straight_row, crossed_row = straight_row + straight, crossed_row + crossed
                posteriors[0, w, j] += crossed
                posteriors[1, w, j] += straight
            posteriors[0, w, i] += straight_row
            posteriors[1, w, i] += crossed_row
    return posteriors


def decode(pairs: FloatArray, by_pair: bool) -> tuple[IntArray, FloatArray]:
    """Calls (people, 2, windows) and posteriors (people, 2, windows, K) from pair posteriors.

    `by_pair` calls the likeliest pair; otherwise each haplotype is called from its own marginal.
    """
    if not by_pair:
        marginals = np.stack([pairs.sum(axis=3), pairs.sum(axis=2)], axis=1)
        return marginals.argmax(axis=-1).astype(np.int16), normalised(marginals.clip(0))
    people, windows, _, count = pairs.shape
    best = np.empty((people, 2, windows), np.int16)
    posteriors = np.empty((people, 2, windows, count), np.float32)
    # People lie side by side in memory, so they are parted a few windows at a time.
    for span in slices(windows, _CELLS_IN_CACHE // (people * count**2) + 1):
        run = np.ascontiguousarray(pairs[:, span], np.float32).reshape(-1, count, count)
        called = best_pairs(run)
        best[:, :, span] = called.reshape(2, people, -1).swapaxes(0, 1)
        aligned = aligned_posteriors(run, called)
        posteriors[:, :, span] = aligned.reshape(2, people, -1, count).swapaxes(0, 1)
    return best, normalised(posteriors.clip(0))


def _doubt(posteriors: FloatArray) -> FloatArray:
    """How unsure each person's calls are on average, on a log scale."""
    return np.asarray(np.log(1.001 - posteriors.max(axis=-1).mean(axis=(1, 2))))


def _raised(log_posteriors: FloatArray, power: FloatArray) -> FloatArray:
    return normalised(np.exp(log_posteriors * power.astype(np.float32)))


def fit_recalibration(best: IntArray, posteriors: FloatArray, truth: IntArray) -> FloatArray:
    """The powers that calibrate the posteriors of people with known `truth` (people, 2, windows).

    Sure and unsure people need different powers, so they are fitted in bands of doubt, by the
    Brier score with phase ignored. Returns shape (2, bands): each band's doubt and log power.
    """
    truth = ordered_like(truth, best)
    doubt, count = _doubt(posteriors), posteriors.shape[-1]
    bands = []
    for people in np.array_split(np.argsort(doubt, kind="stable"), _BANDS):
        step = truth[people].size * _BANDS // _CALIBRATION_ROWS + 1
        logs = np.log(posteriors[people].reshape(-1, count)[::step] + _TINY)
        is_true = truth[people].reshape(-1, 1)[::step] == np.arange(count)
        scores = [np.square(_raised(logs, power) - is_true).sum() for power in np.exp(_LOG_POWERS)]
        # Where nothing is ever wrong the scores tie, and the posteriors should stay as they are.
        scores += 1e-4 * len(logs) * np.abs(_LOG_POWERS)
        bands.append((doubt[people].mean(), _LOG_POWERS[np.argmin(scores)]))
    return np.array(bands).T


def recalibrated(
    posteriors: FloatArray, recalibration: FloatArray | None, called: FloatArray
) -> FloatArray:
    """Posteriors raised to each person's power, which is less where few alleles were `called`.

    That is the share of them, shape (people, windows, 2).
    """
    if recalibration is None:
        return posteriors
    power = np.exp(np.interp(_doubt(posteriors), *recalibration))[:, None, None]
    power = power * called.swapaxes(1, 2).astype(np.float32).clip(LEAST_CALLED) ** _MISSING_POWER
    return _raised(np.log(posteriors + _TINY), power[..., None])


def calibration_on_bred(
    layout: Layout, smoothed: tuple[Array, ...], truth: IntArray, held_out: Arrays, powers: bool
) -> Arrays:
    """What smoothed bred people teach: the model's accuracy, its clock and, if asked, `powers`.

    `smoothed` is as for `phased_calls`, and `truth` has shape (people, windows, 2).
    """
    best, posteriors, _, by_rate = smoothed
    truth = truth.swapaxes(1, 2)
    # Models of formats 1 to 3 did not record the generations.
    generations = held_out.get("generations", np.zeros((len(best), 1), int))[:, 0]
    usual, learnt = generations < _OLDEST_FOR_POWERS, {}
    if powers:
        learnt["recalibration"] = fit_recalibration(best[usual], posteriors[usual], truth[usual])
    if "generations" in held_out:
        learnt |= bred_accuracy(best, truth, generations, posteriors.shape[-1])
        learnt |= fit_clock(by_rate, generations, layout.windows)
    return learnt


def phased_calls(
    layout: Layout,
    samples: tuple[str, ...],
    smoothed: tuple[Array, ...],
    called: FloatArray,
    calibration: Arrays,
    settings: HmmSettings,
) -> Calls:
    """The pair HMM's results as `Calls`.

    `smoothed` holds the best calls, posteriors, rates of change and `rate_log_likelihoods`.
    `called` (people, windows, 2) is the share of the alleles that were there.
    """
    best, posteriors, rates, by_rate = smoothed
    return Calls(
        samples,
        layout.hierarchy,
        layout.windows,
        best,
        np.ones(len(samples), bool),
        recalibrated(posteriors, calibration.get("recalibration"), called),
        settings.threshold,
        switch_rates=rates,
        expected=posteriors if settings.proportions == "posterior" else None,
        dates=date_evidence(by_rate, calibration, layout.windows),
    )
