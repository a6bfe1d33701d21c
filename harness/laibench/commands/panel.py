"""`laibench panel`."""

import importlib.util
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from laibench.commands.options import PanelOptions, panel_request
from laibench.core.errors import InputError
from laibench.core.fst import hudson_fst
from laibench.core.hierarchy import Hierarchy
from laibench.core.panel import Panel
from laibench.core.sex import FEMALE, MALE, diploid_panel, men, sex_names
from laibench.evaluate.report.cells import percent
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
from laibench.formats.table_writer import write_for_spreadsheet
from laibench.genetics.kinship import related_threshold_cm
from laibench.methods.folds import FOLDS
from laibench.panels.admixture import find_admixture
from laibench.panels.cohorts import GenotypeSource, PathName
from laibench.panels.loading import LabelSource, load_panel, preflight_lines
from laibench.panels.relatives import find_relatives, people_to_drop
from laibench.runtime.parallel import using_jobs
from laibench.runtime.progress import log

_FLAGS = {
    "duplicate": "Duplicates",
    "relative": "Relatives",
    "pca_outlier": "PCA outliers",
    "umap_outlier": "UMAP outliers",
    "admixed": "Admixed",
}


@dataclass(frozen=True)
class Inspection:
    """What `panel` found.

    Attributes
    ----------
    people
        Each person's flags and coordinates. `kept` marks the curated panel.
    relatives
        The related pairs: first, second, shared_cm and duplicate.
    fst
        Hudson's Fst between the populations.
    hierarchy
        A suggested region for each population that has close neighbours.
    """

    people: pd.DataFrame
    relatives: pd.DataFrame
    fst: pd.DataFrame
    hierarchy: dict[str, str]

    def losses(self) -> list[str]:
        """A sentence on each population that lost most of its people, or is now too small."""
        sentences = []
        for name, members in self.people.groupby("population"):
            kept, size = members["kept"].sum(), len(members)
            if kept >= size / 2 and not kept < FOLDS <= size:
                continue
            flagged = {what: members[flag].sum() for flag, what in _FLAGS.items()}
            reasons = ", ".join(f"{what}: {count:,}" for what, count in flagged.items() if count)
            outcome = f"keeps {kept:,} of {size:,} people" if kept else "is removed from labels.tsv"
            too_few = f", and train needs {FOLDS}" if 0 < kept < FOLDS else ""
            sentences.append(f"{name} {outcome}{too_few} ({reasons}).")
        return sentences


def _inspect(loaded: Panel, sex_conflicts: Sequence[str], umap: bool) -> Inspection:
    from laibench.panels import structure  # scikit-learn is slow to import.

    samples, population = np.array(loaded.genotypes.samples), loaded.population
    relatives, fst = find_relatives(loaded), hudson_fst(loaded)
    unrelated = ~np.isin(samples, people_to_drop(relatives))
    twinned = np.isin(
        samples, relatives.loc[relatives["duplicate"].astype(bool), ["first", "second"]]
    )
    # Sex would be a component of its own, and X has its own mix of ancestries.
    sites = loaded.genotypes.sites
    alike = (
        diploid_panel(loaded.take_sites(np.flatnonzero(sites.autosomes_or_all())))
        if sites.on_x.any()
        else loaded
    )
    frequencies, overall = structure.common_frequencies(alike)
    components = structure.principal_components(frequencies, overall, unrelated)
    outlying = np.zeros(len(samples), bool)
    outlying[unrelated] = structure.pca_outliers(components[unrelated], population[unrelated])
    embedding = structure.umap_embedding(components) if umap else None
    centimorgans = alike.genotypes.sites.lengths_cm.sum()
    admixture = find_admixture(frequencies, population, unrelated, fst, centimorgans)
    people = pd.DataFrame(
        {
            "sample": samples,
            "population": loaded.labels,
            "duplicate": ~unrelated & twinned,
            "relative": ~unrelated & ~twinned,
            "pca_outlier": outlying,
            "umap_outlier": embedding is not None
            and structure.umap_outliers(embedding, population, fst),
            "admixed": admixture.admixed,
            "foreign_share": admixture.share,
            "foreign_source": np.where(
                admixture.admixed, np.array(loaded.populations)[admixture.source], ""
            ),
        }
    )
    people.insert(2, "kept", ~people[list(_FLAGS)].any(axis=1))
    if sites.on_x.any():
        people["sex"] = sex_names(np.where(men(loaded.genotypes), MALE, FEMALE))
        people["sex_conflict"] = np.isin(samples, sex_conflicts)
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
    yield from (Text(loss, "alert") for loss in found.losses())
    has_umap = "UMAP1" in people
    flags = {flag: what for flag, what in _FLAGS.items() if has_umap or flag != "umap_outlier"}
    rows = [
        [str(name), str(len(members)), *map(str, members[["kept", *flags]].sum())]
        for name, members in people.groupby("population")
    ]
    yield Table(["Population", "People", "Kept", *flags.values()], rows)
    yield Text(
        f"Of the {len(found.relatives):,} pairs that share over "
        f"{related_threshold_cm(loaded):.3g} cM, "
        "the fewest people needed to break every pair are dropped. An admixed person has over a "
        "tenth of their ancestry from a distant population. One person can have several flags."
        + (
            "" if has_umap else " UMAP outliers were not sought: --umap does, given over 20 people."
        ),
        "note",
    )
    rows = [
        [str(name), members["foreign_source"].mode()[0], str(len(members)), percent(share)]
        for name, members in people[people["admixed"]].groupby("population")
        for share in [members["foreign_share"].median()]
    ]
    if rows:
        yield Heading("Admixed people")
        yield Table(["Population", "Resembling", "People", "Median foreign share, %"], rows, 2)
    yield Heading("Structure")
    embedded = ", and their UMAP embedding" if has_umap else ""
    yield Picture(
        "structure",
        f"Principal components{embedded}. Relatives are projected, which draws them inwards.",
    )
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
    umap: bool = False,
    jobs: int | None = None,
    **options: Unpack[PanelOptions],
) -> Inspection:
    """Inspect a panel, and write labels without its relatives, outliers and admixed people.

    Parameters
    ----------
    panel, labels
        The genotypes, and each person's population.
    out
        The folder for the report, the curated labels and the tables.
    umap
        Whether to flag UMAP outliers too. It needs the `umap` extra, and is slow to start.
    jobs
        The cores to use; by default all.
    **options
        The map, and the choice of populations, chromosomes and sites.

    Returns
    -------
    Each person's flags, the related pairs, Fst and a suggested hierarchy.
    """
    from laibench.evaluate.report.panel_figures import (
        draw_panel_figures,  # seaborn is slow to import.
    )

    if umap and importlib.util.find_spec("umap") is None:
        raise InputError("--umap needs the package umap-learn. Install laibench's umap extra.")
    with using_jobs(jobs), output_folder(Path(out), "panel", [panel, labels, options]) as draft:
        loaded, preflight = load_panel(panel_request(panel, labels, options))
        for line in (lines := preflight_lines(preflight)):
            log.info("%s", line)
        found = _inspect(loaded, preflight.get("sex_conflicts", ()), umap)
        for loss in found.losses():
            log.warning("%s", loss)
        parents = loaded.hierarchy.parents or found.hierarchy
        curated = found.people.loc[found.people["kept"], ["sample", "population"]]
        if loaded.hierarchy.parents:
            curated["region"] = curated["population"].map(parents)
        if "sex" in found.people:
            curated["sex"] = found.people["sex"]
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
        draft.manifest = {"preflight": preflight, "warnings": found.losses()}
    return found
