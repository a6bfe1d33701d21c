"""ARCHes's stages. The windows of its calls are the paper's tied groups."""

from collections.abc import Iterator
from dataclasses import asdict, fields

import numpy as np

from laibench.core.arrays import Arrays, BoolArray, FloatArray, IntArray
from laibench.core.calls import Calls, expected_shares, shares_of
from laibench.core.fst import hudson_fst
from laibench.core.genotypes import Genotypes
from laibench.core.seeds import random_stream
from laibench.methods.arches.intervals import fit_widening, widened
from laibench.methods.arches.orientation import crossed_windows
from laibench.methods.arches.references import References, diploids_and_haploids, labels_in_window
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.arches.smoothing import Smoothed, smooth_people
from laibench.methods.arches.storage import joined_windows, stored_window, window_arrays
from laibench.methods.arches.tiling import Tiling, fitting_shape
from laibench.methods.arches.weighting import Weighting
from laibench.methods.arches.window_model import AnnotatedWindow, WindowModel, fit_window_model
from laibench.methods.bred_accuracy import bred_accuracy
from laibench.methods.fold_breeding import breed_from_fold
from laibench.methods.folds import panel_folds
from laibench.methods.imputation import called_shares, completed
from laibench.methods.posteriors import fit_recalibration, recalibrated
from laibench.methods.protocol import Layout, Method, Trained, TrainingData
from laibench.runtime.parallel import parallel_map

_BRED_PEOPLE = 160


def _by_person(genotypes: Genotypes, span: slice) -> IntArray:
    return genotypes.alleles(span).reshape(len(genotypes), 2, -1)


def _relative(log_likelihoods: FloatArray) -> FloatArray:
    """Near the best value, where it matters, float16 is exact to a thousandth."""
    return np.asarray(log_likelihoods - log_likelihoods.max(axis=-1, keepdims=True), np.float16)


def _weighting(calibration: Arrays) -> Weighting | None:
    if "weights" not in calibration:
        return None
    return Weighting(*(calibration[field.name] for field in fields(Weighting)))


def _shares(smoothed: Smoothed, lengths: IntArray, settings: ArchesSettings) -> FloatArray:
    if settings.proportions == "posterior":
        return expected_shares(smoothed.posteriors, lengths[:, None])
    return shares_of(smoothed.best, lengths[:, None], smoothed.posteriors.shape[-1])


class Arches(Method[ArchesSettings]):
    settings_type = ArchesSettings
    needs_phase = False
    uses = ("unlabelled", "partly_labelled")

    def notes(self, data: TrainingData) -> list[str]:
        if data.unlabelled is not None:
            return []
        return ["With no unlabelled cohort, ARCHes built its graphs from the reference haplotypes."]

    def train(self, data: TrainingData, settings: ArchesSettings, seed: int) -> list[Trained]:
        panel, count = data.panel, len(data.panel.populations)
        sites, fst = panel.genotypes.sites, hudson_fst(panel)
        shape = fitting_shape(sites, fst, data.unlabelled is not None, settings)
        tiling = Tiling.of(sites, *shape, settings.overlap)
        cohort = completed(data.unlabelled or panel.genotypes)
        # Fold 0 is annotated apart, so that the people bred from it can be called without it.
        folds = panel_folds(panel, seed)
        groups = np.repeat(panel.population + count * (folds == 0), 2).reshape(-1, 2)
        from_fold = breed_from_fold(panel, folds, 0, _BRED_PEOPLE, seed)

        def annotators(span: slice) -> Iterator[References]:
            separable = panel.genotypes.phased & settings.use_phase
            yield from diploids_and_haploids(_by_person(panel.genotypes, span), groups, separable)
            if data.partly_labelled is not None:
                people, tracts = data.partly_labelled
                labels = labels_in_window(people, tracts, panel.populations, span)
                separable = people.phased & (settings.use_phase | (labels[:, 0] != labels[:, 1]))
                yield from diploids_and_haploids(_by_person(people, span), labels, separable)

        def annotated(span: slice, people: BoolArray | slice) -> tuple[WindowModel, FloatArray]:
            rng = random_stream(seed, "window", sites.position[span.start])
            genotypes, phased = _by_person(cohort, span)[people], cohort.phased[people]
            model = fit_window_model(genotypes, phased, settings, rng)
            return model, model.visits(annotators(span), 2 * count, rng)

        def train_window(span: slice) -> tuple[Arrays, FloatArray | None]:
            model, visits = annotated(span, slice(None))
            stored = window_arrays(model.graph, model.annotation(visits[:count] + visits[count:]))
            if not settings.recalibrate:
                return stored, None
            if data.unlabelled is None:  # Then fold 0 must be left out of the graph too.
                model, visits = annotated(span, folds != 0)
            without_fold = AnnotatedWindow(model, model.annotation(visits[:count]), count)
            return stored, without_fold.pair_log_likelihoods(_by_person(from_fold.genotypes, span))

        trained = parallel_map(train_window, tiling.spans, "Building and annotating graphs")
        stored, unseen = zip(*trained, strict=True)
        parameters = joined_windows(stored, count) | {"shape": np.array(shape)}
        held_out = {}
        if settings.recalibrate:
            tied = [_relative(np.sum(unseen[g.start : g.stop], axis=0)) for g in tiling.members]
            held_out = {
                "pairs": np.stack(tied, axis=1),
                "truth": from_fold.truth(tiling.groups),
                "generations": from_fold.generations[:, None],
                "fst_by_sites": len(sites) * fst[:, None],
                "graphs_from_references": np.array([[data.unlabelled is None]]),
            }
        return [Trained(tiling.groups, parameters, held_out)]

    def evidence(self, trained: Trained, query: Genotypes, settings: ArchesSettings) -> Arrays:
        window, tie = trained.parameters["shape"]
        tiling = Tiling.of(query.sites, window, tie, settings.overlap)
        phased, count = query.phased & settings.use_phase, int(trained.parameters["populations"])

        def read_group(members: range) -> tuple[FloatArray, FloatArray]:
            pairs = np.zeros((len(query), count * (count + 1) // 2), np.float32)
            haplotypes = np.zeros((len(query), 2, count), np.float32)
            for number in members:
                graph, annotation = stored_window(trained.parameters, number)
                annotated = AnnotatedWindow(WindowModel(graph, settings), annotation, count)
                genotypes = _by_person(query, tiling.spans[number])
                pairs += annotated.pair_log_likelihoods(genotypes)
                if phased.any():
                    haplotypes[phased] += annotated.haplotype_log_likelihoods(genotypes[phased])
            return _relative(pairs), _relative(haplotypes)

        pairs, haplotypes = zip(*parallel_map(read_group, tiling.members), strict=True)
        return {
            "pairs": np.stack(pairs, axis=1),
            "haplotypes": np.stack(haplotypes, axis=1),
            "phased": phased[:, None],
            "called": called_shares(query, tiling.groups, least=0).astype(np.float16),
        }

    def calibrate(
        self, layout: Layout, held_out: Arrays, settings: ArchesSettings, seed: int
    ) -> Arrays:
        if not settings.recalibrate:
            return {}
        windows, pairs, calibration = layout.windows, held_out["pairs"], {}
        if settings.tempering is None:
            fst = held_out["fst_by_sites"].sum(axis=1) / len(windows.sites)
            offsets = bool(held_out["graphs_from_references"].all())
            calibration = asdict(Weighting.fit(pairs, held_out["truth"], windows, fst, offsets))
        lengths = np.broadcast_to(windows.sizes, pairs.shape[:2])
        smoothed = smooth_people(layout, pairs, lengths, _weighting(calibration), settings, seed)
        truth = held_out["truth"].transpose(0, 2, 1)
        count = len(layout.hierarchy.populations)
        true_shares = shares_of(truth, windows.sizes, count)
        if "generations" in held_out:  # Models of formats 1 to 3 did not record them.
            calibration |= bred_accuracy(smoothed.best, truth, held_out["generations"][:, 0], count)
        return {
            **calibration,
            "recalibration": fit_recalibration(smoothed.best, smoothed.posteriors, truth),
            **fit_widening(_shares(smoothed, lengths, settings), smoothed.intervals, true_shares),
        }

    def smooth(
        self,
        layout: Layout,
        calibration: Arrays,
        evidence: Arrays,
        samples: tuple[str, ...],
        settings: ArchesSettings,
        seed: int,
    ) -> Calls:
        called, weighting = evidence["called"], _weighting(calibration)
        lengths = layout.windows.sizes * called.any(axis=2)
        smoothed = smooth_people(layout, evidence["pairs"], lengths, weighting, settings, seed)
        best, posteriors, intervals, taus = smoothed
        if settings.recalibrate:
            intervals = widened(_shares(smoothed, lengths, settings), intervals, calibration)
        phased = np.asarray(evidence["phased"].all(axis=1))
        if phased.any():
            crossed = crossed_windows(best, evidence["haplotypes"], layout.windows.opens_chromosome)
            crossed = (crossed & phased[:, None])[:, None]
            best = np.where(crossed, best[:, ::-1], best)
            posteriors = np.where(crossed[..., None], posteriors[:, ::-1], posteriors)
        return Calls(
            samples,
            layout.hierarchy,
            layout.windows,
            best,
            phased,
            recalibrated(posteriors, calibration.get("recalibration"), called),
            settings.threshold,
            intervals,
            taus / 2,
            posteriors if settings.proportions == "posterior" else None,
        )
