"""A chromosome's SVMs as a model keeps them. Their weights are small whole numbers, which pack."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from laibench.core.arrays import Arrays, FloatArray, IntArray, sum_by
from laibench.core.windows import Windows
from laibench.methods.composition.string_kernel import References

# Float weights are scaled until the largest is this, which float32 still counts exactly.
_LARGEST_WEIGHT = 2**24


class Packed(NamedTuple):
    """The weights and biases of one window's `Classifier`."""

    weights: bytes
    bias: FloatArray


def packed(weights: IntArray, bias: FloatArray, level: int = 1) -> Packed:
    """The weights go in the fewest bytes, and all their lowest bytes come first."""
    width = np.min_scalar_type(-1 - int(np.abs(weights).max())).itemsize
    planes = weights.astype(f"<i{width}").reshape(-1, 1).view(np.uint8).T
    # Weights do not repeat each other, so a search for more than runs would only cost time.
    compressor = zlib.compressobj(level, strategy=zlib.Z_RLE)
    return Packed(compressor.compress(planes.tobytes()) + compressor.flush(), bias)


def stored(windows: Sequence[Packed], population: IntArray) -> Arrays:
    """A chromosome's parameters. `population` is that of each reference haplotype."""
    return {
        "bounds": np.append(0, np.cumsum(np.bincount(population))),
        "weights": np.frombuffer(b"".join(window.weights for window in windows), np.uint8),
        "weight_bounds": np.cumsum([0, *(len(window.weights) for window in windows)]),
        "bias": np.array([window.bias for window in windows], np.float32),
    }


def stored_population(parameters: Arrays) -> IntArray:
    """The population of each reference haplotype."""
    sizes = np.diff(parameters["bounds"])
    return np.repeat(np.arange(len(sizes)), sizes)


def unpacked(parameters: Arrays, window: int, rows: int) -> tuple[IntArray, FloatArray]:
    """The weights and biases of a window whose `References` have this many rows."""
    bias, (start, stop) = parameters["bias"][window], parameters["weight_bounds"][window:][:2]
    planes = np.frombuffer(zlib.decompress(parameters["weights"][start:stop].data), np.uint8)
    by_weight = np.stack(list(planes.reshape(-1, len(bias), rows)), axis=-1)
    return by_weight.view(f"<i{by_weight.shape[-1]}")[..., 0].astype(np.int32), bias


def from_floats(parameters: Arrays, windows: Windows) -> Arrays:
    """Parameters that held float `coefficients` (windows, haplotypes, K), as they are now kept.

    This is done whenever such a chromosome is loaded, so no time goes on compression.
    """
    population, converted = stored_population(parameters), []
    for span, floats, bias in zip(
        windows.spans, parameters["coefficients"], parameters["bias"], strict=True
    ):
        references = References.of(parameters["reference_bits"], span, population)
        shape = references.population.shape
        weights = np.array([sum_by(column, shape, references.row_of) for column in floats.T])
        scale = _LARGEST_WEIGHT / (np.abs(weights).max() or 1)
        converted.append(packed(np.rint(scale * weights).astype(np.int32), scale * bias, level=0))
    kept = {key: values for key, values in parameters.items() if key != "coefficients"}
    return kept | stored(converted, population)
