"""`laibench panel`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from laibench.commands.options import PanelOptions, panel_request
from laibench.core.fst import hudson_fst
from laibench.core.hierarchy import Hierarchy
from laibench.core.kinship import related_threshold_cm
from laibench.core.panel import Panel
from laibench.core.parallel import using_jobs
from laibench.core.progress import log
from laibench.evaluate.report.document import (
    Block,
    Heading,
    Items,
    Picture,
    Table,
    Text,
    write_report,
)
from laibench.formats.folder import output_folder
from laibench.formats.table import write_for_spreadsheet
from laibench.panels.cohorts import GenotypeSource, PathName
from laibench.panels.loading import LabelSource, load_panel, preflight_lines
from laibench.panels.relatives import find_relatives, people_to_drop

_FLAGS = {
    "duplicate": "Duplicates",
    "relative": "Relatives",
    "pca_outlier": "PCA outliers",
    "umap_outlier": "UMAP outliers",
    "admixed": "Admixed",
}


@dataclass(frozen=True)
class Inspection:
    """`people` has each person's flags and coordinates; `kept` marks the curated panel."""

    people: pd.DataFrame
    relatives: pd.DataFrame
    fst: pd.DataFrame
    hierarchy: dict[str, str]


def _inspect(loaded: Panel) -> Inspection:
    from laibench.panels import structure  # scikit-learn is slow to import.

    samples, population = np.array(loaded.genotypes.samples), loaded.population
    relatives, fst = find_relatives(loaded), hudson_fst(loaded)
    dropped = np.isin(samples, people_to_drop(relatives))
    twinned = np.isin(
        samples, relatives.loc[relatives["duplicate"].astype(bool), ["first", "second"]]
    )
    dosages = structure.standardised_dosages(loaded)
    components = structure.principal_components(dosages)
    embedding = structure.umap_embedding(components)
    foreign = structure.foreign_shares(dosages, population, fst)
    people = pd.DataFrame(
        {
            "sample": samples,
            "population": loaded.labels,
            "duplicate": dropped & twinned,
            "relative": dropped & ~twinned,
            "pca_outlier": structure.pca_outliers(components, population),
            "umap_outlier": embedding is not None
            and structure.umap_outliers(embedding, population, fst),
            "admixed": foreign > structure.ADMIXED_SHARE,
            "foreign_share": foreign,
        }
    )
    people.insert(2, "kept", ~people[list(_FLAGS)].any(axis=1))
    for prefix, coordinates in (("PC", components), ("UMAP", embedding)):
        for number, values in enumerate(() if coordinates is None else coordinates.T, 1):
            people[f"{prefix}{number}"] = values
    names = pd.Index(loaded.populations)
    return Inspection(
        people, relatives, pd.DataFrame(fst, names, names), structure.suggested_regions(loaded, fst)
    )


def _blocks(found: Inspection, loaded: Panel, preflight: list[str]) -> Iterator[Block]:
    people = found.people
    yield Text(
        f"{people['kept'].sum():,} of {len(people):,} people are kept in labels.tsv.", "lead"
    )
    counts = people.groupby("population")[["kept", *_FLAGS]].sum()
    rows = [
        [str(name), str(size), *map(str, row)]
        for name, size, row in zip(counts.index, loaded.sizes, counts.to_numpy(), strict=True)
    ]
    yield Table(["Population", "People", "Kept", *_FLAGS.values()], rows)
    yield Text(
        f"Of the {len(found.relatives):,} pairs that share over "
        f"{related_threshold_cm(loaded):.3g} cM, "
        "the fewest people needed to break every pair are dropped. An admixed person has over a "
        "tenth of their ancestry from other continents. One person can have several flags."
        + ("" if "UMAP1" in people else " UMAP was not run: it needs the `umap` extra."),
        "note",
    )
    yield Heading("Structure")
    yield Picture("structure", "Principal components, and their UMAP embedding.")
    yield Picture("fst", "Hudson's Fst × 1000. Pairs under about 5 are hard to tell apart locally.")
    yield Heading("Suggested hierarchy")
    regions = pd.Series(found.hierarchy, dtype=str)
    groups = [
        f"{region}: {', '.join(members.index)}" for region, members in regions.groupby(regions)
    ]
    yield Items(groups or ["No populations are close enough to group."])
    yield Heading("Data")
    yield Items(preflight)


def panel(
    *,
    panel: GenotypeSource,
    labels: LabelSource,
    out: PathName = "panel",
    jobs: int | None = None,
    **options: Unpack[PanelOptions],
) -> Inspection:
    """Inspect a panel, and write labels without its relatives, outliers and admixed people."""
    from laibench.evaluate.report.panel_figures import draw_panel_figures  # As is seaborn.

    with using_jobs(jobs), output_folder(Path(out), "panel") as draft:
        loaded, preflight = load_panel(panel_request(panel, labels, options))
        for line in (lines := preflight_lines(preflight)):
            log.info("%s", line)
        found = _inspect(loaded)
        parents = loaded.hierarchy.parents or found.hierarchy
        curated = found.people.loc[found.people["kept"], ["sample", "population"]]
        if loaded.hierarchy.parents:
            curated["region"] = curated["population"].map(parents)
        curated.to_csv(draft.path / "labels.tsv", sep="\t", index=False)
        links = pd.DataFrame(list(found.hierarchy.items()), columns=["child", "parent"])
        links.to_csv(draft.path / "hierarchy.tsv", sep="\t", index=False)
        write_for_spreadsheet(found.people, draft.path / "people.csv")
        write_for_spreadsheet(found.relatives, draft.path / "relatives.csv")
        write_for_spreadsheet(found.fst.reset_index(names=""), draft.path / "fst.csv")
        figures = draw_panel_figures(
            found.people, found.fst, Hierarchy.over(loaded.populations, parents)
        )
        write_report(draft.path, "Panel inspection", list(_blocks(found, loaded, lines)), figures)
        draft.manifest = {"preflight": preflight}
    return found
