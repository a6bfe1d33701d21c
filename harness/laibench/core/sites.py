"""The markers of a genome, and how chromosomes are named."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from laibench.core.arrays import Array
from laibench.core.errors import unknown
from laibench.core.records import record

_NOT_AUTOSOMES = frozenset({"x", "y", "xy", "m", "mt", "z", "w", "par1", "par2"})


def chromosome_key(name: str) -> str:
    """The form in which names are compared: `chr22`, `Chr22` and `22` are one chromosome."""
    key = name.strip().casefold().removeprefix("chr")
    return key.removesuffix(".0") if key[:-2].isdecimal() else key  # As spreadsheets save it.


def is_autosome(name: str) -> bool:
    return chromosome_key(name) not in _NOT_AUTOSOMES


def natural_order(names: Iterable[str]) -> list[str]:
    """Chromosome names with 2 before 10."""

    def parts(name: str) -> list[str | int]:
        pieces = re.split(r"([0-9]+)", chromosome_key(name))
        return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]

    return sorted(names, key=parts)


def match_chromosomes(names: Sequence[str], among: Sequence[str]) -> Array:
    """The index of each name in `among`, or -1."""
    index = {chromosome_key(name): number for number, name in enumerate(among)}
    return np.array([index.get(chromosome_key(name), -1) for name in names], int)


@record
class Sites:
    """Biallelic SNPs in genome order. Chromosome `c` holds sites `bounds[c]:bounds[c + 1]`."""

    chromosomes: tuple[str, ...]
    bounds: Array
    position: Array
    cm: Array
    ref: Array
    alt: Array

    def __len__(self) -> int:
        return len(self.position)

    @cached_property
    def chromosome(self) -> Array:
        """Each site's chromosome number."""
        return np.repeat(np.arange(len(self.chromosomes)), np.diff(self.bounds))

    @property
    def lengths_cm(self) -> Array:
        """The distance from each chromosome's first site to its last."""
        return np.asarray(self.cm[self.bounds[1:] - 1] - self.cm[self.bounds[:-1]])

    @cached_property
    def genome_cm(self) -> Array:
        """Genetic positions with the chromosomes laid end to end."""
        offsets = np.cumsum(self.lengths_cm) - self.lengths_cm - self.cm[self.bounds[:-1]]
        return np.maximum.accumulate(self.cm + offsets[self.chromosome])

    def span(self, chromosome: int) -> slice:
        return slice(int(self.bounds[chromosome]), int(self.bounds[chromosome + 1]))

    def on_chromosomes(self, names: Sequence[str]) -> Array:
        """The indices of the sites on the named chromosomes."""
        numbers = match_chromosomes(names, self.chromosomes)
        for name, number in zip(names, numbers, strict=True):
            if number < 0:
                raise unknown("chromosome", name, self.chromosomes)
        return np.flatnonzero(np.isin(self.chromosome, numbers))

    def take(self, index: Array | slice) -> Self:
        """The sites at an increasing index. Chromosomes left empty are dropped."""
        kept, counts = np.unique(self.chromosome[index], return_counts=True)
        return type(self)(
            tuple(self.chromosomes[number] for number in kept),
            np.concatenate([[0], np.cumsum(counts)]),
            self.position[index],
            self.cm[index],
            self.ref[index],
            self.alt[index],
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Sites on different chromosomes, end to end."""
        counts = np.concatenate([np.diff(part.bounds) for part in parts])
        return cls(
            tuple(name for part in parts for name in part.chromosomes),
            np.concatenate([[0], np.cumsum(counts)]),
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.cm for part in parts]),
            np.concatenate([part.ref for part in parts]),
            np.concatenate([part.alt for part in parts]),
        )

    @classmethod
    def on_one_chromosome(cls, name: str, position: Array, cm: Array) -> Self:
        """Sites whose bases do not matter: REF is A and ALT is G."""
        count = len(position)
        bases = np.full(count, b"A"), np.full(count, b"G")
        return cls((name,), np.array([0, count]), np.asarray(position, np.int64), cm, *bases)
