"""The fixed costs: calling one person on a small model, and reading genotypes."""

import cyvcf2
import numpy as np

from laibench import api
from laibench.formats.vcf_writer import write_genotypes
from tests.benchmarks.timing import (
    METHODS,
    SHARED,
    header,
    of_call,
    of_command,
    row,
    training_options,
)

REPEATS = 5


def read_with_htslib(path):
    for variant in cyvcf2.VCF(str(path)):
        variant.genotype.array()


def main(scratch):
    folder, model, one = (
        SHARED / "benchmarks/field/three_way_12",
        scratch / "m",
        scratch / "1.vcf.gz",
    )
    write_genotypes(one, api.read_vcf(folder / "query.vcf.gz").take_people(np.arange(1)))
    header("method", "infer of one person, CPU s")
    for method in METHODS:
        of_command("train", method, *training_options(folder, method), "--out", model)
        infer = "infer", model, "--query", one, "--no-report", "--out", scratch / "calls"
        row(method, float(np.median([of_command(*infer).cpu for _ in range(REPEATS)])))

    header("references of", "ns a genotype", "htslib alone", "times faster")
    for name in ("world16", "field/europe_dense"):
        path = SHARED / "benchmarks" / name / "reference.vcf.gz"
        genotypes, seconds = of_call(api.read_vcf, path)
        theirs, count = of_call(read_with_htslib, path)[1], len(genotypes) * len(genotypes.sites)
        row(f"`{name}`", 1e9 * seconds / count, 1e9 * theirs / count, theirs / seconds)
