"""Reading the user's panel."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from laibench.core.errors import InputError, first_few
from laibench.core.fst import hudson_fst
from laibench.core.panel import Panel
from laibench.genetics.kinship import related_threshold_cm
from laibench.methods.phasing.people import phased_together, phasing_notes
from laibench.methods.screening.training import unsound_people
from laibench.panels.cohorts import open_cohort
from laibench.panels.leaks import known_to
from laibench.panels.loading import PanelRequest, describe, load_panel
from laibench.panels.relatives import find_relatives, people_to_drop
from laibench.panels.training_cohort import TrainingCohort


def _without(panel: Panel, dropped: Sequence[str]) -> Panel:
    kept = np.flatnonzero(~np.isin(panel.genotypes.samples, list(dropped)))
    return panel.take_people(kept).without_empty_populations()


def read_panel(
    request: dict[str, Any], unlabelled: list[Path], keep_relatives: bool, fewest: int
) -> dict[str, Any]:
    """The panel by chromosome, without relatives or populations of under `fewest` people."""
    panel, preflight = load_panel(PanelRequest(**request))
    labelled, notes = panel, []
    if not keep_relatives and (related := people_to_drop(find_relatives(panel))):
        preflight["people_left_out"]["related to another"] = len(related)
        notes.append(
            f"Relatives: pairs sharing over {related_threshold_cm(panel):.3g} cM were broken up."
        )
        panel = _without(panel, related)
    small = {name: n for name, n in describe(panel)["populations"].items() if n < fewest}
    if small:
        named = first_few([f"{name} ({size})" for name, size in small.items()], 50)
        if len(panel.populations) - len(small) < 2:
            raise InputError(
                f"a study needs two populations of at least {fewest} unrelated people, and these "
                f"are smaller: {named}. Merge populations, or add people."
            )
        preflight["people_left_out"]["in too small a population"] = sum(small.values())
        preflight["small_populations"] = list(small)
        notes.append(f"Left out, with under {fewest} people to split: {named}.")
        people = zip(panel.genotypes.samples, panel.labels, strict=True)
        panel = _without(panel, [sample for sample, label in people if label in small])
    notes += phasing_notes(panel.genotypes.phased, "people of the panel", "the rest of it")
    panel = replace(panel, genotypes=phased_together(panel.genotypes))
    cohort = []
    if unlabelled:
        with open_cohort(unlabelled, autosomes=panel.genotypes.sites.chromosomes) as extra:
            others = TrainingCohort.of(extra, panel.genotypes.sites)
            panel, labelled = (p.on_chromosomes(others.chromosomes) for p in (panel, labelled))
            others = others.without(unsound_people(others.batches(), panel, extra.where))
            # Anybody in the panel may become a founder, and must not be seen in training.
            others = others.without(known_to(labelled, others.batches()))
            cohort = [others.chromosome(n) for n in range(len(others.chromosomes)) if others]
        if not others:
            raise InputError(
                f"{extra.where}: by their genotypes, all these unlabelled people are in the panel "
                "or are close kin of its people. Leave the file out."
            )
        notes.append(
            f"Unlabelled cohort: {len(others):,} people who are not in the panel or its close kin."
        )
        notes += phasing_notes(others.phased, "unlabelled people", "the references")
    chromosomes = range(len(panel.genotypes.sites.chromosomes))
    return {
        "preflight": preflight | describe(panel) | {"notes": notes},
        "hierarchy": panel.hierarchy,
        "fst": hudson_fst(panel),
        "chromosomes": [panel.chromosome(number) for number in chromosomes],
        "unlabelled": cohort,
    }
