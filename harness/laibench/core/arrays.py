"""Array aliases, and the few array idioms that several modules need."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
UIntArray: TypeAlias = NDArray[np.unsignedinteger[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]  # Text, records, or elements of more than one kind.
Arrays: TypeAlias = dict[str, Array]


def normalised(values: Array, axis: int = -1) -> Array:
    """`values` scaled to sum to one along `axis`."""
    return np.asarray(values / values.sum(axis=axis, keepdims=True))


def run_starts(*columns: Array) -> Array:
    """Whether each row differs from the row before it in any column. The first row does."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def ranks_within(counts: Array) -> Array:
    """0, 1, ..., count - 1 for each count in turn."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))


def sum_by(weights: Array, shape: tuple[int, ...], *indices: Array) -> Array:
    """An array of `shape` whose cells hold the sum of the weights that `indices` send there."""
    cells = np.ravel_multi_index(indices, shape)
    return np.bincount(cells, weights, minlength=int(np.prod(shape))).reshape(shape)


def slices(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(total)`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
