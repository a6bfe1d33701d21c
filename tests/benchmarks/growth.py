"""How cost grows with people, sites, references and populations."""

from dataclasses import replace

import numpy as np

from laibench import api
from laibench.core.genetic_map import GeneticMap
from laibench.formats.dataset import write_dataset
from laibench.formats.vcf_writer import write_genotypes
from laibench.runtime.parallel import using_jobs
from laibench.simulate.coalescent import simulate_chromosome
from laibench.simulate.world import load_world, world_file
from tests.benchmarks.timing import METHODS, header, of_call, of_command, row, training_options

BASE = {"people": 100, "sites": 1500, "references": 25, "populations": 4}
CHANGES = {"people": 10, "sites": 10, "references": 10, "populations": 4}


def costs(source, method, people, sites, references, populations):
    """CPU seconds to train and to call."""
    rank = np.arange(len(source.population)) % 300
    genotypes = source.genotypes.take_sites(slice(0, sites))
    chosen = np.flatnonzero((rank < references) & (source.population % (16 // populations) == 0))
    labels = {genotypes.samples[person]: source.labels[person] for person in chosen}
    query = genotypes.take_people(np.resize(np.flatnonzero(rank >= 250), people))
    query = replace(query, samples=tuple(map(str, range(people))))
    model, training = of_call(api.train, method, reference=genotypes, labels=labels, jobs=1)
    return np.array([training, of_call(api.infer, model, query=query, jobs=1)[1]])


def main(scratch):
    world = load_world(world_file("world16"))
    world = replace(world, notes=world.notes.model_copy(update={"chromosome_mb": {"1": 75}}))
    with using_jobs(None):
        people = dict.fromkeys(world.hierarchy.populations, 300)
        source = simulate_chromosome(world, people, GeneticMap.flat(1), "1", 200, 0.05, 3, 1)
    header("train, infer", *(f"{key} × {factor}" for key, factor in CHANGES.items()))
    for method in METHODS:
        base = [costs(source, method, **BASE) for _ in range(2)][-1]
        ratios = [
            costs(source, method, **BASE | {key: BASE[key] * factor}) / base
            for key, factor in CHANGES.items()
        ]
        row(method, *(f"{train:.1f}, {infer:.1f}" for train, infer in ratios))

    rank, query = np.arange(4800) % 300, scratch / "query.vcf.gz"
    sample = source.genotypes.take_people(np.arange(1024))
    write_dataset(
        scratch, sample.sites, [source.take_people(np.flatnonzero(rank < 10))], [], [sample]
    )
    write_genotypes(scratch / "many.vcf.gz", source.genotypes)
    header("method", "peak MB, 1,024 queries", "4,800")
    for method in METHODS:
        model, calls = scratch / "model", ("--out", scratch / "calls", "--jobs", 1)
        of_command("train", method, *training_options(scratch, method), "--out", model)
        queries = query, scratch / "many.vcf.gz"
        row(method, *(of_command("infer", model, "--query", q, *calls).megabytes for q in queries))
