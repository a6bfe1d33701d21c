"""Phased output: which haplotype of a phased query holds which ancestry of the called pair."""

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray
from laibench.runtime.jit import kernel

# The log odds against a switch error between two groups of windows.
_SWITCH_COST = 1.5


def crossed_windows(best: IntArray, haplotype_evidence: FloatArray, opens: BoolArray) -> BoolArray:
    """Where a pair's order should be reversed, shape (people, windows), by Viterbi on two states.

    `best` has shape (people, 2, windows); `haplotype_evidence`, log-likelihoods, has shape
    (people, windows, 2, K).
    """
    orders = np.stack([best, best[:, ::-1]]).transpose(3, 1, 0, 2)  # window, person, order, side
    evidence = haplotype_evidence.transpose(1, 0, 2, 3)[:, :, None]
    fit = np.take_along_axis(evidence, orders[..., None], axis=-1)[..., 0].sum(axis=-1, dtype=float)
    kept = (np.roll(orders, 1, axis=0)[:, :, :, None] == orders[:, :, None]).sum(axis=-1)
    bonus = _SWITCH_COST * (kept > kept[..., ::-1]) * ~opens[:, None, None, None]
    return _likeliest_orders(np.ascontiguousarray(bonus, float), np.ascontiguousarray(fit, float))


@kernel
def _likeliest_orders(bonus: FloatArray, fit: FloatArray) -> BoolArray:
    """From `bonus` (windows, people, order before, order) and `fit` (windows, people, order)."""
    windows, people, _ = fit.shape
    crossed, origin = np.empty((people, windows), np.bool_), np.empty((windows, 2), np.int64)
    for person in range(people):
        scores = 0.0, 0.0
        for w in range(windows):
            offers = bonus[w, person]
            for order in range(2):
                origin[w, order] = scores[1] + offers[1, order] > scores[0] + offers[0, order]
            first, second = origin[w, 0], origin[w, 1]
            scores = (
                scores[first] + offers[first, 0] + fit[w, person, 0],
                scores[second] + offers[second, 1] + fit[w, person, 1],
            )
        order = int(scores[1] > scores[0])
        for w in range(windows - 1, -1, -1):
            crossed[person, w], order = order, origin[w, order]
    return crossed
