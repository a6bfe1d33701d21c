"""Pedigrees by chromosome, so that no chromosome's task reads the whole genome's."""

from dataclasses import replace

import numpy as np

from laibench.core.meiosis import Mosaic
from laibench.core.sites import Sites
from laibench.simulate.breeding import Brood


def by_chromosome(brood: Brood, sites: Sites) -> list[Brood]:
    """The same people on each chromosome of `sites` in turn, with its sites numbered from zero."""
    whole = brood.mosaic
    chromosome = sites.chromosome[whole.start]
    order = np.argsort(chromosome, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(chromosome))[:-1])
    broods = []
    for rows, first in zip(groups, sites.bounds[:-1].tolist(), strict=True):
        start, stop = whole.start[rows] - first, whole.stop[rows] - first
        mosaic = Mosaic(whole.haplotype[rows], start, stop, whole.source[rows])
        broods.append(replace(brood, mosaic=mosaic))
    return broods
