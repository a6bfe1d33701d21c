"""`laibench claims`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from laibench.evaluate.claims.rules import load_claims
from laibench.evaluate.report.document import write_report
from laibench.formats.folder import output_folder
from laibench.formats.table_writer import write_for_spreadsheet
from laibench.panels.cohorts import PathName
from laibench.runtime.progress import log
from laibench.studies.claim_studies import claim_studies
from laibench.studies.collect import collect_results
from laibench.studies.plan import plan_study, unavailable_tools
from laibench.studies.running import open_runner


@dataclass(frozen=True)
class ClaimResults:
    """What `claims` found.

    Attributes
    ----------
    table
        A row a claim: group, claim, verdict, value, low and high.
    failures
        One line for each task that failed.
    """

    table: pd.DataFrame
    failures: list[str]


def claims(
    *,
    size: str = "quick",
    out: PathName = "claims",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> ClaimResults:
    """Test the two papers' claims on simulated worlds, and write a report.

    Parameters
    ----------
    size
        `quick` only shows that everything runs. `standard` takes about an hour, and `paper` needs
        a cluster.
    out
        The folder for the report and the tables.
    jobs, scheduler
        As for `run`.

    Returns
    -------
    Each claim's verdict, and any failed tasks.
    """
    from laibench.evaluate.claims.figures import draw_claim_figures  # seaborn is slow to import.
    from laibench.evaluate.claims.report import claim_blocks

    studies, notes = claim_studies(size.casefold())
    with output_folder(Path(out), "claims") as draft, open_runner(jobs, scheduler) as runner:
        plans = {}
        for name, study in studies.items():
            skipped = unavailable_tools(study)
            notes += [
                f"Claims that need {tool} were not tested: {why}." for tool, why in skipped.items()
            ]
            if any(setup.name not in skipped for setup in study.setups):
                plans[name] = plan_study(study, runner)
        log.info("%s studies, %s tasks.", len(plans), f"{len(runner.graph.tasks):,}")
        runner.run_all()
        results = {name: collect_results(plan, runner) for name, plan in plans.items()}
        failed = next(iter(results.values())).failures.to_numpy()
        failures = [f"Failed: {stage} {task}: {error}" for stage, task, error in failed]
        rulings = [claim.rule_on(results) for claim in load_claims()]
        blocks = claim_blocks(size, rulings, results, [*dict.fromkeys(notes), *failures])
        write_report(draft.path, "The papers' claims", list(blocks), draw_claim_figures(results))
        table = pd.DataFrame(
            [
                (r.claim.group, r.claim.claim, r.verdict, *(r.result or [np.nan] * 3))
                for r in rulings
            ],
            columns=["group", "claim", "verdict", "value", "low", "high"],
        )
        write_for_spreadsheet(table, draft.path / "claims.csv")
        write_for_spreadsheet(next(iter(results.values())).runtime, draft.path / "runtime.csv")
        draft.manifest = {"size": size, "failures": failures}
    return ClaimResults(table, failures)
