"""The `laibench train` command that makes a model with a study's setting."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from laibench.core.genetic_map import ANY_CHROMOSOME
from laibench.formats.maps import read_map
from laibench.methods.protocol import Method
from laibench.methods.registry import find_method
from laibench.studies.study import MethodSetup, Source, Study

Options = list[tuple[str, str]]


def toml_value(value: Any) -> str:
    """A value as `--set` reads it."""
    if isinstance(value, Mapping):
        items = (f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    return json.dumps(value, ensure_ascii=False)


def _map_reaches_further(source: Source) -> bool:
    """Whether the map has chromosomes that the study left out."""
    mapped = read_map(source.map).points
    return ANY_CHROMOSOME in mapped or len(mapped) > len(source.chromosomes)


def data_options(study: Study, too_small: Sequence[str]) -> Options:
    """The options that name the panel. A world's files are those that `simulate` writes.

    A study picks chromosomes to save time, but a model should cover all that the map can place.
    """
    source = study.source
    if source.world:
        files = {"reference": "reference.vcf.gz", "labels": "reference.tsv", "map": "map.tsv"}
        if study.conditions[0].sizes.unlabelled_size != 0:
            files["unlabelled"] = "unlabelled.vcf.gz"
        return [(f"--{name}", file) for name, file in files.items()]
    keeps_chromosomes = source.chromosomes and not _map_reaches_further(source)
    values: dict[str, Sequence[Any]] = {
        "--reference": source.panel,
        "--labels": [source.labels],
        "--map": source.map,
        "--exclude": [*source.exclude, *too_small],
        "--merge": source.merge,
        "--hierarchy": [source.hierarchy],
        "--label-column": [source.label_column],
        "--thin-cm": [source.thin_cm],
        "--chromosome": source.chromosomes if keeps_chromosomes else (),
        "--unlabelled": source.unlabelled,
    }
    return [(flag, str(value)) for flag, listed in values.items() for value in listed if value]


def train_command(setup: MethodSetup, data: Options) -> str:
    """The command, or nothing for an outside tool or a class that no command can import."""
    method = find_method(setup.method)
    if not isinstance(method, Method) or re.search("^__main__:|#", setup.method):
        return ""
    takes_unlabelled = "unlabelled" in method.uses
    options = [option for option in data if takes_unlabelled or option[0] != "--unlabelled"]
    for key, value in setup.given.items():
        options.append(("--set", f"{key}={value if isinstance(value, str) else toml_value(value)}"))
    options.append(("--out", re.sub(r"\W", "_", setup.name) + ".model"))
    words = (word for option in options for word in option)
    return shlex.join(["laibench", "train", setup.method, *words])
