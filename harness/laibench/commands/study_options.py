"""A study from a file, a name or a table, with the command line's options laid over it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from laibench.commands.options import PanelOptions, as_names
from laibench.core.errors import InputError
from laibench.core.settings import plain_keys
from laibench.panels.cohorts import PathName, PathNames, as_paths
from laibench.studies.study import Study, parse_study, read_study_table

StudySource: TypeAlias = PathName | Mapping[str, Any] | None

_WORLD_ONLY = (
    "world",
    "reference_scale",
    "sites_per_genome",
    "min_frequency",
    "piece_mb",
    "unlabelled_size",
    "chromosomes",
)


def resolve_study(
    study: StudySource,
    seed: int | None,
    panel: PathNames | None,
    labels: PathName | None,
    options: PanelOptions,
) -> Study:
    """With a panel and no study, the usual designs and methods run on it."""
    if labels and not panel and study is None:
        raise InputError("--labels needs --panel, the VCF that it labels.")
    if isinstance(study, Mapping):
        table, where = plain_keys(study), "the study"
    elif study is None and panel:
        table, where = {"source": {}}, "the options"
    else:
        table, where = read_study_table(Path(study or "quick")), str(study or "quick")
    given: dict[str, Any] = {
        **options,
        "panel": [str(path) for path in as_paths(panel)],
        "map": [str(path) for path in as_paths(options.get("map"))],
        "labels": labels and str(labels),
        "hierarchy": options.get("hierarchy") and str(options["hierarchy"]),
        "exclude": as_names(options.get("exclude")),
        "merge": as_names(options.get("merge")),
        "chromosomes": as_names(options.get("chromosomes")),
    }
    source = table.get("source", {"world": "world16"})
    if isinstance(source, Mapping):
        source = plain_keys(source)
        if panel and "world" in source:
            source = {key: value for key, value in source.items() if key not in _WORLD_ONLY}
        table["source"] = source | {key: value for key, value in given.items() if value}
    return parse_study(table if seed is None else table | {"seed": seed}, where)
