"""A long genome from a short one: each chromosome goes through the pedigrees several times.

Every pass is inherited as a chromosome of its own, from other founders of the same populations.
Methods train once, yet what they fit to each person sees as many windows as a real genome has.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from laibench.core.arrays import IntArray
from laibench.core.sites import Sites
from laibench.genetics.meiosis import Mosaic


def pass_name(name: str, number: int) -> str:
    """A chromosome's or a person's name in a pass. Pass 0 keeps the name."""
    return f"{name}/{number + 1}" if number else name


def in_pass(sites: Sites, number: int) -> Sites:
    return replace(sites, chromosomes=tuple(pass_name(name, number) for name in sites.chromosomes))


def repeated_sites(chromosomes: Iterable[Sites], passes: int) -> Sites:
    """All the passes of one chromosome, then those of the next."""
    return Sites.join([in_pass(sites, number) for sites in chromosomes for number in range(passes)])


def with_other_founders(
    mosaic: Mosaic, genome: Sites, passes: int, pools: Iterable[IntArray]
) -> Mosaic:
    """`mosaic` with each founder replaced, in every later pass, by the next one of their pool.

    So a place in a pedigree keeps its population, and repeats nobody until the pool runs out.
    """
    step = genome.chromosome[mosaic.start] % passes
    founder, strand = np.divmod(mosaic.source, 2)
    moved = founder.copy()
    for pool in map(np.sort, pools):
        own = np.isin(founder, pool)
        moved[own] = pool[(np.searchsorted(pool, founder[own]) + step[own]) % len(pool)]
    return replace(mosaic, source=2 * moved + strand)
