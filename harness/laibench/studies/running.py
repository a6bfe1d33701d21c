"""Carrying a study from its table to its results and report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from laibench.evaluate.report.document import write_report
from laibench.evaluate.report.sections import report_blocks
from laibench.evaluate.results import Results
from laibench.formats.table_writer import write_for_spreadsheet
from laibench.runtime.parallel import current_jobs, using_jobs
from laibench.runtime.progress import log
from laibench.studies.cache import Cache
from laibench.studies.collect import collect_results, data_notes
from laibench.studies.executors import open_executor
from laibench.studies.plan import Plan, plan_study
from laibench.studies.scheduler import Runner
from laibench.studies.stages.figures import figures
from laibench.studies.study import Study
from laibench.studies.tasks import Task

# The figures are drawn by this many tasks, so that cores can share the work.
_FIGURE_TASKS = 2
_ABOUT_FIGURES = ("swept_keys", "method_keys", "axes", "ages")


@contextmanager
def open_runner(
    jobs: int | None,
    scheduler: str | None = None,
    redo: Callable[[Task], bool] = lambda task: False,
    debug: bool = False,
) -> Iterator[Runner]:
    """With `debug`, tasks run in this process and the first failure is raised."""
    with (
        using_jobs(1 if debug else jobs),
        open_executor(current_jobs(), scheduler, debug) as executor,
    ):
        yield Runner(executor, Cache.default(), redo)


def announce(plan: Plan) -> None:
    for line in data_notes(plan):
        log.info("%s", line)
    for name, reason in plan.skipped.items():
        log.warning("Skipping %s: %s.", name, reason)


def run_study(study: Study, runner: Runner) -> tuple[Plan, Results]:
    plan = plan_study(study, runner)
    announce(plan)
    runner.run_all()
    return plan, collect_results(plan, runner)


def write_tables(folder: Path, results: Results) -> None:
    results.save(folder)
    write_for_spreadsheet(results.tidy_metrics(), folder / "metrics.csv")
    write_for_spreadsheet(results.runtime, folder / "runtime.csv")
    write_for_spreadsheet(results.people, folder / "people.csv")
    write_for_spreadsheet(results.confusion, folder / "confusion.csv")


def draw_report(folder: Path, results: Results, runner: Runner) -> None:
    drawn = {}
    if len(results.settings):
        # Without what changes when a finished study is run again, so the figures stay cached.
        about = {key: results.about.get(key) for key in _ABOUT_FIGURES}
        shown = replace(results, runtime=pd.DataFrame(), about=about)
        shares = [slice(number, None, _FIGURE_TASKS) for number in range(_FIGURE_TASKS)]
        parts = [
            runner.graph.add("report", "figures", figures, results=shown, part=s) for s in shares
        ]
        runner.require(*parts)
        drawn = {name: files for part in parts for name, files in runner.fetch(part).items()}
    write_report(folder, "Local ancestry benchmark", list(report_blocks(results)), drawn)
