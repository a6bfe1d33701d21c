"""A chromosome's annotated graphs as the arrays of a model. docs/arches.md gives their size."""

from collections.abc import Iterator, Sequence

import numpy as np

from laibench.core.arrays import Arrays
from laibench.methods.arches.annotation import Annotation
from laibench.methods.arches.graph import Graph

# Each of these is every window's array end to end, and has a column of `bounds`.
_KEYS = ("levels", "edges", "joins", "splits", *Annotation._fields)
_DENSE_KEYS = ("level_bounds", "node_bounds", "levels", "child", "count", "ratios")


def window_arrays(graph: Graph, annotation: Annotation) -> Arrays:
    return graph.stored() | annotation._asdict()


def joined_windows(windows: Sequence[Arrays], populations: int) -> Arrays:
    """From each window's `window_arrays`."""
    lengths = [[len(window[key]) for key in _KEYS] for window in windows]
    return {
        **{key: np.concatenate([window[key] for window in windows]) for key in _KEYS},
        "bounds": np.cumsum([[0] * len(_KEYS), *lengths], axis=0),
        "populations": np.array(populations),
    }


def stored_window(parameters: Arrays, window: int) -> tuple[Graph, Annotation]:
    spans = zip(_KEYS, *parameters["bounds"][window : window + 2].tolist(), strict=True)
    arrays = {key: parameters[key][start:stop] for key, start, stop in spans}
    return Graph.restored(arrays), Annotation(*(arrays[key] for key in Annotation._fields))


def _dense_windows(parameters: Arrays) -> Iterator[Arrays]:
    for window in range(len(parameters["node_bounds"]) - 1):
        levels = parameters["levels"][slice(*parameters["level_bounds"][window : window + 2])]
        first, stop = parameters["node_bounds"][window : window + 2]
        child, count = (parameters[key][first:stop].astype(np.int32) for key in ("child", "count"))
        graph, by_node = Graph(levels, child, count), parameters["ratios"][first - window :]
        openers = np.unique(graph.steps(0).nodes["chain"], return_index=True)[1]
        ratios = by_node[openers - 1]
        ratios[0] = 1  # The root had no row.
        yield window_arrays(graph, Annotation.of(ratios))


def from_dense(parameters: Arrays) -> Arrays:
    """From formats 1 to 4, which held every node's edges, counts and float16 ratios."""
    others = {key: value for key, value in parameters.items() if key not in _DENSE_KEYS}
    return others | joined_windows([*_dense_windows(parameters)], parameters["ratios"].shape[1])
