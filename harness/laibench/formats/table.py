"""Delimited text as people save it: any usual separator, titles, blank rows and comments."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from laibench.core.arrays import Array
from laibench.core.errors import InputError
from laibench.formats.text import open_text

_HEAD_LINES = 200
_SPACES = " "
_THOUSANDS = "[0-9]{1,3}(?:[,. '\u00a0\u202f][0-9]{3})+"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def plain(heading: str) -> str:
    """A heading without case or punctuation: `#Sample ID` is `sampleid`."""
    return re.sub(r"[\W_]", "", heading.casefold())


def is_number(cell: str) -> bool:
    return re.fullmatch(rf"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?|{_THOUSANDS}", cell) is not None


def find_column(headings: Sequence[str], names: Iterable[str]) -> int | None:
    """The column headed by the earliest of `names` that is present."""
    plain_headings = [plain(heading) for heading in headings]
    return next((plain_headings.index(name) for name in names if name in plain_headings), None)


def _separator(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()]
    body = [line for line in filled if not line.startswith("#")] or filled
    for separator in "\t;,":
        if 2 * sum(separator in line.strip() for line in body) > len(body):
            return separator
    return _SPACES


def _split(line: str, separator: str) -> list[str]:
    if separator == _SPACES:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    cells = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def read_rows(path: Path, lines: int | None = None) -> tuple[dict[int, list[str]], str]:
    """The rows that are not blank, by line number, and the separator."""
    with open_text(path) as stream:
        text = list(islice(stream, lines))
    if any("\0" in line for line in text):
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.")
    separator = _separator(text[:_HEAD_LINES])
    try:
        rows = {n: cells for n, line in enumerate(text, 1) if (cells := _split(line, separator))}
    except csv.Error as error:
        raise InputError(f"{path}: this is not a table ({error}).") from None
    if not rows:
        raise InputError(f"{path}: the file is empty.")
    return rows, separator


@dataclass(frozen=True)
class Table:
    """A long table, of which only the head has been read."""

    path: Path
    separator: str
    above: list[list[str]]
    head: list[list[str]]
    first_line: int

    @classmethod
    def open(cls, path: Path, is_data: Callable[[list[str]], bool], expected: str) -> "Table":
        """Find the first row that `is_data`. Titles and headers lie above it."""
        rows, separator = read_rows(path, _HEAD_LINES)
        data = {n: row for n, row in rows.items() if not row[0].startswith("#") and is_data(row)}
        if not data:
            raise InputError(f"{path}: found no rows of {expected}.")
        above = [row for line, row in rows.items() if line < min(data)]
        return cls(path, separator, above, list(data.values()), min(data))

    def header(self, is_header: Callable[[list[str]], bool]) -> list[str] | None:
        """The nearest row above the data that `is_header`."""
        for place, row in reversed(list(enumerate(self.above))):
            cells = row[1:] if row[0] == "#" else row
            if is_header(cells):
                for stray in self.above[place + 1 :]:
                    if not stray[0].startswith("#") and any(map(is_number, stray)):
                        raise InputError(f"{self.path}: the row {' '.join(stray)} is incomplete.")
                return cells
        return None

    def load(self, text_columns: Iterable[int]) -> "Columns":
        """Read all the data. Cells in `text_columns` are kept as typed."""
        width = max(len(row) for row in self.head)
        try:
            with open_text(self.path) as stream, warnings.catch_warnings(action="ignore"):
                for _ in range(self.first_line - 1):
                    stream.readline()
                frame = pd.read_csv(
                    stream,
                    sep=r"\s+" if self.separator == _SPACES else self.separator,
                    header=None,
                    names=range(width),
                    usecols=range(width),
                    dtype=dict.fromkeys(text_columns, "category"),
                    keep_default_na=False,
                    na_values=[""],
                    skip_blank_lines=False,
                    skipinitialspace=True,
                )
        except ValueError as error:
            raise InputError(f"{self.path}: this is not a table ({error}).") from None
        frame.index += self.first_line
        ignored = frame.isna().all(axis=1)
        if not pd.api.types.is_numeric_dtype(frame[0]):
            ignored |= frame[0].isin([c for c in frame[0].unique() if str(c).startswith("#")])
        return Columns(str(self.path), frame[~ignored] if ignored.any() else frame)


@dataclass(frozen=True)
class Columns:
    """Typed access to a table whose index holds line numbers."""

    where: str
    frame: pd.DataFrame

    def refuse(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.where}, line {self.frame.index[row]}: {problem}")

    def check(self, good: Array, column: int, expected: str) -> None:
        if not good.all():
            row = int(good.argmin())
            cell = self.frame[column].iloc[row]
            found = "an empty cell" if pd.isna(cell) else repr(str(cell))
            raise self.refuse(row, f"column {column + 1} should hold {expected}, not {found}.")

    def names(self, column: int, expected: str) -> tuple[tuple[str, ...], Array]:
        """The distinct names in order of appearance, and each row's number among them."""
        codes, typed = pd.factorize(self.frame[column])
        self.check(codes >= 0, column, expected)
        merged, names = pd.factorize(np.array([str(name).strip() for name in typed], object))
        return tuple(names), merged.astype(np.int32)[codes]

    def numbers(self, column: int, expected: str, whole: bool = False) -> Array:
        cells = self.frame[column]
        if not pd.api.types.is_numeric_dtype(cells):
            text = cells.astype(str).str.strip()
            if whole:
                grouped = text.str.fullmatch(_THOUSANDS)
                text = text.mask(grouped, text.str.replace(r"\D", "", regex=True))
            cells = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
        values = cells.to_numpy(dtype=float, na_value=np.nan)
        self.check(np.isfinite(values), column, expected)
        if whole:
            self.check((values % 1 == 0) & (values >= 0) & (values < 2**36), column, expected)
        return values.astype(np.int64) if whole else values


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def write_for_spreadsheet(
    frame: pd.DataFrame, target: Path | TextIO, separator: str = ",", header: bool = True
) -> None:
    """Write a table in which no cell or heading can be taken for a formula."""
    safe = frame.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]).columns:
        safe[name] = safe[name].astype(object).map(_as_text)
    safe.to_csv(
        target, sep=separator, index=False, header=header, float_format="%.6g", lineterminator="\n"
    )
