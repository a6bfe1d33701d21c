"""Bringing models of earlier formats up to date as they are opened."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from laibench.core.arrays import BoolArray, IntArray, UIntArray
from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes, haplotypes_of
from laibench.core.panel import Panel
from laibench.formats.archive import LazySequence
from laibench.methods.arches.storage import from_dense
from laibench.methods.composition.emissions import MISSING_LEVELS
from laibench.methods.composition.storage import from_floats
from laibench.methods.header import ModelHeader
from laibench.methods.painter.rehearsal import bred_chromosomes, painted_bred_people
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.pipeline import Pipeline
from laibench.methods.protocol import Trained
from laibench.methods.registry import method_class
from laibench.methods.screening.profile import profile_panel
from laibench.methods.settings import Stage

_Stored: TypeAlias = tuple[ModelHeader, Sequence[Trained]]

# What each setting was, before it existed.
_EARLIER_SETTINGS: dict[str, dict[str, Any]] = {"painter": {"discriminant": False}}
# These suited painter's evidence up to format 3. A value that the user chose is kept.
_OLD_DEFAULTS = [("recent_tempering", 0.7), ("old_tempering", 1.05), ("switch_rate", 0.02)]


def _updated(parts: Sequence[Trained], update: Callable[[Trained], Trained]) -> Sequence[Trained]:
    """Stored parts, each brought up to date as it is loaded."""
    return LazySequence([partial(lambda n: update(parts[n]), n) for n in range(len(parts))])


def _with_shape(settings: dict[str, Any], part: Trained) -> Trained:
    shape = np.array([settings["window"], settings["tie"]])
    return replace(part, parameters=part.parameters | {"shape": shape})


def _with_thinned_calls(part: Trained) -> Trained:
    """No bred people had genotypes missing, so the complete ones stand in."""
    return replace(
        part, held_out=part.held_out | {"thinned_calls": part.held_out["rehearsal_calls"]}
    )


def _with_recruits(place: IntArray, part: Trained) -> Trained:
    bits = part.parameters["donors"].T[haplotypes_of(place)]
    return replace(
        part, parameters=part.parameters | {"recruit_bits": bits, "recruit_place": place}
    )


def _stored_bits(part: Trained) -> UIntArray:
    stored = part.parameters
    return stored["donors"].T if "donors" in stored else stored["reference_bits"]


def _stored_people(header: ModelHeader, parts: Sequence[Trained]) -> tuple[Panel, BoolArray]:
    """The haplotypes that composition and painter hold, by population, and who is a recruit."""
    chromosomes, populations = [], header.hierarchy.populations
    for part in parts:
        stored, bits = part.parameters, _stored_bits(part)
        population = np.repeat(range(len(populations)), np.diff(stored["bounds"]) // 2)
        names = tuple(f"one of {populations[number]}" for number in population)
        chromosomes.append(Genotypes(part.windows.sites, names, population >= 0, bits, None))
    # Within a population, the references come before the recruits.
    sizes = header.preflight.get("populations", {})
    references = np.array([sizes.get(name, len(population)) for name in populations])
    rank = np.arange(len(population)) - np.searchsorted(population, population)
    everybody = Panel(Genotypes.join_chromosomes(chromosomes), population, header.hierarchy)
    return everybody, rank >= references[population]


def _to_format_3(header: ModelHeader, parts: Sequence[Trained]) -> _Stored:
    """The panel's profile is made from the references' haplotypes.

    ARCHes kept none, so its old models have no profile.
    """
    earlier = {"proportions": "path", **_EARLIER_SETTINGS.get(header.method, {})}
    header = replace(header, settings=earlier | header.settings)
    if header.method == "arches":
        return header, _updated(parts, partial(_with_shape, header.settings))
    if header.method == "composition":
        stored, levels = header.calibration, MISSING_LEVELS + 1
        by_level = {key: np.stack([stored[key]] * levels) for key in ("drawn", "reset")}
        header = replace(header, calibration=stored | by_level)
        parts = _updated(parts, _with_thinned_calls)
    everybody, is_recruit = _stored_people(header, parts)
    recruits = None
    if is_recruit.any():
        place = np.flatnonzero(is_recruit)
        recruits = everybody.genotypes.take_people(place)
        parts = _updated(parts, partial(_with_recruits, place))
    profile = profile_panel(everybody.take_people(np.flatnonzero(~is_recruit)), recruits)
    return replace(header, profile=profile), parts


def _repainted(header: ModelHeader, parts: Sequence[Trained]) -> _Stored:
    """painter's evidence changed, so its scorers are fitted again on the haplotypes it holds."""
    kept = {
        key: value for key, value in header.settings.items() if (key, value) not in _OLD_DEFAULTS
    }
    pipeline = Pipeline.of("painter", kept)
    everybody, is_recruit = _stored_people(header, parts)
    panel, labelled = everybody.take_people(np.argsort(is_recruit, kind="stable")), sum(~is_recruit)
    held_out = [
        painted_bred_people(
            panel.chromosome(number), labelled, windows, PainterSettings(**kept), header.seed
        )
        if number < bred_chromosomes(header.windows)
        else {}
        for number, windows in enumerate(header.windows)
    ]
    calibration = pipeline.calibrate(header.windows, header.hierarchy, held_out, header.seed)
    settings = pipeline.settings.through(Stage.SMOOTH)
    loaders = [
        partial(lambda n: replace(parts[n], held_out=held_out[n]), n) for n in range(len(parts))
    ]
    return replace(header, settings=settings, calibration=calibration), LazySequence(loaders)


def _to_format_4(header: ModelHeader, parts: Sequence[Trained]) -> _Stored:
    if header.method in ("composition", "arches", "painter"):
        header = replace(header, settings=header.settings | {"clean": False})
    if header.method in ("composition", "painter"):
        parts = _updated(parts, lambda part: replace(part, phasing_references=_stored_bits(part)))
    return _repainted(header, parts) if header.method == "painter" else (header, parts)


def _with_whole_weights(part: Trained) -> Trained:
    return replace(part, parameters=from_floats(part.parameters, part.windows))


def _composition_to_format_5(header: ModelHeader, parts: Sequence[Trained]) -> _Stored:
    settings = header.settings | {"tolerance": 0.01, "folds": 5}
    return replace(header, settings=settings), _updated(parts, _with_whole_weights)


def _with_packed_graphs(part: Trained) -> Trained:
    return replace(part, parameters=from_dense(part.parameters))


def _arches_to_format_5(header: ModelHeader, parts: Sequence[Trained]) -> _Stored:
    return header, _updated(parts, _with_packed_graphs)


def _painter_to_format_5(header: ModelHeader, parts: Sequence[Trained]) -> _Stored:
    return header, parts


_TO_FORMAT_5 = {
    "composition": _composition_to_format_5,
    "arches": _arches_to_format_5,
    "painter": _painter_to_format_5,
}


def with_foreign_shares(header: ModelHeader, in_parts: Callable[..., Any]) -> ModelHeader:
    """Format 4 kept them among each part's parameters, from which `in_parts` loads them alone."""
    numbers = range(len(header.windows))
    with suppress(InputError):  # The panel was not cleaned.
        shares = tuple(in_parts(number, "parameters", "foreign_shares") for number in numbers)
        return replace(header, foreign_shares=shares)
    return header


def migrated(version: int, header: ModelHeader, parts: Sequence[Trained]) -> _Stored:
    """A model stored in format `version`, as the current format has it."""
    if version < 3:
        header, parts = _to_format_3(header, parts)
    if version < 4:
        header, parts = _to_format_4(header, parts)
    if version < 5:
        for name, step in _TO_FORMAT_5.items():
            # A user's variant of a method stores what that method stores.
            if issubclass(method_class(header.method), method_class(name)):
                header, parts = step(header, parts)
    return header, parts
