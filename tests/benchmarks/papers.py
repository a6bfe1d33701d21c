"""The papers' full numbers of people and populations on a stretch of a chromosome, scaled by sites.

The simulated people are kept, in laibench's cache or in `--keep`, so only the first run waits.
To run a part: python -m tests.benchmarks.papers --method arches --preset default
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from laibench.core.windows import Windows
from laibench.formats.archive import Archive, write_archive
from laibench.formats.maps import read_map
from laibench.methods.model import train_model
from laibench.methods.protocol import Layout, TrainingData, join_windows
from laibench.methods.registry import find_method
from laibench.runtime.parallel import using_jobs
from laibench.runtime.usage import measuring
from laibench.simulate.coalescent import simulate_chromosome
from laibench.simulate.roles import Quota, assign_roles
from laibench.simulate.world import load_world, world_file
from laibench.studies.cache import Cache
from tests.benchmarks.timing import METHODS, header, of_call, row

GENOME_MB = 2790
# From here on, chromosome 22 recombines at about the genome's mean rate.
FIRST_BP, MEGABASES = 30_000_000, 6
# Each method's world, and its number of unlabelled people.
SHAPES = {
    "composition": ("composition45", 0),
    "arches": ("arches32", 50_000),
    "painter": ("composition45", 0),
}
PRESETS = ("default", "paper")
# ARCHes' paper preset takes minutes a window, so it gets one.
MOST_SITES = {("arches", "paper"): 80}
# However long the genome, a model's profile holds its people at no more markers than this.
PROFILE_MARKERS = 66_000


def simulated(world, unlabelled, megabases):
    """References, unlabelled people and about 256 queries."""
    sizes, density = world.notes.reference_sizes, world.notes.sites_per_genome / GENOME_MB
    quotas = {p: Quota(n, unlabelled // len(sizes), 256 // len(sizes)) for p, n in sizes.items()}
    people = {p: quota.total for p, quota in quotas.items()}
    genome = read_map(["GRCh37"])
    points = genome.points["22"]
    inside = (points[0] >= FIRST_BP) & (points[0] <= FIRST_BP + 1e6 * megabases)
    stretch = replace(genome, points={"22": points[:, inside]})
    source = simulate_chromosome(world, people, stretch, "22", density, 0.05, 1.5, 1)
    roles, genotypes = assign_roles(source.labels, quotas, 1), source.genotypes
    return (
        source.take_people(roles.references),
        genotypes.take_people(roles.unlabelled) if unlabelled else None,
        genotypes.take_people(np.append(roles.founders("test"), roles.founders("tuning"))),
    )


def kept_people(method, megabases=MEGABASES, folder=None):
    """What `simulated` gives at the method's shape, and the sites of a genome there."""
    name, unlabelled = SHAPES[method]
    world = load_world(world_file(name))
    path = (folder or Cache.default().folder) / f"papers-{name}-{megabases:g}Mb.zip"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_archive(path, "benchmark input", 1, simulated(world, unlabelled, megabases))
    return *Archive(path, "benchmark input", 1).load(), world.notes.sites_per_genome


def smoothing_seconds(model, evidence, copies):
    """One person's share of smoothing a genome made of copies of the simulated stretch."""
    windows = Windows.join(model.header.windows * copies)
    whole = join_windows([{key: values[:16] for key, values in evidence.items()}] * copies)
    # One long chromosome, since a step within one costs more than a fresh start.
    sites = replace(windows.sites, chromosomes=("1",), bounds=windows.sites.bounds[[0, -1]])
    layout = Layout(replace(windows, sites=sites), model.header.hierarchy)
    names = tuple(map(str, range(16)))
    arguments = layout, model.header.calibration, whole, names, model.pipeline.settings, 1
    return of_call(model.pipeline.method.smooth, *arguments)[1] / 16


def genome_gigabytes(model, scale, scratch):
    def size(value):
        write_archive(scratch / "part", "part", 1, value)
        return (scratch / "part").stat().st_size / 1e9

    profile = model.header.profile
    markers = len(profile.references.genotypes.sites)
    return size(model.parts) * scale + size(profile) * PROFILE_MARKERS / markers


def costs(method, preset, panel, cohort, query, per_genome, scratch):
    span = slice(0, MOST_SITES.get((method, preset), len(query.sites)))
    panel = replace(panel, genotypes=panel.genotypes.take_sites(span))
    data, query = TrainingData(panel, cohort and cohort.take_sites(span)), query.take_sites(span)
    chosen = {} if preset == "default" else {"preset": preset}
    settings, scale = find_method(method).settings_type(**chosen), per_genome / span.stop
    with measuring() as training:
        model = train_model(method, data, settings, 1, path=scratch / "model")
    model.call([0], query.take_people(np.arange(2)).chromosome)
    evidence, seconds = of_call(lambda: model.pipeline.evidence(model.parts[0], query))
    return (
        span.stop,
        training["cpu_seconds"] * scale / 3600,
        training["peak_memory_mb"] / 1e3,
        seconds * scale / len(query) + smoothing_seconds(model, evidence, round(scale)),
        genome_gigabytes(model, scale, scratch),
    )


def main(scratch, methods=METHODS, presets=PRESETS, megabases=MEGABASES, keep=None):
    header(
        *("method", "preset", "sites", "train, CPU h a genome", "peak GB on these sites"),
        *("infer, CPU s a genome", "model, GB a genome"),
    )
    with using_jobs(1):
        for method in methods:
            people = kept_people(method, megabases, keep)
            for preset in presets:
                if (method, preset) != ("painter", "paper"):
                    row(method, preset, *costs(method, preset, *people, scratch))


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--preset", nargs="+", choices=PRESETS, default=PRESETS)
    parser.add_argument("--megabases", type=float, default=MEGABASES, help="at most 21")
    parser.add_argument("--keep", type=Path, help="the folder of the simulated people")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), given.method, given.preset, given.megabases, given.keep)
