"""A figure with its 95% interval, from a study's results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from laibench.core.hierarchy import LEAF_LEVEL
from laibench.core.settings import Settings
from laibench.evaluate.claims.scale import Scale
from laibench.evaluate.results import HEADLINE, Results
from laibench.evaluate.uncertainty import mean_over_designs, paired_difference


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return max(self.high - self.value, self.value - self.low)

    @classmethod
    def around(cls, value: float, margin: float) -> "Estimate":
        return cls(value, value - margin, value + margin)

    def widened(self, factor: float) -> "Estimate":
        return self.around(self.value, factor * self.margin)


@dataclass(frozen=True)
class Experiment:
    """A finished study, which has one design."""

    results: Results
    scale: Scale

    def widening(self, setting: str = "") -> float:
        """The factor by which an interval over test people is too narrow, as they share founders.

        Drawing n stretches from f founders has variance v/n about those founders' mean, and that
        mean has v/f about the population's. Replicates show both parts in their spread.
        """
        if self.scale.replicates > 1:
            return 1
        passes = self.scale.tool_passes.get(setting, self.scale.passes)
        stretches = self.results.people["sample"].nunique() * passes
        return float(np.sqrt(1 + stretches / self.results.founder_use["founders"].sum()))


@dataclass(frozen=True)
class Experiments:
    """The studies that ran, by name, and why any other study or method did not."""

    finished: Mapping[str, Experiment]
    omitted: Mapping[str, str]


class Measurement(Settings):
    """`setting` may be first or last. With `errors`, it is one less the metric.

    `populations` takes the mean, the median or the lowest over those that are tested, or the
    `neighbour`: the one whose references differ between the study's conditions.
    """

    study: str
    setting: str
    metric: str = HEADLINE
    level: str = LEAF_LEVEL
    populations: Literal["", "mean", "median", "lowest", "neighbour"] = ""
    errors: bool = False

    def setting_in(self, experiment: Experiment) -> str:
        names = experiment.results.settings["setting"].tolist()
        return str({"first": names[0], "last": names[-1]}.get(self.setting, self.setting))

    def why_untested(self, experiments: Experiments) -> str:
        """Nothing, if it can be measured."""
        if reason := experiments.omitted.get(self.study) or experiments.omitted.get(self.setting):
            return reason
        experiment = experiments.finished[self.study]
        names = experiment.results.settings["setting"].tolist()
        is_swept = self.setting in ("first", "last")
        if len(names) < len(experiment.scale.references) if is_swept else self.setting not in names:
            return "a task failed"
        if self.level not in experiment.results.hierarchy.levels():
            return "the populations have no regions (give a region column, or --hierarchy)"
        return ""

    def people(self, experiment: Experiment) -> pd.DataFrame | None:
        """Each person's value in the column x, for the metrics that people have."""
        results = experiment.results
        if self.metric not in results.people or self.level != LEAF_LEVEL or self.populations:
            return None
        people = results.people_of(self.setting_in(experiment))
        return people.assign(x=people[self.metric])

    def _pooled(self, experiment: Experiment, metric: str) -> pd.DataFrame:
        results = experiment.results
        rows = results.pooled(metric, self.level)
        wanted = rows["setting"].eq(self.setting_in(experiment))
        return rows[wanted & rows["queries"].isin(results.designs)].set_index("population")

    def _populations(self, experiment: Experiment) -> list[str]:
        if not self.populations:
            return [""]
        if self.populations == "neighbour":
            first, *_, last = experiment.scale.references
            return [name for name in first if first[name] != last[name]]
        # Above the leaves, a population that is in no region is no continent.
        leaves = experiment.results.hierarchy.populations if self.level != LEAF_LEVEL else ()
        return [n for n in self._pooled(experiment, "recall").index if n and n not in leaves]

    def _of_populations(self, experiment: Experiment, widening: float) -> Estimate:
        # A population that is never called has no precision, which is no pass.
        rows = self._pooled(experiment, self.metric).reindex(self._populations(experiment))
        value = rows["value"].fillna(0).to_numpy(float)
        if not len(value):
            return Estimate.around(np.nan, np.nan)
        low, high = rows[["low", "high"]].to_numpy(float).T
        margin = widening * np.nan_to_num(np.fmax(high - value, value - low), nan=1)
        if self.populations in ("lowest", "median"):
            pick = np.min if self.populations == "lowest" else np.median
            return Estimate(*(float(pick(end)) for end in (value, value - margin, value + margin)))
        return Estimate.around(value.mean(), float(np.linalg.norm(margin)) / len(value))

    def estimate(self, experiment: Experiment) -> Estimate:
        setting = self.setting_in(experiment)
        if self.metric == "calling_seconds":
            seconds = experiment.results.settings.set_index("setting")[self.metric]
            return Estimate.around(float(seconds[setting]), 0)
        widening = experiment.widening(setting)
        if (people := self.people(experiment)) is None:
            found = self._of_populations(experiment, widening)
        else:
            found = Estimate(*mean_over_designs(people, "x")).widened(widening)
        return Estimate(1 - found.value, 1 - found.high, 1 - found.low) if self.errors else found


def difference(first: Measurement, second: Measurement, experiments: Experiments) -> Estimate:
    """Person by person where both sides have the same people, and otherwise as independent."""
    one, other = (experiments.finished[side.study] for side in (first, second))
    people = first.people(one), second.people(other)
    if one is other and people[0] is not None and people[1] is not None:
        widening = min(one.widening(side.setting) for side in (first, second))
        return Estimate(*paired_difference(people[0], people[1], "x")).widened(widening)
    a, b = first.estimate(one), second.estimate(other)
    return Estimate.around(a.value - b.value, float(np.hypot(a.margin, b.margin)))


def ratio(a: Estimate, b: Estimate) -> Estimate:
    """Of two amounts that cannot be negative. It has no upper bound if the second may be zero."""
    if not b.value > 0:
        return Estimate.around(np.nan, np.nan)
    high = a.high / b.low if b.low > 0 else np.inf
    return Estimate(a.value / b.value, max(a.low, 0) / b.high, high)
