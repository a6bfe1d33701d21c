"""The standard files of a simulated data set, which other tools accept as they are."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.sites import Sites
from laibench.formats.maps import write_map
from laibench.formats.table_writer import name_column, write_tab_separated
from laibench.formats.vcf_writer import write_vcf
from laibench.runtime.parallel import parallel_map


def write_labels(path: Path, panel: Panel) -> None:
    labels = {
        "sample": name_column(panel.genotypes.samples),
        "population": name_column(panel.labels),
    }
    write_tab_separated(labels, path, header=False)


def write_dataset(
    folder: Path,
    sites: Sites,
    references: Sequence[Panel],
    unlabelled: Sequence[Genotypes],
    queries: Iterable[Genotypes],
) -> None:
    """Each cohort comes in stretches that together cover `sites`. An empty one gets no file."""
    cohorts = {
        "reference": (panel.genotypes for panel in references),
        "unlabelled": unlabelled,
        "query": queries,
    }

    def write_cohort(name: str) -> None:
        parts = iter(cohorts[name])
        if (first := next(parts, None)) is not None:
            path = folder / f"{name}.vcf.gz"
            write_vcf(path, chain([first], parts), sites.chromosomes, first.samples)

    parallel_map(write_cohort, list(cohorts), "Writing genotypes")
    write_labels(folder / "reference.tsv", references[0])
    write_map(folder / "map.tsv", sites)
    write_map(folder / "plink.map", sites, "plink")
