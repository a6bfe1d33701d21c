"""The papers' result figures, redrawn from our runs."""

from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from laibench.evaluate.claims.measurements import Experiment, Experiments, Measurement, difference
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

_RIVALS = {"arches_paper": "ARCHes", "rfmix": "RFMix"}
_VARIANTS = {
    "against_all": "One against all",
    "short": "A third of the window",
    "long": "Three times the window",
    "plain": "No autoregression",
    "pooled": "Pools averaged",
}
_VARIANT_STUDIES = {
    "Unadmixed": ("variants", "against_all"),
    "Admixed 12 generations ago": ("admixed", "admixed_against_all"),
}


def _of_rivals(rows: pd.DataFrame) -> dict[str, Any]:
    """Seaborn's arguments to draw the rows of ARCHes and RFMix, a colour each."""
    rows = rows[rows["setting"].isin(_RIVALS)]
    colours = dict(zip(_RIVALS.values(), method_colours(_RIVALS).values(), strict=True))
    return {"data": rows.replace({"setting": _RIVALS}), "hue": "setting", "palette": colours}


def _legend_above(panel: Axes) -> None:
    sns.move_legend(
        panel, "lower center", bbox_to_anchor=(0.5, 1), ncols=2, title=None, frameon=False
    )


def _boxes(results: Results, by: "pd.Series[str] | str", metrics: list[str]) -> Figure:
    figure, axes = panels(1, len(metrics), 3.6)
    for number, (panel, metric) in enumerate(zip(axes[0], metrics, strict=True)):
        people = results.people.assign(by=by, percent=100 * results.people[metric])
        sns.boxplot(
            **_of_rivals(people), x="by", y="percent", ax=panel, fliersize=2, legend=number == 0
        )
        panel.set(xlabel="", ylabel=percent_title(metric), ylim=(-3, 103))
    _legend_above(axes[0, 0])
    return figure


def _single_origin(results: Results) -> Figure:
    origin = results.people["sample"].str.extract(r"single_(.*)_\d+", expand=False)
    figure = _boxes(results, origin, ["global_concordance"])
    figure.axes[0].tick_params(axis="x", rotation=90)
    return figure


def _concordances(results: Results, by: "pd.Series[str] | str") -> Figure:
    return _boxes(results, by, ["global_concordance", HEADLINE])


def _global_precision_recall(results: Results) -> Figure:
    figure, axes = panels(2, 1, 5, sharex=True)
    tested = results.pooled("recall").query("population != ''")["population"].unique()
    for number, (panel, metric) in enumerate(
        zip(axes[:, 0], ("global_precision", "global_recall"), strict=True)
    ):
        rows = results.pooled(metric)
        rows = rows[rows["population"].isin(tested)]
        sns.barplot(
            **_of_rivals(rows.assign(percent=100 * rows["value"])),
            x="population",
            y="percent",
            ax=panel,
            order=tested,
            legend=number == 0,
        )
        panel.set(
            xlabel="", ylabel=f"{metric.removeprefix('global_').capitalize()} (%)", ylim=(0, 100)
        )
    _legend_above(axes[0, 0])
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


def _variants(finished: Mapping[str, Experiment]) -> Figure:
    figure, axes = panels(1, 2, 2.8, sharex=True, sharey=True)
    experiments, colour = Experiments(finished, {}), method_colours(["composition"])["composition"]
    for panel, (title, studies) in zip(axes[0], _VARIANT_STUDIES.items(), strict=True):
        for study, (place, name) in product(studies, enumerate(_VARIANTS)):
            changed, published = (
                Measurement(study=study, setting=setting, metric="threshold_recall")
                for setting in (name, "paper")
            )
            if not (changed.why_untested(experiments) or published.why_untested(experiments)):
                gain = difference(changed, published, experiments)
                panel.errorbar(100 * gain.value, place, xerr=100 * gain.margin, fmt="o", c=colour)
        panel.axvline(0, color=GREY, ls=":")
        panel.set(title=title, xlabel="Recall at t = 0.5, less that as published (points)")
    axes[0, 0].set_yticks(range(len(_VARIANTS)), _VARIANTS.values())
    axes[0, 0].set_ylim(len(_VARIANTS) - 0.5, -0.5)
    return figure


def has_table2(finished: Mapping[str, Experiment]) -> bool:
    """Whether the study ran on the stand-in for the paper's own populations."""
    results = finished["table2"].results
    return "world" in results.about["preflight"] and len(results.settings) > 0


def draw_claim_figures(finished: Mapping[str, Experiment]) -> dict[str, dict[str, bytes]]:
    ran = {name: each.results for name, each in finished.items() if len(each.results.settings)}
    drawings: dict[str, tuple[str, Callable[[Results], Figure]]] = {
        "single_origin": ("single", _single_origin),
        "pairs": ("pairs", lambda results: _concordances(results, results.people["level"])),
        "pairs_precision_recall": ("pairs", _global_precision_recall),
        "latino": ("latino", lambda results: _concordances(results, "")),
        "variants": ("variants", lambda _: _variants(finished)),
    }
    if has_table2(finished):
        drawings["table2"] = "table2", _table2_scatter
    with styled():
        return {name: as_files(draw(ran[of])) for name, (of, draw) in drawings.items() if of in ran}
