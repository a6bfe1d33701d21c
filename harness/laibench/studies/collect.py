"""From a finished graph to a run's results."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from laibench.core.usage import COSTS
from laibench.evaluate.results import Results
from laibench.evaluate.scoring import scored_hierarchy
from laibench.evaluate.uncertainty import pool_replicates
from laibench.methods.registry import BUILT_IN
from laibench.panels.loading import preflight_lines
from laibench.studies.fingerprints import library_versions
from laibench.studies.plan import METHOD_STAGES, Cell, Plan
from laibench.studies.scheduler import Runner
from laibench.studies.study import Study, Variant, cell, spelt
from laibench.studies.tasks import Task

_METRIC_KEYS = ["setting", "queries", "split", "level", "population", "metric"]
_METRIC_COLUMNS = ["setting", "queries", "replicate", *_METRIC_KEYS[2:], "value", "low", "high"]
_MEASURES = ("value", "low", "high", "ceiling", "tuning", "method", "setting", "condition", "t")


def toml_value(value: Any) -> str:
    """A value as `--set` reads it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {item}' for key, item in value.items()) + "}"
    return str(cell(value))


def _train_command(study: Study, variant: Variant) -> str:
    if variant.method.casefold() not in BUILT_IN:
        return ""
    source = study.source
    options = [
        ("--reference", "reference.vcf.gz"),
        ("--labels", "reference.tsv"),
        ("--map", "map.tsv"),
    ]
    if source.panel:
        options = [("--reference", path) for path in source.panel]
        for key in ("labels", "map", "exclude", "merge", "hierarchy", "label_column", "thin_cm"):
            values = getattr(source, key)
            flag = f"--{key.replace('_', '-')}"
            options += [
                (flag, str(v)) for v in (values if isinstance(values, tuple) else [values]) if v
            ]
        options += [("--chromosome", name) for name in source.chromosomes]
    if variant.method.casefold() != "composition":
        simulated = (
            ["unlabelled.vcf.gz"]
            if source.world and study.conditions[0].sizes.unlabelled_size != 0
            else []
        )
        options += [("--unlabelled", path) for path in source.unlabelled or simulated]
    options += [("--set", f"{key}={toml_value(value)}") for key, value in variant.given.items()]
    options.append(("--out", f"{variant.method.casefold()}.model"))
    return shlex.join(
        ["laibench", "train", variant.method, *(word for pair in options for word in pair)]
    )


def _method_tasks(runner: Runner, marked: Cell) -> list[Task]:
    return [t for t in runner.graph.ancestry([marked.scores]) if t.stage in METHOD_STAGES]


def _swept_columns(marked: Cell) -> dict[str, Any]:
    """A swept key that shares a name with one of our columns gets a prefix."""
    taken = {*_MEASURES, *_METRIC_COLUMNS}
    swept = marked.variant.swept | marked.condition.swept
    return {f"swept_{key}" if key in taken else key: cell(value) for key, value in swept.items()}


def _setting_row(study: Study, runner: Runner, cells: list[Cell]) -> dict[str, Any]:
    """What one setting is, and what one replicate of it costs."""
    first, settings = cells[0], cells[0].variant.settings
    tasks = [task for each in cells for task in _method_tasks(runner, each)]
    costs = [runner.outcomes[task.key].costs for task in tasks]
    calling = [
        runner.outcomes[task.key].costs
        for task in tasks
        if task.stage not in ("train", "calibrate")
    ]
    learns_tau = getattr(settings, "learn_tau", False) and getattr(settings, "em_steps", 0)
    return {
        "setting": first.setting,
        "method": first.variant.name,
        "condition": spelt(first.condition.swept),
        "condition_number": study.conditions.index(first.condition),
        "window_cm": runner.cache.load(first.scores["window_cm"]),
        "t": getattr(settings, "threshold", np.nan),
        "tau_role": "where EM starts" if learns_tau else "held fixed",
        "cpu_seconds": sum(cost["cpu_seconds"] for cost in costs) / len(cells),
        "peak_memory_mb": max(cost["peak_memory_mb"] for cost in costs),
        "calling_seconds": sum(cost["cpu_seconds"] for cost in calling) / len(cells),
        "calling_megabytes": max(cost["peak_memory_mb"] for cost in calling),
        "train_command": _train_command(study, first.variant),
    } | _swept_columns(first)


def runtime_table(runner: Runner, cells: list[Cell]) -> pd.DataFrame:
    method_of = {t.key: each.variant.name for each in cells for t in _method_tasks(runner, each)}
    rows = [
        (
            method_of.get(key, ""),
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


def _roles(plan: Plan) -> str:
    quotas, most = (
        plan.data.source.quotas.values(),
        "up to " if len(plan.data.study.conditions) > 1 else "",
    )
    roles = ("references", "unlabelled", "founders")
    return most + ", ".join(
        f"{sum(getattr(quota, role) for quota in quotas):,} {role}" for role in roles
    )


def data_notes(plan: Plan) -> Iterator[str]:
    source, study = plan.data.source, plan.data.study
    origin = source.preflight.get("genotypes") or f"the simulated world {study.source.world}"
    yield f"Source: {origin}."
    yield from preflight_lines(source.preflight)
    yield f"Roles: {_roles(plan)}."
    if (
        not any(quota.unlabelled for quota in source.quotas.values())
        and not source.unlabelled
        and any(v.method == "arches" for v in study.variants)
    ):
        yield "With no unlabelled cohort, ARCHes builds its graphs from the reference haplotypes."


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def collect_results(plan: Plan, runner: Runner) -> Results:
    """A setting is reported only if every one of its replicates finished."""
    study, load = plan.data.study, runner.cache.load
    by_setting: dict[str, list[Cell]] = {}
    for each in plan.cells:
        by_setting.setdefault(each.setting, []).append(each)
    finished = [
        cells
        for cells in by_setting.values()
        if all(runner.outcomes[part.key].succeeded for c in cells for part in (c.scores, c.chance))
    ]
    tables: dict[str, list[pd.DataFrame]] = {
        "metrics": [],
        "people": [],
        "confusion": [],
        "paintings": [],
    }
    for each in (each for cells in finished for each in cells):
        marks, tag = load(each.scores), {"setting": each.setting, "replicate": each.replicate}
        tables["metrics"].append(load(each.chance).assign(**tag))
        for name, collected in tables.items():
            if name != "paintings" or each.replicate == 1:
                collected.append(marks[name].assign(**tag))
    metrics = pd.DataFrame(columns=_METRIC_COLUMNS)
    if finished:
        metrics = pool_replicates(pd.concat(tables["metrics"], ignore_index=True), _METRIC_KEYS)
        is_share = ~metrics["metric"].str.endswith(("_morgan", "_cm"))
        metrics["low"] = metrics["low"].clip(lower=0)
        metrics["high"] = metrics["high"].mask(is_share & (metrics["high"] > 1), 1)
    keys = list(dict.fromkeys(key for cells in finished for key in _swept_columns(cells[0])))
    settings = pd.DataFrame([_setting_row(study, runner, cells) for cells in finished])
    for key in keys:
        if not pd.api.types.is_numeric_dtype(settings[key]):
            settings[key] = settings[key].astype("str")
    broods = [plan.data.brood(1, "test")] if plan.data.groups else []
    failures = [
        (task.stage, task.label, outcome.error)
        for key, task in runner.graph.tasks.items()
        if (outcome := runner.outcomes[key]).status == "failed"
    ]
    return Results(
        {
            "study": tomli_w.dumps({"seed": study.seed} | study.table),
            "replicates": study.replicates,
            "swept_keys": keys,
            "method_keys": [key for key in keys if key not in study.conditions[0].swept],
            "preflight": plan.data.source.preflight,
            "roles": _roles(plan),
            "data": list(data_notes(plan)),
            "warnings": list(_warnings(plan)),
            "versions": library_versions(),
        },
        scored_hierarchy(plan.data.source.hierarchy, plan.data.source.notes.scored_as),
        settings if finished else pd.DataFrame(columns=["setting", "method"]),
        metrics[_METRIC_COLUMNS],
        _stacked(tables["people"], ["setting", "split", "queries"]),
        _stacked(tables["confusion"], ["setting"]),
        _stacked(tables["paintings"], ["setting"]),
        runtime_table(runner, plan.cells),
        pd.DataFrame(failures, columns=["stage", "task", "error"]).drop_duplicates(),
        _stacked(
            [load(b["founder_use"]) for b in broods if runner.outcomes[b.key].succeeded],
            ["queries", "places", "founders"],
        ),
    )
