"""Marking one method's calls in one replicate."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from laibench.core.calls import Calls
from laibench.core.hierarchy import Hierarchy
from laibench.core.sites import Sites
from laibench.core.tracts import Tracts
from laibench.evaluate.matching import matched
from laibench.evaluate.scoring import Examiner
from laibench.evaluate.statistics import OVERALL, Statistic, estimates, join_people

_COHORT = ["split", "queries"]
_PERSONAL = ("diploid_concordance", "global_concordance")
_PAINTED_PER_DESIGN = 2


def _examiners(
    batches: Sequence[dict[str, Any]], sites: Sites, hierarchy: Hierarchy, scored_as: dict[str, str]
) -> Iterator[Examiner]:
    for batch in batches:
        truths = (Tracts.join(list(batch[key])) for key in ("truth", "truth_as_phased"))
        yield Examiner(next(truths), next(truths), sites, hierarchy, scored_as)


def _everybody(batches: Sequence[dict[str, Any]]) -> pd.DataFrame:
    tables: list[pd.DataFrame] = [batch["people"] for batch in batches]
    return pd.concat(tables, ignore_index=True)


def _metric_rows(statistics: list[Statistic], people: pd.DataFrame) -> pd.DataFrame:
    """Every metric for each design, and the overall ones for each of its admixture levels."""
    overall = [statistic for statistic in statistics if statistic.columns == OVERALL]
    levelled = people.assign(queries=people["queries"] + " " + people["level"])[
        people["level"] != ""
    ]
    tables = [
        estimates(chosen, members.index.to_numpy()).assign(
            split=str(split), queries=str(name), people=len(members)
        )
        for chosen, cohorts in ((statistics, people), (overall, levelled))
        for (split, name), members in cohorts.groupby(_COHORT, sort=False)
    ]
    return pd.concat(tables, ignore_index=True)


def score_chance(
    batches: Sequence[dict[str, Any]],
    sites: Sites,
    hierarchy: Hierarchy,
    scored_as: dict[str, str],
    callable_hierarchy: Hierarchy,
) -> pd.DataFrame:
    examiners = _examiners(batches, sites, hierarchy, scored_as)
    statistics = join_people([each.chance(callable_hierarchy.populations) for each in examiners])
    return _metric_rows(statistics, _everybody(batches))


def score_calls(
    answers: Sequence[Calls | Tracts],
    batches: Sequence[dict[str, Any]],
    sites: Sites,
    hierarchy: Hierarchy,
    scored_as: dict[str, str],
) -> dict[str, Any]:
    """Tables of metrics, of each person's concordance, of confusion, and a few people's tracts."""
    people = _everybody(batches)
    tested = people[people["split"] == "test"]
    # From the middle of each design, where pairs are recently admixed.
    painted = [
        sample
        for _, members in tested.groupby("queries", sort=False)
        for sample in members["sample"].iloc[:: len(members) // _PAINTED_PER_DESIGN + 1]
    ]
    marks, paintings, window_cm = [], [], np.nan
    examiners = _examiners(batches, sites, hierarchy, scored_as)
    for answer, batch, examiner in zip(answers, batches, examiners, strict=True):
        marks.append(examiner.mark(answer, (batch["people"]["split"] != "test").to_numpy(int), 2))
        if isinstance(answer, Calls):
            window_cm = answer.windows.mean_cm
        if len(shown := np.flatnonzero(np.isin(examiner.truth.samples, painted))):
            truth = examiner.truth.take_people(shown)
            called = matched(
                truth, answer.phase_corrected_tracts() if isinstance(answer, Calls) else answer
            )
            for kind, tracts in (("truth", truth), ("calls", called)):
                frame = tracts.renamed(lambda name: scored_as.get(name, name)).to_frame()
                text = dict.fromkeys(("sample", "chrom", "population"), str)
                paintings.append(
                    frame.drop(columns="phased", errors="ignore").astype(text).assign(kind=kind)
                )
    statistics = join_people([mark.statistics for mark in marks])
    personal = {
        s.metric: s.by_person()[:, 0] for s in reversed(statistics) if s.metric in _PERSONAL
    }
    names = marks[0].names
    return {
        "metrics": _metric_rows(statistics, people),
        "people": people.assign(**personal),
        "confusion": pd.DataFrame(
            {
                "truth": np.repeat(names, len(names) + 1),
                "called": np.tile([*names, ""], len(names)),
                "weight": np.sum([mark.confusion[0] for mark in marks], axis=0).ravel(),
            }
        ),
        "paintings": pd.concat(paintings, ignore_index=True),
        "window_cm": window_cm,
    }
