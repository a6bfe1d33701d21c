"""Our methods beside the installed peers on the fixed sets, from VCF to calls, on one core."""

import numpy as np

from laibench import api
from laibench.core.parallel import using_jobs
from laibench.core.tracts import Tracts
from laibench.formats.dataset import write_dataset
from laibench.methods.registry import find_method
from laibench.panels.loading import PanelRequest, load_panel
from tests.benchmarks.timing import (
    METHODS,
    SHARED,
    header,
    of_call,
    of_command,
    row,
    training_options,
)


def concordances(folder, calls):
    people = api.score(
        truth=folder / "truth.tsv", calls=calls, sites=folder / "query.vcf.gz"
    ).people
    means = people.groupby(people["sample"].str.split("_").str[0])["diploid_concordance"].mean()
    return [f"{100 * means[cohort]:.1f}" for cohort in ("latino", "pair", "single")]


def peer_runs(folder, scratch):
    """Each peer's name, tracts and CPU seconds."""
    request = PanelRequest(
        folder / "reference.vcf.gz", folder / "reference.tsv", [folder / "map.tsv"]
    )
    panel, query = load_panel(request)[0], api.read_vcf(folder / "query.vcf.gz")
    sites = panel.genotypes.sites

    def run(name, number=None, **settings):
        work = scratch / f"{folder.name}-{name}-{number}-{len(settings)}"
        work.mkdir()
        here, people = (
            (panel, query)
            if number is None
            else (panel.chromosome(number), query.chromosome(number))
        )
        write_dataset(work, here.genotypes.sites, [here], [], [people])
        tool = find_method(name)
        return *of_call(
            tool.call, work, people.sites.chromosomes, tool.settings_type(**settings), 1
        ), work

    for name in ("recombmix", "rfmix", "flare"):
        tool = find_method(name)
        if reason := tool.why_unavailable(tool.settings_type()):
            print(f"Skipped {name}: {reason}.")
        elif name != "flare":
            # RFMix's search for a weight does not end with 16 populations.
            weight = {"crf_weight": 3} if name == "rfmix" and len(panel.populations) > 8 else {}
            yield name, *run(name, **weight)[:2]
        else:
            # As its authors advise: fit on one chromosome, and reuse the model on the others.
            last = len(sites.chromosomes) - 1
            tracts, seconds, work = run(name, last)
            model = {"em": False, "model": str(work / "flare.model")}
            fixed = [run(name, number, **model) for number in range(last + 1 if last else 0)]
            others = fixed[:-1]
            yield (
                name,
                Tracts.join([*(r[0] for r in others), tracts]),
                seconds + sum(r[1] for r in others),
            )
            if fixed:
                yield (
                    "flare, fixed model",
                    Tracts.join([r[0] for r in fixed]),
                    sum(r[1] for r in fixed),
                )


def main(scratch):
    folders = [SHARED / "benchmarks" / name for name in ("hapmap8", "world16")]
    with using_jobs(1):
        peers = [list(peer_runs(folder, scratch)) for folder in folders]
    for folder, runs in zip(folders, peers, strict=True):
        name = folder.name
        header(name, "latino", "pair", "single", "train + infer, CPU s", "infer, CPU s")
        ours, theirs = {}, {peer: seconds for peer, _, seconds in runs}
        for peer, tracts, seconds in runs:
            row(peer, *concordances(folder, tracts.to_frame()), seconds, "")
        for method in METHODS:
            model, calls = scratch / "model", scratch / "calls"
            train = [
                "train",
                method,
                *training_options(folder, method),
                "--out",
                model,
                "--jobs",
                1,
            ]
            infer = [
                "infer",
                model,
                "--query",
                folder / "query.vcf.gz",
                "--out",
                calls,
                "--jobs",
                1,
            ]
            if name == "hapmap8":
                of_command(*train), of_command(*infer)  # So that the compiled code is cached.
            ours[method] = np.array([of_command(*train).cpu, of_command(*infer).cpu])
            row(
                method,
                *concordances(folder, calls / "tracts.tsv"),
                ours[method].sum(),
                ours[method][1],
            )
            of_command(*infer[:3], folder / "query.true_phase.vcf.gz", *infer[4:])
            row(f"{method}, true phase", *concordances(folder, calls / "tracts.tsv"), "", "")
        header("times less CPU than", *theirs)
        for method, cost in ours.items():
            row(
                method,
                *(
                    cpu / (cost[1] if "fixed" in peer else cost.sum())
                    for peer, cpu in theirs.items()
                ),
            )
