"""From a painting to scores: log-likelihoods that the pair HMM can multiply.

Features have the shape (features, windows, 2, K, LANES): a person in each lane, as the HMM holds
them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from laibench.core.arrays import Arrays, BoolArray, FloatArray
from laibench.methods.copying_kernels import subtract_greatest
from laibench.methods.pair_hmm import in_lanes
from laibench.methods.simd import LANES, lanes, splat
from laibench.methods.stray_tracts import with_stray_tracts
from laibench.runtime.jit import kernel

# No window rules a population out altogether, and products of emissions stay within float32.
_LEAST_LOG_EMISSION = -18
# The features are those of these that the evidence holds, in this order.
_FILTERS = ("quick", "slow")
SLOW = _FILTERS.index("slow")


def emissions(scores: FloatArray, tempering: float) -> FloatArray:
    """Likelihoods from scores in the shape of one feature, whose greatest is zero."""
    logs = scores * np.float32(tempering)
    return np.asarray(np.exp(np.maximum(logs, _LEAST_LOG_EMISSION, out=logs), out=logs))


def features_of(evidence: Arrays, people: slice, opens: BoolArray) -> FloatArray:
    """The features of up to LANES people, each centred over the populations."""
    filters = [in_lanes(evidence[key][people]) for key in _FILTERS if key in evidence]
    features = [with_stray_tracts(logs, opens) for logs in filters]
    if "discriminant" in evidence:
        features.append(in_lanes(evidence["discriminant"][people]))
    stacked = np.stack(features)
    stacked -= np.full((1, stacked.shape[3]), 1 / stacked.shape[3], np.float32) @ stacked
    return stacked


def copying_feature(features: FloatArray) -> FloatArray:
    """What the cross terms act on."""
    return np.asarray(features[: len(_FILTERS)].sum(axis=0))


@kernel
def _combined(
    feature_lanes: FloatArray, copying_lanes: FloatArray, weights: FloatArray, cross: FloatArray,
    bias: FloatArray,
) -> FloatArray:  # fmt: skip
    result, count = np.empty_like(copying_lanes), len(bias)
    features = lanes(feature_lanes.reshape(len(weights), -1, count, LANES))
    copying = lanes(copying_lanes.reshape(-1, count, LANES))
    scores = lanes(result.reshape(-1, count, LANES))
    for row in range(len(scores)):
        for k in range(count):
            score = splat(bias[k])
            for number in range(len(weights)):
                score += weights[number] * features[number, row, k]
            scores[row, k] = score
        for other in range(count):
            value = copying[row, other]
            for k in range(count):
                scores[row, k] += cross[other, k] * value
    return result


def whitening(products: FloatArray, damping: float) -> FloatArray:
    """Axes along which variables with these mean products have about unit variance."""
    variances, axes = np.linalg.eigh(products)
    return np.asarray(axes / np.sqrt(variances.clip(0) + damping * variances.mean() + 1e-12))


@dataclass(frozen=True)
class Scorer:
    """score = weights · features + copying feature @ cross + bias."""

    weights: FloatArray
    cross: FloatArray
    bias: FloatArray

    def stored(self, prefix: str) -> Arrays:
        """As entries of a model's calibration."""
        return {f"{prefix}_{key}": values for key, values in vars(self).items()}

    @classmethod
    def restored(cls, calibration: Arrays, prefix: str) -> Self:
        """The reverse of `stored`."""
        return cls(*(calibration[f"{prefix}_{key}"] for key in ("weights", "cross", "bias")))

    def combine(self, features: FloatArray, copying: FloatArray) -> FloatArray:
        """Scores in the shape of one feature, given the `copying_feature` too."""
        return _combined(features, copying, self.weights, self.cross, self.bias)

    def scores(self, features: FloatArray, called: FloatArray, contrast: float = 1) -> FloatArray:
        """As `combine`, less the greatest, where the shares `called` of alleles are known.

        `called` has shape (people, windows, 2). The two haplotypes' difference is multiplied by
        `contrast`.
        """
        scores = self.combine(features, copying_feature(features))
        if called.min() < 1:
            shares = in_lanes(called)[:, :, None]
            # The bias offsets evidence that shrinks with the alleles called, and would else rule.
            scores += (np.sqrt(shares) - 1) * self.bias[:, None]
            scores *= shares > 0
        if contrast != 1:
            scores += np.float32((contrast - 1) / 2) * (scores - scores[:, ::-1])
        subtract_greatest(scores)
        return scores
