"""Deciding claims from the results of their studies. claims.toml states the rule."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from laibench.core.hierarchy import LEAF_LEVEL
from laibench.core.settings import Settings
from laibench.evaluate.findings import Findings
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


class Measurement(Settings):
    """`setting` may be first, last, or the winner on tuning people. With no `queries`, every
    design counts equally. `populations` averages over those tested, or takes the lowest."""

    study: str
    setting: str
    metric: str = HEADLINE
    queries: str = ""
    level: str = LEAF_LEVEL
    populations: Literal["", "mean", "lowest"] = ""

    def _setting_in(self, results: Results) -> str | None:
        names = results.settings["setting"].tolist()
        if names and self.setting == "winner":
            return str(Findings(results).featured["setting"].iloc[0])
        special = {"first": names[:1], "last": names[-1:]}.get(self.setting, [self.setting])
        return next((name for name in special if name in names), None)

    def was_run(self, studies: Mapping[str, Results]) -> bool:
        return self.study in studies and self._setting_in(studies[self.study]) is not None

    def people(self, results: Results) -> pd.DataFrame | None:
        """Each person's value in the column x, for the metrics that people have."""
        if self.metric not in results.people or self.level != LEAF_LEVEL:
            return None
        people = results.people_of(self._setting_in(results) or "")
        return people[people["queries"].eq(self.queries) | (not self.queries)].assign(
            x=people[self.metric]
        )

    def estimate(self, results: Results) -> Estimate:
        setting = self._setting_in(results)
        if self.metric.startswith("calling_"):
            row = results.settings[results.settings["setting"] == setting].iloc[0]
            people = len(results.people_of(setting or "")) if self.metric.endswith("_each") else 1
            return Estimate.around(float(row[self.metric.removesuffix("_each")]) / people, 0)
        if (personal := self.people(results)) is not None:
            return Estimate(*mean_over_designs(personal, "x"))

        def rows_of(metric: str) -> pd.DataFrame:
            rows = results.pooled(metric, self.level)
            designs = [self.queries] if self.queries else results.designs
            return rows[(rows["setting"] == setting) & rows["queries"].isin(designs)]

        rows, tested = rows_of(self.metric), set(rows_of("recall")["population"]) - {""}
        rows = rows[rows["population"].isin(tested if self.populations else {""})]
        if self.populations == "lowest":
            # Every population must clear a bound, and any one can fall short of it.
            return Estimate(*rows[["value", "low", "high"]].min())
        margins = np.fmax(rows["high"] - rows["value"], rows["value"] - rows["low"])
        return Estimate.around(
            rows["value"].mean(), np.sqrt((margins**2).sum()) / max(len(rows), 1)
        )


@dataclass(frozen=True)
class Ruling:
    """`sides` holds the measurements, and `result` what the bounds are applied to."""

    claim: "Claim"
    verdict: str
    sides: list[Estimate]
    result: Estimate | None


class Claim(Settings):
    group: str
    claim: str
    source: str = ""
    paper: str = ""
    of: dict[str, str]
    less: dict[str, str] | None = None
    over: dict[str, str] | None = None
    above: float | None = None
    below: float | None = None
    differs: str

    @property
    def measurements(self) -> list[Measurement]:
        changes = [{}, *(side for side in (self.less, self.over) if side)]
        return [Measurement.parse(self.of | change, self.claim) for change in changes]

    def _combined(self, studies: Mapping[str, Results], sides: list[Estimate]) -> Estimate:
        if len(sides) == 1:
            return sides[0]
        (a, b), (first, second) = sides, self.measurements
        if self.over:
            ratio = a.value / b.value
            return Estimate.around(ratio, float(np.hypot(a.margin, ratio * b.margin) / b.value))
        people = [side.people(studies[side.study]) for side in (first, second)]
        same_people = (first.study, first.queries) == (second.study, second.queries)
        if same_people and people[0] is not None and people[1] is not None:
            return Estimate(*paired_difference(people[0], people[1], "x"))
        return Estimate.around(a.value - b.value, float(np.hypot(a.margin, b.margin)))

    def decide(self, result: Estimate) -> str:
        if self.above is None and self.below is None:
            return "not testable here"
        low = -np.inf if self.above is None else self.above
        high = np.inf if self.below is None else self.below
        if low < result.low and result.high < high:
            return "supported"
        return "contradicted" if result.high < low or high < result.low else "inconclusive"

    def rule_on(self, studies: Mapping[str, Results]) -> Ruling:
        if not all(side.was_run(studies) for side in self.measurements):
            return Ruling(self, "not tested", [], None)
        sides = [side.estimate(studies[side.study]) for side in self.measurements]
        result = self._combined(studies, sides)
        return Ruling(self, self.decide(result), sides, result)


def load_claims() -> list[Claim]:
    table: dict[str, Any] = tomllib.loads(
        Path(__file__).with_name("claims.toml").read_text("utf-8")
    )
    return [
        Claim.parse(claim | {"differs": table["differences"][claim["differs"]]}, "claims.toml")
        for claim in table["claims"]
    ]
