"""The papers' full numbers of people and populations on chromosome 22, scaled by sites."""

from dataclasses import replace

import numpy as np

from laibench.core.windows import Windows
from laibench.formats.maps import read_map
from laibench.methods.model import train_model
from laibench.methods.protocol import Layout, TrainingData, join_windows
from laibench.methods.registry import find_method
from laibench.runtime.parallel import using_jobs
from laibench.runtime.usage import measuring
from laibench.simulate.coalescent import simulate_chromosome
from laibench.simulate.roles import Quota, assign_roles
from laibench.simulate.world import load_world, world_file
from tests.benchmarks.timing import header, of_call, row

GENOME_MB = 2790
CASES = (("composition", "composition45", 0), ("arches", "arches32", 50_000))
# ARCHes' paper preset would take hours on the whole chromosome, so it gets one window.
MOST_SITES = {("arches", "paper"): 80}


def smoothing_seconds(model, evidence, copies):
    """One person's share of smoothing a genome made of copies of the simulated stretch."""
    windows = Windows.join(model.header.windows * copies)
    whole = join_windows([{key: values[:32] for key, values in evidence.items()}] * copies)
    # One long chromosome, since a step within one costs more than a fresh start.
    sites = replace(windows.sites, chromosomes=("1",), bounds=windows.sites.bounds[[0, -1]])
    layout = Layout(replace(windows, sites=sites), model.header.hierarchy)
    names = tuple(map(str, range(32)))
    arguments = layout, model.header.calibration, whole, names, model.settings, 1
    return of_call(model.method.smooth, *arguments)[1] / 32


def simulated(world, unlabelled):
    """References, unlabelled people and about 256 queries."""
    sizes, density = world.notes.reference_sizes, world.notes.sites_per_genome / GENOME_MB
    quotas = {p: Quota(n, unlabelled // len(sizes), 256 // len(sizes)) for p, n in sizes.items()}
    people = {p: quota.total for p, quota in quotas.items()}
    source = simulate_chromosome(world, people, read_map(["GRCh37"]), "22", density, 0.05, 1.5, 1)
    roles, genotypes = assign_roles(source.labels, quotas, 1), source.genotypes
    return (
        source.take_people(roles.references),
        genotypes.take_people(roles.unlabelled) if unlabelled else None,
        genotypes.take_people(np.append(roles.founders("test"), roles.founders("tuning"))),
    )


def costs(method, preset, panel, cohort, query, per_genome, path):
    span = slice(0, MOST_SITES.get((method, preset), len(query.sites)))
    panel = replace(panel, genotypes=panel.genotypes.take_sites(span))
    data, query = TrainingData(panel, cohort and cohort.take_sites(span)), query.take_sites(span)
    settings, scale = find_method(method).settings_type(preset=preset), per_genome / span.stop
    with measuring() as training:
        model = train_model(method, data, settings, 1, path=path)
    model.call([0], query.take_people(np.arange(2)).chromosome)
    evidence, seconds = of_call(lambda: model.method.evidence(model.parts[0], query, settings))
    return (
        span.stop,
        training["cpu_seconds"] * scale / 3600,
        training["peak_memory_mb"] / 1e3,
        seconds * scale / len(query) + smoothing_seconds(model, evidence, round(scale)),
        path.stat().st_size * scale / 1e9,
    )


def main(scratch):
    header(
        *("method", "preset", "sites", "train, CPU h a genome", "peak GB on these sites"),
        *("infer, CPU s a genome", "model, GB a genome"),
    )
    for method, name, unlabelled in CASES:
        world = load_world(world_file(name))
        with using_jobs(1):
            people, per_genome = simulated(world, unlabelled), world.notes.sites_per_genome
            for preset in ("default", "paper"):
                row(method, preset, *costs(method, preset, *people, per_genome, scratch / "model"))
