"""The markers of a genome, and how chromosomes are named."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self, TypeAlias
from unicodedata import normalize

import numpy as np

from laibench.core.arrays import Array, BoolArray, FloatArray, IntArray
from laibench.core.errors import unknown
from laibench.core.records import stored_as

# Each contig's first and last position.
Contigs: TypeAlias = dict[str, tuple[int, int]]

_NOT_AUTOSOMES = frozenset({"x", "y", "xy", "m", "mt", "z", "w", "par1", "par2"})
_HUMAN_REFSEQ = {f"nc_{number:06d}": str(number) for number in range(1, 23)} | {
    "nc_000023": "x",
    "nc_000024": "y",
    "nc_012920": "mt",
}
# PLINK's and Eagle's numbers for human X, Y, the pseudoautosomal regions and MT.
SEX_CODES = frozenset({"23", "24", "25", "26"})
# PLINK files X under its name or number, and its pseudoautosomal regions apart from it.
X_KEYS, PSEUDOAUTOSOMAL_KEYS = frozenset({"x", "23"}), frozenset({"xy", "25", "par1", "par2"})
# The first and last position of human X between its pseudoautosomal regions.
HEMIZYGOUS_BP = {"GRCh37": (2_699_521, 154_931_043), "GRCh38": (2_781_480, 155_701_382)}
# Human X runs to 155 Mb, far longer than a genome's 23rd autosome.
_LONGEST_AUTOSOME_23_BP = 100_000_000


def chromosome_key(name: str) -> str:
    """The form in which names are compared: `chr22`, `22` and `NC_000022.11` are one chromosome."""
    key = normalize("NFKC", name).strip().casefold().removeprefix("chr")
    key = _HUMAN_REFSEQ.get(key.partition(".")[0], key)
    return key.removesuffix(".0") if key[:-2].isdecimal() else key  # As spreadsheets save it.


def is_autosome(name: str) -> bool:
    """Whether the name alone allows an autosome. `has_many_autosomes` decides on 23 to 26."""
    key = chromosome_key(name)
    return key not in _NOT_AUTOSOMES and not key.startswith(("x_", "y_"))


def has_many_autosomes(lengths: Mapping[str, int], haploid: bool) -> bool:
    """Whether contigs 23 to 26 are autosomes, and not human X, Y, XY and MT by number.

    Parameters
    ----------
    lengths
        The last known position of every contig, by chromosome key; 0 where none is known.
    haploid
        Whether any call on contigs 23 to 26 is haploid.
    """
    if any(key.isdecimal() and int(key) > 26 for key in lengths) or lengths.keys() & {"x", "z"}:
        return True
    whole_genome = all(lengths.get(str(number)) for number in range(1, 24))
    return whole_genome and lengths["23"] < _LONGEST_AUTOSOME_23_BP and not haploid


def key_of_x(lengths: Mapping[str, int]) -> str:
    """`x`, or `23` where that is no autosome, among contigs of which only lengths are known."""
    return "x" if has_many_autosomes(lengths, haploid=False) else "23"


def natural_order(names: Iterable[str]) -> list[str]:
    """Chromosome names with 2 before 10."""

    def parts(name: str) -> list[str | int]:
        pieces = re.split(r"([0-9]+)", chromosome_key(name))
        return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]

    return sorted(names, key=parts)


def match_chromosomes(names: Sequence[str], among: Sequence[str]) -> IntArray:
    """The index of each name in `among`, or -1. X and 23 match, unless 23 is an autosome."""
    index = {chromosome_key(name): number for number, name in enumerate(among)}
    keys = [chromosome_key(name) for name in names]
    if not any("27" in side or ("x" in side and "23" in side) for side in (keys, index)):
        index["x"] = index["23"] = index.get("x", index.get("23", -1))
    return np.array([index.get(key, -1) for key in keys], int)


def chromosome_finder(among: Sequence[str]) -> Callable[[str], int]:
    """`match_chromosomes` for names that come one at a time."""
    index = {chromosome_key(name): number for number, name in enumerate(among)}
    index |= {key: int(match_chromosomes([key], among)[0]) for key in X_KEYS}
    return lambda name: index.get(chromosome_key(name), -1)


@stored_as("Sites", "chromosomes bounds position cm ref alt hemizygous")
class Sites:
    """Biallelic SNPs in genome order. Chromosome `c` holds sites `bounds[c]:bounds[c + 1]`.

    `hemizygous` marks the sites of X outside the pseudoautosomal regions. It is None without any.
    """

    chromosomes: tuple[str, ...]
    bounds: IntArray
    position: IntArray
    cm: FloatArray
    ref: Array
    alt: Array
    hemizygous: BoolArray | None = None

    def __len__(self) -> int:
        return len(self.position)

    @cached_property
    def chromosome(self) -> IntArray:
        """Each site's chromosome number."""
        return np.repeat(np.arange(len(self.chromosomes)), np.diff(self.bounds))

    @cached_property
    def on_x(self) -> BoolArray:
        """Whether each site is on X, in a pseudoautosomal region or not."""
        if self.hemizygous is None:
            return np.zeros(len(self), bool)
        return np.asarray(self.chromosome == self.chromosome[self.hemizygous.argmax()])

    def with_hemizygous(self, flags: BoolArray) -> Self:
        return replace(self, hemizygous=flags if flags.any() else None)

    def with_x(self, name: str) -> Self:
        """With all of this chromosome marked hemizygous, until its men show otherwise."""
        number = match_chromosomes([name], self.chromosomes)[0]
        return self.with_hemizygous(self.chromosome == number)

    def autosomes_or_all(self) -> BoolArray:
        """The sites of the autosomes, or of X if there are no others."""
        return np.asarray(~self.on_x | self.on_x.all())

    @property
    def lengths_cm(self) -> FloatArray:
        """The distance from each chromosome's first site to its last."""
        return np.asarray(self.cm[self.bounds[1:] - 1] - self.cm[self.bounds[:-1]])

    @cached_property
    def genome_cm(self) -> FloatArray:
        """Genetic positions with the chromosomes laid end to end."""
        offsets = np.cumsum(self.lengths_cm) - self.lengths_cm - self.cm[self.bounds[:-1]]
        return np.maximum.accumulate(self.cm + offsets[self.chromosome])

    def span(self, chromosome: int) -> slice:
        return slice(int(self.bounds[chromosome]), int(self.bounds[chromosome + 1]))

    def extents(self) -> Contigs:
        first, last = self.position[self.bounds[:-1]], self.position[self.bounds[1:] - 1]
        pairs = zip(first.tolist(), last.tolist(), strict=True)
        return dict(zip(self.chromosomes, pairs, strict=True))

    def named_as(self, spellings: Iterable[str]) -> Self:
        """The same sites, with each chromosome that is among `spellings` spelt as there."""
        spellings = list(spellings)
        pairs = zip(self.chromosomes, match_chromosomes(self.chromosomes, spellings), strict=True)
        return replace(self, chromosomes=tuple(n if at < 0 else spellings[at] for n, at in pairs))

    def on_chromosomes(self, names: Sequence[str]) -> IntArray:
        """The indices of the sites on the named chromosomes."""
        numbers = match_chromosomes(names, self.chromosomes)
        if (numbers < 0).any():
            raise unknown("chromosome", names[int(numbers.argmin())], self.chromosomes)
        return np.flatnonzero(np.isin(self.chromosome, numbers))

    def take(self, index: IntArray | slice) -> Self:
        """The sites at an increasing index. Chromosomes left empty are dropped."""
        kept, counts = np.unique(self.chromosome[index], return_counts=True)
        taken = type(self)(
            tuple(self.chromosomes[number] for number in kept),
            np.concatenate([[0], np.cumsum(counts)]),
            self.position[index],
            self.cm[index],
            self.ref[index],
            self.alt[index],
        )
        return taken if self.hemizygous is None else taken.with_hemizygous(self.hemizygous[index])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Sites on different chromosomes, end to end."""
        counts = np.concatenate([np.diff(part.bounds) for part in parts])
        flags = [np.zeros(len(p), bool) if p.hemizygous is None else p.hemizygous for p in parts]
        return cls(
            tuple(name for part in parts for name in part.chromosomes),
            np.concatenate([[0], np.cumsum(counts)]),
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.cm for part in parts]),
            np.concatenate([part.ref for part in parts]),
            np.concatenate([part.alt for part in parts]),
        ).with_hemizygous(np.concatenate(flags))

    @classmethod
    def on_one_chromosome(cls, name: str, position: IntArray, cm: FloatArray) -> Self:
        """Sites whose bases do not matter: REF is A and ALT is G."""
        count = len(position)
        bases = np.full(count, b"A"), np.full(count, b"G")
        return cls((name,), np.array([0, count]), np.asarray(position, np.int64), cm, *bases)
