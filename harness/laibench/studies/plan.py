"""A whole study as one task graph.

Each task is given only the settings that can affect it, so the points of a sweep share every stage
before the one that their swept key belongs to.
"""

from dataclasses import dataclass
from typing import Any

from laibench.core.errors import InputError
from laibench.core.seeds import derive_seed
from laibench.methods.external.tool import Tool
from laibench.methods.pipeline import Pipeline
from laibench.methods.protocol import Method
from laibench.methods.registry import find_method, locate
from laibench.methods.settings import MethodSettings, Stage
from laibench.runtime.limits import TASKS, check_limit
from laibench.studies.data_plan import BATCH_PEOPLE, DataPlan, Trial
from laibench.studies.scheduler import Runner
from laibench.studies.sources import plan_source
from laibench.studies.stages import methods, passes, scores, screening
from laibench.studies.study import Condition, MethodSetup, Study, format_keys
from laibench.studies.tasks import Part
from laibench.studies.tool_plan import passes_given, tool_calls

TRAINING_STAGES = ("clean", "survey", "train", "calibrate")
METHOD_STAGES = (*TRAINING_STAGES, "evidence", "smooth", "run")


@dataclass(frozen=True)
class ScoredRun:
    """One method's setting, under one condition, in one replicate."""

    setup: MethodSetup
    condition: Condition
    replicate: int
    scores: Part
    chance: Part


@dataclass(frozen=True)
class Plan:
    """`skipped` gives the reason for each tool that cannot run here. `notes` are the methods'."""

    data: DataPlan
    runs: list[ScoredRun]
    skipped: dict[str, str]
    notes: list[Part]


def _screened(data: DataPlan, trial: Trial, batch: list[Part]) -> Part:
    add, chromosomes = data.graph.add, [made["queries"]["genotypes"] for made in batch]
    if (count := data.passes) > 1:
        return add(
            "screen", "queries", passes.screen_queries, chromosomes=chromosomes, passes=count
        )
    profile = add("screen", "references", screening.profile_references, cohorts=trial.training)
    return add(
        "screen", "queries", screening.screen_queries, profile=profile, chromosomes=chromosomes
    )


def _method_calls(
    data: DataPlan, method: Method[Any], setup: MethodSetup, trial: Trial, seed: int
) -> list[Part]:
    """The calls of each batch."""
    graph, settings = data.graph, setup.settings
    assert isinstance(settings, MethodSettings)

    def add(stage: Stage, function: Any, **arguments: Any) -> Part:
        shown = format_keys(
            {k: v for k, v in setup.swept.items() if k == "preset" or settings.stage_of(k) <= stage}
        )
        return graph.add(
            function.__name__,
            f"{setup.name} {shown}".strip(),
            function,
            method=locate(setup.method),
            settings=settings.through(stage),
            **arguments,
        )

    cohorts: list[Any] = trial.training
    if Pipeline(method, settings).cleans:
        # Every method and setting shares these tasks, and is charged for them.
        cohorts = [
            {
                "panel": graph.add("clean", "panel", methods.clean, panel=c["panel"], seed=seed),
                "unlabelled": c["unlabelled"],
            }
            for c in cohorts
        ]
    survey: Part | dict[str, Any] = {}
    if "survey" in method.uses:
        survey = add(Stage.TRAIN, methods.survey, cohorts=cohorts, seed=seed)
    portions = [[c] for c in cohorts] if method.trains_by_chromosome else [cohorts]
    trained = [
        part[number]
        for portion in portions
        for part in [add(Stage.TRAIN, methods.train, cohorts=portion, survey=survey, seed=seed)]
        for number in range(len(portion))
    ]
    calibrated = add(
        Stage.CALIBRATE,
        methods.calibrate,
        windows=[part["windows"] for part in trained],
        hierarchy=trial.training[0]["panel"]["hierarchy"],
        held_out=[part["held_out"] for part in trained],
        seed=seed,
    )
    stages = passes if data.passes > 1 else methods
    return [
        add(
            Stage.SMOOTH,
            stages.smooth,
            calibrated=calibrated,
            parts=[
                add(Stage.TRAIN, stages.evidence, trained=part, query=made["queries"]["genotypes"])
                for part, made in zip(trained, batch, strict=True)
            ],
            screening=_screened(data, trial, batch),
            seed=seed,
        )
        for batch in trial.batches
    ]


def _truth(data: DataPlan, trials: list[Trial], count: int) -> dict[str, Any]:
    """What scoring takes, on the first `count` passes."""
    sites = data.genome(count)

    def within(truth: Part) -> Part:
        if count == data.passes:
            return truth
        return data.graph.add("score", "truth", passes.truth_within, truth=truth, sites=sites)

    return {
        "batches": [
            {"people": batch[0]["people"]}
            | {
                key: [within(made["queries"][key]) for made in batch]
                for key in ("truth", "truth_as_phased")
            }
            for trial in trials
            for batch in trial.batches
        ],
        "sites": sites,
        "hierarchy": data.source.hierarchy,
        "scored_as": data.source.scored_as,
    }


def _check_task_count(tasks: int) -> None:
    check_limit("tasks", tasks, TASKS, "Use fewer replicates, settings or people.")


def _check_size(data: DataPlan) -> None:
    """Refuse a graph that is too large before it is built."""
    study = data.study
    batches = sum(design.count for design in study.designs) // BATCH_PEOPLE + 1
    tasks = study.replicates * len(study.conditions) * len(study.setups) * (2 + batches)
    _check_task_count(tasks)


def unavailable_tools(study: Study) -> dict[str, str]:
    """Why each outside tool that cannot run here cannot."""
    reasons = {}
    for setup in study.setups:
        tool = find_method(setup.method)
        if isinstance(tool, Tool) and (reason := tool.why_unavailable(setup.settings)):
            reasons[setup.name] = reason
    return reasons


def plan_study(study: Study, runner: Runner) -> Plan:
    graph = runner.graph
    data = DataPlan(study, plan_source(study, runner), graph)
    _check_size(data)
    found = {setup.method: find_method(setup.method) for setup in study.setups}
    skipped = unavailable_tools(study)
    if skipped.keys() >= {setup.name for setup in study.setups}:
        raise InputError(f"no method of the study can run here: {'; '.join(skipped.values())}.")
    runs, counts = [], {data.passes, *(passes_given(data, setup) for setup in study.setups)}
    for condition in study.conditions:
        for replicate in range(1, study.replicates + 1):
            trials = data.trials(condition, replicate)
            truths = {n: _truth(data, trials, n) for n in counts}
            callable_hierarchy = trials[0].training[0]["panel"]["hierarchy"]
            chance = graph.add(
                "score",
                "chance",
                scores.score_chance,
                callable_hierarchy=callable_hierarchy,
                **truths[data.passes],
            )
            seed = derive_seed(study.method_seed, "methods", replicate)
            for setup in study.setups:
                if setup.name in skipped:
                    continue
                method, batch_calls = found[setup.method], []
                for trial in trials:
                    if isinstance(method, Tool):
                        batch_calls += tool_calls(data, method, setup, trial, seed)
                    else:
                        batch_calls += _method_calls(data, method, setup, trial, seed)
                truth = truths[passes_given(data, setup)]
                run = graph.add(
                    "score", setup.label, scores.score_calls, batch_calls=batch_calls, **truth
                )
                runs.append(ScoredRun(setup, condition, replicate, run, chance))
                _check_task_count(len(graph.tasks))
    cohorts = data.trials(study.conditions[0], 1)[0].training[:1]
    notes = [
        graph.add("notes", name, methods.notes, method=locate(name), cohorts=cohorts)
        for name, method in found.items()
        if isinstance(method, Method)
    ]
    return Plan(data, runs, skipped, notes)
