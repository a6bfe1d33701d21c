"""Our methods beside the installed peers on the fixed sets, from VCF to calls, on one core.

Each cohort is called on its own, and a cost is that of one cohort: the mean of the three.
To run a part: python -m tests.benchmarks.peers --set world16 --method flare painter
With `--latino`, the peers call that cohort alone, which is their cheapest.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np

from laibench import api
from laibench.core.tracts import Tracts
from laibench.formats.ancestry import read_ancestry
from laibench.formats.dataset import write_dataset
from laibench.formats.vcf_writer import write_genotypes
from laibench.methods.registry import find_method
from laibench.panels.loading import PanelRequest, load_panel
from laibench.runtime.parallel import using_jobs
from tests.benchmarks.timing import (
    METHODS,
    SHARED,
    header,
    of_call,
    of_command,
    row,
    training_options,
)

SETS = ("hapmap8", "world16")
PEERS = ("recombmix", "rfmix", "flare")
COHORTS = ("latino", "pair", "single")


class Seconds(NamedTuple):
    """`infer` is None for a tool that cannot train apart."""

    whole: float
    infer: float | None


class FixedSet:
    """One of the sets, with a folder of the standard files for each of its cohorts."""

    def __init__(self, name, scratch):
        self.source, self.scratch = SHARED / "benchmarks" / name, scratch / name
        files = [self.source / file for file in ("reference.vcf.gz", "reference.tsv", "map.tsv")]
        self.panel = load_panel(PanelRequest(*files[:2], files[2:]))[0]
        self.folders = [self.scratch / cohort for cohort in COHORTS]
        references = self.write_references("references", self.panel)
        for folder in self.folders:
            shutil.copytree(references, folder)
        for file in ("query.vcf.gz", "query.true_phase.vcf.gz"):
            query = api.read_vcf(self.source / file)
            for folder in self.folders:
                members = np.flatnonzero(np.char.startswith(query.samples, folder.name))
                write_genotypes(folder / file, query.take_people(members))

    def write_references(self, name, panel):
        folder = self.scratch / name
        folder.mkdir(parents=True)
        write_dataset(folder, panel.genotypes.sites, [panel], [], [])
        return folder

    def concordances(self, calls, cohorts=COHORTS):
        truth = read_ancestry(self.source / "truth.tsv").to_frame()
        people = api.score(
            truth=truth[truth["sample"].str.startswith(cohorts)],
            calls=Tracts.join(calls).to_frame(),
            sites=self.source / "query.vcf.gz",
        ).people
        means = people.groupby(people["sample"].str.split("_").str[0])["diploid_concordance"].mean()
        return [f"{100 * means[cohort]:.1f}" if cohort in cohorts else "" for cohort in COHORTS]


def fit_flare(data, **settings):
    """The part of FLARE's model that the references decide, from one chromosome, and its cost.

    Each cohort's EM then starts where it would without a model: from equal shares.
    """
    last = len(data.panel.genotypes.sites.chromosomes) - 1
    folder = data.write_references("fit", data.panel.chromosome(last))
    anybody = api.read_vcf(data.folders[0] / "query.vcf.gz").take_people(np.arange(1))
    write_genotypes(folder / "query.vcf.gz", anybody.chromosome(last))
    flare = find_method("flare")
    _, seconds = of_call(flare.call, folder, (), flare.settings_type(em=False, **settings), 1)
    return str(folder / "flare.model"), seconds


def call_cohort(tool, folder, **options):
    query, settings = api.read_vcf(folder / "query.vcf.gz"), tool.settings_type(**options)
    if folder.name != "latino":
        settings = tool.for_mixed_cohort(settings, len(query))
    return of_call(tool.call, folder, query.sites.chromosomes, settings, 1)


def run_peer(name, data, cohorts):
    options, training = {}, None
    if name == "flare":
        options["probs"] = False  # Only its calls are scored, so it is not charged for more.
        options["model"], training = fit_flare(data, **options)
    # RFMix's search for a weight does not end with 16 populations.
    if name == "rfmix" and len(data.panel.populations) > 8:
        options["crf_weight"] = 3
    folders = [folder for folder in data.folders if folder.name in cohorts]
    runs = [call_cohort(find_method(name), folder, **options) for folder in folders]
    calling = mean(seconds for _, seconds in runs)
    cost = Seconds(calling, None) if training is None else Seconds(training + calling, calling)
    figures = data.concordances([calls for calls, _ in runs], cohorts)
    row(name, *figures, cost.whole, cost.infer or "")
    return cost


def train(method, source, model):
    options = training_options(source, method)
    return of_command("train", method, *options, "--out", model, "--jobs", 1).cpu


def infer(model, query, out):
    seconds = of_command(
        "infer", model, "--query", query, "--out", out, "--no-report", "--jobs", 1
    ).cpu
    return read_ancestry(out / "tracts.tsv"), seconds


def run_ours(method, data):
    model, out = data.scratch / f"{method}.model", data.scratch / "calls"
    # Once on the smaller set, so that the compiled code is cached.
    small = SHARED / "benchmarks" / SETS[0]
    train(method, small, model)
    infer(model, small / "query.vcf.gz", out)
    training = train(method, data.source, model)
    runs = [infer(model, folder / "query.vcf.gz", out) for folder in data.folders]
    calling = mean(seconds for _, seconds in runs)
    row(method, *data.concordances([calls for calls, _ in runs]), training + calling, calling)
    exact = [infer(model, folder / "query.true_phase.vcf.gz", out)[0] for folder in data.folders]
    row(f"{method}, true phase", *data.concordances(exact), "", "")
    return Seconds(training + calling, calling)


def print_ratios(ours, theirs):
    apart = {peer: cost.infer for peer, cost in theirs.items() if cost.infer}
    header("times less CPU than", *theirs, *(f"{peer}, infer alone" for peer in apart))
    for method, own in ours.items():
        whole = [cost.whole / own.whole for cost in theirs.values()]
        row(method, *whole, *(seconds / own.infer for seconds in apart.values()))


def installed(peers):
    for name in peers:
        tool = find_method(name)
        if reason := tool.why_unavailable(tool.settings_type()):
            print(f"Skipped {name}: {reason}.")
        else:
            yield name


def main(scratch, sets=SETS, methods=PEERS + METHODS, peer_cohorts=COHORTS):
    peers = list(installed(name for name in methods if name in PEERS))
    with using_jobs(1):
        for name in sets:
            data = FixedSet(name, scratch)
            header(name, *COHORTS, "train + infer, CPU s", "infer, CPU s")
            theirs = {peer: run_peer(peer, data, peer_cohorts) for peer in peers}
            ours = {method: run_ours(method, data) for method in methods if method in METHODS}
            if ours and theirs:
                print_ratios(ours, theirs)


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", nargs="+", action="extend", choices=SETS)
    parser.add_argument("--method", nargs="+", action="extend", choices=PEERS + METHODS)
    parser.add_argument("--latino", action="store_true")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        methods, cohorts = chosen.method or PEERS + METHODS, COHORTS[: 1 if chosen.latino else None]
        main(Path(scratch), chosen.set or SETS, methods, cohorts)
