"""`laibench simulate`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import tomli_w

from laibench.commands.options import PanelOptions
from laibench.commands.study_options import StudySource, resolve_study
from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes
from laibench.core.sex import FEMALE, MALE, men, sex_names
from laibench.core.tracts import Tracts
from laibench.formats.dataset import write_dataset
from laibench.formats.folder import output_folder
from laibench.formats.tracts import write_tracts
from laibench.panels.cohorts import GenotypeSource, PathName
from laibench.panels.loading import LabelSource, preflight_lines
from laibench.runtime.progress import log
from laibench.studies.data_plan import DataPlan
from laibench.studies.running import open_runner
from laibench.studies.sources import plan_source


def simulate(
    study: StudySource = None,
    *,
    out: PathName = "simulated",
    seed: int | None = None,
    panel: GenotypeSource | None = None,
    labels: "LabelSource | None" = None,
    jobs: int | None = None,
    **options: Unpack[PanelOptions],
) -> pd.DataFrame:
    """Write the test data of a study's first replicate and condition.

    Parameters
    ----------
    study, out, seed, panel, labels, jobs, options
        As for `run`.

    Returns
    -------
    Each person's sample, role, population and split, and their sex if there is an X.
    """
    resolved = replace(resolve_study(study, seed, panel, labels, options), tunes=False)
    if resolved.source.passes > 1:
        raise InputError("passes exist only inside a study, and have no files. Leave the key out.")
    with (
        output_folder(Path(out), "simulate", [study, resolved.table]) as draft,
        open_runner(jobs) as runner,
    ):
        data = DataPlan(resolved, plan_source(resolved, runner), runner.graph)
        if not data.groups:
            raise InputError("the study breeds nobody. Add a design other than cross_validation.")
        trial = data.bred_trial(resolved.conditions[0], 1)
        for line in preflight_lines(data.source.preflight):
            log.info("%s", line)
        made = [part["queries"] for batch in trial.batches for part in batch]
        runner.require(*trial.training, *made)
        cache = runner.cache

        def queries() -> Iterator[Genotypes]:
            for batches in zip(*trial.batches, strict=True):
                yield Genotypes.join_people(
                    [cache.load(b["queries"]["genotypes"]) for b in batches]
                )

        has_unlabelled = cache.load(trial.training[-1]["unlabelled"]) is not None
        write_dataset(
            draft.path,
            cache.load(data.sites),
            cache.sequence(cohort["panel"] for cohort in trial.training),
            cache.sequence(cohort["unlabelled"] for cohort in trial.training if has_unlabelled),
            queries(),
        )
        truth = Tracts.join([cache.load(part["truth"]) for part in made])
        write_tracts(draft.path / "truth.tsv", truth)

        source = cache.load(data.source.panels[-1])
        bred_people = data.bred_people(resolved.conditions[0], 1, "test")
        roles = cache.load(data.roles(resolved.conditions[0], 1))
        bred = pd.DataFrame(
            {"sample": truth.samples, "role": "query", "population": "", "split": "test"}
        )
        others = roles.to_frame(source.genotypes.samples, source.labels)
        if "X" in (names := data.source.chromosomes):
            male = men(cache.load(data.source.panels[names.index("X")]["genotypes"]))
            others["sex"] = sex_names(np.where(male, MALE, FEMALE))[others.index]
            bred["sex"] = cache.load(bred_people["people"])["sex"]
        table = pd.concat([others, bred], ignore_index=True)
        table.to_csv(draft.path / "roles.tsv", sep="\t", index=False, lineterminator="\n")
        draft.manifest = {
            "study": tomli_w.dumps(resolved.table),
            "preflight": data.source.preflight,
            "founder_use": cache.load(bred_people["founder_use"]).to_dict("records"),
        }
    return table
