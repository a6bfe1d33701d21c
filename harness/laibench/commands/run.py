"""`laibench run`, its dry run, and `laibench report`."""

import json
from pathlib import Path
from typing import Unpack

import pandas as pd

from laibench.commands.options import PanelOptions
from laibench.commands.study_options import StudySource, resolve_study
from laibench.evaluate import results as stored
from laibench.evaluate.results import Results
from laibench.formats.folder import output_folder, revising_folder
from laibench.panels.cohorts import GenotypeSource, PathName
from laibench.panels.loading import LabelSource
from laibench.studies.plan import plan_study
from laibench.studies.running import announce, draw_report, open_runner, run_study, write_tables
from laibench.studies.scheduler import Runner


def _manifest(results: Results, runner: Runner) -> dict[str, object]:
    about = {key: results.about[key] for key in ("study", "preflight", "warnings", "versions")}
    return about | {
        "failures": json.loads(results.failures.to_json(orient="records")),
        "tracebacks": runner.tracebacks,
    }


def run(
    study: StudySource = None,
    *,
    out: PathName = "results",
    seed: int | None = None,
    panel: GenotypeSource | None = None,
    labels: "LabelSource | None" = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    debug: bool = False,
    **options: Unpack[PanelOptions],
) -> Results:
    """Simulate, train, infer, score and report.

    Parameters
    ----------
    study
        A TOML file, a built-in name, or the same table as a dictionary, in which a `method` may be
        a class. The default is `quick`, or with `panel` the usual designs and methods.
    out
        The folder for the report and the tables.
    seed
        In place of the study's.
    panel, labels
        Your own phased genotypes and their populations, as files or in memory, in place of the
        study's source.
    jobs
        The cores to use. The default is all.
    scheduler
        The address of a dask cluster to run on.
    debug
        Run every task in this process, and raise the first failure for a debugger.
    options
        `map`, `exclude`, `merge`, `hierarchy`, `label_column`, `chromosomes` and `thin_cm`.

    Returns
    -------
    The tables. A task that failed raises nothing: it is listed in `failures`.

    Raises
    ------
    InputError
        For bad input, or if `out` holds an input or a file that is not ours to replace.
    """
    resolved = resolve_study(study, seed, panel, labels, options)
    with (
        output_folder(Path(out), "run", [study, resolved.table]) as draft,
        open_runner(jobs, scheduler, debug=debug) as runner,
    ):
        results = run_study(resolved, runner)[1]
        write_tables(draft.path, results)
        draw_report(draft.path, results, runner)
        draft.manifest = _manifest(results, runner)
    return results


def dry_run(
    study: StudySource = None,
    *,
    seed: int | None = None,
    panel: GenotypeSource | None = None,
    labels: "LabelSource | None" = None,
    jobs: int | None = None,
    **options: Unpack[PanelOptions],
) -> pd.DataFrame:
    """List a study's tasks. A panel is read, and nothing else is run.

    Parameters
    ----------
    study, seed, panel, labels, jobs, options
        As for `run`.

    Returns
    -------
    Columns stage, task and cached.
    """
    with open_runner(jobs) as runner:
        announce(plan_study(resolve_study(study, seed, panel, labels, options), runner))
        rows = [
            (task.stage, task.label, runner.cache.account(key) is not None)
            for key, task in runner.graph.tasks.items()
        ]
    return pd.DataFrame(rows, columns=["stage", "task", "cached"])


def load_results(folder: PathName) -> Results:
    """Open the tables of a finished run, of this release or an earlier one.

    Parameters
    ----------
    folder
        The run's `out`.

    Returns
    -------
    What `run` returned.
    """
    return stored.load_results(Path(folder))


def report(folder: PathName, *, jobs: int | None = None) -> Results:
    """Redraw a run's report from its stored results. Files of the user's in the folder stay.

    Parameters
    ----------
    folder
        The run's `out`.
    jobs
        As for `run`.

    Returns
    -------
    What `run` returned.

    Raises
    ------
    InputError
        If the user has changed a file of the report.
    """
    results = load_results(folder)
    with revising_folder(Path(folder), "run") as draft, open_runner(jobs) as runner:
        draw_report(draft, results, runner)
    return results
