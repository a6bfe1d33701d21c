"""Inheritance through pedigrees, traced backwards from the descendants.

A haplotype is a mosaic of its ancestors' haplotypes. Each step back passes every segment through
the meiosis that made it, so an ancestor who left nothing is never visited. Crossovers are a
Poisson process on the genetic map, without interference.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from laibench.core.arrays import Array, BoolArray, FloatArray, IntArray, UIntArray, ranks_within
from laibench.core.genotypes import Genotypes
from laibench.core.records import record
from laibench.core.sites import Sites

NO_PARENT = -1


@record
class Mosaic:
    """Segment `i` copies sites `start[i]:stop[i]` of haplotype `source[i]` onto `haplotype[i]`.

    Segments are sorted, tile every haplotype and never cross a chromosome's end.
    """

    haplotype: IntArray
    start: IntArray
    stop: IntArray
    source: IntArray

    @classmethod
    def whole(cls, sites: Sites, sources: IntArray) -> Self:
        """Unbroken copies of `sources`."""
        count = len(sites.chromosomes)
        return cls(
            np.repeat(np.arange(len(sources)), count),
            np.tile(sites.bounds[:-1], len(sources)),
            np.tile(sites.bounds[1:], len(sources)),
            np.repeat(sources, count),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One part's haplotypes after another's."""
        offsets = np.cumsum([0, *(part.haplotype[-1] + 1 for part in parts)])
        return cls(
            np.concatenate([p.haplotype + at for p, at in zip(parts, offsets, strict=False)]),
            np.concatenate([part.start for part in parts]),
            np.concatenate([part.stop for part in parts]),
            np.concatenate([part.source for part in parts]),
        )

    def crop(self, people: slice, span: slice) -> Self:
        """Some consecutive people on one chromosome, renumbered from zero."""
        kept = (self.haplotype >= 2 * people.start) & (self.haplotype < 2 * people.stop)
        kept &= (self.start >= span.start) & (self.stop <= span.stop)
        return type(self)(
            self.haplotype[kept] - 2 * people.start,
            self.start[kept] - span.start,
            self.stop[kept] - span.start,
            self.source[kept],
        )

    def paint(self, value_of_source: Array) -> Array:
        """The value of the source at every site, shape (haplotypes, sites)."""
        painted = np.repeat(value_of_source[self.source], self.stop - self.start)
        return painted.reshape(self.haplotype[-1] + 1, -1)

    def alleles(self, founders: Genotypes) -> IntArray:
        """The inherited alleles, shape (haplotypes, sites)."""
        people, rank = np.unique(self.source // 2, return_inverse=True)
        pool = founders.take_people(people).alleles()
        alleles = np.empty((self.haplotype[-1] + 1, len(founders.sites)), np.int8)
        segments = np.column_stack(
            [self.haplotype, self.start, self.stop, 2 * rank + self.source % 2]
        )
        for haplotype, start, stop, source in segments.tolist():
            alleles[haplotype, start:stop] = pool[source, start:stop]
        return alleles


def _undo_meiosis(
    mosaic: Mosaic, active: BoolArray, sites: Sites, rng: np.random.Generator
) -> tuple[Mosaic, IntArray, IntArray]:
    """Cut the `active` segments at the crossovers that made their source haplotypes.

    Returns the pieces, each piece's original segment, and the parental strand that it came from.
    """
    stride = len(sites) + 1
    source = np.unique(mosaic.source, return_inverse=True)[1]
    count = len(sites.chromosomes)
    meioses, first, meiosis = np.unique(
        source * count + sites.chromosome[mosaic.start], return_index=True, return_inverse=True
    )
    chromosome = meioses % count
    lengths = sites.lengths_cm[chromosome]
    owner = np.repeat(np.arange(len(meioses)), rng.poisson(lengths / 100) * active[first])
    at_cm = sites.genome_cm[sites.bounds[chromosome[owner]]] + lengths[owner] * rng.random(
        len(owner)
    )
    crossovers = np.sort(owner * stride + np.searchsorted(sites.genome_cm, at_cm, side="right"))

    before = np.searchsorted(crossovers, meiosis * stride + mosaic.start, side="right")
    pieces = np.searchsorted(crossovers, meiosis * stride + mosaic.stop) - before + 1
    segment, rank = np.repeat(np.arange(len(pieces)), pieces), ranks_within(pieces)
    passed = before[segment] + rank
    cut_sites = np.concatenate([[0], crossovers % stride, [0]])
    start = np.where(rank == 0, mosaic.start[segment], cut_sites[passed])
    stop = np.where(rank == pieces[segment] - 1, mosaic.stop[segment], cut_sites[passed + 1])
    strand = (rng.integers(2, size=len(meioses))[meiosis[segment]] + passed) % 2

    kept = start < stop
    segment = segment[kept]
    cut = Mosaic(mosaic.haplotype[segment], start[kept], stop[kept], mosaic.source[segment])
    return cut, segment, strand[kept]


def pedigree_depths(parents: IntArray) -> IntArray:
    """The longest line from each person up to a founder. Raises ValueError on a loop."""
    depth = np.zeros(len(parents), int)
    for _ in range(len(parents) + 1):
        deeper = np.where(parents[:, 0] == NO_PARENT, 0, depth[parents].max(axis=1) + 1)
        if np.array_equal(deeper, depth):
            return depth
        depth = deeper
    raise ValueError("somebody is their own ancestor")


def trace_pedigree(
    sites: Sites, parents: IntArray, people: IntArray, rng: np.random.Generator
) -> Mosaic:
    """`people` as mosaics of the founders' haplotypes, numbered `2 * person + strand`.

    `parents` has shape (everybody, 2), with NO_PARENT twice for a founder.
    """
    depth = pedigree_depths(parents)
    mosaic = Mosaic.whole(sites, (2 * people[:, None] + np.arange(2)).ravel())
    # The deepest go first, so all who inherit from one meiosis pass through it together.
    for generation in range(depth[people].max(), 0, -1):
        active = depth[mosaic.source // 2] == generation
        mosaic, segment, strand = _undo_meiosis(mosaic, active, sites, rng)
        inherited = 2 * parents.ravel()[mosaic.source] + strand
        mosaic = replace(mosaic, source=np.where(active[segment], inherited, mosaic.source))
    return mosaic


def _scramble(names: Array) -> UIntArray:
    """SplitMix64's mixing function: a bijection on uint64 whose output looks random."""
    names = names + np.uint64(0x9E3779B97F4A7C15)
    names = (names ^ (names >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    names = (names ^ (names >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(names ^ (names >> np.uint64(31)))


def trace_pulse(
    sites: Sites,
    generations: IntArray,
    shares: FloatArray,
    pools: Sequence[IntArray],
    pedigree_seed: int,
    rng: np.random.Generator,
) -> tuple[Mosaic, int]:
    """People whose 2**generations founders are each drawn from a population by `shares`.

    `generations` has shape (people,), `shares` (people, populations), and `pools` lists each
    population's founders. An ancestor is named by a hash of the path that leads to them, so the
    pedigree is never built, and it depends on `pedigree_seed` alone, whichever chromosomes are
    traced. Returns mosaics of the founders' haplotypes and how many pedigree founders contribute.
    """
    first = _scramble(np.array([pedigree_seed], np.uint64))
    mosaic = Mosaic.whole(sites, _scramble(first + np.arange(2 * len(shares), dtype=np.uint64)))
    # A source now names the parent who passed the segment on.
    for generation in range(1, generations.max()):
        active = generations[mosaic.haplotype // 2] > generation
        mosaic, segment, strand = _undo_meiosis(mosaic, active, sites, rng)
        grandparent = _scramble(mosaic.source + strand.astype(np.uint64))
        mosaic = replace(mosaic, source=np.where(active[segment], grandparent, mosaic.source))
    mosaic, _, strand = _undo_meiosis(mosaic, np.ones(len(mosaic.source), bool), sites, rng)

    draw = (mosaic.source >> np.uint64(11)) / 2.0**53
    person = mosaic.haplotype // 2
    edges = np.cumsum(shares, axis=1)
    edges = edges / edges[:, -1:] + np.arange(len(shares))[:, None]
    population = np.searchsorted(edges.ravel(), person + draw, side="right") % len(pools)
    sizes = np.array([len(pool) for pool in pools])
    rank = (_scramble(~mosaic.source) % sizes[population].astype(np.uint64)).astype(np.int64)
    founder = np.concatenate(pools)[(np.cumsum(sizes) - sizes)[population] + rank]
    return replace(mosaic, source=2 * founder + strand), len(np.unique(mosaic.source))
