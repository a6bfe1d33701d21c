"""`laibench train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from laibench.commands.options import PanelOptions, panel_request
from laibench.core.errors import InputError, unknown
from laibench.core.genotypes import Genotypes, require_phase
from laibench.core.panel import Panel
from laibench.core.parallel import using_jobs
from laibench.core.progress import log
from laibench.core.tracts import Tracts
from laibench.formats.ancestry import read_ancestry
from laibench.methods.model import Model, check_trainable, load_model, train_model
from laibench.methods.protocol import TrainingData
from laibench.methods.registry import built_in_method
from laibench.methods.screening.training import sound_people
from laibench.panels.alignment import Alignment
from laibench.panels.cohorts import GenotypeSource, PathName, open_cohort
from laibench.panels.leaks import strangers_to, without_duplicates
from laibench.panels.loading import LabelSource, describe, load_panel, preflight_lines


def _check_target(path: Path) -> None:
    """Only an earlier model may be replaced."""
    if path.exists():
        try:
            load_model(path)
        except InputError:
            raise InputError(
                f"{path}: this exists and is not a model. Choose another --out."
            ) from None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another --out.") from None


def _on_panel_sites(source: GenotypeSource, panel: Panel, phase_for: str | None) -> Genotypes:
    sites = panel.genotypes.sites
    with open_cohort(source, autosomes=sites.chromosomes) as cohort:
        genotypes = Alignment.of(cohort, sites).fetch_whole()
    if phase_for:
        require_phase(genotypes.samples, genotypes.phased, phase_for, cohort.where)
    return sound_people(genotypes.in_name_order(), panel, cohort.where)


def _partly_labelled(source: GenotypeSource, path: Path, panel: Panel) -> tuple[Genotypes, Tracts]:
    tracts = read_ancestry(path)
    for name in set(tracts.populations) - set(panel.populations):
        raise InputError(f"{path}: {unknown('population', name, panel.populations)}")
    everybody = _on_panel_sites(source, panel, None)
    wanted = set(tracts.samples) - set(panel.genotypes.samples)
    people = np.flatnonzero([sample in wanted for sample in everybody.samples])
    if not len(people):
        raise InputError(
            f"{path}: it names nobody in the reference VCF who is not already labelled."
        )
    return everybody.take_people(people), tracts


def train(
    method: str,
    *,
    reference: GenotypeSource,
    labels: LabelSource,
    unlabelled: GenotypeSource | None = None,
    admixed: GenotypeSource | None = None,
    partial_labels: PathName | None = None,
    settings: Mapping[str, Any] | None = None,
    out: PathName | None = None,
    seed: int = 1,
    jobs: int | None = None,
    **options: Unpack[PanelOptions],
) -> Model:
    """Train a method on a panel. With `out`, the model is saved there."""
    found = built_in_method(method)
    parsed = found.settings_type.parse(settings or {}, "--set")
    path = None if out is None else Path(out)
    if path is not None:
        _check_target(path)
    phase_for = method if found.needs_phase else None
    extras = {"unlabelled": unlabelled, "admixed": admixed, "partly_labelled": partial_labels}
    given = {name: extra for name, extra in extras.items() if extra is not None and extra != ()}
    with using_jobs(jobs):
        panel, preflight = load_panel(panel_request(reference, labels, options))
        panel = without_duplicates(panel, preflight["genotypes"])
        if repeats := preflight["people"] - len(panel.population):
            preflight["people_left_out"]["with another's genotypes"] = repeats
            preflight |= describe(panel)
        check_trainable(panel)
        if phase_for:
            require_phase(
                panel.genotypes.samples, panel.genotypes.phased, phase_for, preflight["genotypes"]
            )
        for line in preflight_lines(preflight):
            log.info("%s", line)
        cohorts: dict[str, Any] = {}
        for name, extra in given.items():
            if name not in found.uses:
                log.warning("%s does not use the %s people.", method, name.replace("_", " "))
            elif partial_labels is not None and name == "partly_labelled":
                cohorts[name] = _partly_labelled(reference, Path(partial_labels), panel)
            else:
                cohorts[name] = _on_panel_sites(extra, panel, phase_for)
        if "unlabelled" in cohorts:
            cohorts["unlabelled"] = strangers = strangers_to(panel, cohorts["unlabelled"])
            count = f"{len(strangers or ()):,}"
            log.info("Unlabelled people who are not references or their close kin: %s.", count)
        data = TrainingData(panel, **cohorts)
        for note in (notes := found.notes(data)):
            log.info("%s", note)
        model = train_model(method, data, parsed, seed, preflight | {"notes": notes}, path)
    windows = model.layout(range(len(model.parts))).windows
    log.info(
        "Ancestry is called in windows of %.0f sites and %.2g cM.",
        windows.sizes.mean(),
        windows.mean_cm,
    )
    return model
