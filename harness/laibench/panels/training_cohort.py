"""A cohort that a method learns from beside the references, read a part at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from laibench.core.arrays import BoolArray, IntArray, slices
from laibench.core.errors import InputError, first_few
from laibench.core.genotypes import Genotypes
from laibench.core.sites import Sites
from laibench.panels.alignment import Alignment
from laibench.panels.cohorts import Cohort
from laibench.runtime.progress import log

_PEOPLE_AT_ONCE = 512


@dataclass(frozen=True)
class TrainingCohort:
    """Some `people` of an open cohort, by number, on the references' sites.

    It can be far larger than the panel, so it is fetched by chromosome or by batch of people.
    """

    alignment: Alignment
    people: IntArray

    @classmethod
    def of(cls, cohort: Cohort, sites: Sites) -> Self:
        """Everybody, for a cohort that must have every autosome. If it lacks X, so does this."""
        everybody = cls(Alignment.of(cohort, sites), np.arange(len(cohort.samples)))
        absent = set(sites.chromosomes) - set(everybody.chromosomes)
        if absent == {"X"}:
            log.warning("%s: it lacks X, so X is left out of the references too.", cohort.where)
        elif absent:
            raise InputError(
                f"{cohort.where}: it lacks chromosome {first_few(sorted(absent))} of the "
                "references. Give the same chromosomes for both."
            )
        return everybody

    def __len__(self) -> int:
        return len(self.people)

    @property
    def chromosomes(self) -> list[str]:
        return [self.alignment.sites.chromosomes[number] for number in self.alignment.chromosomes]

    @property
    def samples(self) -> list[str]:
        return [self.alignment.cohort.samples[person] for person in self.people]

    @property
    def phased(self) -> BoolArray:
        return self.alignment.phased[self.people]

    def in_name_order(self) -> Self:
        return replace(self, people=self.people[np.argsort(self.samples)])

    def without(self, samples: Collection[str]) -> Self:
        return replace(self, people=self.people[~np.isin(self.samples, list(samples))])

    def chromosome(self, number: int) -> Genotypes:
        span = self.alignment.sites.span(self.alignment.chromosomes[number])
        return self.alignment.fetch(span=span).take_people(self.people)

    def batches(self) -> Iterator[Genotypes]:
        """A few people at a time on every chromosome, in the order of the file."""
        alignment = self.alignment
        shared = alignment.sites.on_chromosomes(self.chromosomes)
        for batch in slices(len(alignment.cohort.samples), _PEOPLE_AT_ONCE):
            members = np.flatnonzero(np.isin(np.arange(batch.start, batch.stop), self.people))
            if len(members):
                yield alignment.fetch(batch, shared).take_people(members)

    def take_sites(self, index: IntArray) -> Genotypes:
        in_file_order = Genotypes.join_people([each.take_sites(index) for each in self.batches()])
        return in_file_order.take_people(np.argsort(np.argsort(self.people)))

    def whole(self) -> Genotypes:
        shared = self.alignment.sites.on_chromosomes(self.chromosomes)
        return self.take_sites(np.arange(len(shared)))
