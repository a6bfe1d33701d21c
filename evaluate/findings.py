"""A report's answers: the winners, their ranking, and what cannot be told apart."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from laibench.evaluate.results import HEADLINE, Results, own_name
from laibench.evaluate.uncertainty import mean_over_designs, pairwise_differences

CONFUSED_SHARE = 0.1


@dataclass(frozen=True)
class Findings:
    results: Results

    @cached_property
    def scored(self) -> pd.DataFrame:
        """Each setting with its concordance, every design weighted equally, and its cost."""
        results, rows = self.results, []
        for setting in results.settings["setting"]:
            tuning = results.people_of(setting, "tuning")
            tuned = mean_over_designs(tuning, HEADLINE)[0] if len(tuning) else np.nan
            rows.append((*mean_over_designs(results.people_of(setting), HEADLINE), tuned))
        columns = ["value", "low", "high", "tuning"]
        return results.settings.join(pd.DataFrame(rows, columns=columns))

    @cached_property
    def winners(self) -> pd.DataFrame:
        """For each method and condition, the setting that did best on the tuning people.

        Test people never choose: without tuning people it is the first setting listed.
        """
        by_tuning = self.scored.sort_values("tuning", ascending=False, kind="stable")
        best = by_tuning.drop_duplicates(["condition", "method"])
        return best.sort_values(
            ["condition_number", "value"], ascending=[True, False], kind="stable"
        )

    @cached_property
    def featured(self) -> pd.DataFrame:
        """The winners under the first condition, best first. The detailed figures show these."""
        return self.winners.loc[
            self.winners["condition_number"].eq(self.winners["condition_number"].min())
        ]

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Paired differences between the winners of each condition."""
        return pd.concat(
            pairwise_differences({s: self.results.people_of(s) for s in group["setting"]}, HEADLINE)
            for _, group in self.winners.groupby("condition", sort=False)
        )

    def ranks(self) -> list[int]:
        """For each winner, one more than the number of methods that clearly beat it."""
        beaten = self.differences.loc[~self.differences["tie"], "second"]
        return [1 + int((beaten == setting).sum()) for setting in self.winners["setting"]]

    def yardstick(self, prefix: str, setting: str) -> float:
        """The chance or ceiling concordance, every design weighted equally."""
        rows = self.results.pooled(f"{prefix}_{HEADLINE}")
        rows = rows[(rows["setting"] == setting) & rows["queries"].isin(self.results.designs)]
        return float(rows["value"].mean())

    def confusion(self, setting: str) -> pd.DataFrame:
        """For each true population that was tested, the share of it given each call."""
        order = self.results.hierarchy.in_tree_order()
        rows = self.results.confusion[self.results.confusion["setting"] == setting]
        table = rows.pivot_table("weight", "truth", "called", "sum")
        table = table[table.sum(axis=1) > 0]
        shares = table.div(table.sum(axis=1), axis=0)
        return shares.loc[[name for name in order if name in shares.index], order]

    def confusable_pairs(self) -> list[tuple[str, str, float, float]]:
        """Pairs that even the best method mixes up, with the share that goes each way."""
        shares = self.confusion(self.featured["setting"].iloc[0])
        full = shares.reindex(shares.columns).to_numpy()
        pairs = [
            (shares.columns[a], shares.columns[b], full[a, b], full[b, a])
            for a, b in combinations(range(len(full)), 2)
            if np.fmax(full[a, b], full[b, a]) >= CONFUSED_SHARE
        ]
        return sorted(pairs, key=lambda pair: -np.fmax(pair[2], pair[3]))

    def sweep_of(self, method: str) -> tuple[pd.DataFrame, list[str]]:
        """A method's settings under the first condition, and the keys that they differ in."""
        rows = self.scored[self.scored["method"] == method]
        rows = rows[rows["condition"] == rows["condition"].iloc[0]]
        return rows, [key for key in self.results.about["method_keys"] if rows[key].nunique() > 1]

    def edges(self, winner: Any) -> list[str]:
        """The numeric keys for which the winner's value is the least or greatest tried."""
        rows, keys = self.sweep_of(winner["method"])
        return [
            own_name(key)
            for key in keys
            if pd.api.types.is_numeric_dtype(rows[key])
            and winner[key] in (rows[key].min(), rows[key].max())
            and rows.groupby(key)["tuning"].max().nunique() > 1
        ]
