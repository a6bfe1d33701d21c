"""Iterating over a VCF or BCF with htslib, so that damage is an error and never a short read."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import cyvcf2

from laibench.core.errors import InputError
from laibench.formats.vcf_lines import is_bgzf, text_lines

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_LOG_ERRORS_ONLY = 1
_FORMAT_LINES = 2  # htslib's BCF_HL_FMT.
_VALUE_TYPES = ("Integer", "Float", "String", "Character")
_USUAL_CONTIGS = [f"{chr_}{name}" for chr_ in ("", "chr") for name in (*range(1, 27), *"XYM", "MT")]
_FAULTS = {
    r"^\s+$": "The line is blank: remove it.",
    r"\t[|/][0-9.]": "It has VCF 4.4's leading phase marks, as in |0|1. Remove them with "
    "`sed 's,\\t[|/],\\t,g'`.",
    r"[ \t]\r?\n": "The line ends in a space or a tab: remove it.",
    r"^\S+ \d+ ": "Its columns are separated by spaces, and must be by tabs.",
}


def _check_complete(path: Path) -> None:
    """htslib only warns about a cut between two BGZF blocks, or in the last cell of a line."""
    try:
        with path.open("rb") as stream:
            head = stream.read(len(_BGZF_END))
            stream.seek(max(stream.seek(0, 2) - len(_BGZF_END), 0))
            tail = stream.read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    ends_mid_call = head.startswith(b"##") and not (
        tail.endswith(b"\n") or tail[-2:-1] in (b"|", b"/")
    )
    if (is_bgzf(head) and tail != _BGZF_END) or ends_mid_call:
        raise InputError(f"{path}: the file is truncated. Copy or download it again.")


def open_vcf(path: Path, with_samples: bool = True) -> Any:
    """A cyvcf2 reader. It is lazy, so its records' `FORMAT` must not be used: that crashes."""
    _check_complete(path)
    cyvcf2.cyvcf2.set_htslib_log_level(_LOG_ERRORS_ONLY)
    try:
        # An absolute path, so that htslib cannot take the name for a URL.
        reader = cyvcf2.VCF(str(path.absolute()), lazy=True, samples=None if with_samples else [])
        samples = reader.samples
        # htslib keeps the file's own declaration, if there is one.
        reader.add_to_header('##FORMAT=<ID=PS,Number=1,Type=String,Description="Phase set">')
        if reader.get_header_type("PS", [_FORMAT_LINES])["Type"] not in _VALUE_TYPES:
            raise ValueError("PS has no type")
    except Exception:  # cyvcf2 raises bare Exception.
        raise InputError(
            f"{path}: this is not a VCF or BCF file, or its header is damaged or repeats a "
            "sample. `bcftools view -h` shows the fault."
        ) from None
    if with_samples and not samples:
        raise InputError(f"{path}: the file has no samples, and so no genotypes.")
    return reader


def value_types(reader: Any) -> dict[str, str]:
    """The type that the header declares for each FORMAT key."""
    entries = (entry.info() for entry in reader.header_iter() if entry.type == "FORMAT")
    return {entry["ID"]: entry.get("Type", "") for entry in entries if "ID" in entry}


def contig_lengths(reader: Any) -> dict[str, int]:
    """The contigs that the header declares, with 0 for an unknown length."""
    entries = (entry.info(extra=True) for entry in reader.header_iter() if entry.type == "CONTIG")
    lengths = {entry["ID"]: entry.get(b"length", b"") for entry in entries if "ID" in entry}
    return {name: int(length) if length.isdigit() else 0 for name, length in lengths.items()}


def _declare(reader: Any, contigs: Iterable[str]) -> set[str]:
    """Add contigs to the reader's header, and return all that it then has."""
    for name in set(contigs) - contig_lengths(reader).keys():
        reader.add_to_header(f"##contig=<ID={name}>")
    return set(contig_lengths(reader))


def _record_lines(path: Path) -> Iterator[str]:
    return (line for line in text_lines(path) if not line.startswith("#"))


def check_end(path: Path, count: int) -> None:
    """Parsing has failed after `count` records: pass blank lines at the end, or name the fault."""
    rest = islice(_record_lines(path), count, None)
    line = next(rest, "")
    if line and not line.strip() and not any(map(str.strip, rest)):
        return
    columns = next((each for each in text_lines(path) if each.startswith("#CHROM")), line).count(
        "\t"
    )
    surplus = {
        rf"^([^\t]*\t){{{columns + 1},}}\S": "It has more calls than the header has samples."
    }
    faults = (fault for pattern, fault in (_FAULTS | surplus).items() if re.search(pattern, line))
    raise InputError(
        f"{path}: the file is truncated or malformed at record {count + 1:,}. "
        + next(faults, "Copy it again, or find the fault with `bcftools view`.")
    )


def records(path: Path, reader: Any) -> Iterator[Any]:
    """Every record of `reader`.

    cyvcf2 ignores a parsing error in the first record of a contig that the header lacks, and
    crashes when its genotypes are touched. So contigs are declared before their records are
    used: the usual ones at once, and any others after a pass over the text.
    """
    count = 0
    try:
        declared = _declare(reader, _USUAL_CONTIGS)
        for variant in reader:
            if variant.CHROM not in declared:
                break
            yield variant
            count += 1
        else:
            return
        reader = open_vcf(path, with_samples=bool(reader.samples))
        names = (line.partition("\t")[0] for line in _record_lines(path) if line.strip())
        declared = _declare(reader, names)
        for variant in islice(reader, count, None):
            if variant.CHROM not in declared:
                raise ValueError("not a contig's name")
            yield variant
            count += 1
    except Exception:  # cyvcf2 raises bare Exception.
        check_end(path, count)
