"""What every format of genotypes gives to `FileCohort`."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self, TypeAlias

import numpy as np

from laibench.core.arrays import Array, BoolArray, IntArray, UIntArray
from laibench.core.sites import Contigs

NO_ALT = "."
BASES = frozenset("ACGT")
CODED_ALLELES = "with alleles coded as numbers"
_CALLS_IN_A_BLOCK = 2**20

# Given a contig's name, why its records are not wanted, if they are not.
SkipRule: TypeAlias = Callable[[str], str | None]


def _pack_sites(flags: BoolArray) -> UIntArray:
    """Flags of shape (sites, people) as packed rows, one a person."""
    if padding := -len(flags) % 8:
        flags = np.pad(flags, ((0, padding), (0, 0)))
    bits = flags.view(np.uint8).reshape(-1, 8, flags.shape[1])
    packed = bits[:, 0].copy()
    for bit in range(1, 8):
        packed |= bits[:, bit] * np.uint8(1 << bit)
    return np.ascontiguousarray(packed.T)


def _pack_pairs(first: BoolArray, second: BoolArray) -> UIntArray:
    return np.stack([_pack_sites(first), _pack_sites(second)], axis=1)


@dataclass(frozen=True)
class Snps:
    """Some biallelic SNPs of one contig, with their calls as packed flags.

    alt_bits, missing_bits: shape (people, 2, bytes). The second is None if nothing is missing.
    unordered_bits: the heterozygous calls without phase, shape (people, bytes), or None.
    """

    contig: str
    position: IntArray
    ref: Array
    alt: Array
    alt_bits: UIntArray
    missing_bits: UIntArray | None
    unordered_bits: UIntArray | None

    @classmethod
    def of(cls, contig: str, position: IntArray, ref: Array, alt: Array, calls: IntArray) -> Self:
        """From int8 of shape (3, sites, people): two alleles, negative if missing, and phase."""
        first, second, is_phased = calls
        missing = _pack_pairs(first < 0, second < 0) if calls[:2].min() < 0 else None
        unordered = None
        if not is_phased.min():
            unordered = _pack_sites((first + second == 1) & (is_phased == 0))
        alleles = np.asarray(ref, "S1"), np.asarray(alt, "S1")
        return cls(
            contig, position, *alleles, _pack_pairs(first > 0, second > 0), missing, unordered
        )


@dataclass
class Tally:
    """What a pass over a file found besides its SNPs.

    phase_sets: by contig, the least and the greatest PS of each of the file's people.
    """

    dropped: Counter[str] = field(default_factory=Counter)
    contigs: Contigs = field(default_factory=dict)
    haploid_on_sex_codes: bool = False
    phase_sets: dict[str, IntArray] = field(default_factory=dict)

    def add(self, later: "Tally") -> None:
        """Take in what a further part of the file held."""
        self.dropped.update(later.dropped)
        self.haploid_on_sex_codes |= later.haploid_on_sex_codes
        for name, extent in later.contigs.items():
            widen(self.contigs, name, *extent)
        for name, (least, greatest) in later.phase_sets.items():
            before = self.phase_sets.setdefault(name, later.phase_sets[name])
            before[:] = np.minimum(before[0], least), np.maximum(before[1], greatest)

    @property
    def in_phase_sets(self) -> list[int]:
        """Whose heterozygous calls on one contig lie in several phase sets, by number."""
        several = [least < greatest for least, greatest in self.phase_sets.values()]
        return [*np.flatnonzero(np.any(several, axis=0))]


class GenotypeFile(Protocol):
    """A file of genotypes. Nothing is read until it is asked for."""

    path: Path

    @property
    def samples(self) -> tuple[str, ...]: ...

    @property
    def sexes(self) -> IntArray:
        """As the file states them, in PLINK's code: 1 male, 2 female and 0 unknown."""

    def contig_lengths(self) -> dict[str, int]:
        """The contigs that are known before the genotypes are read, with 0 for no length."""

    def positions(self) -> dict[str, IntArray]:
        """Those of all records, usable or not, by contig."""

    def snps(self, reason_to_skip: SkipRule, tally: Tally) -> Iterator[Snps]:
        """The usable records, a block at a time."""


def sites_in_a_block(people: int) -> int:
    return int(np.clip(_CALLS_IN_A_BLOCK // people // 8 * 8, 64, 4096))


def widen(contigs: Contigs, name: str, first: int, last: int) -> None:
    before = contigs.get(name, (first, last))
    contigs[name] = min(before[0], first), max(before[1], last)


def reason_to_drop(ref: str, alts: list[str], passes_filters: bool = True) -> str | None:
    """Why a record is not a usable biallelic SNP, if it is not. `ref` is in upper case."""
    if not passes_filters:
        return "failing FILTER"
    if len(alts) > 1:
        return "multi-allelic"
    if ref not in BASES or (alts and alts[0].upper() not in BASES):
        return CODED_ALLELES if ref.isdecimal() else "not a SNP"
    return None
