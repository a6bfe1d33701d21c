"""95% intervals, over people within one split of the panel and over replicates of the split."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from laibench.core.arrays import FloatArray
from laibench.core.deferred import pd
from laibench.core.special import student_quantile

ALL_REPLICATES = "all"
_UPPER_TAIL = 0.975


def mean_and_margin(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's mean over the rows, and half the width of its interval: NaN for one row."""
    mean, count = values.mean(axis=0, dtype=float), len(values)
    if count < 2:
        return mean, np.full_like(mean, np.nan)
    variance = np.square(values - mean).sum(axis=0) / (count - 1)
    return mean, _margin(np.sqrt(variance / count), count - 1)


def _pooled_error(between: Any, within: Any, replicates: Any, people: Any) -> tuple[Any, Any]:
    """The standard error of a mean over replicates, and its degrees of freedom."""
    freedom = np.where(replicates > 1, replicates, people) - 1
    return np.sqrt(np.fmax(between, within) / replicates), freedom


def _margin(error: Any, freedom: Any) -> Any:
    return error * np.vectorize(student_quantile, [float])(np.maximum(freedom, 1), _UPPER_TAIL)


def pool_replicates(rows: "pd.DataFrame", keys: Sequence[str]) -> "pd.DataFrame":
    """Rows with value, low and high: for all replicates, and for each if there are several.

    `rows` has, beside `keys`, the columns replicate, people, value and error. People share
    founders and one panel, so the spread of replicates is the honest measure; it is never taken
    to be less than what sampling people alone would give.
    """
    pooled = (
        rows.assign(variance=rows["error"] ** 2)
        .groupby(list(keys), sort=False, dropna=False, as_index=False)
        .agg(
            value=("value", "mean"),
            between=("value", "var"),
            within=("variance", "mean"),
            replicates=("value", "size"),
            people=("people", "sum"),
        )
    )
    error, freedom = _pooled_error(
        *(pooled[k] for k in ("between", "within", "replicates", "people"))
    )
    pooled = pooled.assign(replicate=ALL_REPLICATES, error=error, freedom=freedom)
    if rows["replicate"].nunique() > 1:
        each = rows.assign(replicate=rows["replicate"].astype(str), freedom=rows["people"] - 1)
        pooled = pd.concat([pooled, each], ignore_index=True)
    margin = _margin(pooled["error"], pooled["freedom"])
    pooled = pooled.assign(low=pooled["value"] - margin, high=pooled["value"] + margin)
    return pooled[[*keys, "replicate", "value", "low", "high"]]


def mean_over_designs(people: "pd.DataFrame", column: str) -> tuple[float, float, float]:
    """The mean of `column` with every design weighted equally, and its interval."""
    designs = people.groupby(["replicate", "queries"])[column]
    values = designs.mean().groupby(level=0).mean()
    variances = (designs.sem() ** 2).groupby(level=0)
    within = (variances.mean() / variances.size()).mean()
    margin = _margin(*_pooled_error(values.var(), within, len(values), len(people)))
    return values.mean(), values.mean() - margin, values.mean() + margin


def paired_difference(
    first: "pd.DataFrame", second: "pd.DataFrame", column: str
) -> tuple[float, float, float]:
    """`first` less `second` on the people whom both called, with its interval."""
    both = first.merge(second, on=["replicate", "queries", "sample"])
    both["difference"] = both[f"{column}_x"] - both[f"{column}_y"]
    return mean_over_designs(both, "difference") if len(both) else (np.nan, np.nan, np.nan)


def pairwise_differences(people: dict[str, "pd.DataFrame"], column: str) -> "pd.DataFrame":
    """Columns first, second, value, low, high, and tie where the interval holds zero."""
    rows = [
        (first, second, *paired_difference(people[first], people[second], column))
        for first, second in combinations(people, 2)
    ]
    frame = pd.DataFrame(rows, columns=["first", "second", "value", "low", "high"])
    return frame.assign(tie=~((frame["low"] > 0) | (frame["high"] < 0)))
