"""painter's stages."""

import numpy as np

from laibench.core.arrays import Arrays
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.methods.painter.painting import donor_arrays, fitting_window_cm, paint
from laibench.methods.painter.recruiting import choose_recruits, foreign_tracts
from laibench.methods.painter.recruits import recruit_arrays, without_foreign_tracts
from laibench.methods.painter.rehearsal import bred_chromosomes, painted_bred_people
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.painter.smoothing import Scorers, smooth_people
from laibench.methods.posteriors import calibration_on_bred, phased_calls
from laibench.methods.protocol import Layout, Method, Trained, TrainingData
from laibench.methods.window_length import genetic_windows


def _with_recruits(data: TrainingData, settings: PainterSettings) -> tuple[Panel, Arrays]:
    """One chromosome's references and then its recruits, and what the model keeps of the latter."""
    panel, survey = data.panel, data.survey
    if data.unlabelled is None or not len(survey.get("recruits", ())):
        return panel, {}
    people = data.unlabelled.take_people(survey["recruits"])
    foreign, windows = foreign_tracts(survey, panel, people, settings)
    donors = without_foreign_tracts(people, foreign, windows, panel)
    population = np.concatenate([panel.population, survey["population"]])
    return (
        Panel(Genotypes.join_people([panel.genotypes, donors]), population, panel.hierarchy),
        recruit_arrays(people, population, len(panel.population)),
    )


class Painter(Method[PainterSettings]):
    settings_type = PainterSettings
    uses = ("unlabelled", "survey")

    def survey(self, data: TrainingData, settings: PainterSettings, seed: int) -> Arrays:
        panel, sites = data.panel, data.panel.genotypes.sites
        window_cm = settings.window_cm or fitting_window_cm(panel)
        tilings = [
            genetic_windows(sites.take(sites.span(number)), window_cm)
            for number in range(len(sites.chromosomes))
        ]
        bred_on = sites.chromosomes[: bred_chromosomes(tilings)]
        survey = {"window_cm": np.array([window_cm]), "bred_on": np.array(bred_on)}
        if data.unlabelled is None or not settings.recruit:
            return survey
        return survey | choose_recruits(panel, data.unlabelled, len(bred_on), settings, seed)

    def train(self, data: TrainingData, settings: PainterSettings, seed: int) -> list[Trained]:
        sites, labelled = data.panel.genotypes.sites, len(data.panel.population)
        windows = genetic_windows(sites, data.survey["window_cm"][0])
        donors, of_recruits = _with_recruits(data, settings)
        held_out = {}
        if sites.chromosomes[0] in data.survey["bred_on"]:
            held_out = painted_bred_people(donors, labelled, windows, settings, seed)
        parameters = donor_arrays(donors, labelled, windows, settings) | of_recruits
        return [Trained(windows, parameters, held_out)]

    def calibrate(
        self, layout: Layout, held_out: Arrays, settings: PainterSettings, seed: int
    ) -> Arrays:
        truth, opens = held_out["truth"], held_out["opens"][0]
        scorers = Scorers.fit(held_out, layout.windows.mean_cm, settings)
        smoothed = smooth_people(scorers, held_out, opens, layout.windows.mean_cm, settings)
        learnt = calibration_on_bred(layout, smoothed, truth, held_out, settings.recalibrate)
        return scorers.stored() | learnt

    def evidence(self, trained: Trained, query: Genotypes, settings: PainterSettings) -> Arrays:
        return paint(trained.parameters, trained.windows, query, settings)

    def smooth(
        self,
        layout: Layout,
        calibration: Arrays,
        evidence: Arrays,
        samples: tuple[str, ...],
        settings: PainterSettings,
        seed: int,
    ) -> Calls:
        scorers, windows = Scorers.restored(calibration), layout.windows
        smoothed = smooth_people(
            scorers, evidence, windows.opens_chromosome, windows.mean_cm, settings
        )
        return phased_calls(layout, samples, smoothed, evidence["called"], calibration, settings)
