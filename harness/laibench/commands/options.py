"""Options that several commands share."""

from collections.abc import Sequence
from typing import TypedDict

from laibench.panels.cohorts import GenotypeSource, PathName, PathNames, as_names, as_paths
from laibench.panels.loading import LabelSource, PanelRequest


class PanelOptions(TypedDict, total=False):
    """The keywords that are taken wherever labels are.

    Attributes
    ----------
    map
        Genetic map files, `GRCh37`, `GRCh38` or `flat:RATE` in cM/Mb. The default is 1 cM/Mb.
    exclude
        Populations to leave out.
    merge
        Populations to join, each written as `CHB,CHD=Han`.
    hierarchy
        A file with rows of child and parent, in place of the labels' region column.
    label_column
        The name or number of the labels' population column.
    chromosomes
        The only chromosomes to use.
    thin_cm
        Keep only the commonest site in each stretch of this length.
    """

    map: PathNames | None
    exclude: Sequence[str]
    merge: Sequence[str]
    hierarchy: PathName | None
    label_column: str | None
    chromosomes: Sequence[str]
    thin_cm: float


def panel_request(
    genotypes: GenotypeSource, labels: LabelSource, options: PanelOptions
) -> PanelRequest:
    if others := sorted(options.keys() - PanelOptions.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument {others[0]!r}")
    return PanelRequest(
        genotypes,
        labels,
        as_paths(options.get("map")),
        as_names(options.get("exclude")),
        as_names(options.get("merge")),
        options.get("hierarchy"),
        options.get("label_column"),
        as_names(options.get("chromosomes")),
        options.get("thin_cm") or 0,
    )
