"""Options that several commands share."""

from collections.abc import Sequence
from typing import TypedDict

from laibench.panels.cohorts import GenotypeSource, PathName, PathNames, as_paths
from laibench.panels.loading import LabelSource, PanelRequest


class PanelOptions(TypedDict, total=False):
    """What is taken wherever labels are. docs/inputs.md explains each."""

    map: PathNames | None
    exclude: Sequence[str]
    merge: Sequence[str]
    hierarchy: PathName | None
    label_column: str | None
    chromosomes: Sequence[str]
    thin_cm: float


def as_names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [*map(str, names or ())]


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
