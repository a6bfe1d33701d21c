"""A method's stages. Simulated people's names tell their ancestry, so methods never see them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from laibench.core.arrays import Arrays
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.hierarchy import Hierarchy
from laibench.core.panel import Panel
from laibench.core.seeds import random_stream
from laibench.core.windows import Windows
from laibench.methods.protocol import Layout, Trained, TrainingData, join_windows
from laibench.methods.registry import find_method
from laibench.methods.screening.screener import Screening


def load_method(method: str, settings: dict[str, Any]) -> tuple[Any, Any]:
    found = find_method(method)
    return found, found.settings_type(**settings)


def blinded(genotypes: Genotypes, prefix: str) -> Genotypes:
    return replace(genotypes, samples=blind_names(prefix, len(genotypes)))


def blind_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number:07d}" for number in range(count))


def training_data(cohorts: Sequence[dict[str, Any]]) -> TrainingData:
    loaded = list(cohorts)
    panel: Panel = loaded[0]["panel"]
    genotypes = Genotypes.join_chromosomes([cohort["panel"].genotypes for cohort in loaded])
    unlabelled = None
    if loaded[0]["unlabelled"] is not None:
        unlabelled = Genotypes.join_chromosomes([cohort["unlabelled"] for cohort in loaded])
        shuffled = unlabelled.take_people(random_stream(0, "blind").permutation(len(unlabelled)))
        unlabelled = blinded(shuffled, "unlabelled")
    return TrainingData(replace(panel, genotypes=genotypes), unlabelled)


def train(
    method: str, settings: dict[str, Any], cohorts: Sequence[dict[str, Any]], seed: int
) -> Sequence[Trained]:
    found, parsed = load_method(method, settings)
    return list(found.train(training_data(cohorts), parsed, seed))


def calibrate(
    method: str,
    settings: dict[str, Any],
    windows: Sequence[Windows],
    hierarchy: Hierarchy,
    held_out: Sequence[Arrays],
    seed: int,
) -> dict[str, Any]:
    found, parsed = load_method(method, settings)
    layout = Layout(Windows.join(list(windows)), hierarchy)
    return {
        "layout": layout,
        "calibration": found.calibrate(layout, join_windows(held_out), parsed, seed),
    }


def evidence(method: str, settings: dict[str, Any], trained: Trained, query: Genotypes) -> Arrays:
    found, parsed = load_method(method, settings)
    arrays: Arrays = found.evidence(trained, blinded(query, "query"), parsed)
    return arrays


def smooth(
    method: str,
    settings: dict[str, Any],
    calibrated: dict[str, Any],
    parts: Sequence[Arrays],
    screening: Screening,
    seed: int,
) -> Calls:
    found, parsed = load_method(method, settings)
    names = blind_names("query", len(screening.samples))
    calls: Calls = found.smooth(
        calibrated["layout"], calibrated["calibration"], join_windows(parts), names, parsed, seed
    )
    return screening.mark(replace(calls, samples=screening.samples))
