"""FLARE's output: a VCF whose AN1 and AN2 fields hold each haplotype's ancestry."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from laibench.core.arrays import Array, UIntArray
from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes
from laibench.core.posteriors import Posteriors
from laibench.core.tracts import Tracts
from laibench.formats.codes import NO_CALL, code_numbers, list_codes, parse_codes
from laibench.formats.markers import Marker, marker_blocks
from laibench.formats.table import tidy
from laibench.formats.tracts import checked_tracts
from laibench.formats.vcf_lines import text_lines
from laibench.formats.vcf_records import open_vcf, records
from laibench.formats.vcf_writer import GT_HEADER, genotype_cells, write_records

_FIELDS, _POSTERIOR_FIELDS = ("AN1", "AN2"), ("ANP1", "ANP2")


def _codes(path: Path) -> dict[int, str]:
    # htslib drops this line if a name has an accent or a hyphen, or starts with a digit.
    header = takewhile(lambda line: not line.startswith("#CHROM"), text_lines(path))
    listed = re.search(r"^##ANCESTRY=<(.*)>", "\n".join(header), re.MULTILINE)
    if not listed:
        raise InputError(f"{path}: this VCF has no ##ANCESTRY line, so it holds no ancestry calls.")
    return parse_codes(listed[1])


def _declares(reader: Any, fields: Sequence[str], kind: str) -> bool:
    kinds = {entry.info().get("ID"): entry.info().get("Type") for entry in reader.header_iter()}
    return all(kinds.get(field) == kind for field in fields)


def read_flare_posteriors(path: Path) -> Iterator[Posteriors] | None:
    """ANP1 and ANP2, which FLARE writes with `probs=true`, a few markers at a time."""
    reader = open_vcf(path)
    if not _declares(reader, _POSTERIOR_FIELDS, "Float"):
        return None
    populations = tuple(tidy(name) for _, name in sorted(_codes(path).items()))

    def markers() -> Iterator[Marker]:
        for variant in records(path, reader):
            pair = [variant.format(field) for field in _POSTERIOR_FIELDS]
            if any(values is None or values.shape[1] != len(populations) for values in pair):
                raise InputError(
                    f"{path}: {variant.CHROM}:{variant.POS} lacks an ANP1 and ANP2 for each "
                    "ancestry. Remove both with `bcftools annotate -x`, to score the calls alone."
                )
            yield variant.CHROM, variant.POS, np.hstack(pair)

    return marker_blocks(path, tuple(reader.samples), populations, markers(), None)


def read_flare(path: Path) -> Tracts:
    """A call lasts until the next marker, since FLARE leaves rare sites out."""
    reader, codes = open_vcf(path), _codes(path)
    if not _declares(reader, _FIELDS, "Integer"):
        raise InputError(f"{path}: the header does not declare AN1 and AN2 as integers.")
    ends: dict[str, int] = {}
    numbers: dict[str, int] = {}
    runs: list[Sequence[Array]] = []
    previous, chromosome = np.empty(0), ""
    for variant in records(path, reader):
        fields = [variant.format(field) for field in _FIELDS]
        if any(values is None or values.dtype.kind != "i" for values in fields):
            raise InputError(f"{path}: {variant.CHROM}:{variant.POS} has no AN1 and AN2.")
        current = np.hstack([values[:, :1] for values in fields]).ravel()
        if chromosome != variant.CHROM:
            previous, chromosome = np.full(len(current), np.nan), variant.CHROM
        elif ends[chromosome] == variant.POS:
            continue
        ends[chromosome] = variant.POS
        if len(rows := np.flatnonzero(current != previous)):
            number = numbers.setdefault(chromosome, len(numbers))
            runs.append(np.broadcast_arrays(rows, number, variant.POS, current[rows]))
        previous = current
    if not runs:
        raise InputError(f"{path}: the file has no records.")
    row, where, first_bp, code = np.concatenate(runs, axis=1)
    code, known = code_numbers(code, codes)
    if not known.all():
        raise InputError(f"{path}: an ancestry is missing, or is not in the ##ANCESTRY line.")
    order = np.lexsort((first_bp, where, row))
    row, where, first_bp, code = row[order], where[order], first_bp[order], code[order]
    followed = np.append((row[1:] == row[:-1]) & (where[1:] == where[:-1]), False)
    last_bp = np.where(followed, np.roll(first_bp, -1) - 1, np.array([*ends.values()])[where])
    return checked_tracts(
        str(path),
        (tuple(reader.samples), row // 2),
        row % 2,
        (tuple(ends), where),
        (first_bp, last_bp),
        (tuple(codes.values()), code),
    )


def write_flare(
    path: Path,
    chromosomes: Sequence[str],
    samples: Sequence[str],
    populations: Sequence[str],
    blocks: Iterable[tuple[Genotypes, Array]],
) -> None:
    """From blocks of genotypes, each with one call a haplotype that holds across the block."""
    header = [
        GT_HEADER,
        *(
            f"##FORMAT=<ID={field},Number=1,Type=Integer,"
            f'Description="Ancestry of {which} haplotype, or {NO_CALL} for no call">'
            for field, which in zip(_FIELDS, ("first", "second"), strict=True)
        ),
        f"##ANCESTRY=<{list_codes(populations, ',')}>",
    ]
    code_bytes = np.array([f":{code}" for code in range(NO_CALL + 1)], "S")

    def cells(genotypes: Genotypes, calls: UIntArray) -> UIntArray:
        alleles = genotype_cells(genotypes.alleles(), genotypes.phased)
        # Padding costs time, so the cells are only as wide as the largest code.
        ancestry = code_bytes[calls].astype(f"S{len(code_bytes[calls.max()])}")
        ancestry = ancestry.view(np.uint8).reshape(1, len(samples), -1)
        return np.concatenate([alleles, ancestry.repeat(len(alleles), axis=0)], axis=2)

    rows = ((genotypes.sites, cells(genotypes, calls)) for genotypes, calls in blocks)
    write_records(path, header, chromosomes, samples, "GT:AN1:AN2", rows)
