"""How well each population's haplotypes predict a query, window by window.

Each population has its own Li-Stephens filter. Its predictions multiply along a chromosome, so
the windows' log-likelihoods add up, and a long match is counted once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from laibench.core.arrays import (
    FloatArray,
    IntArray,
    UIntArray,
    slices,
)
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.methods.copying_kernels import (
    Blocks,
    Gates,
    Room,
    alt_chances,
    number_patterns,
    run_filter,
    sum_by_window,
)
from laibench.methods.simd import LANES, empty_lanes
from laibench.runtime.parallel import parallel_map


@dataclass(frozen=True)
class Donors:
    """One chromosome of complete haplotypes, with population k in `bounds[k]:bounds[k + 1]`.

    `bits` has shape (bytes of 8 sites, haplotypes).
    """

    bits: UIntArray
    bounds: IntArray

    @classmethod
    def of(cls, panel: Panel) -> Self:
        """From a panel with nothing missing. `places` says where each of its people goes."""
        in_order = panel.genotypes.take_people(np.argsort(panel.population, kind="stable"))
        bounds = np.concatenate([[0], 2 * np.cumsum(panel.sizes)])
        return cls(np.ascontiguousarray(in_order.alt_bits.T), bounds)


def places(population: IntArray) -> IntArray:
    """Each person's number among the `Donors` of their panel."""
    return np.argsort(np.argsort(population, kind="stable"))


def copying_log_likelihoods(
    donors: Donors,
    windows: Windows,
    query: Genotypes,
    jumps_per_cm: float,
    barred: Mapping[int, IntArray],
    both_ways: bool = True,
) -> FloatArray:
    """Each haplotype's log-likelihood in each window under each population, less the greatest.

    Parameters
    ----------
    donors, windows, query
        One chromosome. A missing allele of the query matches every donor equally.
    jumps_per_cm
        The rate at which the donor changes.
    barred
        For any person of the query, the `places` of the people whom they may not copy.
    both_ways
        Take the mean of both directions. One has the same sum, but finds a tract's ends late.

    Returns
    -------
    Shape (people, windows, 2, populations).
    """
    blocks, count = Blocks.of(windows, jumps_per_cm), len(donors.bounds) - 1
    result = np.empty((len(query), len(windows), 2, count), np.float16)
    numbered = number_patterns(donors.bits, blocks.edges)
    nobody = np.zeros(0, int)

    def fill(some: slice) -> None:
        people = np.arange(some.start, some.stop)
        alleles = query.take_people(np.resize(people, LANES // 2)).alleles()
        gates = Gates.of([barred.get(n, nobody) for n in people], donors.bounds)
        arguments = alt_chances(alleles), numbered, donors.bounds, gates, blocks
        by_run = empty_lanes(1 + both_ways, len(blocks.runs), count)
        for backwards, out in enumerate(by_run):
            room = Room.of(donors.bounds, len(gates.donors), numbered[2].max())
            run_filter(*arguments, bool(backwards), room, out)
        np.log(by_run, out=by_run)
        by_window = sum_by_window((by_run[0] + by_run[-1]) / 2, blocks.runs)
        by_person = by_window.reshape(len(windows), count, -1, 2).transpose(2, 0, 3, 1)
        result[some] = by_person[: len(people)]

    parallel_map(fill, slices(len(query), LANES // 2))
    return result
