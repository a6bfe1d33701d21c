"""From copied shares to log-likelihoods that the pair HMM can multiply.

A shared haplotype spans several windows, so plain shares count it several times. The scorer is
linear, and is fitted through the HMM itself as a conditional random field on bred people. It thus
learns to discount what the neighbouring windows have already said.
"""

from dataclasses import dataclass

import numpy as np

from laibench.core.arrays import Arrays, BoolArray, FloatArray, IntArray, normalised, slices, sum_by
from laibench.genetics.pairs import changes_between
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.pair_hmm import Smoother, Transitions
from laibench.methods.simd import LANES
from laibench.runtime.parallel import parallel_map

# A mean copying profile is flatter than any one haplotype's, so it is raised to this power.
_SHARPENING, _BALANCING_ROUNDS = 2.2, 50
# No window rules a population out altogether, and products of emissions stay within float32.
_FLOOR, _LEAST_LOG_EMISSION = np.float32(1e-3), -18
# The penalty on the cross terms, against the loss of ten windows, and the optimiser's steps.
_RIDGE, _STEPS = 0.05, 20
# The scale of the bias and cross terms against the whitened features, which speeds the search.
_MINOR = 0.3
# How many windows away the neighbours lie whose evidence the scorer sees.
_LAGS, _DISCRIMINANT_LAGS = (1, 2, 4), (2,)


def emissions(scores: FloatArray) -> FloatArray:
    return np.asarray(
        np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), _LEAST_LOG_EMISSION))
    )


def _copying_profiles(shares: FloatArray, truth: IntArray) -> FloatArray:
    """How much each true population copies from each, sharpened. Rows and columns average 1."""
    count = shares.shape[-1]
    mean_shares = shares.mean(axis=3, dtype=np.float32).reshape(-1, count)
    totals = np.column_stack([sum_by(column, (count,), truth.ravel()) for column in mean_shares.T])
    # The prior stands in for a population that no bred person drew.
    profiles = normalised(totals + np.eye(count) + 1 / count) ** _SHARPENING
    for _ in range(_BALANCING_ROUNDS):
        profiles = normalised(normalised(profiles, axis=0))
    return np.asarray(count * profiles, np.float32)


def _people_last(values: FloatArray) -> FloatArray:
    return np.ascontiguousarray(np.moveaxis(values, 0, -1), np.float32)


def _with_neighbours(own: FloatArray, opens: BoolArray, lags: tuple[int, ...]) -> list[FloatArray]:
    """A haplotype's log-likelihoods, the other haplotype's, and the mean of both at each lag."""
    own = own - own.mean(axis=2, keepdims=True)
    both = np.broadcast_to(own.mean(axis=1, keepdims=True), own.shape)
    chromosome, window = np.cumsum(opens), np.arange(len(opens))

    def shifted(step: int) -> FloatArray:
        """Past the end of a chromosome, a window is its own neighbour."""
        other = (window + step).clip(0, len(window) - 1)
        return both[np.where(chromosome[other] == chromosome, other, window)]

    return [own, own[:, ::-1], *((shifted(lag) + shifted(-lag)) / 2 for lag in lags)]


def _features(
    evidence: Arrays, people: slice, profiles: FloatArray, opens: BoolArray
) -> FloatArray:
    """Those from copying, then any from the discriminant.

    The shape is (features, windows, 2, K, people): with people last, as the HMM holds them, sums
    over populations vectorise.
    """
    copied = np.log(profiles @ _people_last(evidence["shares"][people]) + _FLOOR).mean(axis=2)
    features = _with_neighbours(copied, opens, _LAGS)
    if "discriminant" in evidence:
        linear = _people_last(evidence["discriminant"][people])
        features += _with_neighbours(linear, opens, _DISCRIMINANT_LAGS)
    return np.stack(features)


def _whitening(products: FloatArray, damping: float) -> FloatArray:
    variances, axes = np.linalg.eigh(products)
    return np.asarray(axes / np.sqrt(variances.clip(0) + damping * variances.mean() + 1e-12))


def _by_population(left: FloatArray, right: FloatArray) -> FloatArray:
    """The (K, K) sums of products of two arrays of shape (windows, 2, K, people)."""
    return np.asarray(np.tensordot(left, right, ([0, 1, 3], [0, 1, 3])), float)


@dataclass(frozen=True)
class _TrainingBatch:
    """A batch of bred people. `is_true` has the shape of one feature."""

    features: FloatArray
    is_true: FloatArray
    transitions: Transitions
    opens: BoolArray

    def loss_and_errors(self, scores: FloatArray) -> tuple[float, FloatArray]:
        """Minus the log-likelihood of the true pairs in either order, and its gradient."""
        scores = scores - scores.max(axis=2, keepdims=True)
        smoother = Smoother(self.opens, emissions(np.moveaxis(scores, -1, 0)))
        total = smoother.expect(self.transitions).log_likelihood.sum()
        straight, crossed = self.is_true, self.is_true[:, ::-1]
        fits = [(scores * order).sum(axis=(1, 2), keepdims=True) for order in (straight, crossed)]
        either = np.logaddexp(*fits)
        wanted = crossed + np.exp(fits[0] - either) * (straight - crossed)
        return total - either.sum(dtype=float), np.moveaxis(smoother.marginals, 0, -1) - wanted


def _true_transitions(truth: IntArray, count: int) -> Transitions:
    """Each bred person's true rate of change, with equal priors on the populations.

    σ is one half, so the order of a pair is left out of the fit.
    """
    changes = changes_between(truth[:, :-1], truth[:, 1:], axis=2)
    leave = (changes.sum(axis=1) / 2 / truth.shape[1] / (1 - 1 / count) + 0.001).clip(0, 0.5)
    flat = Transitions.uniform(len(truth), count, 0, 0.5)
    return Transitions(flat.prior, flat.leave + leave[:, None], flat.switch)


@dataclass(frozen=True)
class Scorer:
    """score = weights · features + own features @ cross + bias."""

    profiles: FloatArray
    weights: FloatArray
    cross: FloatArray
    bias: FloatArray

    def _combine(self, features: FloatArray) -> FloatArray:
        mixed = self.cross.T @ features[0] + self.bias[:, None]
        return np.asarray(np.tensordot(self.weights, features, 1) + mixed)

    def scores(self, evidence: Arrays, people: slice, opens: BoolArray) -> FloatArray:
        """Shape (people, windows, 2, K). A window with nothing called says nothing."""
        scores = np.moveaxis(
            self._combine(_features(evidence, people, self.profiles, opens)), -1, 0
        )
        called = evidence["called"][people][..., None].astype(np.float32)
        if called.min() < 1:
            # The bias offsets evidence that shrinks with the alleles called, and would else rule.
            scores += (np.sqrt(called) - 1) * self.bias
            scores *= called > 0
        return scores

    @classmethod
    def fit(
        cls, evidence: Arrays, truth: IntArray, opens: BoolArray, settings: PainterSettings
    ) -> "Scorer":
        """Maximise the likelihood of the true pairs, of shape (people, windows, 2)."""
        from scipy.optimize import minimize  # Only training pays for this import.

        profiles = _copying_profiles(evidence["shares"], truth)
        count = len(profiles)
        batches = [
            _TrainingBatch(
                _features(evidence, people, profiles, opens),
                np.equal.outer(truth[people], np.arange(count))
                .transpose(1, 2, 3, 0)
                .astype("f4", "C"),
                _true_transitions(truth[people], count),
                opens,
            )
            for people in slices(len(truth), LANES)
        ]
        flat = [batch.features.reshape(len(batch.features), -1) for batch in batches]
        chosen = slice(None, None, 1 if settings.neighbours else 2 + len(_LAGS))
        products = np.sum([rows[chosen] @ rows[chosen].T for rows in flat], axis=0, dtype=float)
        used = len(products)
        weight_axes = np.zeros((len(flat[0]), used))
        weight_axes[chosen] = _whitening(products / truth.size / count, 1e-6)
        products = np.sum([_by_population(*[batch.features[0]] * 2) for batch in batches], axis=0)
        cross_axes = _MINOR * _whitening(products / truth.size, 0.01) * settings.cross_terms

        def unpacked(values: FloatArray) -> "Scorer":
            weights, bias, cross = np.split(values, [used, used + count])
            parts = weight_axes @ weights, cross_axes @ cross.reshape(count, count), _MINOR * bias
            return cls(profiles, *(part.astype(np.float32) for part in parts))

        def loss_and_gradient(values: FloatArray) -> tuple[float, FloatArray]:
            scorer = unpacked(values)

            def on_batch(batch: _TrainingBatch) -> FloatArray:
                loss, errors = batch.loss_and_errors(scorer._combine(batch.features))
                return np.concatenate(
                    [
                        [loss],
                        weight_axes.T
                        @ (batch.features.reshape(len(weight_axes), -1) @ errors.ravel()),
                        _MINOR * errors.sum(axis=(0, 1)).sum(axis=1),
                        (cross_axes.T @ _by_population(batch.features[0], errors)).ravel(),
                    ]
                )

            mean = np.sum(parallel_map(on_batch, batches), axis=0) * 10 / truth[..., 0].size
            cross = np.pad(values[used + count :], (used + count, 0))
            return mean[0] + _RIDGE * cross @ cross / 2, mean[1:] + _RIDGE * cross

        start = np.zeros(used + count + count**2)
        start[:used] = np.linalg.solve(weight_axes[chosen], np.eye(used)[0])
        best = minimize(
            loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}
        )
        return unpacked(best.x)
