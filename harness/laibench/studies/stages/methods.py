"""A method's stages as tasks, whose arguments can be hashed and whose results can be stored."""

from collections.abc import Sequence
from typing import Any

from laibench.core.arrays import Arrays
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.hierarchy import Hierarchy
from laibench.core.panel import Panel
from laibench.core.seeds import random_stream
from laibench.core.windows import Windows
from laibench.methods.cleaning import cleaned
from laibench.methods.pipeline import Pipeline, blinded
from laibench.methods.protocol import Layout, Trained, TrainingData
from laibench.methods.registry import python_method
from laibench.methods.screening.screener import Screening


def _blind_chromosome(cohort: dict[str, Any]) -> TrainingData:
    if (unlabelled := cohort["unlabelled"]) is not None:
        shuffled = unlabelled.take_people(random_stream(0, "blind").permutation(len(unlabelled)))
        unlabelled = blinded(shuffled, "unlabelled")
    return TrainingData(cohort["panel"], unlabelled)


def training_data(cohorts: Sequence[dict[str, Any]]) -> TrainingData:
    return TrainingData.join([*map(_blind_chromosome, cohorts)])


def clean(panel: Panel, seed: int) -> Panel:
    return cleaned(panel, seed)[0]


def survey(
    method: str, settings: dict[str, Any], cohorts: Sequence[dict[str, Any]], seed: int
) -> Arrays:
    return Pipeline.of(method, settings).survey(map(_blind_chromosome, cohorts), seed)


def train(
    method: str,
    settings: dict[str, Any],
    cohorts: Sequence[dict[str, Any]],
    survey: Arrays,
    seed: int,
) -> Sequence[Trained]:
    return Pipeline.of(method, settings).train([*map(_blind_chromosome, cohorts)], survey, seed)


def notes(method: str, cohorts: Sequence[dict[str, Any]]) -> list[str]:
    return python_method(method).notes(training_data(cohorts))


def calibrate(
    method: str,
    settings: dict[str, Any],
    windows: Sequence[Windows],
    hierarchy: Hierarchy,
    held_out: Sequence[Arrays],
    seed: int,
) -> dict[str, Any]:
    calibration = Pipeline.of(method, settings).calibrate(list(windows), hierarchy, held_out, seed)
    return {"layout": Layout(Windows.join(list(windows)), hierarchy), "calibration": calibration}


def evidence(method: str, settings: dict[str, Any], trained: Trained, query: Genotypes) -> Arrays:
    return Pipeline.of(method, settings).evidence(trained, query)


def smooth(
    method: str,
    settings: dict[str, Any],
    calibrated: dict[str, Any],
    parts: Sequence[Arrays],
    screening: Screening,
    seed: int,
) -> Calls:
    layout, calibration = calibrated["layout"], calibrated["calibration"]
    return Pipeline.of(method, settings).smooth(layout, calibration, parts, screening, seed)
