"""From a finished graph to a run's results."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from laibench.evaluate.results import Results
from laibench.evaluate.scoring import scored_hierarchy
from laibench.evaluate.uncertainty import pool_replicates
from laibench.evaluate.units import SIGNED, UNITS
from laibench.panels.loading import preflight_lines
from laibench.runtime.usage import COSTS
from laibench.studies.fingerprints import library_versions
from laibench.studies.imperfect_panels import foreign_origins, panel_notes, without_references
from laibench.studies.plan import METHOD_STAGES, TRAINING_STAGES, Plan, ScoredRun
from laibench.studies.scheduler import Runner
from laibench.studies.stages.scores import scored_fst
from laibench.studies.study import (
    AGE,
    Condition,
    MethodSetup,
    Study,
    SweptKey,
    format_keys,
    format_value,
    swept_values,
)
from laibench.studies.tasks import Task
from laibench.studies.train_command import data_options, train_command

_METRIC_KEYS = ["setting", "queries", "split", "level", "population", "metric"]
_METRIC_COLUMNS = ["setting", "queries", "replicate", *_METRIC_KEYS[2:], "value", "low", "high"]
# In metrics.csv, a swept key with one of these names is written as swept_KEY.
_PREFIXED = {*_METRIC_COLUMNS, "ceiling", "tuning", "method", "condition", "t"}


def _method_tasks(runner: Runner, run: ScoredRun) -> list[Task]:
    return [t for t in runner.graph.ancestry([run.scores]) if t.stage in METHOD_STAGES]


def _csv_names(study: Study) -> dict[SweptKey, str]:
    """Each swept key's column in metrics.csv."""
    names = {k: f"swept_{n}" if n in _PREFIXED else n for k, n in study.key_names.items()}
    uses = Counter(names.values())
    return {key: name if uses[name] == 1 else key.full_name for key, name in names.items()}


def _settings_table(
    plan: Plan, runner: Runner, finished: list[list[ScoredRun]]
) -> tuple[pd.DataFrame, dict[SweptKey, str]]:
    """A row for each setting, and the column that holds each swept key.

    A key takes its full name where its own is taken by something that is measured.
    """
    if not finished:
        return pd.DataFrame(columns=["setting", "method"]), {}
    study = plan.data.study
    data = data_options(study, plan.data.source.preflight.get("small_populations", ()))
    table = pd.DataFrame([_setting_row(study, runner, runs) for runs in finished])
    table["train_command"] = [train_command(runs[0].setup, data) for runs in finished]
    points = [swept_values(runs[0].setup, runs[0].condition) for runs in finished]
    taken, columns = {*table.columns, *_PREFIXED}, {}
    for key in dict.fromkeys(key for point in points for key in point):
        name = columns[key] = key.full_name if key.key in taken else study.key_names[key]
        values = pd.Series([format_value(point.get(key, np.nan)) for point in points])
        is_numeric = pd.api.types.is_numeric_dtype(values)
        table[name] = values if is_numeric else values.map(str, na_action="ignore")
    return table, columns


def _axes(setups: list[MethodSetup], columns: dict[SweptKey, str]) -> dict[str, Any]:
    """What each method says of its swept keys, by their columns in the table of settings."""
    axes: dict[str, Any] = {}
    for setup in setups:
        for key in setup.swept:
            if axis := setup.settings.axis(key):
                column = columns[SweptKey("methods", key)]
                axes.setdefault(setup.name, {}).setdefault(column, axis._asdict())
    return axes


def _setting_row(study: Study, runner: Runner, runs: list[ScoredRun]) -> dict[str, Any]:
    """What one setting is, and what one replicate of it costs."""
    first, settings = runs[0], runs[0].setup.settings
    tasks = [task for each in runs for task in _method_tasks(runner, each)]
    costs = [runner.outcomes[task.key].costs for task in tasks]
    calling = [
        runner.outcomes[task.key].costs for task in tasks if task.stage not in TRAINING_STAGES
    ]
    return {
        "setting": study.setting_name(first.setup, first.condition),
        "method": first.setup.name,
        "condition": format_keys(first.condition.swept),
        "condition_number": study.conditions.index(first.condition),
        "window_cm": runner.cache.load(first.scores["window_cm"]),
        "t": getattr(settings, "threshold", np.nan),
        "cpu_seconds": sum(cost["cpu_seconds"] for cost in costs) / len(runs),
        "peak_memory_mb": max(cost["peak_memory_mb"] for cost in costs),
        "calling_seconds": sum(cost["cpu_seconds"] for cost in calling) / len(runs),
        "calling_megabytes": max(cost["peak_memory_mb"] for cost in calling),
    }


def runtime_table(runner: Runner, runs: list[ScoredRun]) -> pd.DataFrame:
    method_of = {t.key: each.setup.name for each in runs for t in _method_tasks(runner, each)}
    rows = [
        (
            # The methods share the cleaning.
            "" if task.stage == "clean" else method_of.get(key, ""),
            task.stage,
            task.label,
            outcome.status == "cached",
            *map(outcome.costs.get, COSTS),
        )
        for key, task in runner.graph.tasks.items()
        if (outcome := runner.outcomes.get(key)) and outcome.succeeded
    ]
    return pd.DataFrame(rows, columns=["method", "stage", "task", "cached", *COSTS])


def _warnings(plan: Plan) -> Iterator[str]:
    for name, reason in plan.skipped.items():
        yield f"Skipped {name}: {reason}."
    if plan.data.study.source.founders_from_references:
        yield "The founders were taken from the references. That leak inflates every figure here."
    source = plan.data.source
    yield from without_references(plan.data.study, source.hierarchy.populations, source.scored_as)


def _roles(plan: Plan) -> str:
    """The people who are used in each role, as a range where the conditions differ."""
    study, source = plan.data.study, plan.data.source
    used = [source.quotas_under(condition, study.seed).values() for condition in study.conditions]

    def people(role: str) -> str:
        totals = [sum(getattr(quota, role) for quota in quotas) for quotas in used]
        return " to ".join(f"{total:,}" for total in sorted({min(totals), max(totals)}))

    unlabelled = f"{people('unlabelled')} unlabelled"
    if source.unlabelled:
        unlabelled += " from the panel beside the unlabelled cohort"
    founders = f"{people('founders')} founders"
    if not plan.data.groups:
        founders = "no founders"
    elif study.source.founders_from_references:
        founders = "the references as founders"
    elif (for_tuning := people("tuning_founders")) != "0":
        founders += f" ({for_tuning} {'for tuning' if study.tunes else 'unused without tuning'})"
    if (donors := people("donors")) != "0":
        founders += f", {donors} donors of foreign tracts"
    return f"{people('references')} references, {unlabelled}, {founders}"


def data_notes(plan: Plan) -> Iterator[str]:
    source, study = plan.data.source, plan.data.study
    origin = source.preflight.get("genotypes") or f"the simulated world {study.source.world}"
    yield f"Source: {origin}."
    yield from preflight_lines(source.preflight)
    if stretch := study.source.stretch_mb:
        yield f"Only the stretch from {stretch[0]:g} to {stretch[1]:g} Mb was simulated."
    if (passes := study.source.passes) > 1:
        genome_cm = passes * source.preflight["centimorgans"]
        yield f"{passes} passes through each pedigree give the queries {genome_cm:,.0f} cM."
    yield f"Roles: {_roles(plan)}."
    yield from panel_notes(study, source.scored_as)


def _panel_facts(plan: Plan, runner: Runner, condition: Condition) -> dict[str, Any]:
    """The fields of `PanelFacts`, from which a report tells why populations are mixed up."""
    source, scored_as = plan.data.source, plan.data.source.scored_as
    references = Counter[str]()
    for name, quota in source.quotas_under(condition, plan.data.study.seed).items():
        references[scored_as.get(name, name)] += quota.references
    fst = runner.graph.add("score", "Fst", scored_fst, panels=source.panels, scored_as=scored_as)
    called_sites = source.preflight["sites"] * (1 - condition.degradation.missing)
    return {
        "fst": runner.fetch(fst),
        "references": dict(references),
        "foreign": [
            [scored_as.get(name, name), scored_as.get(origin, origin)]
            for name, its in foreign_origins(condition.degradation, [*source.quotas]).items()
            for origin in its
        ],
        "sites_per_cm": called_sites / max(source.preflight["centimorgans"], 0.1),
        "mislabelled": condition.degradation.mislabelled,
    }


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def collect_results(plan: Plan, runner: Runner) -> Results:
    """A setting is reported only if every one of its replicates finished."""
    study, load = plan.data.study, runner.cache.load
    by_setting: dict[str, list[ScoredRun]] = {}
    for each in plan.runs:
        by_setting.setdefault(study.setting_name(each.setup, each.condition), []).append(each)
    finished = [
        runs
        for runs in by_setting.values()
        if all(runner.outcomes[part.key].succeeded for c in runs for part in (c.scores, c.chance))
    ]
    tables: dict[str, list[pd.DataFrame]] = {
        "metrics": [],
        "people": [],
        "confusion": [],
        "paintings": [],
    }
    for each in (each for runs in finished for each in runs):
        tallies, setting = load(each.scores), study.setting_name(each.setup, each.condition)
        tag = {"setting": setting, "replicate": each.replicate}
        tables["metrics"].append(load(each.chance).assign(**tag))
        for name, collected in tables.items():
            if name != "paintings" or each.replicate == 1:
                collected.append(tallies[name].assign(**tag))
    metrics = pd.DataFrame(columns=_METRIC_COLUMNS)
    if finished:
        metrics = pool_replicates(pd.concat(tables["metrics"], ignore_index=True), _METRIC_KEYS)
        is_share = ~metrics["metric"].isin(UNITS)
        metrics["low"] = metrics["low"].where(
            metrics["metric"].isin(SIGNED), metrics["low"].clip(lower=0)
        )
        metrics["high"] = metrics["high"].mask(is_share & (metrics["high"] > 1), 1)
    settings, columns = _settings_table(plan, runner, finished)
    bred = [plan.data.bred_people(study.conditions[0], 1, "test")] if plan.data.groups else []
    notes = [load(part) for part in plan.notes if runner.outcomes[part.key].succeeded]
    failures = [
        (task.stage, task.label, outcome.error)
        for key, task in runner.graph.tasks.items()
        if (outcome := runner.outcomes[key]).status == "failed"
    ]
    return Results(
        {
            "study": tomli_w.dumps({"seed": study.seed} | study.table),
            "replicates": study.replicates,
            "swept_keys": list(columns.values()),
            "method_keys": [name for key, name in columns.items() if key.table == "methods"],
            "axes": _axes([runs[0].setup for runs in finished], columns),
            "ages": {"key": columns[AGE], "designs": study.aged} if AGE in columns else None,
            "csv_names": {
                columns[key]: n for key, n in _csv_names(study).items() if key in columns
            },
            "preflight": plan.data.source.preflight,
            "panel": _panel_facts(plan, runner, finished[0][0].condition) if finished else None,
            "roles": _roles(plan),
            "data": [*data_notes(plan), *dict.fromkeys(line for each in notes for line in each)],
            "warnings": list(_warnings(plan)),
            "versions": library_versions(),
        },
        scored_hierarchy(plan.data.source.hierarchy, plan.data.source.scored_as),
        settings,
        metrics[_METRIC_COLUMNS],
        _stacked(tables["people"], ["setting", "split", "queries"]),
        _stacked(tables["confusion"], ["setting"]),
        _stacked(tables["paintings"], ["setting"]),
        runtime_table(runner, plan.runs),
        pd.DataFrame(failures, columns=["stage", "task", "error"]).drop_duplicates(),
        _stacked(
            [load(b["founder_use"]) for b in bred if runner.outcomes[b.key].succeeded],
            ["queries", "places", "founders"],
        ),
    )
