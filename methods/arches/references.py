"""What annotation walks through a graph: diploid references, and lone haplotypes."""

from typing import NamedTuple

import numpy as np

from laibench.core.arrays import BoolArray, IntArray
from laibench.core.genotypes import Genotypes
from laibench.core.sites import match_chromosomes
from laibench.core.tracts import Tracts

UNKNOWN = -1


class References(NamedTuple):
    """Diploids (rows, 2, sites) or haploids (rows, 1, sites), and their groups."""

    alleles: IntArray
    group: IntArray


def diploids_and_haploids(
    genotypes: IntArray, groups: IntArray, separable: BoolArray
) -> tuple[References, References]:
    """From people (people, 2, sites) with a group or UNKNOWN for each haplotype.

    `separable` people are taken one haplotype at a time, as are those with one haplotype wholly
    missing. The rest count only if both haplotypes have the same group.
    """
    called = np.asarray(genotypes[..., 0] >= 0)
    called[~called] = (genotypes[~called] >= 0).any(axis=1)
    apart = separable | (called.sum(axis=1) == 1)
    whole = ~apart & called.all(axis=1) & (groups[:, 0] == groups[:, 1]) & (groups[:, 0] >= 0)
    lone = apart[:, None] & called & (groups >= 0)
    groups = groups.astype(np.int64)
    return (
        References(genotypes[whole], groups[whole, 0]),
        References(genotypes[lone][:, None], groups[lone]),
    )


def labels_in_window(
    people: Genotypes, tracts: Tracts, populations: tuple[str, ...], span: slice
) -> IntArray:
    """Each haplotype's population where one tract covers the window, shape (people, 2)."""
    first, last = people.sites.position[[span.start, span.stop - 1]]
    here = match_chromosomes(tracts.chromosomes, people.sites.chromosomes) == 0
    covers = here[tracts.chromosome] & (tracts.first_bp <= first) & (tracts.last_bp >= last)
    covering = tracts.take_rows(covers)
    row = {sample: number for number, sample in enumerate(people.samples)}
    labels = np.full((len(people), 2), UNKNOWN)
    for person, haplotype, population in zip(
        covering.person, covering.haplotype, covering.population, strict=True
    ):
        if tracts.samples[person] in row:
            number = populations.index(tracts.populations[population])
            labels[row[tracts.samples[person]], haplotype] = number
    return labels
