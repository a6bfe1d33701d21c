"""Reading genotypes from VCF and BCF."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from laibench.core.arrays import IntArray
from laibench.core.errors import InputError
from laibench.formats.genotype_file import SkipRule, Snps, Tally, sites_in_a_block
from laibench.formats.vcf_batch import ABSENT, RecordBatch, RecordKind, usable_snps
from laibench.formats.vcf_lines import whole_lines
from laibench.formats.vcf_records import check_end, contig_lengths, open_vcf, records, value_types
from laibench.runtime.parallel import current_jobs, parallel_map

_LAST_HEADER_LINE = re.compile(rb"^#CHROM.*\n", re.MULTILINE)
_LEADING_MARKS = re.compile(r"##fileformat=VCFv4\.[4-9]")
# A plain call takes four, and a narrow file's fixed columns take as much as ten calls.
_BYTES_A_CALL, _CALLS_IN_FIXED_COLUMNS = 4, 10


def _record_text(path: Path, size: int) -> Iterator[bytes]:
    pieces = whole_lines(path, size)
    for piece in pieces:
        if found := _LAST_HEADER_LINE.search(piece):
            yield from filter(None, [piece[found.end() :]])
            yield from pieces


def _binary_batch(variants: list[Any], people: int) -> RecordBatch:
    kinds, kind = dict[RecordKind, int](), []
    calls = np.full((3, len(variants), people), ABSENT, np.int8)
    ploidy, sets = np.zeros(len(variants), int), np.zeros((len(variants), people), np.int64)
    for row, variant in enumerate(variants):
        if (given := variant.format("PS")) is not None:
            sets[row] = [*map(hash, given.reshape(people, -1)[:, 0].tolist())]
        alleles = variant.REF, tuple(variant.ALT)
        its = RecordKind(variant.CHROM, *alleles, not variant.FILTER, given is not None)
        kind.append(kinds.setdefault(its, len(kinds)))
        try:
            *copies, calls[2, row] = variant.genotype.array().T
        except Exception:  # cyvcf2 raises bare Exception if the record has no GT.
            continue
        ploidy[row], calls[: len(copies[:2]), row] = len(copies), copies[:2]
    position = np.array([variant.POS for variant in variants])
    return RecordBatch([*kinds], np.array(kind), position, ploidy, calls, sets)


@dataclass
class VcfFile:
    """A `GenotypeFile`."""

    path: Path

    @cached_property
    def samples(self) -> tuple[str, ...]:
        return tuple(open_vcf(self.path).samples)

    @property
    def sexes(self) -> IntArray:
        return np.zeros(len(self.samples), np.int8)

    def contig_lengths(self) -> dict[str, int]:
        return contig_lengths(open_vcf(self.path))

    def positions(self) -> dict[str, IntArray]:
        found: dict[str, list[int]] = {}
        for variant in records(self.path, open_vcf(self.path, with_samples=False)):
            found.setdefault(variant.CHROM, []).append(variant.POS)
        return {name: np.array(listed) for name, listed in found.items()}

    def snps(self, reason_to_skip: SkipRule, tally: Tally) -> Iterator[Snps]:
        is_binary = next(whole_lines(self.path, 1)).startswith(b"BCF")
        try:
            for blocks, found in (self._from_binary if is_binary else self._from_text)(
                reason_to_skip
            ):
                tally.add(found)
                yield from blocks
        except UnicodeDecodeError:
            raise InputError(
                f"{self.path}: a record is not UTF-8 text. Copy the file again."
            ) from None

    def _from_binary(self, reason_to_skip: SkipRule) -> Iterator[tuple[list[Snps], Tally]]:
        variants, people = records(self.path, open_vcf(self.path)), len(self.samples)
        while some := [*islice(variants, sites_in_a_block(people))]:
            yield usable_snps(self.path, _binary_batch(some, people), reason_to_skip)

    def _from_text(self, reason_to_skip: SkipRule) -> Iterator[tuple[list[Snps], Tally]]:
        from laibench.formats.vcf_text import TextParser  # `score` needs no numba.

        reader, people, count = open_vcf(self.path), len(self.samples), 0
        leading_marks = bool(_LEADING_MARKS.match(reader.raw_header))
        parser = TextParser(people, value_types(reader), leading_marks)

        def read(lines: bytes) -> tuple[tuple[list[Snps], Tally], int, bool]:
            batch, is_sound = parser.parse(lines)
            if batch is None:
                return ([], Tally()), 0, is_sound
            return usable_snps(self.path, batch, reason_to_skip), len(batch.kind), is_sound

        line_bytes = _BYTES_A_CALL * (people + _CALLS_IN_FIXED_COLUMNS)
        pieces = _record_text(self.path, sites_in_a_block(people) * line_bytes)
        while turn := [*islice(pieces, current_jobs())]:
            for found, rows, is_sound in parallel_map(read, turn):
                yield found
                count += rows
                if not is_sound:
                    check_end(self.path, count)
                    return
