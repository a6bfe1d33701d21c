"""The papers' result figures, redrawn from our runs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from laibench.evaluate.findings import Findings
from laibench.evaluate.report import accuracy_figures, sweep_figures
from laibench.evaluate.report.style import (
    GREY,
    as_files,
    method_colours,
    panels,
    percent_title,
    population_colours,
    styled,
)
from laibench.evaluate.results import HEADLINE, Results
from laibench.evaluate.uncertainty import ALL_REPLICATES

_RIVALS = ("arches_paper", "rfmix")


def _boxes(
    results: Results, by: "pd.Series[str]", metrics: list[str], methods: list[str], height: float
) -> Figure:
    people = results.people.assign(by=by)
    people = people[people["setting"].isin(methods)]
    figure, axes = panels(len(metrics), 1, height, sharex=True)
    for number, (panel, metric) in enumerate(zip(axes[:, 0], metrics, strict=True)):
        sns.boxplot(
            people.assign(percent=100 * people[metric]),
            x="by",
            y="percent",
            hue="setting",
            ax=panel,
            palette=method_colours(results.settings["setting"]),
            fliersize=2,
            legend=number == 0,
        )
        panel.set(xlabel="", ylabel=percent_title(metric), ylim=(-3, 103))
    sns.move_legend(
        axes[0, 0], "lower center", bbox_to_anchor=(0.5, 1), ncols=7, title=None, frameon=False
    )
    return figure


def _single_origin(results: Results) -> Figure:
    origin = results.people["sample"].str.split("_").str[1]
    figure = _boxes(results, origin, ["global_concordance"], [*_RIVALS], 4)
    figure.axes[0].tick_params(axis="x", rotation=90)
    return figure


def _everybody(results: Results, column: str) -> Figure:
    methods = results.settings["setting"].tolist()
    return _boxes(results, results.people[column], ["global_concordance", HEADLINE], methods, 5.5)


def _global_precision_recall(results: Results) -> Figure:
    figure, axes = panels(2, 1, 5, sharex=True)
    tested = results.pooled("recall").query("population != ''")["population"].unique()
    for number, (panel, metric) in enumerate(
        zip(axes[:, 0], ("global_precision", "global_recall"), strict=True)
    ):
        rows = results.pooled(metric)
        rows = rows[rows["setting"].isin(_RIVALS) & rows["population"].isin(tested)]
        sns.barplot(
            rows.assign(percent=100 * rows["value"]),
            x="population",
            y="percent",
            hue="setting",
            ax=panel,
            palette=method_colours(results.settings["setting"]),
            order=tested,
            legend=number == 0,
        )
        panel.set(
            xlabel="", ylabel=f"{metric.removeprefix('global_').capitalize()} (%)", ylim=(0, 100)
        )
    sns.move_legend(
        axes[0, 0], "lower center", bbox_to_anchor=(0.5, 1), ncols=2, title=None, frameon=False
    )
    return figure


def table2(results: Results) -> pd.DataFrame:
    """The paper's Table 2 in percent, with ours beside it in columns that start with `our_`."""
    table = pd.read_csv(Path(__file__).with_name("table2.tsv"), sep="\t", skiprows=1, index_col=0)
    rows = results.metrics[results.metrics["replicate"] == ALL_REPLICATES]
    for column in table.columns.tolist():
        metric, threshold = column.split("_")
        ours = rows[
            (rows["setting"] == f"paper (threshold={threshold})")
            & (rows["metric"] == f"threshold_{metric}")
        ]
        # A node has the same value at every level that it appears in.
        table[f"our_{column}"] = 100 * ours.groupby("population")["value"].first()
    return table


def _table2_scatter(results: Results) -> Figure:
    table, colours = table2(results), population_colours(results.hierarchy)
    figure, axes = panels(1, 4, 3, sharey=True)
    for panel, column in zip(axes[0], table.columns[:4], strict=True):
        panel.plot([0, 100], [0, 100], color=GREY, ls=":")
        leaves, regions = table.loc[list(colours)], table.drop(list(colours))
        panel.scatter(
            leaves[column], leaves[f"our_{column}"], c=np.array(list(colours.values())), s=14
        )
        panel.scatter(
            regions[column],
            regions[f"our_{column}"],
            color="black",
            marker="+",
            s=22,
            linewidths=0.7,
        )
        panel.set(
            title=column.replace("_", " at t = "),
            xlabel="The paper (%)",
            xlim=(30, 102),
            ylim=(-2, 102),
        )
    axes[0, 0].set_ylabel("Here (%)")
    return figure


def draw_claim_figures(studies: Mapping[str, Results]) -> dict[str, dict[str, bytes]]:
    drawings = {
        "single_origin": ("single", _single_origin),
        "pairs": ("pairs", lambda results: _everybody(results, "level")),
        "pairs_precision_recall": ("pairs", _global_precision_recall),
        "latino": ("latino", lambda results: _everybody(results, "queries")),
        "rfmix_sweep": (
            "rfmix_sweep",
            lambda results: sweep_figures.heat_map(Findings(results), "rfmix"),
        ),
        "unlabelled": (
            "unlabelled",
            lambda results: sweep_figures.condition_curves(Findings(results)),
        ),
        "table2": ("table2", _table2_scatter),
        "variants": ("variants", lambda results: accuracy_figures.concordance(Findings(results))),
    }
    with styled():
        return {
            name: as_files(figure)
            for name, (study, draw) in drawings.items()
            if study in studies
            and len(studies[study].settings)
            and (figure := draw(studies[study]))
        }
