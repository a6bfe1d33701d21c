"""Passes of one stretch against a true whole genome of world16, with the methods as published.

The whole genome takes about an hour to simulate, and is then cached. Half the references and one
draw of each keep the training short; both sides have the same.
"""

import numpy as np

from laibench import api
from laibench.evaluate.report.cells import difference, percent
from laibench.evaluate.uncertainty import mean_over_designs
from tests.benchmarks.timing import header, row

WHOLE = {"world": "world16", "reference_share": 0.5}
STRETCH = WHOLE | {"chromosomes": ["9"], "stretch_mb": [75, 115], "founders": 108}
PASSES = 72
STUDY = {
    "seed": 1,
    "queries": [
        {"design": "single", "people": 2},
        {"design": "pairs", "people": 1},
        {"design": "latino", "people": 24},
    ],
    "methods": {
        "arches": {"preset": "paper", "draws": 1},
        # The paper's 2 cM, at this world's density.
        "composition": {"preset": "paper", "window": 167},
    },
}


def main(scratch, whole=WHOLE, stretch=STRETCH, passes=PASSES):
    sources = {"whole": whole, "passes": stretch | {"passes": passes}, "once": stretch}
    people = {
        name: api.run(STUDY | {"source": source}, out=scratch / name).people
        for name, source in sources.items()
    }
    header(
        *("method", "design", "concordance, %", "whole genome", f"{passes} passes", "one pass"),
        "passes less whole",
    )
    for (method, design), _ in people["whole"].groupby(["setting", "queries"]):
        own = [p[p["setting"].eq(method) & p["queries"].eq(design)] for p in people.values()]
        for metric in ("diploid", "global"):
            value, _, high = np.array(
                [mean_over_designs(p, f"{metric}_concordance") for p in own]
            ).T
            gap, margin = value[1] - value[0], np.hypot(*(high - value)[:2])
            gap = difference(gap, gap - margin, gap + margin)
            row(method, design, metric, *map(percent, value), gap)
