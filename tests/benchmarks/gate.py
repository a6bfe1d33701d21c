"""Whether `laibench check` lets other seeds through and stops planted faults."""

import os
import tomllib
from unittest.mock import patch

import numpy as np

from laibench import api
from laibench.methods.arches.window_model import WindowModel
from laibench.methods.composition import classifier
from laibench.methods.composition import method as composition
from laibench.methods.painter import method as painter
from laibench.methods.painter import smoothing
from tests.benchmarks.timing import header, row

SEEDS = 20


def after(owner, name, change):
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *arguments: change(original(*arguments)))


def shifted_a_window(evidence):
    return evidence | {key: np.roll(evidence[key], 1, axis=1) for key in ("quick", "slow")}


def blank_after_six(leaves):
    leaves[6:] = 0
    return leaves


def end_repeats_the_start(calls):
    calls.best[..., -8:] = calls.best[..., :8]
    return calls


FAULTS = {
    "the genome's last 8 windows take its first 8's calls": (
        "composition",
        after(composition.Composition, "smooth", end_repeats_the_start),
    ),
    "the kernel sees only a query's first six leaves": (
        "composition",
        after(classifier, "leaf_alleles", blank_after_six),
    ),
    "switch errors are never expected": (
        "painter",
        patch.object(smoothing, "_SWITCH_BOUNDS", (1e-6, 1e-6)),
    ),
    "painting is a window out of place": ("painter", after(painter, "paint", shifted_a_window)),
    "annotations are off by one chain of nodes": (
        "arches",
        after(WindowModel, "visits", lambda visits: np.c_[visits[:, :2], visits[:, 1:-1]]),
    ),
}


def changes(verdict):
    overall = verdict.accuracy.query("queries == 'all designs'")
    return ", ".join(f"{100 * change:+.2f}" for change in overall["change"])


def main(scratch):
    os.environ["LAIBENCH_CACHE"] = str(scratch / "cache")
    options = {"baseline": scratch / "baseline.json", "out": scratch / "out"}
    api.check(update=True, **options)
    header("seed", "status", "change in each method, points")
    for seed in range(2, 2 + SEEDS):
        verdict = api.check(seed=seed, **options)
        row(seed, verdict.status, changes(verdict))
    header("fault", "status", "change, points")
    for fault, (method, planted) in FAULTS.items():
        study = tomllib.loads(api.init("check")) | {"methods": {method: {}}}
        api.check(study=study, update=True, **options)
        with planted:
            verdict = api.check(study=study, jobs=1, **options)
        row(f"{method}: {fault}", verdict.status, changes(verdict))
