"""Delimited text as people save it: any usual separator, titles, blank rows and comments."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from laibench.core.arrays import Array, BoolArray, FloatArray, IntArray
from laibench.core.deferred import pd
from laibench.core.errors import InputError
from laibench.formats.text import open_text

_HEAD_LINES = 200
_SPACES = " "
_THOUSANDS = "[0-9]{1,3}(?:[,. '\u00a0\u202f][0-9]{3})+"
QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_TABBED_CELL = re.compile(r'(?:^|\t)("(?:[^"]|"")*"(?=\t|\s*$)|[^\t]*)')

RowTest = Callable[[list[str]], bool]


def plain(heading: str) -> str:
    """A heading without case or punctuation: `#Sample ID` is `sampleid`."""
    return re.sub(r"[\W_]", "", heading.casefold())


def tidy(name: str) -> str:
    """A name with composed accents and plain spaces, which look the same in their other forms."""
    return unicodedata.normalize("NFC", name).replace("\u00a0", " ").replace("\u202f", " ")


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


def _unquoted(cell: str) -> str:
    quoted = QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell


def _split(line: str, separator: str) -> list[str]:
    """Between tabs, a quote that does not enclose a whole cell is part of a name."""
    if separator != "\t":
        line = line.replace("\t", " ").strip()
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    elif '"' in line:
        cells = [_unquoted(cell.strip()) for cell in _TABBED_CELL.findall(line)]
    else:
        cells = line.split("\t")
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _head(path: Path, stream: TextIO) -> tuple[list[str], str]:
    """The first lines, and the separator that they use."""
    lines = list(islice(stream, _HEAD_LINES))
    if any("\0" in line for line in lines):
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.")
    return lines, _separator(lines)


def _rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    try:
        for number, line in enumerate(lines, 1):
            if cells := _split(line, separator):
                yield number, cells
    except csv.Error as error:
        raise InputError(f"{path}: this is not a table ({error}).") from None


def iterate_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, after its line number, without holding the file in memory."""
    with open_text(path) as stream:
        head, separator = _head(path, stream)
        yield from _rows(path, chain(head, stream), separator)


def read_rows(path: Path, whole: bool = True) -> tuple[dict[int, list[str]], str]:
    """The rows that are not blank, by line number, and the separator. Cells are `tidy`."""
    with open_text(path) as stream:
        head, separator = _head(path, stream)
        numbered = _rows(path, chain(head, stream if whole else ()), separator)
        rows = {line: [*map(tidy, row)] for line, row in numbered}
    if not rows:
        raise InputError(f"{path}: the file is empty.")
    return rows, separator


def starts_with_hash(row: list[str]) -> bool:
    return row[0].startswith("#")


def _typed(cell: object) -> str:
    """A cell that pandas has read, as it was typed. A byte-order mark is left by joining files."""
    return _unquoted(str(cell).strip().removeprefix("\ufeff"))


def typed_numbers(cells: "pd.Series[str]", whole: bool = False) -> FloatArray:
    """NaN where a cell is no number. Commas are decimal, or in whole numbers group thousands."""
    text = cells.astype(str).str.strip('" \t')
    if whole:
        text = text.mask(
            text.str.fullmatch(_THOUSANDS, na=False), text.str.replace(r"\D", "", regex=True)
        )
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    return values.to_numpy(dtype=float, na_value=np.nan)


@dataclass(frozen=True)
class Table:
    """A long table, of which only the head has been read."""

    path: Path
    separator: str
    above: list[list[str]]
    head: list[list[str]]
    first_line: int
    is_comment: RowTest

    @classmethod
    def open(
        cls, path: Path, is_data: RowTest, expected: str, is_comment: RowTest = starts_with_hash
    ) -> "Table":
        """Find the first row that `is_data`. Titles and headers lie above it."""
        rows, separator = read_rows(path, whole=False)
        data = {n: row for n, row in rows.items() if not is_comment(row) and is_data(row)}
        if not data:
            raise InputError(f"{path}: found no rows of {expected}.")
        above = [row for line, row in rows.items() if line < min(data)]
        return cls(path, separator, above, list(data.values()), min(data), is_comment)

    def header(self, is_header: RowTest) -> list[str] | None:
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
        """Read all the data. Cells in `text_columns` are kept as typed.

        A line from above the data may come again, as it does when files are joined.
        """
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
                    dtype=dict.fromkeys(text_columns, str),  # A category would turn 007 into 7.
                    keep_default_na=False,
                    na_values=["", '""'],
                    quoting=csv.QUOTE_NONE if self.separator == "\t" else csv.QUOTE_MINIMAL,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                )
        except ValueError as error:
            raise InputError(f"{self.path}: this is not a table ({error}).") from None
        frame.index += self.first_line
        ignored = frame.isna().all(axis=1)
        if not pd.api.types.is_numeric_dtype(frame[0]):
            above = [row[:width] for row in self.above]
            openings = {row[0] for row in above}
            first_cells = {cell: _typed(cell) for cell in frame[0].dropna().unique()}
            suspects = [c for c, text in first_cells.items() if text[:1] == "#" or text in openings]
            for line, *cells in frame[frame[0].isin(suspects)].itertuples():
                row = [_typed(cell) for cell in cells if pd.notna(cell)]
                ignored[line] = self.is_comment(row) or row in above
        return Columns(str(self.path), frame[~ignored] if ignored.any() else frame)


@dataclass(frozen=True)
class Columns:
    """Typed access to a table whose index holds line numbers."""

    where: str
    frame: "pd.DataFrame"
    text: Callable[[object], str] = _typed

    def refuse(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.where}, line {self.frame.index[row]}: {problem}")

    def check(self, good: BoolArray, column: int, expected: str) -> None:
        if not good.all():
            row = int(good.argmin())
            cell = self.frame[column].iloc[row]
            found = "an empty cell" if pd.isna(cell) else repr(str(cell))
            raise self.refuse(row, f"column {column + 1} should hold {expected}, not {found}.")

    def names(self, column: int, expected: str) -> tuple[tuple[str, ...], IntArray]:
        """The distinct names in order of appearance, and each row's number among them."""
        codes, typed = pd.factorize(self.frame[column])
        self.check(codes >= 0, column, expected)
        merged, names = pd.factorize(np.array([self.text(name) for name in typed], object))
        return tuple(names), merged.astype(np.int32)[codes]

    def numbers(self, column: int, expected: str, whole: bool = False) -> Array:
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(dtype=float, na_value=np.nan)
        else:
            values = typed_numbers(cells, whole)
        self.check(np.isfinite(values), column, expected)
        if whole:
            self.check((values % 1 == 0) & (values >= 0) & (values < 2**36), column, expected)
        return values.astype(np.int64) if whole else values
