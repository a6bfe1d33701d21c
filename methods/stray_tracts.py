"""Letting a haplotype briefly copy a population that is not its own."""

import numpy as np

from laibench.core.arrays import (
    BoolArray,
    FloatArray,
)
from laibench.methods.simd import lanes, splat
from laibench.runtime.jit import kernel

# The chances that a window copies any population: after one that did not, and after one that did.
_STRAY, _STAY_ASTRAY = np.float32(0.03), np.float32(0.3)
_LEAST_LOG_LIKELIHOOD = -30


@kernel
def _mixed_likelihoods(likelihood_lanes: FloatArray, opens_chromosome: BoolArray) -> FloatArray:
    """The product over both directions of a two-state filter's predictions."""
    result = np.ones_like(likelihood_lanes)
    likelihoods, product = lanes(likelihood_lanes), lanes(result)
    astray = lanes(np.empty_like(likelihood_lanes[0]))
    windows, _, count = likelihoods.shape
    for backwards in range(2):
        for step in range(windows):
            w = windows - 1 - step if backwards else step
            starts = step == 0 or opens_chromosome[w + backwards]
            for h in range(2):
                anywhere = splat(0)
                for k in range(count):
                    anywhere += likelihoods[w, h, k] * (1 / count)
                for k in range(count):
                    chance = splat(_STRAY) if starts else astray[h, k]
                    away = chance * anywhere
                    either = away + (1 - chance) * likelihoods[w, h, k]
                    product[w, h, k] *= either
                    astray[h, k] = _STRAY + (_STAY_ASTRAY - _STRAY) * away / either
    return result


def with_stray_tracts(log_likelihoods: FloatArray, opens_chromosome: BoolArray) -> FloatArray:
    """Log-likelihoods (windows, 2, K, LANES) if a haplotype may briefly copy any population.

    No panel holds all of a population's haplotypes. Without this, one that it lacks and another
    population has would be called as a tract.
    """
    likelihoods = np.exp(np.maximum(log_likelihoods, _LEAST_LOG_LIKELIHOOD))
    return np.asarray(np.log(_mixed_likelihoods(likelihoods, opens_chromosome)) / 2)
