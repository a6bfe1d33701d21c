"""Small data with strong structure, and shorthands for writing cases by hand."""

import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.sites import Sites
from laibench.core.tracts import COLUMNS, Tracts
from laibench.formats.dataset import write_dataset
from laibench.formats.tracts import tracts_from_frame, write_tracts
from laibench.formats.vcf_writer import write_genotypes
from laibench.genetics.meiosis import trace_pulse
from laibench.simulate.breeding import painted_tracts

POPULATIONS = ("East", "South", "West")
PARENTS = {"East": "North", "West": "North"}


def even_sites(count, cm, chromosomes=("1",)):
    position = 10_000 * np.arange(1, count + 1)
    genetic = np.linspace(0, cm, count)
    return Sites.join([Sites.on_one_chromosome(name, position, genetic) for name in chromosomes])


def drifted_haplotypes(rng, haplotypes, frequency):
    """Mosaics of a dozen ancestral haplotypes, so that there is linkage."""
    ancestors = rng.random((12, len(frequency))) < frequency
    jumps = np.cumsum(rng.random((haplotypes, len(frequency))) < 0.04, axis=1)
    choice = rng.integers(12, size=(haplotypes, jumps.max() + 1))
    return ancestors[np.take_along_axis(choice, jumps, axis=1), np.arange(len(frequency))]


@dataclass(frozen=True)
class Toy:
    everybody: Panel
    panel: Panel
    unlabelled: Genotypes
    query: Genotypes
    ancestry: np.ndarray
    truth: Tracts


@cache
def toy():
    rng = np.random.default_rng(1)
    sites, size = even_sites(1200, 25, ("1", "2")), 40
    frequency = rng.uniform(0.1, 0.9, len(sites))
    alleles = np.vstack([drifted_haplotypes(rng, 2 * size, frequency) for _ in POPULATIONS])
    names = [f"{name}{n:02d}" for name in POPULATIONS for n in range(size)]
    genotypes = Genotypes.from_alleles(sites, names, alleles.astype(np.int8))
    everybody = Panel.labelled(genotypes, np.repeat(POPULATIONS, size), PARENTS)
    rank = np.arange(len(names)) % size
    pools = [np.flatnonzero((everybody.population == k) & (rank >= 30)) for k in range(3)]
    mosaic, _ = trace_pulse(sites, np.full(20, 3), np.full((20, 3), 1 / 3), pools, 1, rng)
    samples = [f"q{n:02d}" for n in range(20)]
    ancestry = mosaic.paint(np.repeat(everybody.population, 2))
    parts = [
        painted_tracts(ancestry[:, span], sites.take(span), samples, POPULATIONS)
        for span in (sites.span(0), sites.span(1))
    ]
    return Toy(
        everybody,
        everybody.take_people(np.flatnonzero(rank < 22)),
        genotypes.take_people(np.flatnonzero((rank >= 22) & (rank < 30))),
        Genotypes.from_alleles(sites, samples, mosaic.alleles(genotypes)),
        ancestry,
        Tracts.join(parts),
    )


def write_toy_files(folder):
    data = toy()
    write_dataset(folder, data.query.sites, [data.panel], [data.unlabelled], [data.query])
    write_tracts(folder / "truth.tsv", data.truth)
    write_genotypes(folder / "panel.vcf.gz", data.everybody.genotypes)
    labels = pd.DataFrame({"sample": data.everybody.genotypes.samples})
    labels["population"] = data.everybody.labels
    labels["region"] = labels["population"].map(PARENTS)
    labels.to_csv(folder / "panel.tsv", sep="\t", index=False)
    return folder


def toy_study(files, **tables):
    source = {
        "panel": str(files / "panel.vcf.gz"),
        "labels": str(files / "panel.tsv"),
        "map": str(files / "map.tsv"),
        "keep_relatives": True,
    }
    queries = [{"design": "pairs", "people": 1}, {"design": "latino", "people": 10}]
    return {"source": source, "queries": queries, "methods": {"composition": {}}} | tables


def with_alleles(genotypes, alleles, phased=True):
    return Genotypes.from_alleles(genotypes.sites, genotypes.samples, alleles, phased)


def unphased(genotypes):
    pairs = np.sort(genotypes.alleles().reshape(len(genotypes), 2, -1), axis=1)
    return with_alleles(genotypes, pairs.reshape(2 * len(genotypes), -1), False)


def renamed(genotypes, samples):
    return replace(genotypes, samples=tuple(samples))


def concordance(calls, ancestry):
    """Diploid concordance against ancestry at every site, worked out plainly."""
    called = np.sort(np.repeat(calls.best, calls.windows.sizes, axis=2), axis=1)
    return (called == np.sort(ancestry.reshape(called.shape), axis=1)).all(axis=1).mean()


def frame_of(text):
    """Rows of `sample haplotype chrom first last population`, parted by semicolons."""
    return pd.DataFrame([row.split() for row in text.split(";")], columns=list(COLUMNS))


def tracts_of(text):
    return tracts_from_frame(frame_of(text))


def rows_of(tracts):
    return sorted(map(tuple, tracts.to_frame()[list(COLUMNS)].astype(object).to_numpy()))


def command(*arguments):
    return [sys.executable, "-m", "laibench", *map(str, arguments)]


def laibench(*arguments, **environment):
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, env=os.environ | environment
    )
