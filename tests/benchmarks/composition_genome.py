"""composition's training with a whole genome of its paper's shape in memory, stage by stage.

The genome is the stretch of `papers`, repeated with each population's haplotypes shuffled. All of
it would take hours, so the longest chromosome stands for the rest, and a few of its windows for the
others. What those would have left in memory is there as copies.
To keep the simulated people elsewhere: python -m tests.benchmarks.composition_genome FOLDER
"""

import os
import pickle
import resource
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from laibench.core.sites import Sites
from laibench.core.windows import Windows
from laibench.formats.archive import write_archive
from laibench.formats.maps import read_map
from laibench.methods.cleaning import cleaned
from laibench.methods.composition import method
from laibench.methods.pipeline import Pipeline
from laibench.methods.protocol import TrainingData
from laibench.methods.screening.profile import profile_panel
from laibench.runtime.parallel import using_jobs
from tests.benchmarks.papers import kept_people
from tests.benchmarks.timing import header, of_call, row

FITTED_WINDOWS = 6


def genome_of(panel, count):
    """About `count` sites, spread evenly over the autosomes."""
    genome, rng = read_map(["GRCh37"]), np.random.default_rng(1)
    extents = {str(n): genome.points[str(n)][0, [0, -1]] for n in range(1, 23)}
    spacing = int(sum(last - first for first, last in extents.values()) / count)
    positions = {name: np.arange(*extent, spacing, dtype=int) for name, extent in extents.items()}
    sites = genome.place(
        Sites.join([Sites.on_one_chromosome(name, at, 0.0 * at) for name, at in positions.items()])
    )
    panel = panel.take_people(np.argsort(panel.population, kind="stable"))
    stretch = panel.genotypes.alt_bits[:, :-1]
    bits = np.empty((len(stretch), -(-len(sites) // 8)), np.uint8)
    for start in range(0, bits.shape[1], stretch.shape[1]):
        shuffled = np.lexsort((rng.random(len(bits)), panel.population.repeat(2)))
        bits[:, start : start + stretch.shape[1]] = stretch[shuffled, : bits.shape[1] - start]
    return replace(panel, genotypes=replace(panel.genotypes, sites=sites, alt_bits=bits))


def main(scratch, keep=None):
    def report(stage, seconds):
        row(stage, seconds / 60, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)

    def fit_a_few(function, spans, label):
        fitted, seconds = of_call(
            lambda: [pickle.dumps(function(s)) for s in spans[:FITTED_WINDOWS]]
        )
        fitting.append(seconds)
        return [pickle.loads(fitted[n % len(fitted)]) for n in range(len(spans))]

    header("stage", "CPU minutes a genome", "peak GB so far")
    stretch, *_, count = kept_people("composition", folder=keep)
    panel, pipeline, fitting = genome_of(stretch, count), Pipeline.of("composition", {}), []
    sites = panel.genotypes.sites
    scale = len(sites) / sites.bounds[1]
    report("the panel", 0.0)
    with using_jobs(1), patch.object(method, "parallel_map", fit_a_few):
        (clean, _), seconds = of_call(lambda: cleaned(panel.chromosome(0), 1))
        report("cleaning", seconds * scale)
        (part,), seconds = of_call(pipeline.train, [TrainingData(clean)], {}, 1)
        write_archive(scratch / "part", "part", 1, part)
        report("folds and bred people", (seconds - fitting[0]) * scale)
        report("SVMs", fitting[0] / FITTED_WINDOWS * len(part.windows) * scale)
        size = int(part.windows.sizes.max())
        windows = [Windows.of_size(sites.take(sites.span(n)), size) for n in range(22)]
        held_out = [
            {key: values[:, : len(each)].copy() for key, values in part.held_out.items()}
            for each in windows
        ]
        report("calibration", of_call(pipeline.calibrate, windows, panel.hierarchy, held_out, 1)[1])
        report("the panel's profile", of_call(profile_panel, panel)[1])


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(Path, sys.argv[1:]))
