"""Each hot kernel's time for a unit of work, beside the least that its arithmetic could take."""

import time

import numpy as np

from laibench.core.genotypes import Genotypes, pack
from laibench.core.windows import Windows
from laibench.methods.arches.draws import Draws
from laibench.methods.arches.haplotype_hmm import annotate, graph_forward_backward, workspace
from laibench.methods.arches.merging import build_graph
from laibench.methods.composition import string_kernel
from laibench.methods.copying import Donors, copying_log_likelihoods
from laibench.methods.copying_kernels import Blocks
from laibench.methods.pair_hmm import Smoother, Transitions
from laibench.methods.simd import LANES, empty_lanes, lanes, splat
from laibench.runtime.jit import kernel
from laibench.runtime.parallel import using_jobs
from tests.benchmarks.timing import header, row
from tests.toys import drifted_haplotypes, even_sites


@kernel
def multiply_adds(values, steps):
    """Eight independent chains, which keep the vector unit full."""
    x = lanes(values)
    a, b, c, d, e, f, g, h, k = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], splat(0.5)
    for _ in range(steps):
        a, b, c, d = a * k + k, b * k + k, c * k + k, d * k + k
        e, f, g, h = e * k + k, f * k + k, g * k + k, h * k + k
    x[0] = a + b + c + d + e + f + g + h


def nanoseconds(function, *arguments):
    times = []
    for _ in range(4):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return 1e9 * min(times)


def main(scratch):
    rng = np.random.default_rng(0)
    per_operation = nanoseconds(multiply_adds, np.ones((8, LANES), "f4"), 10**7) / (
        8 * LANES * 10**7
    )
    print(f"The vector unit does {1 / per_operation:.0f} 32-bit operations a nanosecond.")
    header("kernel", "unit of work", "operations", "ns", "times the limit")

    def report(name, unit, operations, units, function, *arguments):
        with using_jobs(1):
            each = nanoseconds(function, *arguments) / units
        row(name, unit, operations, each, each / (operations * per_operation))

    haplotypes = drifted_haplotypes(rng, 3200, np.full(320, 0.3)).astype(np.int8)
    rows = string_kernel.References.of(pack(haplotypes), slice(0, 320), np.arange(3200))
    out = empty_lanes(3200, 3200 // LANES, dtype=np.uint16)
    report("string kernel", "a pair, 32 sites", 3, 3200**2 * 10, rows.compare, rows.leaves, out)
    smoother = Smoother(np.arange(500) == 0, rng.random((LANES, 500, 2, 16), "f4"))
    report(
        "pair HMM",
        "a person, window and pair",
        32,
        LANES * 500 * 256,
        smoother.expect,
        Transitions.uniform(LANES, 16, 0.05, 0.2),
    )
    sites = even_sites(9600, 40)
    alleles = drifted_haplotypes(rng, LANES, np.full(len(sites), 0.3)).astype(np.int8)
    query, windows = (
        Genotypes.from_alleles(sites, ["q"] * (LANES // 2), alleles),
        Windows.of_size(sites, 48),
    )
    donors = Donors(rng.integers(256, size=(1200, 3200), dtype=np.uint8), np.arange(17) * 200)
    steps = 2 * LANES * 3200 * (len(Blocks.of(windows, 2).edges) - 1)
    report(
        "copying filter",
        "a haplotype, donor and block",
        3,
        steps,
        copying_log_likelihoods,
        donors,
        windows,
        query,
        2,
        {},
    )
    graph_kernels(report, rng)


def graph_kernels(report, rng):
    """On mosaics of a few founders, as real haplotypes are."""
    founders = drifted_haplotypes(rng, 40, np.full(80, 0.3)).astype(np.int8)
    copied = (rng.random((3328, 80)) < 0.03).cumsum(axis=1) * 7 + rng.integers(40, size=(3328, 1))
    haplotypes = founders[copied % 40, np.arange(80)]
    steps, work = build_graph(haplotypes[128:], 1, 0).steps(0.002).nodes, workspace(80)
    people = haplotypes[:128].reshape(64, 2, 80)
    for name, hiding in ("complete", 0), ("a fifth hidden", 0.2):
        _, drawn, shares = Draws.of(people, 4, hiding, rng).left(people)
        groups, visits, states = np.zeros(len(drawn), int), np.zeros((1, len(steps))), 0
        for draw in range(len(drawn)):
            annotate(steps, drawn[draw : draw + 1], groups, shares, 0.01, visits, work)
            states += graph_forward_backward(steps, 1, (2, 80), 0.01, work)[1]
        report(
            f"graph forward-backward, {name}",
            "a draw and state",
            24,
            states,
            *(annotate, steps, drawn, groups, shares, 0.01, visits, work),
        )
