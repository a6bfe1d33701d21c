"""The three methods on the everyday jobs, and painter beside FLARE if that is installed.

FLARE is most of the cost. To halve it: python -m tests.benchmarks.field --flare-once
"""

import argparse
import os
import tempfile
from itertools import islice
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

from laibench import api
from laibench.formats.dataset import write_dataset
from laibench.formats.tracts import read_tracts
from laibench.methods.external.tool import plain_labels
from laibench.methods.registry import find_method
from laibench.panels.loading import PanelRequest, load_panel
from laibench.runtime.parallel import using_jobs
from tests.benchmarks.peers import infer, installed, train
from tests.benchmarks.timing import METHODS, SHARED, header, of_call, row

JOBS = sorted((SHARED / "benchmarks/field").iterdir())
PHASES = {"statistical phase": "query.vcf.gz", "true phase": "query.true_phase.vcf.gz"}
FILES = {"reference": "reference.vcf.gz", "labels": "reference.tsv", "map": "map.tsv"}
# FLARE starts from the truth. Jobs that are not listed have 12.
GENERATIONS = {
    "two_way_7": 7,
    "two_way_100": 100,
    "three_way_50": 50,
    "minor_source": 20,
    "close_pair": 20,
    "europe_dense": 8,
}


class Outcome(NamedTuple):
    """`least_called` is the least of any source's called over true share."""

    concordance: float
    dosage_r2: float
    calibration_error: float
    least_called: float
    seconds: float
    flagged: int = 0


def judged(job, truth, calls, seconds):
    score = api.score(truth=truth, calls=calls, sites=job / "query.vcf.gz")
    true, called = score.confusion.sum(axis=1), score.confusion.sum(axis=0)
    figures = (score[k] for k in ("diploid_concordance", "overall_dosage_r2", "calibration_error"))
    return Outcome(*figures, (called / true[true > 0]).min(), seconds)


def run_ours(method, job, scratch):
    """One outcome for each phase, through the command line."""
    training = train(method, job, model := scratch / "model")
    for query in PHASES.values():
        out = scratch / method / job.name / query
        outcome = judged(job, job / "truth.tsv", out, training + infer(model, job / query, out)[1])
        yield outcome._replace(flagged=pd.read_table(out / "people.tsv")["flag"].count())


def run_flare(job, scratch):
    """One outcome for each phase, from one run a chromosome."""
    panel = load_panel(
        PanelRequest(job / FILES["reference"], job / FILES["labels"], [job / "map.tsv"])
    )[0]
    flare = find_method("flare")
    settings = flare.settings_type(generations=GENERATIONS.get(job.name, 12))
    for query in PHASES.values():
        people, calls, seconds = api.read_vcf(job / query), [], 0
        for number, name in enumerate(people.sites.chromosomes):
            folder, here = scratch / "flare" / job.name / query / name, panel.chromosome(number)
            folder.mkdir(parents=True)
            write_dataset(folder, here.genotypes.sites, [here], [], [people.chromosome(number)])
            seconds += of_call(flare.call, folder, (name,), settings, 1)[1]
            calls.append(folder / "flare.anc.vcf.gz")
        label_of = {name: label for label, name in plain_labels(folder)[1].items()}
        truth = read_tracts(job / "truth.tsv").renamed(label_of.__getitem__).to_frame()
        yield judged(job, truth, calls, seconds)


def print_ours(results):
    header("job", *METHODS, "flagged")
    for job in JOBS:
        outcomes = [results[method][job.name][0] for method in METHODS]
        cells = [
            f"{100 * each.concordance:.1f} ({100 * each.least_called:.0f})" for each in outcomes
        ]
        row(f"`{job.name}`", *cells, outcomes[0].flagged)
    row("CPU s", *(sum(each[0].seconds for each in results[m].values()) for m in METHODS), "")


def print_beside_flare(painter, flare):
    for number, phase in enumerate([*PHASES][: len(flare[JOBS[0].name])]):
        header(phase, "painter", "FLARE", "dosage r², both", "calibration error, both")
        pairs = {job.name: (painter[job.name][number], flare[job.name][number]) for job in JOBS}
        for name, pair in pairs.items():
            row(
                f"`{name}`",
                *(f"{100 * each.concordance:.1f}" for each in pair),
                ", ".join(f"{each.dosage_r2:.3f}" for each in pair),
                ", ".join(f"{each.calibration_error:.3f}" for each in pair),
            )
        errors = (
            (1 - ours.concordance) / (1 - theirs.concordance) for ours, theirs in pairs.values()
        )
        ours, theirs = np.sum([[each.seconds for each in pair] for pair in pairs.values()], axis=0)
        print(f"\npainter's error is {geometric_mean(errors):.2f} of FLARE's.", end=" ")
        print(f"They took {ours:.0f} and {theirs:.0f} CPU seconds.")


def main(scratch, flare_phases=None):
    with using_jobs(1):
        for method in METHODS:  # So that the compiled code is cached.
            next(run_ours(method, JOBS[0], scratch))
        results = {
            method: {job.name: [*run_ours(method, job, scratch)] for job in JOBS}
            for method in METHODS
        }
        print_ours(results)
        header("painter, true phase", "concordance", "dosage r²", "calibration error")
        for name, (_, exact) in results["painter"].items():
            row(f"`{name}`", 100 * exact.concordance, *(f"{value:.3f}" for value in exact[1:3]))
        for _ in installed(["flare"]):
            flare = {job.name: [*islice(run_flare(job, scratch), flare_phases)] for job in JOBS}
            print_beside_flare(results["painter"], flare)


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flare-once", action="store_true", help="not on the true phase too")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), 1 if parser.parse_args().flare_once else None)
