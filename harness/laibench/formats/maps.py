"""Genetic maps in the PLINK, RFMix, Eagle, HapMap, SHAPEIT and ped-sim layouts."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from laibench.core.arrays import Array, FloatArray, IntArray
from laibench.core.deferred import pd
from laibench.core.errors import InputError
from laibench.core.genetic_map import UNNAMED_CHROMOSOME, GeneticMap
from laibench.core.sites import (
    HEMIZYGOUS_BP,
    Sites,
    chromosome_key,
    is_autosome,
    key_of_x,
)
from laibench.formats.table import Columns, Table, is_number, plain, typed_numbers
from laibench.runtime.progress import log

BUNDLED_MAPS = {
    name.casefold(): Path(__file__).with_name("data") / f"{name}.tsv.gz" for name in HEMIZYGOUS_BP
}
# Rates that are rounded, or taken over the interval before, still sum to about the cM.
_RATE_TOLERANCE = 0.05


@dataclass(frozen=True)
class _Layout:
    """Column numbers. Two `cm` are women's and men's if `sexed`, and otherwise candidates."""

    chromosome: int | None
    position: int
    cm: list[int]
    sexed: bool = False


def _is_rate(heading: str) -> bool:
    return bool(re.search("rate|cmmb|cmpermb", plain(heading)))


def _layout_from_header(header: list[str]) -> _Layout | None:
    chromosome, position, cm = [], [], []
    for column, heading in enumerate(map(plain, header)):
        if _is_rate(heading):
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
    cm.sort(key=lambda column: "female" not in plain(header[column]))
    return _Layout(chromosome[0] if chromosome else None, position[0], cm, len(cm) == 2)


def _numbers_in(cells: Sequence[str]) -> FloatArray:
    """Marks are taken to group thousands only if they cannot be decimal."""
    values = typed_numbers(pd.Series(cells))
    return typed_numbers(pd.Series(cells), whole=True) if np.isnan(values).any() else values


def _layout_from_values(table: Table) -> _Layout:
    cells = list(zip(*table.head, strict=False))
    values = {column: _numbers_in(texts) for column, texts in enumerate(cells)}
    numeric = [column for column in values if np.isfinite(values[column]).all()]
    whole = [column for column in numeric if (values[column] % 1 == 0).all()]
    if whole and len(cells) <= 4:
        position = max(whole, key=lambda column: (np.median(values[column]), column))
        others = [column for column in values if column != position]
        named = len(others) > 1 and (others[0] in whole or others[0] not in numeric)
        cm = [column for column in others[named:] if column in numeric]
        if table.above:
            rates = {at for at, heading in enumerate(table.above[-1]) if _is_rate(heading)}
            if len(table.above[-1]) == len(cells) and cm and rates >= set(cm):
                raise InputError(
                    f"{table.path}: the map has rates, but no column of cumulative cM. Add one, "
                    "headed cM."
                )
        # Two columns are a position and cM only if the second is no chromosome number.
        if cm and not (cm[-1] in whole and cm[-1] < position and len(cells) == 2):
            is_plink = named and position == 3
            return _Layout(others[0] if named else None, position, cm[-1:] if is_plink else cm)
    raise InputError(
        f"{table.path}: cannot tell which columns hold the positions and the cM. "
        "Add a header such as: chrom pos cM."
    )


def _points(columns: Columns, rows: IntArray, position: IntArray, cm: FloatArray) -> FloatArray:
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


def _is_rate_of(rate: FloatArray, cm: FloatArray, position: IntArray) -> bool:
    """Whether `rate` holds the cM/Mb from each row to the next, as in HapMap's layout."""
    onward = (np.diff(position) > 0) & (np.diff(cm) >= 0)
    steps, implied = np.diff(cm)[onward], (rate[:-1] * np.diff(position) / 1e6)[onward]
    return bool(np.abs(steps - implied).sum() < _RATE_TOLERANCE * steps.sum())


def _centimorgans(
    columns: Columns, layout: _Layout, position: IntArray, chromosomes: dict[str, IntArray]
) -> FloatArray:
    """Of two candidates, the cM are the one whose rate is the other, or else that rises."""
    values = [columns.numbers(column, "centimorgans") for column in layout.cm]
    if layout.sexed or len(values) == 1:
        return np.asarray(np.mean(values, axis=0))
    rising = []
    for cm in values:
        if any(_is_rate_of(rate, cm, position) for rate in values if rate is not cm):
            return cm
        with suppress(InputError):
            points = [_points(columns, rows, position, cm) for rows in chromosomes.values()]
            if any(line[1, -1] > line[1, 0] for line in points):
                rising.append(cm)
    if len(rising) > 1:
        raise InputError(
            f"{columns.where}: the columns are ambiguous, since {layout.cm[0] + 1} and "
            f"{layout.cm[1] + 1} could both be the cM. Add a header such as `chrom pos cM other`, "
            "or for two sexes `chrom pos male_cM female_cM`."
        )
    return rising[0] if rising else values[-1]


def _read_points(path: Path) -> dict[str, FloatArray]:
    table = Table.open(path, lambda row: sum(map(is_number, row)) >= 2, "positions and cM")
    header = table.header(
        lambda row: len(row) == max(map(len, table.head)) and bool(_layout_from_header(row))
    )
    layout = (header and _layout_from_header(header)) or _layout_from_values(table)
    columns = table.load([] if layout.chromosome is None else [layout.chromosome])
    position = columns.numbers(layout.position, "a position in base pairs", whole=True)
    chromosomes: dict[str, IntArray] = {UNNAMED_CHROMOSOME: np.arange(len(position))}
    if layout.chromosome is not None:
        names, number = columns.names(layout.chromosome, "a chromosome")
        keys, key = np.unique([chromosome_key(name) for name in names], return_inverse=True)
        order, stops = np.argsort(key[number], kind="stable"), np.cumsum(np.bincount(key[number]))
        by_key = zip(keys.tolist(), np.split(order, stops[:-1]), strict=True)
        chromosomes = {name: rows for name, rows in by_key if is_autosome(name) or name == "x"}
    autosomes = {name: rows for name, rows in chromosomes.items() if name != "x"}
    cm = _centimorgans(columns, layout, position, autosomes or chromosomes)
    lengths = {name: int(position[rows].max()) for name, rows in chromosomes.items()}
    x = key_of_x(lengths)
    if layout.sexed and x in chromosomes:
        cm[chromosomes[x]] = columns.numbers(layout.cm[0], "centimorgans")[chromosomes[x]]
    points = {name: _points(columns, rows, position, cm) for name, rows in autosomes.items()}
    if "x" in chromosomes:
        try:
            points["x"] = _points(columns, chromosomes["x"], position, cm)
        except InputError as error:  # Which must not stop work on the autosomes.
            if not points:
                raise
            log.warning("%s Until then, X is left out.", error)
    return points


def map_files(specs: Sequence[str | Path]) -> list[Path]:
    """The files behind `--map` values."""
    files = [spec for spec in specs if not str(spec).casefold().startswith("flat:")]
    return [BUNDLED_MAPS.get(str(spec).casefold(), Path(spec)) for spec in files]


def read_map(specs: Sequence[str | Path]) -> GeneticMap:
    """A map from files, `GRCh37`, `GRCh38` or `flat:RATE`. With none, 1 cM/Mb."""
    name = ", ".join(map(str, specs)) or "flat:1"
    if len(specs) > 1 and len(map_files(specs)) < len(specs):
        raise InputError(f"{name}: a flat rate is for every chromosome. Give it as the only map.")
    if not map_files(specs):
        rate = name.partition(":")[2]
        if not re.fullmatch(r"\d*\.?\d+(e-?\d)?", rate) or float(rate) == 0:
            raise InputError(f"{name}: a flat map needs a rate in cM/Mb, as in flat:1.2.")
        return GeneticMap.flat(float(rate))
    points: dict[str, Array] = {}
    for path in map_files(specs):
        more = _read_points(path)
        if "x" in points and "x" in more:  # One is of a pseudoautosomal region.
            more["x"] = max(points.pop("x"), more["x"], key=lambda line: np.ptp(line[0]))
        if points.keys() & more.keys() or (points and UNNAMED_CHROMOSOME in points | more):
            raise InputError(f"{path}: several maps must each name their own chromosomes.")
        points |= more
    builds = [each for each in HEMIZYGOUS_BP if map_files([each]) == map_files(specs)]
    genetic_map = GeneticMap(name, points, *builds)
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
