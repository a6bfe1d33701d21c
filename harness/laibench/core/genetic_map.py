"""Genetic maps: centimorgans as a function of base pairs."""

from dataclasses import replace
from typing import Self

import numpy as np

from laibench.core.arrays import Array
from laibench.core.errors import InputError, some
from laibench.core.records import record
from laibench.core.sites import Sites, chromosome_key

ANY_CHROMOSOME = "*"
UNNAMED_CHROMOSOME = "?"


@record
class GeneticMap:
    """For each chromosome key, an array of shape (2, points): base pairs, then cM."""

    name: str
    points: dict[str, Array]

    @classmethod
    def flat(cls, cm_per_mb: float) -> Self:
        line = np.array([[0, 1e6], [0, cm_per_mb]])
        return cls(f"a flat rate of {cm_per_mb:g} cM/Mb", {ANY_CHROMOSOME: line})

    @classmethod
    def of(cls, sites: Sites) -> Self:
        """The map that `sites` already carry."""
        points = {
            chromosome_key(name): np.array([sites.position[span], sites.cm[span]])
            for number, name in enumerate(sites.chromosomes)
            for span in [sites.span(number)]
        }
        return cls("the sites' map", points)

    def check_covers(self, chromosomes: tuple[str, ...]) -> None:
        """Refuse chromosomes that the map cannot place."""
        if UNNAMED_CHROMOSOME in self.points and len(chromosomes) > 1:
            raise InputError(
                f"{self.name}: the map has no chromosome column, but the data have "
                f"{len(chromosomes)} chromosomes. Add the column."
            )
        for name in chromosomes:
            self.points_on(name)

    def points_on(self, chromosome: str) -> Array:
        for key in (chromosome_key(chromosome), ANY_CHROMOSOME, UNNAMED_CHROMOSOME):
            if key in self.points:
                return self.points[key]
        raise InputError(
            f"{self.name}: the map has no chromosome {chromosome} (it has {some(self.points)}). "
            "Give a map that covers it, or leave that chromosome out."
        )

    def cm_at(self, chromosome: str, positions: Array) -> Array:
        """Interpolated cM. Beyond the map's ends the chromosome's mean rate continues."""
        base_pairs, cm = self.points_on(chromosome)
        mean_rate = (cm[-1] - cm[0]) / max(base_pairs[-1] - base_pairs[0], 1)
        beyond = positions - np.clip(positions, base_pairs[0], base_pairs[-1])
        return np.asarray(np.interp(positions, base_pairs, cm) + beyond * mean_rate)

    def place(self, sites: Sites) -> Sites:
        """`sites` with their genetic positions, none of them negative."""
        self.check_covers(sites.chromosomes)
        placed = [
            self.cm_at(name, sites.position[sites.span(number)])
            for number, name in enumerate(sites.chromosomes)
        ]
        return replace(sites, cm=np.concatenate([cm - min(cm[0], 0) for cm in placed]))
