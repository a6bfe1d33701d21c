"""The peak memory of `train` at the ARCHes paper's shape, on a whole genome, in a few minutes.

The genome is the stretch of `papers`, repeated. Everything that is held is of its full size and
goes through `train` itself. Only work that repeats without holding more is cut short:

- Blocks of genotypes come ready packed, so no text is parsed.
- No pairs of people are compared, since the repeats would make them all kin.
- One batch of the unlabelled is screened, and one chromosome cleaned: the longest, which is last.
- The first few windows are trained, and every other gets its own copy of one of their results.

It writes 8 GB of temporary files. To run it alone: python -m tests.benchmarks.training_memory
"""

import argparse
import os
import tempfile
from contextlib import ExitStack
from copy import deepcopy
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

from laibench import api
from laibench.commands import train
from laibench.formats import genotype_formats
from laibench.formats.genotype_file import Snps
from laibench.genetics import kinship
from laibench.methods import model
from laibench.methods.arches import method
from laibench.runtime.usage import measuring
from tests.benchmarks.papers import GENOME_MB, MEGABASES, kept_people
from tests.benchmarks.timing import header, row

# Of the genome. The longest is as long as a human's first.
CHROMOSOME_SHARES = [0.92 / 21] * 21 + [0.08]
CM_PER_MB = 1.25


class RepeatedFile:
    """Stands for a genotype file in which every chromosome is copies of one stretch."""

    def __init__(self, path, genotypes, per_genome):
        self.path, self.samples = path, genotypes.samples
        self.sexes = np.zeros(len(genotypes), np.int8)
        self.sites, self.spacing = len(genotypes.sites) // 8 * 8, GENOME_MB * 10**6 // per_genome
        self.bits = genotypes.alt_bits[:, : self.sites // 8].reshape(len(genotypes), 2, -1)
        self.copies = {
            str(name): round(share * per_genome / self.sites)
            for name, share in enumerate(CHROMOSOME_SHARES, 1)
        }

    def contig_lengths(self):
        return {name: copies * self.sites * self.spacing for name, copies in self.copies.items()}

    def snps(self, reason_to_skip, tally):
        alleles = np.full(self.sites, "A", "S1"), np.full(self.sites, "G", "S1")
        for name, length in self.contig_lengths().items():
            tally.contigs[name] = self.spacing, length
            for position in np.arange(self.spacing, length + 1, self.spacing).reshape(
                -1, self.sites
            ):
                yield Snps(name, position, *alleles, self.bits, None, None)


def shortcuts(files):
    unsound_people, cleaned, trained = train.unsound_people, model.cleaned, []

    def screen_one_batch(batches, *others):
        return unsound_people(islice(batches, 1), *others)

    def clean_the_longest(panel, seed):
        if panel.genotypes.sites.chromosomes == (str(len(CHROMOSOME_SHARES)),):
            return cleaned(panel, seed)
        return panel, np.zeros(len(panel.population))

    def train_few_windows(train_window, spans, label):
        if not trained:
            trained.extend(train_window(span) for span in spans if span.start < files[0].sites)
        return [deepcopy(each) for each in islice(cycle(trained), len(spans))]

    return (
        patch.object(genotype_formats, "_genotype_file", {file.path: file for file in files}.get),
        patch.object(kinship, "parallel_map", lambda *_: []),
        patch.object(train, "unsound_people", screen_one_batch),
        patch.object(model, "cleaned", clean_the_longest),
        patch.object(method, "parallel_map", train_few_windows),
    )


def main(scratch, megabases=MEGABASES, keep=None):
    panel, cohort, _, per_genome = kept_people("arches", megabases, keep)
    files = [
        RepeatedFile(scratch / name, genotypes, per_genome)
        for name, genotypes in (("reference", panel.genotypes), ("unlabelled", cohort))
    ]
    (scratch / "map.tsv").write_text(
        "".join(
            f"{name}\t{bp}\t{CM_PER_MB * bp / 1e6}\n"
            for name, length in files[0].contig_lengths().items()
            for bp in (1, length // 2, length)
        )
    )
    with ExitStack() as stack, measuring() as costs:
        for shortcut in shortcuts(files):
            stack.enter_context(shortcut)
        trained = api.train(
            "arches",
            reference=files[0].path,
            labels=dict(zip(panel.genotypes.samples, panel.labels, strict=True)),
            unlabelled=files[1].path,
            map=scratch / "map.tsv",
            out=scratch / "model",
            jobs=1,
        )
    header("references", "unlabelled", "sites", "peak GB", "model, GB")
    counts = len(trained.header.references), len(trained.header.profile.unlabelled)
    row(
        *counts,
        len(trained.sites),
        costs["peak_memory_mb"] / 1e3,
        (scratch / "model").stat().st_size / 1e9,
    )


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabases", type=float, default=MEGABASES, help="as in papers")
    parser.add_argument("--keep", type=Path, help="the folder of the simulated people")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), given.megabases, given.keep)
