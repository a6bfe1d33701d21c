"""Stretches of one ancestry along haplotypes: the common currency of truth and calls."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from laibench.core.arrays import Array, BoolArray, IntArray, run_starts
from laibench.core.deferred import pd
from laibench.core.posteriors import Posteriors
from laibench.core.records import record
from laibench.core.sites import Sites

COLUMNS = ("sample", "haplotype", "chrom", "first_bp", "last_bp", "population")
_ROW_FIELDS = ("person", "haplotype", "chromosome", "first_bp", "last_bp", "population")


@record
class Tracts:
    """Rows sorted by person, haplotype, chromosome and position, which never overlap.

    Positions are 1-based and inclusive. `phased` has one flag a person. `posteriors` holds any
    that an outside tool gave; they go by name, so a choice of rows leaves them as they are.
    """

    samples: tuple[str, ...]
    chromosomes: tuple[str, ...]
    populations: tuple[str, ...]
    phased: BoolArray
    person: IntArray
    haplotype: IntArray
    chromosome: IntArray
    first_bp: IntArray
    last_bp: IntArray
    population: IntArray
    posteriors: tuple[Posteriors, ...] = ()

    def __len__(self) -> int:
        return len(self.person)

    @classmethod
    def from_runs(
        cls,
        sites: Sites,
        samples: Sequence[str],
        populations: Sequence[str],
        runs: tuple[IntArray, IntArray, IntArray],
        phased: BoolArray | bool = True,
    ) -> Self:
        """From (haplotype, first site, population) runs that tile each chromosome in order.

        A tract ends just before the next one's first site. Runs of population -1 leave a gap.
        """
        row, first_site, population = runs
        starts = run_starts(row, sites.chromosome[first_site], population)
        row, first_site, population = row[starts], first_site[starts], population[starts]
        chromosome = sites.chromosome[first_site]
        first_bp = sites.position[first_site]
        ends_chromosome = np.roll(run_starts(row, chromosome), -1)
        chromosome_end = sites.position[sites.bounds[chromosome + 1] - 1]
        last_bp = np.where(ends_chromosome, chromosome_end, np.roll(first_bp, -1) - 1)
        tracts = cls(
            tuple(samples),
            sites.chromosomes,
            tuple(populations),
            np.full(len(samples), phased),
            *(row // 2, row % 2, chromosome, first_bp, last_bp, population),
        )
        return tracts.take_rows(population >= 0)

    def take_rows(self, rows: Array | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _ROW_FIELDS})

    def take_people(self, people: IntArray) -> Self:
        """These people, in this order."""
        bounds = np.searchsorted(self.person, np.stack([people, people + 1]).astype(np.int32))
        taken = self.take_rows(np.concatenate([np.arange(*pair) for pair in bounds.T]))
        return replace(
            taken,
            samples=tuple(self.samples[person] for person in people),
            phased=self.phased[people],
            person=np.repeat(np.arange(len(people)), bounds[1] - bounds[0]),
        )

    def in_order(self) -> Self:
        track = (2 * self.person.astype(np.int64) + self.haplotype) * len(self.chromosomes)
        track += self.chromosome
        steps = np.diff(track)
        if np.all((steps > 0) | ((steps == 0) & (np.diff(self.first_bp) > 0))):
            return self
        return self.take_rows(np.lexsort((self.first_bp, track)))

    def continues_track(self) -> BoolArray:
        """Whether each row is on the same haplotype and chromosome as the row before it."""
        return ~run_starts(self.person, self.haplotype, self.chromosome)

    def merged(self) -> Self:
        """With touching tracts of one population joined."""
        joins = self.continues_track() & ~run_starts(self.population)
        joins[1:] &= self.first_bp[1:] == self.last_bp[:-1] + 1
        if not joins.any():
            return self
        return replace(self.take_rows(~joins), last_bp=self.last_bp[np.roll(~joins, -1)])

    def without_gaps(self) -> Self:
        """With each tract reaching the next, for tools that only call at their markers."""
        followed = np.roll(self.continues_track(), -1)
        last_bp = np.where(followed, np.roll(self.first_bp, -1) - 1, self.last_bp)
        return replace(self, last_bp=last_bp).merged()

    def renamed(self, rename: Callable[[str], str]) -> Self:
        """With populations renamed, possibly many to one."""
        names, number = np.unique([rename(name) for name in self.populations], return_inverse=True)
        renamed = replace(
            self,
            populations=tuple(names.tolist()),
            population=number[self.population],
            posteriors=tuple(
                replace(block, populations=tuple(map(rename, block.populations)))
                for block in self.posteriors
            ),
        )
        return renamed.merged()

    def with_people_renamed(self, rename: Callable[[str], str]) -> Self:
        posteriors = (replace(b, samples=tuple(map(rename, b.samples))) for b in self.posteriors)
        return replace(self, samples=tuple(map(rename, self.samples)), posteriors=(*posteriors,))

    def to_frame(self) -> "pd.DataFrame":
        """The columns of a tracts file. `phased` appears only if somebody is not."""
        values = (
            pd.Categorical.from_codes(self.person, pd.Index(self.samples)),
            self.haplotype,
            pd.Categorical.from_codes(self.chromosome, pd.Index(self.chromosomes)),
            self.first_bp,
            self.last_bp,
            pd.Categorical.from_codes(self.population, pd.Index(self.populations)),
        )
        frame = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
        return frame if self.phased.all() else frame.assign(phased=self.phased[self.person])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Tracts of other people or other chromosomes in one table, matched by name."""

        def pooled(names_field: str, field: str) -> tuple[tuple[str, ...], IntArray]:
            number: dict[str, int] = {}
            codes = []
            for part in parts:
                lookup = [number.setdefault(n, len(number)) for n in getattr(part, names_field)]
                codes.append(np.array(lookup, np.int32)[getattr(part, field)])
            return tuple(number), np.concatenate(codes)

        samples, person = pooled("samples", "person")
        chromosomes, chromosome = pooled("chromosomes", "chromosome")
        populations, population = pooled("populations", "population")
        unphased = {p.samples[i] for p in parts for i in np.flatnonzero(~p.phased)}
        return cls(
            samples,
            chromosomes,
            populations,
            np.array([sample not in unphased for sample in samples]),
            person,
            np.concatenate([part.haplotype for part in parts]),
            chromosome,
            np.concatenate([part.first_bp for part in parts]),
            np.concatenate([part.last_bp for part in parts]),
            population,
            sum((p.posteriors for p in parts), ()) if all(p.posteriors for p in parts) else (),
        ).in_order()
