"""`laibench run`, its dry run, and `laibench report`."""

import json
from pathlib import Path
from typing import Unpack

import pandas as pd

from laibench.commands.options import PanelOptions
from laibench.commands.study_options import StudySource, resolve_study
from laibench.evaluate.results import Results, load_results
from laibench.formats.folder import output_folder, revising_folder
from laibench.panels.cohorts import PathName, PathNames
from laibench.studies.plan import plan_study
from laibench.studies.running import announce, draw_report, open_runner, run_study, write_tables


def _manifest(results: Results) -> dict[str, object]:
    about = {key: results.about[key] for key in ("study", "preflight", "warnings", "versions")}
    return about | {"failures": json.loads(results.failures.to_json(orient="records"))}


def run(
    study: StudySource = None,
    *,
    out: PathName = "results",
    seed: int | None = None,
    panel: PathNames | None = None,
    labels: PathName | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[PanelOptions],
) -> Results:
    """Simulate, train, infer, score and report. The result's `failures` lists failed tasks."""
    resolved = resolve_study(study, seed, panel, labels, options)
    with (
        output_folder(Path(out), "run", [study, resolved.table]) as draft,
        open_runner(jobs, scheduler) as runner,
    ):
        results = run_study(resolved, runner)[1]
        write_tables(draft.path, results)
        draw_report(draft.path, results, runner)
        draft.manifest = _manifest(results)
    return results


def dry_run(
    study: StudySource = None,
    *,
    seed: int | None = None,
    panel: PathNames | None = None,
    labels: PathName | None = None,
    jobs: int | None = None,
    **options: Unpack[PanelOptions],
) -> pd.DataFrame:
    """A study's tasks: columns stage, task and cached. A panel is read, and nothing else is run."""
    with open_runner(jobs) as runner:
        announce(plan_study(resolve_study(study, seed, panel, labels, options), runner))
        rows = [
            (task.stage, task.label, runner.cache.account(key) is not None)
            for key, task in runner.graph.tasks.items()
        ]
    return pd.DataFrame(rows, columns=["stage", "task", "cached"])


def report(folder: PathName, *, jobs: int | None = None) -> Results:
    """Redraw a run's report from its stored results. Files of the user's in the folder stay."""
    results = load_results(Path(folder))
    with revising_folder(Path(folder), "run") as draft, open_runner(jobs) as runner:
        draw_report(draft, results, runner)
    return results
