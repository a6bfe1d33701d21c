"""The tasks that run an outside tool: one run for each cohort.

A tool may learn from the people that it is given together, so a cohort is one design in one
split. It is never less: a cohort of one population, or of one pair, would give its truth away.
"""

from collections import Counter
from typing import Any

from laibench.methods.external.tool import Tool, ToolSettings
from laibench.methods.registry import locate
from laibench.studies.data_plan import DataPlan, Trial
from laibench.studies.fingerprints import program_files
from laibench.studies.stages import passes, tools
from laibench.studies.stages.cohorts import held_out_queries
from laibench.studies.study import MethodSetup
from laibench.studies.tasks import Part


def _cohorts(data: DataPlan, trial: Trial, pool: bool) -> list[tuple[dict[str, str], bool]]:
    """Each cohort's values in the table of people, and whether it mixes populations."""
    groups = Counter(group.queries for group in data.groups)
    if data.graph.tasks[trial.batches[0][0].key].function is held_out_queries:
        return [({}, True)]
    if pool:
        return [({}, groups.total() > 1)]
    return [
        ({"split": split, "queries": design}, count > 1)
        for split in data.splits
        for design, count in groups.items()
    ]


def passes_given(data: DataPlan, setup: MethodSetup) -> int:
    """A tool calls each chromosome alone, so it may do with fewer passes than the study has."""
    most = setup.settings.passes if isinstance(setup.settings, ToolSettings) else None
    return min(most or data.passes, data.passes)


def tool_calls(
    data: DataPlan, tool: Tool[Any], setup: MethodSetup, trial: Trial, seed: int
) -> list[Part]:
    """Add a tool's runs to the graph.

    Returns
    -------
    For each batch of `trial`, calls that include its people.
    """
    graph, settings, method = data.graph, setup.settings, locate(setup.method)
    assert isinstance(settings, ToolSettings)
    references = graph.add(
        "write", "references for tools", tools.reference_files, cohorts=trial.training
    )
    runs, count = [], passes_given(data, setup)
    tables = [batch[0]["people"] for batch in trial.batches]
    for cohort, mixed in _cohorts(data, trial, settings.pool):
        name = " ".join([*cohort.values(), "people"])
        queries = graph.add(
            "write",
            f"{name} for tools",
            tools.query_files,
            tables=tables,
            batches=[[made["queries"]["genotypes"] for made in batch] for batch in trial.batches],
            cohort=cohort,
            passes=count,
        )
        runs.append(
            graph.add(
                "run",
                f"{setup.label}, {name}" if cohort else setup.label,
                tools.run_tool,
                method=method,
                settings=settings.model_dump(mode="json"),
                references=references,
                queries=queries,
                mixed=mixed,
                watched=[file for path in tool.files(settings) for file in program_files(path)],
                seed=seed,
            )
        )
    if count == 1:
        calls = graph.add("join", setup.label, tools.join_calls, parts=runs)
    else:
        calls = graph.add(
            "join", setup.label, passes.join_calls, parts=runs, tables=tables, passes=count
        )
    return [calls] * len(trial.batches)
