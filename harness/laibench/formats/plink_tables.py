"""The text files beside a PLINK .bed or .pgen: variants (.bim, .pvar) and people (.fam, .psam)."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from laibench.core.arrays import Array, BoolArray, IntArray
from laibench.core.deferred import pd
from laibench.core.errors import InputError, first_few
from laibench.core.sex import sex_code
from laibench.formats.table import Columns, plain
from laibench.formats.text import open_text

VARIANT_SUFFIXES = (".pvar", ".pvar.zst", ".bim", ".bim.zst")
_COMPANIONS = {
    ".bed": (VARIANT_SUFFIXES[2:], (".fam",)),
    ".pgen": (VARIANT_SUFFIXES, (".psam", ".fam")),
}
_BIM_HEADINGS = ["chrom", "id", "cm", "pos", "alt", "ref"]
_FAM_HEADINGS = ["fid", "iid", "pat", "mat", "sex"]
_LONGEST_TITLE = 1000


@dataclass(frozen=True)
class Variants:
    """Every record. `contig` numbers `contigs`; `ref` and `alt` number `alleles`.

    A .bim's A2 stands as REF and its A1 as ALT, whichever the reference genome has.
    """

    contigs: tuple[str, ...]
    contig: IntArray
    position: IntArray
    alleles: Array
    ref: IntArray
    alt: IntArray
    passes_filters: BoolArray


def companions(path: Path) -> list[Path]:
    """The variants' file and the people's, for a .bed or .pgen. Other files have none."""
    found = []
    for suffixes in _COMPANIONS.get(path.suffix, ()):
        beside = [path.with_suffix(suffix) for suffix in suffixes]
        found.append(next(filter(Path.exists, beside), beside[0]))
    return found


def _cells(line: str) -> list[str]:
    """As in PLINK, any run of spaces and tabs separates two cells. R adds quotes."""
    return [cell.strip('"') for cell in re.findall(r"[^ \t\n]+", line)]


def _variant_headings(path: Path, stream: TextIO) -> tuple[list[str], int]:
    """The columns' names, and the number of lines above the first record."""
    headings, stray = None, None
    for above, line in enumerate(stream):
        cells = _cells(line)
        if {"chrom", "pos", "ref", "alt"} <= {*map(plain, cells)}:
            headings = [*map(plain, cells)]
        elif cells and not cells[0].startswith("#"):
            if headings or (len(cells) == len(_BIM_HEADINGS) and stray is None):
                return headings or _BIM_HEADINGS, above
            stray = above if stray is None else stray  # A title, if a header follows.
            if above - stray > _LONGEST_TITLE:
                break
    if stray is not None and not headings:
        raise InputError(
            f"{path}, line {stray + 1}: expected chromosome, ID, cM, position, A1 and A2 "
            "between tabs or spaces, or a #CHROM header with POS, REF and ALT."
        )
    raise InputError(f"{path}: the file lists no variants. Copy it again.")


def read_variants(path: Path) -> Variants:
    with open_text(path) as stream:
        headings, above = _variant_headings(path, stream)
    at = {
        name: headings.index(name)
        for name in {"chrom", "pos", "ref", "alt", "filter"} & {*headings}
    }
    try:
        with open_text(path) as stream:
            frame = pd.read_csv(
                stream,
                sep=r"\s+",
                skiprows=above,
                header=None,
                usecols=list(at.values()),
                dtype={column: str for name, column in at.items() if name != "pos"},
                keep_default_na=False,
                na_values=[""],
                quoting=csv.QUOTE_NONE,
                skip_blank_lines=False,
            )
    except ValueError as error:
        raise InputError(f"{path}: this is not a table of variants ({error}).") from None
    frame.index += above + 1
    columns = Columns(str(path), frame.dropna(how="all"))
    contigs, contig = columns.names(at["chrom"], "a chromosome")
    position = columns.numbers(at["pos"], "a position", whole=True)
    (refs, ref), (alts, alt) = (columns.names(at[name], "an allele") for name in ("ref", "alt"))
    passes = np.ones(len(position), bool)
    if "filter" in at:
        statuses, status = columns.names(at["filter"], "a FILTER")
        passes = np.array([text.upper() in ("PASS", ".") for text in statuses])[status]
    alleles = np.array([allele.upper() for allele in (*refs, *alts)], object)
    return Variants(contigs, contig, position, alleles, ref, alt + len(refs), passes)


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _is_people_header(row: list[str]) -> bool:
    """A person may be called IID, but not beside another heading."""
    names = {*map(plain, row)}
    return "#iid" in map(str.lower, row) or ("iid" in names and bool(names & {"fid", "sex"}))


def read_people(path: Path) -> tuple[tuple[str, ...], IntArray]:
    """Each person's name, and sex in PLINK's code. A name is the IID, or FID_IID if IIDs repeat."""
    with open_text(path) as stream:
        rows = {line: row for line, text in enumerate(stream, 1) if (row := _cells(text))}
    opening = islice(rows.items(), _LONGEST_TITLE)
    header = max((line for line, row in opening if _is_people_header(row)), default=0)
    headings = [*map(plain, rows[header])] if header else _FAM_HEADINGS
    rows = dict(dropwhile(lambda at: at[0] <= header or at[1][0].startswith("#"), rows.items()))
    if not rows or "iid" not in headings:
        raise InputError(f"{path}: the file lists nobody's IID. Copy it again.")
    usual = Counter(map(len, rows.values())).most_common(1)[0][0]
    for line, row in rows.items():
        if len(row) != (width := max(usual, len(headings))):
            raise InputError(
                f"{path}, line {line}: expected {width} cells between tabs or spaces, not "
                f"{len(row)}. The file is truncated, or was edited: use the one that PLINK wrote."
            )
    column = dict(zip(headings, zip(*rows.values(), strict=True), strict=False))
    names = list(column["iid"])
    if _repeated(names) and "fid" in column:
        names = [f"{family}_{name}" for family, name in zip(column["fid"], names, strict=True)]
    if twice := _repeated(names):
        raise InputError(
            f"{path}: it lists {first_few(twice)} more than once. Give each row its own IID."
        )
    sexes = [sex_code(cell) for cell in column.get("sex", "0" * len(names))]
    return tuple(names), np.array(sexes, np.int8)
