"""`laibench train`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from laibench.commands.options import PanelOptions, panel_request
from laibench.core.arrays import IntArray
from laibench.core.errors import InputError, check_known, first_few
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.tracts import Tracts
from laibench.formats.ancestry import read_ancestry
from laibench.methods.folds import FOLDS
from laibench.methods.model import Model, check_target, train_model
from laibench.methods.phasing.people import (
    at_random_phase,
    phased_like,
    phased_together,
    phasing_notes,
)
from laibench.methods.pipeline import Pipeline
from laibench.methods.protocol import TrainingData
from laibench.methods.registry import name_of
from laibench.methods.screening.training import unsound_people
from laibench.panels.cohorts import Cohort, GenotypeSource, PathName, open_cohort
from laibench.panels.leaks import known_to, without_duplicates
from laibench.panels.loading import LabelSource, describe, load_panel, preflight_lines
from laibench.panels.training_cohort import TrainingCohort
from laibench.runtime.parallel import using_jobs
from laibench.runtime.progress import log

# References with at least this share of foreign tracts are named.
_NOTABLY_FOREIGN = 0.1


def _check_trainable(panel: Panel) -> None:
    sizes = zip(panel.populations, panel.sizes, strict=True)
    if small := [f"{name} ({size})" for name, size in sizes if size < FOLDS]:
        raise InputError(
            f"a population needs at least {FOLDS} people to be cross-validated, and these have "
            f"fewer: {first_few(small, 20)}. Leave them out with --exclude, or --merge them."
        )


def _sound_people(cohort: Cohort, panel: Panel) -> TrainingCohort:
    everybody = TrainingCohort.of(cohort, panel.genotypes.sites).in_name_order()
    panel = panel.on_chromosomes(everybody.chromosomes)
    return everybody.without(unsound_people(everybody.batches(), panel, cohort.where))


def _partly_labelled(source: GenotypeSource, path: Path, panel: Panel) -> tuple[Genotypes, Tracts]:
    tracts = read_ancestry(path)
    check_known("population", tracts.populations, panel.populations, str(path))
    wanted = set(tracts.samples) - set(panel.genotypes.samples)
    with open_cohort(source, autosomes=panel.genotypes.sites.chromosomes) as cohort:
        people = _sound_people(cohort, panel).without(set(cohort.samples) - wanted)
        if not people:
            raise InputError(
                f"{path}: it names nobody in the reference VCF who is not already labelled."
            )
        return at_random_phase(people.whole()), tracts


@dataclass(frozen=True)
class _Unlabelled:
    """Each chromosome is phased as it is fetched, if there are `references` to phase against."""

    cohort: TrainingCohort
    references: Genotypes | None

    def chromosome(self, number: int) -> Genotypes:
        people = at_random_phase(self.cohort.chromosome(number))
        if self.references is None or people.phased.all():
            return people
        return phased_like(people, self.references.chromosome(number))

    def take_sites(self, index: IntArray) -> Genotypes:
        return at_random_phase(self.cohort.take_sites(index))


def _in_phase(
    data: TrainingData, unlabelled: TrainingCohort | None
) -> tuple[TrainingData, list[str]]:
    """The data with everybody phased, and the preflight's lines on that and on the `unlabelled`."""
    panel = data.panel
    lines = phasing_notes(panel.genotypes.phased, "references", "the others, in rounds")
    for name, cohort in ("unlabelled", unlabelled), ("admixed", data.admixed):
        if cohort is not None:
            lines += phasing_notes(cohort.phased, f"{name} people", "the references")
    for line in lines:
        log.info("%s", line)
    references = phased_together(panel.genotypes)
    admixed = data.admixed and phased_like(data.admixed, references)
    return replace(data, panel=replace(panel, genotypes=references), admixed=admixed), lines


def _log_foreign_shares(model: Model, panel: Panel) -> None:
    shares = np.array([*model.foreign_shares.values()])
    for number, name in enumerate(panel.populations if len(shares) else ()):
        members = np.flatnonzero(panel.population == number)
        notable = members[shares[members] >= _NOTABLY_FOREIGN]
        if len(notable):
            people = [
                f"{panel.genotypes.samples[person]} {shares[person]:.0%}"
                for person in notable[np.argsort(-shares[notable], kind="stable")]
            ]
            mean = f"{shares[members].mean():.1%}"
            log.info("Foreign tracts make up %s of %s: %s.", mean, name, first_few(people, 10))


def train(
    method: str | type,
    *,
    reference: GenotypeSource,
    labels: LabelSource,
    unlabelled: GenotypeSource | None = None,
    admixed: GenotypeSource | None = None,
    partial_labels: PathName | None = None,
    sites: GenotypeSource | None = None,
    settings: Mapping[str, Any] | None = None,
    out: PathName | None = None,
    seed: int = 1,
    jobs: int | None = None,
    **options: Unpack[PanelOptions],
) -> Model:
    """Train a method on a labelled panel.

    Parameters
    ----------
    method
        `composition`, `arches` or `painter`; or your own `Method`, as a class, a `module:Class`
        reference or an entry point's name.
    reference
        Genotype files (VCF, BCF, .bed, .pgen or .trees), `Genotypes` or a tree sequence. Unphased
        people are phased if the method needs it.
    labels
        A file, a mapping or Series from sample to population, or a DataFrame with the columns
        `sample`, `population` and perhaps `region`. People without a label are left out.
    unlabelled
        Further people of unknown ancestry, for `arches` and `painter`.
    admixed
        People like the queries, for the smoother pools of `composition`.
    partial_labels
        Tracts of people in `reference` whose ancestry is known only in places, for `arches`.
    sites
        Other genotypes, such as the queries'. Only the references' sites at their positions are
        kept, so that a dense panel serves any array.
    settings
        The method's settings by key, as with `--set`.
    out
        A file for the model. Each chromosome then leaves memory once it is trained.
    seed
        Fixes the folds and the people who are bred for calibration.
    jobs
        The cores to use. The default is all. Results do not depend on it.
    **options
        `map`, `exclude`, `merge`, `hierarchy`, `label_column`, `chromosomes` and `thin_cm`: see
        `PanelOptions`.

    Returns
    -------
    The model, for `infer`.

    Raises
    ------
    InputError
        For bad input, a population of under five, or an `out` that exists and is not a model.
    """
    method = name_of(method)
    pipeline = Pipeline.of(method, settings or {}, "--set")
    found, parsed = pipeline.method, pipeline.settings
    path = None if out is None else Path(out)
    if path is not None:
        check_target(path)
    extras = {"unlabelled": unlabelled, "admixed": admixed, "partly_labelled": partial_labels}
    given = {name: extra for name, extra in extras.items() if extra is not None and extra != ()}
    request = replace(panel_request(reference, labels, options), sites=sites)
    with using_jobs(jobs), ExitStack() as files:
        panel, preflight = load_panel(request)
        panel = replace(panel, genotypes=at_random_phase(panel.genotypes))
        panel = without_duplicates(panel, preflight["genotypes"])
        if repeats := preflight["people"] - len(panel.population):
            preflight["people_left_out"]["with another's genotypes"] = repeats
            preflight |= describe(panel)
        _check_trainable(panel)
        for line in preflight_lines(preflight):
            log.info("%s", line)
        cohorts: dict[str, Any] = {}
        for name, extra in given.items():
            if name not in found.uses:
                log.warning("%s does not use the %s people.", method, name.replace("_", " "))
            elif partial_labels is not None and name == "partly_labelled":
                cohorts[name] = _partly_labelled(reference, Path(partial_labels), panel)
            else:
                opened = open_cohort(extra, autosomes=panel.genotypes.sites.chromosomes)
                cohorts[name] = _sound_people(files.enter_context(opened), panel)
                panel = panel.on_chromosomes(cohorts[name].chromosomes)
        preflight |= describe(panel)
        if "admixed" in cohorts:
            cohorts["admixed"] = at_random_phase(cohorts["admixed"].whole())
        if strangers := cohorts.pop("unlabelled", None):
            strangers = strangers.without(known_to(panel, strangers.batches())) or None
            count = f"{len(strangers or ()):,}"
            log.info("Unlabelled people who are not references or their close kin: %s.", count)
        data = TrainingData(panel, **cohorts)
        if found.needs_phase:
            data, preflight["phasing"] = _in_phase(data, strangers)
        preflight["notes"] = found.notes(
            replace(data.chromosome(0), unlabelled=strangers.chromosome(0)) if strangers else data
        )
        for note in preflight["notes"]:
            log.info("%s", note)
        references = data.panel.genotypes if found.needs_phase else None
        on_demand = strangers and _Unlabelled(strangers, references)
        model = train_model(method, data, parsed, seed, preflight, path, on_demand)
    _log_foreign_shares(model, panel)
    windows = model.layout(range(len(model.parts))).windows
    log.info(
        "Ancestry is called in windows of %.0f sites and %.2g cM.",
        windows.sizes.mean(),
        windows.mean_cm,
    )
    return model
