"""A method's stages. Simulated people's names tell their ancestry, so methods never see them."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from laibench.core.arrays import Arrays
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.hierarchy import Hierarchy
from laibench.core.panel import Panel
from laibench.core.seeds import random_stream
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows
from laibench.formats.dataset import write_dataset
from laibench.methods.protocol import Layout, Trained, TrainingData, join_windows
from laibench.methods.registry import find_method


def _load(method: str, settings: dict[str, Any]) -> tuple[Any, Any]:
    found = find_method(method)
    return found, found.settings_type(**settings)


def _blinded(genotypes: Genotypes, prefix: str) -> Genotypes:
    return replace(genotypes, samples=_blind_names(prefix, len(genotypes)))


def _blind_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number:07d}" for number in range(count))


def _joined(cohorts: Sequence[dict[str, Any]]) -> TrainingData:
    loaded = list(cohorts)
    panel: Panel = loaded[0]["panel"]
    genotypes = Genotypes.join_chromosomes([cohort["panel"].genotypes for cohort in loaded])
    unlabelled = None
    if loaded[0]["unlabelled"] is not None:
        unlabelled = Genotypes.join_chromosomes([cohort["unlabelled"] for cohort in loaded])
        shuffled = unlabelled.take_people(random_stream(0, "blind").permutation(len(unlabelled)))
        unlabelled = _blinded(shuffled, "unlabelled")
    return TrainingData(replace(panel, genotypes=genotypes), unlabelled)


def train(
    method: str, settings: dict[str, Any], cohorts: Sequence[dict[str, Any]], seed: int
) -> Sequence[Trained]:
    found, parsed = _load(method, settings)
    return list(found.train(_joined(cohorts), parsed, seed))


def calibrate(
    method: str,
    settings: dict[str, Any],
    windows: Sequence[Windows],
    hierarchy: Hierarchy,
    held_out: Sequence[Arrays],
    seed: int,
) -> dict[str, Any]:
    found, parsed = _load(method, settings)
    layout = Layout(Windows.join(list(windows)), hierarchy)
    return {
        "layout": layout,
        "calibration": found.calibrate(layout, join_windows(held_out), parsed, seed),
    }


def evidence(method: str, settings: dict[str, Any], trained: Trained, query: Genotypes) -> Arrays:
    found, parsed = _load(method, settings)
    arrays: Arrays = found.evidence(trained, _blinded(query, "query"), parsed)
    return arrays


def smooth(
    method: str,
    settings: dict[str, Any],
    calibrated: dict[str, Any],
    parts: Sequence[Arrays],
    samples: tuple[str, ...],
    seed: int,
) -> Calls:
    found, parsed = _load(method, settings)
    names = _blind_names("query", len(samples))
    calls: Calls = found.smooth(
        calibrated["layout"], calibrated["calibration"], join_windows(parts), names, parsed, seed
    )
    return replace(calls, samples=samples)


def tool_inputs(
    cohorts: Sequence[dict[str, Any]], batches: Sequence[Sequence[Genotypes]]
) -> dict[str, Any]:
    """The standard files, written once for all tools so that none is charged for it."""
    data = _joined(cohorts)
    query = Genotypes.join_people([Genotypes.join_chromosomes(list(batch)) for batch in batches])
    with tempfile.TemporaryDirectory() as scratch:
        write_dataset(
            Path(scratch),
            query.sites,
            [data.panel],
            [data.unlabelled] if data.unlabelled else [],
            [_blinded(query, "query")],
        )
        files = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    return {"files": files, "samples": query.samples, "chromosomes": query.sites.chromosomes}


def run_tool(
    method: str, settings: dict[str, Any], inputs: dict[str, Any], watched: list[Path], seed: int
) -> Tracts:
    """`watched` is here to be part of the task's key."""
    tool, parsed = _load(method, settings)
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in inputs["files"].items():
            (Path(scratch) / name).write_bytes(content)
        calls: Tracts = tool.call(Path(scratch), inputs["chromosomes"], parsed, seed)
    real = dict(zip(_blind_names("query", len(inputs["samples"])), inputs["samples"], strict=True))
    return replace(calls, samples=tuple(real.get(name, name) for name in calls.samples))
