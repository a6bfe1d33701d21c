"""The figures of a panel's inspection."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from laibench.core.hierarchy import Hierarchy
from laibench.evaluate.report.style import as_files, panels, population_colours, styled


def _scatter(people: pd.DataFrame, hierarchy: Hierarchy) -> Figure:
    views = [
        pair for pair in (("PC1", "PC2"), ("PC3", "PC4"), ("UMAP1", "UMAP2")) if pair[1] in people
    ]
    colours = population_colours(hierarchy)
    figure, axes = panels(1, len(views), 3.9 + 0.2 * (len(colours) // 6))
    dropped = people[~people["kept"]]
    for panel, (x, y) in zip(axes[0], views, strict=True):
        dots = [
            panel.scatter(rows[x], rows[y], color=colour, s=9, linewidths=0, rasterized=True)
            for name, colour in colours.items()
            for rows in [people[people["population"] == name]]
        ]
        dots.append(
            panel.scatter(
                dropped[x], dropped[y], s=26, facecolors="none", edgecolors="black", linewidths=0.4
            )
        )
        panel.set(xlabel=x, ylabel=y)
    figure.legend(
        dots,
        [*colours, "dropped"],
        loc="outside upper center",
        ncols=6,
        frameon=False,
        markerscale=2,
    )
    return figure


def _fst(fst: pd.DataFrame, hierarchy: Hierarchy) -> Figure:
    order = hierarchy.in_tree_order()
    table = 1000 * fst.loc[order, order].clip(lower=0)
    figure, axes = panels(1, 1, min(2 + 0.3 * len(order), 10))
    sns.heatmap(
        np.sqrt(table),
        ax=axes[0, 0],
        annot=table if len(order) <= 30 else None,
        fmt=".0f",
        cmap="mako_r",
        cbar=False,
        xticklabels=True,
        yticklabels=True,
        annot_kws={"size": 7},
    )
    axes[0, 0].tick_params(axis="y", rotation=0)
    return figure


def draw_panel_figures(
    people: pd.DataFrame, fst: pd.DataFrame, hierarchy: Hierarchy
) -> dict[str, dict[str, bytes]]:
    with styled():
        return {
            "structure": as_files(_scatter(people, hierarchy)),
            "fst": as_files(_fst(fst, hierarchy)),
        }
