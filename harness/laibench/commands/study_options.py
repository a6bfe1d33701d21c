"""A study from a file, a name or a table, with the command line's options laid over it."""

from collections.abc import Mapping
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import tskit

from laibench.commands.options import PanelOptions
from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes
from laibench.core.settings import plain_keys
from laibench.formats.vcf_writer import write_genotypes
from laibench.methods.registry import reference_to
from laibench.panels.cohorts import (
    GenotypeSource,
    PathName,
    as_names,
    as_paths,
    genotypes_from_trees,
)
from laibench.panels.loading import LabelSource
from laibench.studies.cache import Cache
from laibench.studies.study import Study, parse_study, read_study_table

StudySource: TypeAlias = PathName | Mapping[str, Any] | None

_WORLD_ONLY = (
    "world",
    "reference_scale",
    "sites_per_genome",
    "min_frequency",
    "piece_mb",
    "stretch_mb",
    "unlabelled_size",
    "chromosomes",
)


def _as_in_a_file(value: Any) -> Any:
    """Python's own values in a study, as TOML would give them."""
    if isinstance(value, type):
        return reference_to(value)
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, Mapping):
        return {key: _as_in_a_file(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_as_in_a_file, value))
    return value


def _labels_file(labels: Any) -> Any:
    """Tasks read files, so labels in memory are kept beside the cache's entries."""
    if isinstance(labels, Mapping | pd.Series):
        labels = pd.DataFrame(list(labels.items()), columns=["sample", "population"])
    if not isinstance(labels, pd.DataFrame):
        return labels
    if not {"sample", "population"} <= set(labels.columns):
        raise InputError("a table of labels needs the columns sample and population.")
    table = labels.filter(["sample", "population", "region", "sex"]).dropna(subset="population")
    return Cache.default().keep_input(".tsv", partial(table.to_csv, sep="\t", index=False))


def _genotypes_file(source: Any) -> Any:
    """Tasks read files, so genotypes in memory are kept beside the cache's entries."""
    if isinstance(source, tskit.TreeSequence):
        source = genotypes_from_trees(source)
    if not isinstance(source, Genotypes):
        return source
    return Cache.default().keep_input(".vcf.gz", lambda path: write_genotypes(path, source))


_TO_FILE = {"panel": _genotypes_file, "unlabelled": _genotypes_file, "labels": _labels_file}


def resolve_study(
    study: StudySource,
    seed: int | None,
    panel: GenotypeSource | None,
    labels: "LabelSource | None",
    options: PanelOptions,
) -> Study:
    """With a panel and no study, the usual designs and methods run on it."""
    panels = as_paths(_genotypes_file(panel))
    if labels is not None and not panels and study is None:
        raise InputError("--labels needs --panel, the VCF that it labels.")
    if isinstance(study, Mapping):
        table, where = plain_keys(study), "the study"
    elif study is None and panels:
        table, where = {"source": {}}, "the options"
    else:
        table, where = read_study_table(Path(study or "quick")), str(study or "quick")
    given: dict[str, Any] = {
        **options,
        "panel": panels,
        "map": as_paths(options.get("map")),
        "labels": _labels_file(labels),
        "exclude": as_names(options.get("exclude")),
        "merge": as_names(options.get("merge")),
        "chromosomes": as_names(options.get("chromosomes")),
    }
    source = table.get("source", {"world": "world16"})
    if isinstance(source, Mapping):
        source = plain_keys(source)
        source |= {key: write(source[key]) for key, write in _TO_FILE.items() if key in source}
        if panels and "world" in source:
            source = {key: value for key, value in source.items() if key not in _WORLD_ONLY}
        table["source"] = source | {key: value for key, value in given.items() if value}
    return parse_study(_as_in_a_file(table if seed is None else table | {"seed": seed}), where)
