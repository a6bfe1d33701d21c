"""An outside tool's stages. Its files are written apart, so that it is not charged for that."""

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from laibench.core.genotypes import Genotypes
from laibench.core.seeds import random_stream
from laibench.core.sex import doubled_x
from laibench.core.tracts import Tracts
from laibench.formats.dataset import write_dataset
from laibench.formats.vcf_writer import write_genotypes
from laibench.methods.pipeline import blind_names, blinded
from laibench.methods.registry import find_method
from laibench.studies.stages.methods import training_data


def _files_of(write: Callable[[Path], None]) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        return {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}


def reference_files(cohorts: Sequence[dict[str, Any]]) -> dict[str, bytes]:
    """The references, their labels, the unlabelled people and the maps, by file name."""
    data = training_data(cohorts).with_doubled_x()
    genotypes = data.panel.genotypes
    # Tools split a name at a space, and RFMix leaves out a reference that starts with # or ^.
    samples = tuple(
        code if re.search(r'^[#^]|[\s"]', name) else name
        for name, code in zip(
            genotypes.samples, blind_names("reference", len(genotypes)), strict=True
        )
    )
    panel = replace(data.panel, genotypes=replace(genotypes, samples=samples))
    unlabelled = [data.unlabelled] if data.unlabelled else []
    return _files_of(lambda folder: write_dataset(folder, genotypes.sites, [panel], unlabelled, []))


def query_files(
    tables: Sequence[pd.DataFrame],
    batches: Sequence[Sequence[Genotypes]],
    cohort: dict[str, str],
    passes: int = 1,
) -> dict[str, Any]:
    """The people whose rows in `tables` match `cohort`, renamed and shuffled.

    They are bred one population after another, so their order would tell their ancestry. Each of
    their first `passes` is a person to the tool.
    """
    parts = []
    for table, batch in zip(tables, batches, strict=True):
        members = np.flatnonzero((table[list(cohort)] == list(cohort.values())).all(axis=1))
        members = np.add.outer(len(table) * np.arange(passes), members).ravel()
        if len(members):
            parts.append(Genotypes.join_chromosomes([part.take_people(members) for part in batch]))
    query = Genotypes.join_people(parts)
    query = query.take_people(random_stream(0, "blind").permutation(len(query)))
    return {
        "files": _files_of(
            lambda to: write_genotypes(to / "query.vcf.gz", blinded(doubled_x(query), "query"))
        ),
        "samples": query.samples,
        "chromosomes": query.sites.chromosomes,
    }


def run_tool(
    method: str,
    settings: dict[str, Any],
    references: dict[str, bytes],
    queries: dict[str, Any],
    mixed: bool,
    watched: list[Path],
    seed: int,
) -> Tracts:
    """One cohort's calls, under its real names. `watched` is here to be part of the task's key."""
    tool: Any = find_method(method)
    parsed, samples = tool.settings_type(**settings), queries["samples"]
    if mixed:
        parsed = tool.for_mixed_cohort(parsed, len(samples))
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in (references | queries["files"]).items():
            (Path(scratch) / name).write_bytes(content)
        calls: Tracts = tool.call(Path(scratch), queries["chromosomes"], parsed, seed)
    real = dict(zip(blind_names("query", len(samples)), samples, strict=True))
    return calls.with_people_renamed(lambda name: real.get(name, name))


def join_calls(parts: Sequence[Tracts]) -> Tracts:
    """The calls of several cohorts as one table."""
    return Tracts.join(list(parts))
