"""The papers' full numbers of people and populations, on part of a chromosome, scaled by sites."""

from dataclasses import replace

import numpy as np

from laibench.core.genetic_map import GeneticMap
from laibench.core.parallel import using_jobs
from laibench.core.windows import Windows
from laibench.methods.model import train_model
from laibench.methods.protocol import Layout, TrainingData, join_windows
from laibench.methods.registry import find_method
from laibench.simulate.coalescent import simulate_chromosome
from laibench.simulate.roles import Quota, assign_roles
from laibench.simulate.world import load_world, world_file
from tests.benchmarks.timing import header, of_call, row

GENOME_MB = 2790
CASES = (("composition", "composition45", 0, 4.65), ("arches", "arches32", 50_000, 2.85))


def smoothing_seconds(model, evidence, copies):
    """One person's share of smoothing a genome made of copies of the simulated stretch."""
    windows = Windows.join(model.header.windows * copies)
    whole = join_windows([{key: values[:32] for key, values in evidence.items()}] * copies)
    # One long chromosome, since a step within one costs more than a fresh start.
    sites = replace(windows.sites, chromosomes=("1",), bounds=windows.sites.bounds[[0, -1]])
    layout = Layout(replace(windows, sites=sites), model.header.hierarchy)
    arguments = (
        layout,
        model.header.calibration,
        whole,
        tuple(map(str, range(32))),
        model.settings,
        1,
    )
    return of_call(model.method.smooth, *arguments)[1] / 32


def main(scratch):
    header(
        "method",
        "preset",
        "sites",
        "train, CPU h a genome",
        "infer, CPU s a genome",
        "model, GB a genome",
    )
    for method, name, unlabelled, megabases in CASES:
        world = load_world(world_file(name))
        sizes, per_genome = world.notes.reference_sizes, world.notes.sites_per_genome
        world = replace(
            world, notes=world.notes.model_copy(update={"chromosome_mb": {"1": megabases}})
        )
        quotas = {
            p: Quota(n, unlabelled // len(sizes), 256 // len(sizes)) for p, n in sizes.items()
        }
        people = {p: quota.total for p, quota in quotas.items()}
        with using_jobs(1):
            source = simulate_chromosome(
                world, people, GeneticMap.flat(1.25), "1", per_genome / GENOME_MB, 0.05, 1.5, 1
            )
            roles, genotypes = assign_roles(source.labels, quotas, 1), source.genotypes
            cohort = genotypes.take_people(roles.unlabelled) if unlabelled else None
            data = TrainingData(source.take_people(roles.references), cohort)
            query = genotypes.take_people(
                np.append(roles.founders("test"), roles.founders("tuning"))
            )
            scale = per_genome / len(genotypes.sites)
            for preset in ("paper", "default"):
                settings = find_method(method).settings_type(preset=preset)
                model, training = of_call(
                    train_model, method, data, settings, 1, path=scratch / "model"
                )
                model.call([0], query.take_people(np.arange(2)).chromosome)
                evidence, seconds = of_call(
                    lambda m, q: m.method.evidence(m.parts[0], q, m.settings), model, query
                )
                calling = seconds * scale / len(query) + smoothing_seconds(
                    model, evidence, round(scale)
                )
                size = (scratch / "model").stat().st_size * scale / 1e9
                row(method, preset, len(genotypes.sites), training * scale / 3600, calling, size)
