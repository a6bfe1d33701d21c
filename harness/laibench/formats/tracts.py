"""Tracts files, and BED with the same columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from laibench.core.arrays import Arrays, BoolArray, IntArray
from laibench.core.deferred import pd
from laibench.core.errors import InputError
from laibench.core.sites import chromosome_key
from laibench.core.tracts import COLUMNS, Tracts
from laibench.formats.table import (
    Columns,
    Table,
    find_column,
    is_number,
    starts_with_hash,
    tidy,
)
from laibench.formats.table_writer import name_column, write_tab_separated

BED_COLUMNS = ("chrom", "first_bp", "last_bp", "population", "sample", "haplotype")
_HEADINGS = {
    "sample": ("sample", "sampleid", "individual", "iid", "id"),
    "haplotype": ("haplotype", "hap"),
    "chrom": ("chrom", "chr", "chromosome"),
    "first_bp": ("firstbp", "chromstart"),
    "last_bp": ("lastbp", "chromend"),
    "population": ("population", "pop", "ancestry", "name"),
}
_BED_HEADINGS = _HEADINGS | {"first_bp": ("chromstart", "start"), "last_bp": ("chromend", "end")}
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def _one_spelling(
    names: Sequence[str], number: IntArray, key: Callable[[str], str]
) -> tuple[tuple[str, ...], IntArray]:
    """Names with the same key become the first of them. The number -1 stays."""
    place, _ = pd.factorize(np.array([*map(key, names)], object))
    firsts = np.unique(place, return_index=True)[1]
    return tuple(names[at] for at in firsts), np.append(place, -1).astype(np.int32)[number]


def checked_tracts(
    where: str,
    samples: tuple[tuple[str, ...], IntArray],
    haplotype: IntArray,
    chromosomes: tuple[tuple[str, ...], IntArray],
    extents: tuple[IntArray, IntArray],
    populations: tuple[tuple[str, ...], IntArray],
    unphased_rows: BoolArray | None = None,
) -> Tracts:
    """Sorted, merged tracts from rows in any order.

    Names come with each row's number among them. Rows of population -1 leave a gap.
    """
    if not len(haplotype):
        raise InputError(f"{where}: the file holds no tracts.")
    distinct, chromosome = _one_spelling(*chromosomes, chromosome_key)
    populations = _one_spelling([*map(tidy, populations[0])], populations[1], str)
    phased = np.ones(len(samples[0]), bool)
    if unphased_rows is not None:
        phased[samples[1][unphased_rows]] = False
    rows = samples[1], haplotype.astype(np.int8), chromosome, *extents, populations[1]
    tracts = Tracts(samples[0], distinct, populations[0], phased, *rows).in_order()
    overlaps = tracts.continues_track()
    overlaps[1:] &= tracts.first_bp[1:] <= tracts.last_bp[:-1]
    for faulty, fault in (
        (tracts.last_bp < tracts.first_bp, "ends before it starts"),
        (overlaps, "overlaps the one before it (ends are inclusive, except in .bed files)"),
    ):
        if faulty.any():
            row = faulty.argmax()
            raise InputError(
                f"{where}: the tract of {tracts.samples[tracts.person[row]]}, haplotype "
                f"{tracts.haplotype[row]}, at {distinct[tracts.chromosome[row]]}:"
                f"{tracts.first_bp[row]} {fault}. Correct it."
            )
    tracts = replace(tracts, first_bp=tracts.first_bp.clip(1))  # Some tools start at 0.
    return tracts.take_rows((tracts.population >= 0) & (tracts.last_bp > 0)).merged()


def join_files(where: str, parts: Sequence[Tracts]) -> Tracts:
    """One table from files of other chromosomes or other people. Overlaps are refused."""
    if len(parts) == 1:
        return parts[0]
    joined = Tracts.join(parts)
    tracts = checked_tracts(
        where,
        (joined.samples, joined.person),
        joined.haplotype,
        (joined.chromosomes, joined.chromosome),
        (joined.first_bp, joined.last_bp),
        (joined.populations, joined.population),
    )
    return replace(tracts, phased=joined.phased)


def _from_columns(columns: Columns, at: Mapping[str, int], first_base: int) -> Tracts:
    haplotype = columns.numbers(at["haplotype"], "a haplotype, 0 or 1", whole=True)
    columns.check(haplotype <= 1, at["haplotype"], "a haplotype, 0 or 1")
    unphased_rows = None
    if "phased" in at:
        flags, flag = columns.names(at["phased"], "true or false")
        known = np.array([name.casefold() in _FLAGS for name in flags])
        columns.check(known[flag], at["phased"], "true or false")
        unphased_rows = ~np.array([_FLAGS[name.casefold()] for name in flags])[flag]
    return checked_tracts(
        columns.where,
        columns.names(at["sample"], "a sample"),
        haplotype,
        columns.names(at["chrom"], "a chromosome"),
        (
            columns.numbers(at["first_bp"], "a position", whole=True) + 1 - first_base,
            columns.numbers(at["last_bp"], "a position", whole=True),
        ),
        columns.names(at["population"], "a population"),
        unphased_rows,
    )


def _locate(
    where: str, header: list[str], headings: Mapping[str, tuple[str, ...]]
) -> dict[str, int]:
    found = {name: find_column(header, names) for name, names in headings.items()}
    if absent := [name for name, column in found.items() if column is None]:
        raise InputError(
            f"{where}: there is no column {', '.join(absent)}. A tracts file has the columns "
            f"{', '.join(COLUMNS)}; a BED file's name ends in .bed."
        )
    found["phased"] = find_column(header, ["phased"])
    return {name: column for name, column in found.items() if column is not None}


def _is_tract(row: list[str]) -> bool:
    return len(row) >= 5 and sum(map(is_number, row)) >= 2


def _is_comment(row: list[str]) -> bool:
    """A whole tract after a `#` and no space is of a sample whose name starts so."""
    named = re.match(r"#[^\s#]", row[0]) and len(row) >= 6 and is_number(row[1])
    return starts_with_hash(row) and not (named and _is_tract(row))


def read_tracts(path: Path, bed: bool = False) -> Tracts:
    """Read tracts, or with `bed` half-open intervals that count from zero."""
    expected = ", ".join(BED_COLUMNS if bed else COLUMNS)
    table = Table.open(path, _is_tract, expected, starts_with_hash if bed else _is_comment)
    headings = _BED_HEADINGS if bed else _HEADINGS
    header = table.header(
        lambda row: sum(find_column(row, names) is not None for names in headings.values()) >= 3
    )
    if header:
        at = _locate(str(path), header, headings)
        bed |= find_column(header, ["chromstart"]) is not None
    else:
        order = (*(BED_COLUMNS if bed else COLUMNS), "phased")
        at = {name: column for column, name in enumerate(order[: max(len(table.head[0]), 6)])}
    if max(at.values()) >= max(map(len, table.head)):
        raise InputError(f"{path}: the rows have too few columns. They need {expected}.")
    text = [at[name] for name in ("sample", "chrom", "population", "phased") if name in at]
    return _from_columns(table.load(text), at, first_base=0 if bed else 1)


def tracts_from_frame(frame: "pd.DataFrame") -> Tracts:
    at = _locate("the table", [str(name) for name in frame.columns], _HEADINGS)
    numbered = frame.set_axis(range(frame.shape[1]), axis=1)
    return _from_columns(Columns("the table", numbered, lambda cell: str(cell).strip()), at, 1)


def _columns(tracts: Tracts) -> Arrays:
    values = (
        name_column(tracts.samples, tracts.person),
        tracts.haplotype,
        name_column(tracts.chromosomes, tracts.chromosome),
        tracts.first_bp,
        tracts.last_bp,
        name_column(tracts.populations, tracts.population),
        name_column(("false", "true"), tracts.phased[tracts.person].astype(int)),
    )
    return dict(zip((*COLUMNS, "phased"), values, strict=True))


def write_tracts(
    target: Path | TextIO, tracts: Tracts, header: bool = True, mark_phase: bool = False
) -> None:
    """`mark_phase` adds the `phased` column even if these people all are."""
    columns = _columns(tracts)
    if tracts.phased.all() and not mark_phase:
        del columns["phased"]
    write_tab_separated(columns, target, header)


def write_bed(stream: TextIO, tracts: Tracts, header: bool) -> None:
    columns = _columns(tracts) | {"first_bp": tracts.first_bp - 1}
    if header:
        stream.write("#chrom\tchromStart\tchromEnd\tpopulation\tsample\thaplotype\tphased\n")
    write_tab_separated({name: columns[name] for name in (*BED_COLUMNS, "phased")}, stream, False)
