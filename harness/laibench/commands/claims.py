"""`laibench claims`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from laibench.commands.options import PanelOptions
from laibench.commands.study_options import resolve_study
from laibench.core.errors import InputError
from laibench.evaluate.claims.measurements import Experiment, Experiments
from laibench.evaluate.claims.rules import Ruling, load_entries, load_papers, rule_on
from laibench.evaluate.report.document import write_report
from laibench.formats.folder import output_folder
from laibench.formats.table_writer import write_for_spreadsheet
from laibench.panels.cohorts import GenotypeSource, PathName
from laibench.panels.loading import LabelSource
from laibench.runtime.progress import log
from laibench.studies.claim_studies import claim_studies, scale_of
from laibench.studies.collect import collect_results, runtime_table
from laibench.studies.plan import plan_study
from laibench.studies.running import open_runner


@dataclass(frozen=True)
class ClaimResults:
    """What `claims` found.

    Attributes
    ----------
    table
        A row an entry. `kind` is claim, figure, construction or question, `group` its paper's
        method, and `claim` its title. `value`, `low` and `high` are of the test that decided the
        `verdict`. `why` says why it was not tested, or where its study is short of the paper's.
    failures
        One line for each task that failed.
    """

    table: pd.DataFrame
    failures: list[str]


def _table(rulings: list[Ruling]) -> pd.DataFrame:
    papers = load_papers()
    rows = [
        (
            *(r.entry.kind, papers[r.entry.paper].name, r.entry.title, r.verdict),
            *(r.deciding.result if r.deciding else [np.nan] * 3),
            "; ".join(r.why),
        )
        for r in rulings
    ]
    columns = ["kind", "group", "claim", "verdict", "value", "low", "high", "why"]
    return pd.DataFrame(rows, columns=columns)


def claims(
    *,
    size: str | None = None,
    out: PathName = "claims",
    panel: GenotypeSource | None = None,
    labels: "LabelSource | None" = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[PanelOptions],
) -> ClaimResults:
    """Test the two papers' claims, on simulated worlds or on a real panel, and write a report.

    Parameters
    ----------
    size
        `quick` takes minutes and runs no outside tool. `standard` has the papers' numbers of
        people and takes hours, and `paper` needs a cluster. The default is `quick`, or with a
        panel `standard`.
    out
        The folder for the report and the tables.
    panel, labels, jobs, scheduler, options
        As for `run`. The panel takes the place of both papers' worlds.

    Returns
    -------
    Each claim's verdict, and any failed tasks.

    Raises
    ------
    InputError
        For bad input, or if `out` holds an input or a file that is not ours to replace.
    """
    from laibench.evaluate.claims.figures import draw_claim_figures  # seaborn is slow to import.
    from laibench.evaluate.claims.report import claim_blocks

    given = (
        resolve_study(None, None, panel, labels, options) if panel or labels is not None else None
    )
    if given is None and (stray := [key for key, value in options.items() if value]):
        raise InputError(f"{stray[0]} applies only to a panel. Give --panel and --labels too.")
    source = given.table["source"] if given else None
    size = (size or ("standard" if source else "quick")).casefold()
    with (
        output_folder(Path(out), "claims", [source]) as draft,
        open_runner(jobs, scheduler) as runner,
    ):
        chosen = claim_studies(size, runner, source)
        plans = {name: plan_study(study, runner) for name, study in chosen.studies.items()}
        log.info("%s studies, %s tasks.", len(plans), f"{len(runner.graph.tasks):,}")
        runner.run_all()
        finished = {
            name: Experiment(collect_results(plan, runner), scale_of(plan, chosen.papers[name]))
            for name, plan in plans.items()
        }
        failed = finished["single"].results.failures.to_numpy()
        failures = [f"Failed: {stage} {task}: {error}" for stage, task, error in failed]
        rulings = rule_on(load_entries(), Experiments(finished, chosen.omitted))
        blocks = list(claim_blocks(size, rulings, finished, failures))
        write_report(draft.path, "The papers' claims", blocks, draw_claim_figures(finished))
        write_for_spreadsheet(table := _table(rulings), draft.path / "claims.csv")
        runs = [run for plan in plans.values() for run in plan.runs]
        write_for_spreadsheet(runtime_table(runner, runs), draft.path / "runtime.csv")
        draft.manifest = {"size": size, "source": source, "failures": failures}
    return ClaimResults(table, failures)
