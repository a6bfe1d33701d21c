"""Genetic maps in the PLINK, RFMix, Eagle, HapMap, SHAPEIT and ped-sim layouts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from laibench.core.arrays import Array
from laibench.core.errors import InputError
from laibench.core.genetic_map import UNNAMED_CHROMOSOME, GeneticMap
from laibench.core.sites import Sites, chromosome_key, is_autosome
from laibench.formats.table import Columns, Table, is_number, plain

BUNDLED_MAPS = {
    name.casefold(): Path(__file__).with_name("data") / f"{name}.tsv.gz"
    for name in ("GRCh37", "GRCh38")
}


@dataclass(frozen=True)
class _Layout:
    """Column numbers. A sex-specific map has two columns of cM, which are averaged."""

    chromosome: int | None
    position: int
    cm: list[int]


def _layout_from_header(header: list[str]) -> _Layout | None:
    chromosome, position, cm = [], [], []
    for column, heading in enumerate(map(plain, header)):
        if re.search("rate|cmmb|cmpermb", heading):
            continue
        if re.search("cm|genetic|map|morgan|^gpos|male", heading):
            cm.append(column)
        elif re.search("pos|bp|physical|basepair", heading):
            position.append(column)
        elif re.match("chr|chm|contig|scaffold", heading):
            chromosome.append(column)
    sexed = [column for column in cm if "male" in plain(header[column])]
    if len(cm) - len(sexed) == 1:
        cm = [column for column in cm if column not in sexed]
    if chromosome[1:] or len(position) != 1 or not (len(cm) == 1 or len(cm) == len(sexed) == 2):
        return None
    return _Layout(chromosome[0] if chromosome else None, position[0], cm)


def _layout_from_values(table: Table) -> _Layout:
    cells = list(zip(*table.head, strict=False))
    values = {
        column: pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce").to_numpy()
        for column, texts in enumerate(cells)
    }
    numeric = [column for column in values if np.isfinite(values[column]).all()]
    whole = [column for column in numeric if (values[column] % 1 == 0).all()]
    if whole and len(cells) <= 4:
        position = max(whole, key=lambda column: (np.median(values[column]), column))
        others = [column for column in values if column != position]
        named = len(others) > 1 and (others[0] in whole or others[0] not in numeric)
        cm = [column for column in others[named:] if column in numeric]
        onward = np.diff(values[position]) > 0
        rising = [column for column in cm if (np.diff(values[column])[onward] >= 0).all()]
        sexed = named and position == 1 and len(rising) == 2
        # Two columns are a position and cM only if the second is no chromosome number.
        if cm and not (cm[-1] in whole and cm[-1] < position and len(cells) == 2):
            return _Layout(others[0] if named else None, position, cm if sexed else cm[-1:])
    raise InputError(
        f"{table.path}: cannot tell which columns hold the positions and the cM. "
        "Add a header such as: chrom pos cM."
    )


def _points(columns: Columns, rows: Array, position: Array, cm: Array) -> Array:
    rows = rows[np.lexsort((cm[rows], position[rows]))]
    for fall in np.flatnonzero(np.diff(cm[rows]) < 0):
        before, after = cm[rows[fall : fall + 2]]
        # A spreadsheet rounds some cells to three digits, as in 1.59E+00.
        if before != float(f"{after:.2e}") and after != float(f"{before:.2e}"):
            raise columns.refuse(
                rows[fall + 1],
                f"the map decreases from {before:g} to {after:g} cM at position "
                f"{position[rows[fall + 1]]}. It must hold cumulative cM: correct that row.",
            )
    return np.array([position[rows], np.maximum.accumulate(cm[rows])])


def _read_points(path: Path) -> dict[str, Array]:
    table = Table.open(path, lambda row: sum(map(is_number, row)) >= 2, "positions and cM")
    header = table.header(
        lambda row: len(row) == max(map(len, table.head)) and bool(_layout_from_header(row))
    )
    layout = (header and _layout_from_header(header)) or _layout_from_values(table)
    columns = table.load([] if layout.chromosome is None else [layout.chromosome])
    position = columns.numbers(layout.position, "a position in base pairs", whole=True)
    cm = np.mean([columns.numbers(column, "centimorgans") for column in layout.cm], axis=0)
    if layout.chromosome is None:
        return {UNNAMED_CHROMOSOME: _points(columns, np.arange(len(cm)), position, cm)}
    names, number = columns.names(layout.chromosome, "a chromosome")
    keys, key = np.unique([chromosome_key(name) for name in names], return_inverse=True)
    return {
        name: _points(columns, np.flatnonzero(key[number] == index), position, cm)
        for index, name in enumerate(keys.tolist())
        if is_autosome(name)
    }


def map_files(specs: Sequence[str | Path]) -> list[Path]:
    """The files behind `--map` values."""
    files = [spec for spec in specs if not str(spec).casefold().startswith("flat:")]
    return [BUNDLED_MAPS.get(str(spec).casefold(), Path(spec)) for spec in files]


def read_map(specs: Sequence[str | Path]) -> GeneticMap:
    """A map from files, `GRCh37`, `GRCh38` or `flat:RATE`. With none, 1 cM/Mb."""
    name = ", ".join(map(str, specs)) or "flat:1"
    if not map_files(specs):
        rate = name.partition(":")[2]
        if not re.fullmatch(r"\d*\.?\d+(e-?\d)?", rate) or float(rate) == 0:
            raise InputError(f"{name}: a flat map needs a rate in cM/Mb, as in flat:1.2.")
        return GeneticMap.flat(float(rate))
    points: dict[str, Array] = {}
    for path in map_files(specs):
        more = _read_points(path)
        if points.keys() & more.keys() or (points and UNNAMED_CHROMOSOME in points | more):
            raise InputError(f"{path}: several maps must each name their own chromosomes.")
        points |= more
    genetic_map = GeneticMap(name, points)
    genetic_map.check_units()
    return genetic_map


def write_map(path: Path, sites: Sites, layout: str = "rfmix") -> None:
    """One row a site, in the `rfmix`, `plink` or `hapmap` layout."""
    chromosome = np.array(sites.chromosomes)[sites.chromosome]
    rate = np.maximum(np.diff(sites.cm) / np.diff(sites.position).clip(1) * 1e6, 0)
    columns: dict[str, dict[str, object]] = {
        "rfmix": {"chrom": chromosome, "pos": sites.position, "cM": sites.cm},
        "plink": {"chrom": chromosome, "id": ".", "cM": sites.cm, "pos": sites.position},
        "hapmap": {
            "Chromosome": chromosome,
            "Position(bp)": sites.position,
            "Rate(cM/Mb)": np.append(rate, 0),
            "Map(cM)": sites.cm,
        },
    }
    pd.DataFrame(columns[layout]).to_csv(
        path, sep="\t", index=False, header=layout == "hapmap", float_format="%.6f"
    )
