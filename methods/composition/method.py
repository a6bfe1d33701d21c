"""Ancestry Composition's stages. docs/composition.md maps the paper's equations to the code."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator

from laibench.core.arrays import Array, Arrays, IntArray
from laibench.core.calls import Calls
from laibench.core.fst import hudson_fst
from laibench.core.genotypes import Genotypes
from laibench.core.seeds import random_stream
from laibench.core.settings import Axis, lowered
from laibench.core.windows import Windows
from laibench.methods.composition.classifier import Classifier, fit_classifiers
from laibench.methods.composition.emissions import MISSING_LEVELS, Emissions, masked
from laibench.methods.composition.pools import Pools
from laibench.methods.composition.rehearsal import Rehearsal, folds_needed
from laibench.methods.composition.storage import Packed, packed, stored, stored_population, unpacked
from laibench.methods.composition.string_kernel import References
from laibench.methods.dating import rate_log_likelihoods
from laibench.methods.fold_breeding import ANCIENT_GENERATIONS, THINNED_SHARES
from laibench.methods.folds import FOLDS
from laibench.methods.imputation import called_shares, completed, completed_from
from laibench.methods.pair_hmm import Smoother, Transitions, in_batches
from laibench.methods.posteriors import calibration_on_bred, decode, phased_calls
from laibench.methods.protocol import Layout, Method, Trained, TrainingData
from laibench.methods.settings import HmmSettings, Stage, setting
from laibench.methods.window_length import fitting_window
from laibench.runtime.limits import WINDOW_SITES
from laibench.runtime.parallel import parallel_map

# Sites in a window, by the Fst of the closest populations.
_WINDOW_BY_FST = {0.007: 120, 0.014: 36}
_LONGEST_WINDOW = 120


class CompositionSettings(HmmSettings):
    """docs/composition.md explains each setting."""

    window: int | None = setting(None, Stage.TRAIN, paper=300, ge=2, le=WINDOW_SITES)
    cost: float = setting(1.0, Stage.TRAIN, gt=0)
    tolerance: float = setting(0.1, Stage.TRAIN, paper=0.01, ge=1e-4, le=0.5)
    folds: int | None = setting(None, Stage.TRAIN, paper=FOLDS, ge=1, le=FOLDS)
    one_against_all: bool = setting(False, Stage.TRAIN)
    autoregressive: bool = setting(True, Stage.CALIBRATE)
    pools: int = setting(1, Stage.CALIBRATE, paper=7, ge=1, le=100)
    transitions: Annotated[Literal["person", "pool", "average"], BeforeValidator(lowered)] = (
        setting("person", Stage.CALIBRATE)
    )
    em_steps: int = setting(6, Stage.CALIBRATE, paper=20, ge=0, le=1000)
    shared_theta: bool = setting(True, Stage.CALIBRATE, paper=False)
    call_pairs: bool = setting(True, Stage.CALIBRATE, paper=False)
    recalibrate: bool = setting(True, Stage.CALIBRATE, paper=False)

    def axis(self, key: str) -> Axis | None:
        return (
            Axis("length", "window in SNPs, and its length")
            if key == "window"
            else super().axis(key)
        )


def _by_person(calls_by_window: Sequence[IntArray]) -> IntArray:
    """From each window's calls by haplotype to shape (people, windows, 2)."""
    return np.array(calls_by_window, np.int16).reshape(len(calls_by_window), -1, 2).swapaxes(0, 1)


class Composition(Method[CompositionSettings]):
    settings_type = CompositionSettings
    uses = ("admixed",)

    def train(self, data: TrainingData, settings: CompositionSettings, seed: int) -> list[Trained]:
        panel = data.panel.take_people(np.argsort(data.panel.population, kind="stable"))
        sites = panel.genotypes.sites
        window = settings.window or fitting_window(
            sites, hudson_fst(panel), _WINDOW_BY_FST, _LONGEST_WINDOW
        )
        windows = Windows.of_size(sites, window)
        spans, population = windows.spans, panel.population.repeat(2)
        bits = completed(panel.genotypes).alt_bits
        rehearsal = Rehearsal.of(panel, bits, settings.folds or folds_needed(panel), seed)
        seen = [*rehearsal.seen(), np.arange(len(bits))]

        def train_window(span: slice) -> tuple[Packed, list[IntArray]]:
            *partial, whole = fit_classifiers(
                References.of(bits, span, population),
                seen,
                settings.cost,
                settings.tolerance,
                settings.one_against_all,
            )
            unseen = zip(partial, rehearsal.haplotypes, strict=True)
            calls = [classifier.classify(haplotypes) for classifier, haplotypes in unseen]
            return packed(whole.weights, whole.bias), calls

        svms, calls = zip(*parallel_map(train_window, spans, "Training SVMs"), strict=True)
        held_out = rehearsal.held_out([*map(_by_person, zip(*calls, strict=True))], windows)
        trained = Trained(windows, stored(svms, population), held_out, bits)
        if data.admixed is not None:
            held_out["admixed_calls"] = self.evidence(trained, data.admixed, settings)["calls"]
        return [trained]

    def evidence(self, trained: Trained, query: Genotypes, settings: CompositionSettings) -> Arrays:
        parameters, spans = trained.parameters, trained.windows.spans
        # Before format 5, queries were phased against a second copy of the references.
        bits = parameters.get("reference_bits", trained.phasing_references)
        assert bits is not None
        population, complete = stored_population(parameters), completed_from(query, bits).alt_bits

        def classify_window(window: int) -> IntArray:
            references = References.of(bits, spans[window], population)
            svms = unpacked(parameters, window, len(references.population))
            return Classifier(references, *svms, settings.one_against_all).classify(complete)

        calls = parallel_map(classify_window, range(len(spans)))
        called = called_shares(query, trained.windows)
        level = np.rint(MISSING_LEVELS * (1 - called)).astype(np.int8)
        return {"calls": masked(_by_person(calls), called), "missing_level": level}

    def calibrate(
        self, layout: Layout, held_out: Arrays, settings: CompositionSettings, seed: int
    ) -> Arrays:
        def fitted(calls: IntArray, truth: IntArray) -> Emissions:
            opens, count = layout.windows.opens_chromosome, len(layout.hierarchy.populations)
            return Emissions.fit(calls, truth, opens, count, settings.autoregressive)

        emissions = fitted(held_out["reference_calls"], held_out["reference_truth"])
        kinds, truth = len(THINNED_SHARES), held_out["rehearsal_truth"]
        with_gaps = [
            fitted(held_out["thinned_calls"][n::kinds], truth[n::kinds]) for n in range(kinds)
        ]
        by_level = Emissions.by_missingness([*with_gaps, emissions], [*THINNED_SHARES, 1])
        calls = typical = held_out["rehearsal_calls"]
        if "generations" in held_out:  # EM does better from the tracts of recent admixture.
            typical = calls[held_out["generations"][:, 0] < ANCIENT_GENERATIONS[0]]
        pools = Pools.fit(
            held_out.get("admixed_calls", typical),
            emissions,
            layout.windows,
            settings.pools,
            settings.shared_theta,
            random_stream(seed, "pools"),
        )
        calibration = {
            "drawn": by_level.drawn,
            "reset": by_level.reset,
            **dict(zip(("prior", "leave", "switch"), astuple(pools.transitions), strict=True)),
            "log_share": pools.log_share,
            "log_call_rates": pools.log_call_rates,
        }
        smoothed = _smooth(layout, calibration, calls, np.zeros_like(calls), settings)
        learnt = calibration_on_bred(layout, smoothed, truth, held_out, settings.recalibrate)
        return calibration | learnt

    def smooth(
        self,
        layout: Layout,
        calibration: Arrays,
        evidence: Arrays,
        samples: tuple[str, ...],
        settings: CompositionSettings,
        seed: int,
    ) -> Calls:
        smoothed = _smooth(
            layout, calibration, evidence["calls"], evidence["missing_level"], settings
        )
        called = 1 - evidence["missing_level"] / MISSING_LEVELS
        return phased_calls(layout, samples, smoothed, called, calibration, settings)


def _smooth(
    layout: Layout,
    calibration: Arrays,
    calls: IntArray,
    level: IntArray,
    settings: CompositionSettings,
) -> tuple[Array, ...]:
    """What `phased_calls` takes as `smoothed`."""
    emissions = Emissions(calibration["drawn"], calibration["reset"])
    pools = Pools(
        Transitions(calibration["prior"], calibration["leave"], calibration["switch"]),
        calibration["log_share"],
        calibration["log_call_rates"],
    )
    opens = layout.windows.opens_chromosome

    def smooth_batch(people: slice) -> tuple[Array, ...]:
        smoother = Smoother(opens, *emissions.of(calls[people], level[people]))
        transitions = pools.transitions.take(pools.choose(calls[people]))
        if settings.transitions == "person":
            transitions = smoother.fit(transitions, settings.em_steps, settings.shared_theta)
        if settings.transitions == "average":
            pairs, rates = pools.average(smoother)
        else:
            smoother.smooth(transitions)
            pairs, rates = smoother.pairs, transitions.change_rates
        by_rate = rate_log_likelihoods(smoother, transitions)
        return *decode(pairs, settings.call_pairs), rates, by_rate

    return in_batches(smooth_batch, len(calls))
