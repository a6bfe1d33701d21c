"""Scoring one method's calls in one replicate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from laibench.core.arrays import IntArray
from laibench.core.calls import NOTABLE_SHARE, Calls
from laibench.core.dates import DateEvidence
from laibench.core.fst import hudson_fst
from laibench.core.hierarchy import LEAF_LEVEL, Hierarchy
from laibench.core.panel import Panel
from laibench.core.sites import Sites
from laibench.core.tracts import Tracts
from laibench.evaluate.baseline import TruePairs, baseline
from laibench.evaluate.global_estimates import date_errors
from laibench.evaluate.matching import matched
from laibench.evaluate.scoring import BatchScorer, scored_hierarchy
from laibench.evaluate.statistics import OVERALL, Statistic, estimates, join_people

_COHORT = ["split", "queries"]
_PERSONAL = ("diploid_concordance", "global_concordance", "threshold_recall")
_COUNTED = {"true_share": "true_ancestries", "called_share": "called_ancestries"}
_PAINTED_PER_DESIGN = 2
# The width of a 90% interval, in standard errors.
_INTERVAL_IN_ERRORS = 3.29


def _scorers(
    batches: Sequence[dict[str, Any]], sites: Sites, hierarchy: Hierarchy, scored_as: dict[str, str]
) -> Iterator[BatchScorer]:
    for batch in batches:
        truths = (Tracts.join(list(batch[key])) for key in ("truth", "truth_as_phased"))
        yield BatchScorer(next(truths), next(truths), sites, hierarchy, scored_as)


def _everybody(batches: Sequence[dict[str, Any]]) -> pd.DataFrame:
    tables: list[pd.DataFrame] = [batch["people"] for batch in batches]
    return pd.concat(tables, ignore_index=True)


def _cohorts(people: pd.DataFrame) -> Iterator[tuple[dict[str, Any], IntArray, bool]]:
    """Each design, then each admixture level: its columns, its people, and if it is a level."""
    levelled = people.assign(queries=people["queries"] + " " + people["level"])[
        people["level"] != ""
    ]
    for cohorts in (people, levelled):
        for (split, name), members in cohorts.groupby(_COHORT, sort=False):
            columns = {"split": str(split), "queries": str(name), "people": len(members)}
            yield columns, members.index.to_numpy(), cohorts is levelled


def _metric_rows(statistics: list[Statistic], people: pd.DataFrame) -> pd.DataFrame:
    """Every metric for each design, and the overall ones for each of its admixture levels."""
    overall = [statistic for statistic in statistics if statistic.columns == OVERALL]
    tables = [
        estimates(overall if is_level else statistics, members).assign(**columns)
        for columns, members, is_level in _cohorts(people)
    ]
    return pd.concat(tables, ignore_index=True)


def _date_rows(batch_calls: Sequence[Calls | Tracts], people: pd.DataFrame) -> list[pd.DataFrame]:
    """The metrics of people's dates, and each design's date as `infer` would give it."""
    dates = [calls.dates for calls in batch_calls if isinstance(calls, Calls) and calls.dates]
    if len(dates) < len(batch_calls):
        return []
    evidence, rows = DateEvidence.join(dates), []
    true = people.get("generations", pd.Series(np.nan, people.index)).to_numpy()
    for columns, members, is_level in _cohorts(people):
        cohort = replace(evidence, log_likelihoods=evidence.log_likelihoods[members])
        date, objection = cohort.of_cohort()
        if date is not None and not objection and not is_level:
            error = (date[2] - date[1]) / _INTERVAL_IN_ERRORS
            named = {"level": LEAF_LEVEL, "population": "", "metric": "cohort_generations"}
            rows.append(pd.DataFrame([named | {"value": date[0], "error": error} | columns]))
    if np.isfinite(true).any():
        rows.append(_metric_rows(date_errors(evidence, true), people))
    return rows


def score_chance(
    batches: Sequence[dict[str, Any]],
    sites: Sites,
    hierarchy: Hierarchy,
    scored_as: dict[str, str],
    callable_hierarchy: Hierarchy,
) -> pd.DataFrame:
    """The metrics of calls that use no genotypes: random ones, and the baseline."""
    people, guesses, truths = _everybody(batches), [], []
    for scorer in _scorers(batches, sites, hierarchy, scored_as):
        guesses.append(scorer.chance(callable_hierarchy.populations))
        truths.append(scorer.true_pairs())
    tables = [_metric_rows(join_people(guesses), people)]
    levels = scored_hierarchy(hierarchy, scored_as).levels()
    for pairs in map(TruePairs.join, zip(*truths, strict=True)):
        names = {levels[pairs.level][scored_as.get(n, n)] for n in callable_hierarchy.populations}
        tables += [
            estimates(baseline(pairs, members, names), slice(None)).assign(**columns)
            for columns, members, _ in _cohorts(people)
        ]
    return pd.concat(tables, ignore_index=True)


def scored_fst(panels: Sequence[Panel], scored_as: dict[str, str]) -> pd.DataFrame:
    """Hudson's Fst between the populations as they are scored, from a panel a chromosome."""
    tables, sites = [], []
    for panel in panels:
        merged = Panel.labelled(panel.genotypes, [scored_as.get(n, n) for n in panel.labels])
        tables.append(hudson_fst(merged))
        sites.append(len(panel.genotypes.sites))
    return pd.DataFrame(np.average(tables, axis=0, weights=sites), columns=merged.populations)


def score_calls(
    batch_calls: Sequence[Calls | Tracts],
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
    tallies, paintings, window_cm, flags = [], [], np.nan, list[str]()
    scorers = _scorers(batches, sites, hierarchy, scored_as)
    for calls, batch, scorer in zip(batch_calls, batches, scorers, strict=True):
        tallies.append(scorer.score(calls, (batch["people"]["split"] != "test").to_numpy(int), 2))
        if isinstance(calls, Calls):
            window_cm = calls.windows.mean_cm
            flags += calls.flags or ()
        if len(shown := np.flatnonzero(np.isin(scorer.truth.samples, painted))):
            truth = scorer.truth.take_people(shown)
            called = matched(
                truth, calls.phase_corrected_tracts() if isinstance(calls, Calls) else calls
            )
            for kind, tracts in (("truth", truth), ("calls", called)):
                frame = tracts.renamed(lambda name: scored_as.get(name, name)).to_frame()
                text = dict.fromkeys(("sample", "chrom", "population"), str)
                paintings.append(
                    frame.drop(columns="phased", errors="ignore").astype(text).assign(kind=kind)
                )
    statistics = join_people([each.statistics for each in tallies])
    personal = {
        s.metric: s.by_person()[:, 0] for s in reversed(statistics) if s.metric in _PERSONAL
    }
    personal |= {
        _COUNTED[s.metric]: (s.by_person() > NOTABLE_SHARE).sum(axis=1)
        for s in statistics
        if s.metric in _COUNTED and s.level == LEAF_LEVEL
    }
    names = tallies[0].names
    weight, log_cm = np.array([(m.confusion, m.log_tract_cm) for m in tallies]).sum(axis=0)[:, 0]
    return {
        "metrics": pd.concat([_metric_rows(statistics, people), *_date_rows(batch_calls, people)]),
        "people": people.drop(columns="generations", errors="ignore").assign(
            **personal, **({"flag": flags} if flags else {})
        ),
        "confusion": pd.DataFrame(
            {
                "truth": np.repeat(names, len(names) + 1),
                "called": np.tile([*names, ""], len(names)),
                "weight": weight.ravel(),
                "tract_cm": np.exp(log_cm / np.where(weight > 0, weight, np.nan)).ravel(),
            }
        ),
        "paintings": pd.concat(paintings, ignore_index=True),
        "window_cm": window_cm,
    }
