"""Everything that a run found, as tables: what is stored, and what reports are drawn from."""

from pathlib import Path
from typing import Any

import pandas as pd

from laibench.core.hierarchy import LEAF_LEVEL, Hierarchy
from laibench.core.records import record
from laibench.evaluate.uncertainty import ALL_REPLICATES
from laibench.formats.archive import Archive, write_archive

RESULTS_FILE = "results.zip"
RESULTS_FORMAT = 1
HEADLINE = "diploid_concordance"


def own_name(method_key: str) -> str:
    """A method's key as its table spells it, from its column in `Results.settings`."""
    return method_key.removeprefix("methods.")


@record
class Results:
    """A `setting` names one method with one value of each swept key.

    settings: setting, method, condition, costs, and the columns in `about["swept_keys"]`.
    metrics: setting, queries, replicate, split, level, population, metric, value, low, high.
    people: each person's concordance, by setting and replicate, and their flag if checked.
    confusion, paintings: on test people, by setting.
    runtime: one row a task. failures: stage, task, error.
    about: the study, the preflight, versions and notes. Files of an earlier release lack the
    keys `csv_names` and `panel`, and the metrics of the baseline and of shares.
    """

    about: dict[str, Any]
    hierarchy: Hierarchy
    settings: pd.DataFrame
    metrics: pd.DataFrame
    people: pd.DataFrame
    confusion: pd.DataFrame
    paintings: pd.DataFrame
    runtime: pd.DataFrame
    failures: pd.DataFrame
    founder_use: pd.DataFrame

    def pooled(self, metric: str, level: str = LEAF_LEVEL, split: str = "test") -> pd.DataFrame:
        """One metric's rows over all replicates."""
        rows = self.metrics[self.metrics["metric"] == metric]
        wanted = (rows["replicate"] == ALL_REPLICATES) & (rows["level"] == level)
        return rows[wanted & (rows["split"] == split)]

    def people_of(self, setting: str, split: str = "test") -> pd.DataFrame:
        return self.people[(self.people["setting"] == setting) & (self.people["split"] == split)]

    @property
    def designs(self) -> list[str]:
        return list(self.people["queries"].unique())

    def tidy_metrics(self) -> pd.DataFrame:
        """The table of metrics.csv."""
        keys = self.settings[["setting", "method", *self.about["swept_keys"]]]
        table = keys.merge(self.metrics, on="setting").drop(columns="setting")
        return table.rename(columns=self.about.get("csv_names", {}))

    def save(self, folder: Path) -> None:
        write_archive(folder / RESULTS_FILE, "result", RESULTS_FORMAT, self)


def load_results(folder: Path) -> Results:
    results: Results = Archive(folder / RESULTS_FILE, "result", RESULTS_FORMAT).load()
    return results
