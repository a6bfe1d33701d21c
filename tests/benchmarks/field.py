"""The three methods on the everyday jobs: concordance, lost sources and false alarms."""

import numpy as np

from laibench import api
from tests.benchmarks.timing import METHODS, SHARED, header, row


def measure(job, method):
    """Concordance, the least of any source's called over true share, and people flagged."""
    files = {"reference": "reference.vcf.gz", "labels": "reference.tsv", "map": "map.tsv"}
    model = api.train(method, **{key: job / name for key, name in files.items()})
    found = api.infer(model, query=job / "query.vcf.gz")
    score = api.score(truth=job / "truth.tsv", calls=found.tracts, sites=job / "query.vcf.gz")
    true, called = score.confusion.sum(axis=1), score.confusion.sum(axis=0)
    least = (called / true[true > 0]).min()
    return score["diploid_concordance"], least, np.count_nonzero(found.people["flag"] != "")


def main(scratch):
    header("job", *METHODS, "flagged")
    for job in sorted((SHARED / "benchmarks/field").iterdir()):
        results = [measure(job, method) for method in METHODS]
        cells = [f"{100 * right:.1f} ({100 * least:.0f})" for right, least, _ in results]
        row(f"`{job.name}`", *cells, results[0][2])
