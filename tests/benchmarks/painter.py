"""painter's calibration on the fixed sets, and an easy case beside FLARE."""

import numpy as np

from laibench import api
from laibench.evaluate.confidence import calibration
from laibench.formats.tracts import read_tracts
from tests.benchmarks.timing import SHARED, header, row

EASY = SHARED / "data/genotypes/1kg_4pop_chr22"
COHORTS = ("latino", "pair", "single")


def calibration_errors(folder):
    unlabelled = folder / "unlabelled.vcf.gz"
    model = api.train(
        "painter",
        reference=folder / "reference.vcf.gz",
        labels=folder / "reference.tsv",
        map=folder / "map.tsv",
        unlabelled=unlabelled if unlabelled.exists() else None,
    )
    (calls,) = api.infer(model, query=folder / "query.vcf.gz")._batches
    truth = read_tracts(folder / "truth.tsv")
    truth = truth.take_people(np.array([*map(truth.samples.index, calls.samples)]))
    error = calibration(
        calls, truth, np.equal.outer(calls.hierarchy.populations, truth.populations)
    )[0]
    for prefix in (*COHORTS, ""):
        yield f"{error.estimate(np.char.startswith(calls.samples, prefix))[0][0]:.3f}"


def main(scratch):
    header("calibration error", *COHORTS, "all")
    for name in ("hapmap8", "world16"):
        row(name, *calibration_errors(SHARED / "benchmarks" / name))
    files = {"panel": "genotypes.vcf.gz", "labels": "samples.tsv", "map": "sites.map"}
    study = {
        "tune": False,
        "source": {key: str(EASY / name) for key, name in files.items()} | {"exclude": ["PEL"]},
        "queries": [{"design": "latino", "people": 60}],
        "degradation": {"switch_rate": 0, "phasing": ["switches", "beagle"]},
        "methods": {"flare": {}, "painter": {}},
    }
    people = api.run(study, out=scratch / "easy").people
    header("easy case", "diploid concordance")
    for setting, value in people.groupby("setting")["diploid_concordance"].mean().items():
        row(setting, 100 * value)
