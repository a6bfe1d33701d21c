"""From copied shares to log-likelihoods that the pair HMM can multiply.

A shared haplotype spans several windows, so plain shares count it several times. The scorer is
linear, and is fitted through the HMM itself as a conditional random field on bred people. It thus
learns to discount what the neighbouring windows have already said.
"""

from dataclasses import dataclass

import numpy as np

from laibench.core.arrays import Array, Arrays, normalised, sum_by
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.pair_hmm import Smoother, Transitions, in_batches

_SHARPENING = 2.2
_FLOOR = np.float32(1e-3)
_LEAST_LOG_EMISSION = -18
_RIDGE = 0.05
_STEPS = 30
# The scale of the bias and cross terms against the whitened features, which speeds the search.
_MINOR = 0.3
_LAGS = (1, 2, 4)


def emissions(scores: Array) -> Array:
    return np.asarray(
        np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), _LEAST_LOG_EMISSION))
    )


def _copying_profiles(shares: Array, truth: Array) -> Array:
    """How much each true population copies from each, sharpened. Rows and columns average 1."""
    count = shares.shape[-1]
    mean_shares = shares.mean(axis=3, dtype=np.float32).reshape(-1, count)
    totals = np.column_stack([sum_by(column, (count,), truth.ravel()) for column in mean_shares.T])
    # The prior stands in for a population that no bred person drew.
    profiles = normalised(totals + np.eye(count) + 1 / count) ** _SHARPENING
    for _ in range(50):
        profiles = normalised(normalised(profiles, axis=0))
    return np.asarray(count * profiles, np.float32)


def _features(evidence: Arrays, profiles: Array, opens: Array) -> Array:
    """Shape (features, people, windows, 2, K): the haplotype's own log-likelihoods, the other
    haplotype's, and the mean of both at each lag."""
    own = np.log(evidence["shares"].astype(np.float32) @ profiles.T + _FLOOR).mean(axis=3)
    own -= own.mean(axis=-1, keepdims=True)
    both = np.broadcast_to(own.mean(axis=2, keepdims=True), own.shape)
    chromosome, window = np.cumsum(opens), np.arange(len(opens))

    def shifted(step: int) -> Array:
        """A window whose neighbour is off the chromosome stands in for it."""
        other = (window + step).clip(0, len(window) - 1)
        return both[:, np.where(chromosome[other] == chromosome, other, window)]

    return np.stack([own, own[:, :, ::-1], *((shifted(lag) + shifted(-lag)) / 2 for lag in _LAGS)])


def _whitening(rows: Array, damping: float) -> Array:
    variances, axes = np.linalg.eigh(rows.T @ rows / np.float64(len(rows)))
    return np.asarray(axes / np.sqrt(variances.clip(0) + damping * variances.mean() + 1e-12))


def _true_transitions(truth: Array, count: int) -> Transitions:
    """Each bred person's own rate of change, with no help on which populations they hold.

    σ is one half, so the order of a pair is left out of the fit.
    """
    before, after = truth[:, :-1], truth[:, 1:]
    changes = np.minimum((before != after).sum(axis=2), (before != after[..., ::-1]).sum(axis=2))
    leave = (changes.sum(axis=1) / 2 / truth.shape[1] / (1 - 1 / count) + 0.001).clip(0, 0.5)
    flat = Transitions.uniform(len(truth), count, 0, 0.5)
    return Transitions(flat.prior, flat.leave + leave[:, None], flat.switch)


@dataclass(frozen=True)
class Scorer:
    """score = weights · features + own features @ cross + bias."""

    profiles: Array
    weights: Array
    cross: Array
    bias: Array

    def _combine(self, features: Array) -> Array:
        own = features[0].reshape(-1, len(self.bias))
        mixed = (own @ self.cross + self.bias).reshape(features.shape[1:])
        return np.asarray(np.tensordot(self.weights, features, 1) + mixed)

    def scores(self, evidence: Arrays, opens: Array) -> Array:
        """Shape (people, windows, 2, K). A window with nothing called says nothing."""
        scores = self._combine(_features(evidence, self.profiles, opens))
        return np.asarray(scores * (evidence["called"] > 0)[..., None])

    @classmethod
    def fit(
        cls, evidence: Arrays, truth: Array, opens: Array, settings: PainterSettings
    ) -> "Scorer":
        """Maximise the likelihood of the true pairs, of shape (people, windows, 2)."""
        from scipy.optimize import minimize  # Only training pays for this import.

        profiles = _copying_profiles(evidence["shares"], truth)
        count, features = len(profiles), _features(evidence, profiles, opens)
        used = len(features) if settings.neighbours else 1
        own = features[0].reshape(-1, count)
        weight_axes = np.zeros((len(features), used))
        weight_axes[:used] = _whitening(features[:used].reshape(used, -1).T, 1e-6)
        cross_axes = _MINOR * _whitening(own, 0.01) * settings.cross_terms
        transitions, is_true = _true_transitions(truth, count), truth[..., None] == np.arange(count)

        def unpacked(values: Array) -> "Scorer":
            weights, bias, cross = np.split(values, [used, used + count])
            parts = weight_axes @ weights, cross_axes @ cross.reshape(count, count), _MINOR * bias
            return cls(profiles, *(part.astype(np.float32) for part in parts))

        def loss_and_gradient(values: Array) -> tuple[float, Array]:
            scorer = unpacked(values)

            def errors_of(people: slice) -> tuple[Array, ...]:
                scores = scorer._combine(features[:, people])
                smoother = Smoother(opens, emissions(scores))
                expected = smoother.expect(transitions.take(np.arange(people.start, people.stop)))
                total = expected.log_likelihood + scores.max(axis=-1).sum(axis=(1, 2), dtype=float)
                straight, crossed = (
                    np.take_along_axis(scores, pair[..., None], axis=-1).sum(axis=(2, 3))
                    for pair in (truth[people], truth[people, :, ::-1])
                )
                either = np.logaddexp(straight, crossed)
                in_order = np.exp(straight - either)[..., None, None]
                wanted = in_order * is_true[people] + (1 - in_order) * is_true[people, :, ::-1]
                return total - either.sum(axis=1, dtype=float), smoother.marginals - wanted

            losses, errors = in_batches(errors_of, len(truth))
            errors, cross = errors.reshape(-1, count), values[used + count :]
            gradient = np.concatenate(
                [
                    weight_axes.T @ (features.reshape(len(features), -1) @ errors.ravel()),
                    _MINOR * errors.sum(axis=0, dtype=float),
                    (cross_axes.T @ (own.T @ errors)).ravel(),
                ]
            )
            scale = 10 / truth[..., 0].size
            gradient = scale * gradient + _RIDGE * np.pad(cross, (used + count, 0))
            return scale * losses.sum() + _RIDGE * cross @ cross / 2, gradient

        start = np.zeros(used + count + count**2)
        start[:used] = np.linalg.solve(weight_axes[:used], np.eye(used)[0])
        best = minimize(
            loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}
        )
        return unpacked(best.x)
