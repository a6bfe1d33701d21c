"""Writing delimited text in which users' names stay text."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from laibench.core.arrays import Array, IntArray, slices
from laibench.core.deferred import pd
from laibench.formats.table import QUOTED

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_ONCE = 2**16


@contextmanager
def _writing(target: Path | TextIO) -> Iterator[TextIO]:
    if isinstance(target, Path):
        with target.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        yield target


def for_tabs(name: object) -> str:
    """A name as it is, on one line. Only one that is itself enclosed in quotes gets quoted."""
    text = re.sub(r"[\t\r\n]", " ", str(name))
    return '"' + text.replace('"', '""') + '"' if QUOTED.fullmatch(text) else text


def name_column(names: Sequence[str], numbers: IntArray | slice = slice(None)) -> Array:
    """The names that `numbers` pick, for `write_tab_separated`."""
    return np.array([*map(for_tabs, names)], object)[numbers]


def write_tab_separated(columns: Mapping[str, Array], target: Path | TextIO, header: bool) -> None:
    """Each column holds whole numbers, or is a `name_column`."""
    line, count = "\t".join(["%s"] * len(columns)) + "\n", len(next(iter(columns.values())))
    with _writing(target) as stream:
        if header:
            stream.write(line % tuple(columns))
        for span in slices(count, _ROWS_AT_ONCE):
            rows = zip(*(column[span].tolist() for column in columns.values()), strict=True)
            stream.write("".join([line % row for row in rows]))


def _as_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    return value if isinstance(value, int) or not pd.isna(value) else ""


def _cells(column: Any) -> list[Any]:
    if column.dtype.kind == "f":
        return ["" if x != x else f"{x:.6g}" for x in np.asarray(column, float).tolist()]
    return [*map(_as_cell, column.tolist())]


def write_for_spreadsheet(
    table: "Mapping[str, Array] | pd.DataFrame",
    target: Path | TextIO,
    separator: str = ",",
    header: bool = True,
) -> None:
    """Write a table in which no cell or heading can be taken for a formula."""
    headings, columns = zip(*table.items(), strict=True) if [*table] else ((), ())
    with _writing(target) as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
        if header:
            writer.writerow(map(_as_cell, headings))
        for span in slices(max(map(len, columns), default=0), _ROWS_AT_ONCE):
            writer.writerows(zip(*(_cells(column[span]) for column in columns), strict=True))
