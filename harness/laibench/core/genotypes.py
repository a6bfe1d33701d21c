"""Diploid genotypes, held at one bit an allele."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, Self

import numpy as np

from laibench.core.arrays import Array, BoolArray, IntArray, UIntArray, slices
from laibench.core.errors import InputError, first_few
from laibench.core.records import stored_as
from laibench.core.sites import Sites

MISSING = -1
_CELLS_AT_ONCE = 2**24
# Few enough that turning them on their side stays in the processor's cache.
_ROWS_AT_ONCE = 128
_LOWEST_BITS = np.uint64(0x0101010101010101)


def pack(flags: Array) -> UIntArray:
    """Rows of flags as rows of bytes, the first site in the lowest bit."""
    return np.packbits(flags, axis=1, bitorder="little")


def unpack(bits: UIntArray, span: slice) -> UIntArray:
    """The flags of the sites in `span`, as uint8."""
    flags = np.unpackbits(bits[:, span.start // 8 : -(-span.stop // 8)], axis=1, bitorder="little")
    return flags[:, span.start % 8 :][:, : span.stop - span.start]


def as_words(bits: UIntArray, dtype: type[np.unsignedinteger]) -> UIntArray:
    """Packed rows as wider words, padded with zeros."""
    padding = -bits.shape[1] % np.dtype(dtype).itemsize
    padded = np.zeros((len(bits), bits.shape[1] + padding), np.uint8)
    padded[:, : bits.shape[1]] = bits
    return padded.view(dtype)


def _take_span(bits: UIntArray, span: slice) -> UIntArray:
    count, shift = span.stop - span.start, span.start % 8
    source = bits[:, span.start // 8 : -(-span.stop // 8)]
    taken = np.right_shift(source[:, : -(-count // 8)], shift, order="C")
    if shift:
        taken[:, : source.shape[1] - 1] |= source[:, 1:] << 8 - shift
    taken[:, -1] &= 0xFF >> -count % 8
    return np.asarray(taken)


def take_bits(bits: UIntArray, columns: IntArray | slice) -> UIntArray:
    """Packed rows cut down to `columns`, without unpacking them."""
    if isinstance(columns, slice):
        return _take_span(bits, columns)
    if (np.diff(columns) == 1).all():
        return _take_span(bits, slice(int(columns[0]), int(columns[-1]) + 1))
    first, last = columns.min() // 8, columns.max() // 8
    byte, shift = columns // 8 - first, (columns % 8).astype(np.uint64)[:, None]
    taken = np.empty((len(bits), -(-len(columns) // 8)), np.uint8)
    for rows in slices(len(bits), _ROWS_AT_ONCE):
        # On its side, a word holds one byte of eight rows, and a column is quick to fetch.
        words = as_words(bits[rows, first : last + 1].T, np.uint64)
        packed = np.zeros((taken.shape[1], words.shape[1]), np.uint64)
        for bit in range(8):
            flags = (words.take(byte[bit::8], axis=0) >> shift[bit::8]) & _LOWEST_BITS
            packed[: len(flags)] |= flags << np.uint64(bit)
        taken[rows] = packed.view(np.uint8).T[: rows.stop - rows.start]
    return taken


def haplotypes_of(people: IntArray) -> IntArray:
    """The two rows of each person."""
    return np.asarray(2 * people[:, None] + np.arange(2)).ravel()


@stored_as("Genotypes", "sites samples phased alt_bits missing_bits")
class Genotypes:
    """People at sites. Person `i` owns haplotypes `2 * i` and `2 * i + 1`.

    Attributes
    ----------
    sites
        The SNPs, with their chromosomes, positions, cM and alleles.
    samples
        One name a person.
    phased
        Whether all of a person's heterozygous calls are phased, shape (people,).
    alt_bits, missing_bits
        Packed flags with a row a haplotype; `alleles()` unpacks them. `missing_bits` is None when
        nothing is missing. A haploid call has its second allele missing.
    """

    sites: Sites
    samples: tuple[str, ...]
    phased: BoolArray
    alt_bits: UIntArray
    missing_bits: UIntArray | None

    @classmethod
    def from_alleles(
        cls, sites: Sites, samples: Sequence[str], alleles: IntArray, phased: Array | bool = True
    ) -> Self:
        """From alleles of shape (haplotypes, sites): 0, 1, or -1 for missing."""
        if alleles.shape != (2 * len(samples), len(sites)):
            raise InputError(
                f"alleles have shape {alleles.shape}, but {len(samples)} people at "
                f"{len(sites)} sites need {(2 * len(samples), len(sites))}."
            )
        if alleles.min() < MISSING or alleles.max() > 1:
            raise InputError("alleles must be 0, 1, or -1 for missing.")
        missing = pack(alleles < 0) if alleles.min() < 0 else None
        return cls(sites, tuple(samples), np.full(len(samples), phased), pack(alleles > 0), missing)

    def __len__(self) -> int:
        return len(self.samples)

    def alleles(self, span: slice | None = None) -> IntArray:
        """Alleles as int8 of shape (haplotypes, sites): 0, 1, or -1 for missing."""
        span = slice(0, len(self.sites)) if span is None else span
        alleles = np.ascontiguousarray(unpack(self.alt_bits, span)).view(np.int8)
        if self.missing_bits is not None:
            alleles -= unpack(self.missing_bits, span).view(np.int8)
        return alleles

    def dosages(self) -> IntArray:
        """ALT alleles as int8 of shape (people, sites), or -1 where either allele is missing."""
        alleles = self.alleles()
        first, second = alleles[::2], alleles[1::2]
        return np.asarray((first + second) | (first | second) >> 7)

    def site_blocks(self) -> list[slice]:
        """Spans of sites small enough to unpack."""
        return slices(len(self.sites), 8 * (_CELLS_AT_ONCE // (16 * len(self)) + 1))

    def take_people(self, people: IntArray) -> Self:
        """These people, by number and in this order."""
        rows = haplotypes_of(people)
        return type(self)(
            self.sites,
            tuple(self.samples[person] for person in people),
            self.phased[people],
            self.alt_bits[rows],
            None if self.missing_bits is None else self.missing_bits[rows],
        )

    def take_sites(self, index: IntArray | slice) -> Self:
        """The sites at an increasing index."""
        return replace(
            self,
            sites=self.sites.take(index),
            alt_bits=take_bits(self.alt_bits, index),
            missing_bits=None if self.missing_bits is None else take_bits(self.missing_bits, index),
        )

    def chromosome(self, number: int) -> Self:
        """One chromosome, numbered from zero."""
        single = len(self.sites.chromosomes) == 1
        return self if single else self.take_sites(self.sites.span(number))

    def in_name_order(self) -> Self:
        """The same people, sorted by name."""
        return self.take_people(np.argsort(self.samples))

    def missing_or_zeros(self) -> UIntArray:
        """`missing_bits`, or zeros if nothing is missing."""
        return np.zeros_like(self.alt_bits) if self.missing_bits is None else self.missing_bits

    @classmethod
    def join_people(cls, parts: Sequence[Self]) -> Self:
        """Different people at the same sites."""
        complete = all(part.missing_bits is None for part in parts)
        return cls(
            parts[0].sites,
            tuple(sample for part in parts for sample in part.samples),
            np.concatenate([part.phased for part in parts]),
            np.concatenate([part.alt_bits for part in parts]),
            None if complete else np.concatenate([part.missing_or_zeros() for part in parts]),
        )

    @classmethod
    def join_chromosomes(cls, parts: Sequence[Self]) -> Self:
        """The same people on different chromosomes."""
        if len(parts) == 1:
            return parts[0]
        real = np.flatnonzero(
            np.concatenate([np.arange(8 * p.alt_bits.shape[1]) < len(p.sites) for p in parts])
        )
        missing = None
        if any(part.missing_bits is not None for part in parts):
            missing = take_bits(np.hstack([part.missing_or_zeros() for part in parts]), real)
        return cls(
            Sites.join([part.sites for part in parts]),
            parts[0].samples,
            np.all([part.phased for part in parts], axis=0),
            take_bits(np.hstack([part.alt_bits for part in parts]), real),
            missing,
        )


class GenotypesOnDemand(Protocol):
    """People who need not be in memory, and give the parts that `Genotypes` would."""

    def chromosome(self, number: int) -> Genotypes: ...

    def take_sites(self, index: IntArray) -> Genotypes: ...


def require_complete(genotypes: Genotypes, program: str, remedy: str) -> None:
    """Refuse missing genotypes, for a program that does not report them well itself."""
    gaps = genotypes.missing_or_zeros().reshape(len(genotypes), -1).any(axis=1)
    if gaps.any():
        raise InputError(
            f"{program} cannot take missing genotypes, and there are some in "
            f"{first_few(np.array(genotypes.samples)[gaps])}. {remedy}"
        )
