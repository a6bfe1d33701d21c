"""Pedigrees by chromosome, so that no chromosome's task reads the whole genome's."""

from dataclasses import replace

import numpy as np

from laibench.core.sites import Sites
from laibench.genetics.meiosis import Mosaic
from laibench.simulate.breeding import BredPeople


def by_chromosome(bred_people: BredPeople, sites: Sites) -> list[BredPeople]:
    """The same people on each chromosome of `sites` in turn, with its sites numbered from zero."""
    whole = bred_people.mosaic
    chromosome = sites.chromosome[whole.start]
    order = np.argsort(chromosome, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(chromosome))[:-1])
    bred = []
    for rows, first in zip(groups, sites.bounds[:-1].tolist(), strict=True):
        start, stop = whole.start[rows] - first, whole.stop[rows] - first
        mosaic = Mosaic(whole.haplotype[rows], start, stop, whole.source[rows])
        bred.append(replace(bred_people, mosaic=mosaic))
    return bred
