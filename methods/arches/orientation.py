"""Phased output: which haplotype of a phased query holds which ancestry of the called pair."""

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray

# The log odds against a switch error between two groups of windows.
_SWITCH_COST = 1.5


def crossed_windows(best: IntArray, haplotype_evidence: FloatArray, opens: BoolArray) -> BoolArray:
    """Where a pair's order should be reversed, shape (people, windows), by Viterbi on two states.

    `best` has shape (people, 2, windows); `haplotype_evidence`, log-likelihoods, has shape
    (people, windows, 2, K).
    """
    orders = np.stack([best, best[:, ::-1]]).transpose(3, 1, 0, 2)  # window, person, order, side
    evidence = haplotype_evidence.astype(np.float32).transpose(1, 0, 2, 3)[:, :, None]
    fit = np.take_along_axis(evidence, orders[..., None], axis=-1)[..., 0].sum(axis=-1)
    kept = (np.roll(orders, 1, axis=0)[:, :, :, None] == orders[:, :, None]).sum(axis=-1)
    bonus = _SWITCH_COST * (kept > kept[..., ::-1]) * ~opens[:, None, None, None]
    score, origins = np.zeros(fit.shape[1:]), []
    for window_bonus, window_fit in zip(bonus, fit, strict=True):
        offers = score[:, :, None] + window_bonus
        origins.append(offers.argmax(axis=1))
        score = offers.max(axis=1) + window_fit
    path = [score.argmax(axis=1)]
    for origin in origins[:0:-1]:
        path.append(origin[np.arange(len(origin)), path[-1]])
    return np.asarray(np.array(path[::-1]).T == 1)
