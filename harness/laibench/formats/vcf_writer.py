"""Writing BGZF-compressed VCF."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from laibench.core.arrays import Array, BoolArray, IntArray, UIntArray
from laibench.core.genotypes import Genotypes
from laibench.core.sex import absent_alleles, men
from laibench.core.sites import Sites

GT_HEADER = '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
_SYMBOLS = np.frombuffer(b"01.", np.uint8)
_TABIX_LIMIT_BP = 2**29
_BGZF_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
_BGZF_BLOCK_BYTES = 0xFF00
# Deflate looks back 32 kB, so it gains little from the repeats of rows much longer than this.
_LONG_ROW_BYTES = 2**13


def genotype_cells(alleles: IntArray, phased: BoolArray) -> UIntArray:
    """The bytes of a tab and a call such as `0|1`, shape (sites, people, 4)."""
    symbols = _SYMBOLS[alleles].T
    cells = np.full((alleles.shape[1], len(phased), 4), ord("\t"), np.uint8)
    cells[..., 1], cells[..., 3] = symbols[:, ::2], symbols[:, 1::2]
    cells[..., 2] = np.where(phased, ord("|"), ord("/"))
    return cells


def _header_text(
    header: Sequence[str], chromosomes: Sequence[str], samples: Sequence[str]
) -> bytes:
    columns = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()  # noqa: SIM905
    contigs = [f"##contig=<ID={name}>" for name in chromosomes]
    lines = ["##fileformat=VCFv4.2", *contigs, *header, "\t".join([*columns, *samples]), ""]
    return "\n".join(lines).encode()


def _fixed_fields(sites: Sites, fields: str, symbolic_alt: str = "") -> Iterator[bytes]:
    """Each site's row, up to its cells."""
    described = zip(sites.chromosome, sites.position, sites.ref, sites.alt, strict=True)
    for number, position, ref, alt in described:
        place = f"{sites.chromosomes[number]}\t{position}"
        alleles = f"{ref.decode()}\t{symbolic_alt or alt.decode()}"
        yield f"{place}\t.\t{alleles}\t.\tPASS\t.\t{fields}".encode()


def _bgzf(text: bytes) -> bytes:
    """Whole blocks, which can stand anywhere in a file. That of no text marks its end."""
    blocks = []
    for start in range(0, max(len(text), 1), _BGZF_BLOCK_BYTES):
        part = text[start : start + _BGZF_BLOCK_BYTES]
        body = zlib.compress(part, wbits=-15) + struct.pack("<II", zlib.crc32(part), len(part))
        blocks += [_BGZF_HEADER, struct.pack("<H", len(_BGZF_HEADER) + len(body) + 1), body]
    return b"".join(blocks)


def write_repeated_cells(
    path: Path,
    header: Sequence[str],
    chromosomes: Sequence[str],
    samples: Sequence[str],
    symbolic_alt: str,
    fields: str,
    blocks: Iterable[tuple[Sites, bytes]],
) -> None:
    """Write blocks of sites that share their cells, which are compressed once if they are long.

    There is no index, since making one would take longer than the writing.
    """
    with path.open("xb") as stream:
        stream.write(_bgzf(_header_text(header, chromosomes, samples)))
        for sites, cells in blocks:
            starts, rest = _fixed_fields(sites, fields, symbolic_alt), cells + b"\n"
            if len(rest) < _LONG_ROW_BYTES:
                stream.write(_bgzf(rest.join([*starts, b""])))
            else:
                packed = _bgzf(rest)
                stream.writelines(_bgzf(start) + packed for start in starts)
        stream.write(_bgzf(b""))


def write_records(
    path: Path,
    header: Sequence[str],
    chromosomes: Sequence[str],
    samples: Sequence[str],
    fields: str,
    blocks: Iterable[tuple[Sites, Array]],
) -> None:
    """Write and index blocks of sites, each with its rows of cell bytes. Zero bytes are padding."""
    import pysam  # Only an indexed file pays for this import.

    longest = 0
    with pysam.BGZFile(str(path), "wb", None) as stream:
        stream.write(_header_text(header, chromosomes, samples))
        for sites, cells in blocks:
            starts = _fixed_fields(sites, fields)
            rows = [start + row.tobytes() for start, row in zip(starts, cells, strict=True)]
            stream.write(b"\n".join([*rows, b""]).replace(b"\0", b""))
            longest = max(longest, sites.position.max())
    pysam.tabix_index(str(path), preset="vcf", force=True, csi=longest >= _TABIX_LIMIT_BP)


def write_vcf(
    path: Path, parts: Iterable[Genotypes], chromosomes: Sequence[str], samples: Sequence[str]
) -> None:
    """Write the same people on one stretch of the genome after another."""

    def blocks() -> Iterator[tuple[Sites, Array]]:
        for part in parts:
            male = men(part)
            for span in part.site_blocks():
                sites = part.sites.take(span)
                cells = genotype_cells(part.alleles(span), part.phased)
                if male.any():  # Haploid calls, as in 1 for 1|.
                    cells[absent_alleles(sites, male)[1::2].T, 2:] = 0
                yield sites, cells

    write_records(path, [GT_HEADER], chromosomes, samples, "GT", blocks())


def write_genotypes(path: Path, genotypes: Genotypes) -> None:
    write_vcf(path, [genotypes], genotypes.sites.chromosomes, genotypes.samples)
