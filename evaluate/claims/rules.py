"""Deciding claims and questions from their studies. claims.toml states the rules."""

import tomllib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from laibench.core.settings import Settings
from laibench.evaluate.claims.measurements import (
    Estimate,
    Experiments,
    Measurement,
    difference,
    ratio,
)
from laibench.evaluate.claims.scale import Need, Paper

Outcome = Literal["fails", "unclear", "smaller", "holds"]
# An entry has the first of these that any of its tests has.
_WORST_FIRST: tuple[Outcome, ...] = ("fails", "unclear", "smaller", "holds")
NOT_TESTED, AT_THIS_SCALE = "not tested", "not reproduced at this scale"
_VERDICTS: dict[str, dict[Outcome, str]] = {
    "claim": {
        "holds": "reproduced",
        "smaller": "reproduced, but smaller",
        "unclear": "inconclusive",
        "fails": "not reproduced",
    },
    "question": {"holds": "yes", "unclear": "unclear", "fails": "no"},
}
_UNJUDGED = {"figure": "shown, not judged", "construction": "holds by construction"}


class Comparison(Settings):
    """One of an entry's `tests`."""

    what: str
    of: dict[str, Any]
    less: dict[str, Any] | None = None
    over: dict[str, Any] | None = None
    above: float = -np.inf
    below: float = np.inf
    lead: float | None = None

    @property
    def measurements(self) -> list[Measurement]:
        changes = [{}, *(side for side in (self.less, self.over) if side)]
        return [Measurement.parse(self.of | change, self.what) for change in changes]

    def decide(self, result: Estimate) -> Outcome:
        rules_out_lead = self.lead is not None and result.high < self.lead / 2
        if self.above < result.low and result.high < self.below:
            return "smaller" if rules_out_lead else "holds"
        is_outside = result.high < self.above or self.below < result.low
        return "fails" if is_outside or rules_out_lead else "unclear"

    def measure(self, experiments: Experiments) -> "Measured":
        measurements = self.measurements
        sides = [side.estimate(experiments.finished[side.study]) for side in measurements]
        result = sides[0]
        if self.less:
            result = difference(measurements[0], measurements[1], experiments)
        elif self.over:
            result = ratio(*sides)
        return Measured(self, sides, result, self.decide(result))


class Measured(NamedTuple):
    """`sides` holds the measurements, and `result` what the bounds are applied to."""

    test: Comparison
    sides: list[Estimate]
    result: Estimate
    outcome: Outcome


class Entry(Settings):
    """A paper's claim, figure or fact of construction, or a question of ours."""

    kind: Literal["claim", "figure", "construction", "question"]
    paper: str
    title: str
    quote: str = ""
    source: str = ""
    note: str = ""
    rank: int | None = None
    needs: tuple[Need, ...] = ()
    settles: Need | None = None
    tests: tuple[Comparison, ...] = ()

    @property
    def measurements(self) -> list[Measurement]:
        return [side for test in self.tests for side in test.measurements]


@dataclass(frozen=True)
class Ruling:
    """`why` says what stopped the tests, or else where their study is short of the paper's."""

    entry: Entry
    verdict: str
    measured: list[Measured]
    why: list[str]

    @property
    def deciding(self) -> Measured | None:
        """The first test with the worst outcome."""
        return min(self.measured, key=lambda m: _WORST_FIRST.index(m.outcome), default=None)


@cache
def _written() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("claims.toml").read_text("utf-8"))


def load_papers() -> dict[str, Paper]:
    return {key: Paper.parse(table, "claims.toml") for key, table in _written()["papers"].items()}


def load_entries() -> list[Entry]:
    return [Entry.parse(table, "claims.toml") for table in _written()["entries"]]


def _ruling(entry: Entry, experiments: Experiments) -> Ruling:
    reasons = (side.why_untested(experiments) for side in entry.measurements)
    if reason := next(filter(None, reasons), ""):
        return Ruling(entry, NOT_TESTED, [], [reason])
    ruling = Ruling(entry, "", [test.measure(experiments) for test in entry.tests], [])
    if entry.kind in _UNJUDGED or ruling.deciding is None:
        return replace(ruling, verdict=_UNJUDGED[entry.kind])
    return replace(ruling, verdict=_VERDICTS[entry.kind][ruling.deciding.outcome])


def _with_scale(ruling: Ruling, experiments: Experiments, settled: set[Need | None]) -> Ruling:
    entry = ruling.entry
    if not entry.needs or ruling.deciding is None:
        return ruling
    side = entry.measurements[0]
    experiment = experiments.finished[side.study]
    window_cm = experiment.results.settings.set_index("setting")["window_cm"]
    paper = load_papers()[entry.paper]
    short = experiment.scale.shortfalls(paper, window_cm[side.setting_in(experiment)])
    why = [short[need] for need in entry.needs if need in short and need not in settled]
    is_excused = why and ruling.deciding.outcome == "fails"
    return replace(ruling, why=why, verdict=AT_THIS_SCALE if is_excused else ruling.verdict)


def rule_on(entries: list[Entry], experiments: Experiments) -> list[Ruling]:
    """A shortfall is waived if a question that `settles` it finds that it changes nothing."""
    rulings = [_ruling(entry, experiments) for entry in entries]
    settled = {ruling.entry.settles for ruling in rulings if ruling.verdict == "yes"}
    return [_with_scale(ruling, experiments, settled) for ruling in rulings]
