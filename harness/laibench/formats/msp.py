"""The window calls of RFMix (.msp.tsv) and Gnomix (.msp), and RFMix's proportions (.Q)."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from laibench.core.arrays import Array, IntArray, run_starts
from laibench.core.calls import Calls
from laibench.core.deferred import pd
from laibench.core.errors import InputError
from laibench.core.sites import Contigs, chromosome_key
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows
from laibench.formats.codes import NO_CALL, code_numbers, encoded, list_codes, parse_codes
from laibench.formats.table import (
    Columns,
    find_column,
    is_number,
    iterate_rows,
    plain,
    typed_numbers,
)
from laibench.formats.tracts import checked_tracts, join_files

_MARK = "#Subpopulation order/codes:"
_WINDOW_COLUMNS = ("#chm", "spos", "epos", "sgpos", "egpos", "n snps")

Row = tuple[str, int, int, str, str, int]


def is_msp_header(row: list[str]) -> bool:
    if len(row) < 3 or is_number(row[1]):  # Spares a look at each of a long row's calls.
        return False
    return {"chm", "spos", "epos"} <= set(map(plain, row))


@dataclass
class _Section:
    """A header and its rows. Files that were joined have several, each with its own codes."""

    path: Path
    codes: dict[int, str]
    header: list[str]
    window_columns: list[int]
    call_columns: list[int]
    windows: dict[int, dict[int, str]] = field(default_factory=dict)
    calls: list[IntArray] = field(default_factory=list)

    def add(self, line: int, row: list[str]) -> None:
        if not max(self.call_columns[-1], *self.window_columns) < len(row) <= len(self.header):
            raise InputError(
                f"{self.path}, line {line}: the row has {len(row):,} cells and the header "
                f"{len(self.header):,}. The file may be truncated."
            )
        cells = [row[at] for at in self.call_columns]
        try:
            codes = np.array(cells, float)
        except ValueError:
            codes = typed_numbers(pd.Series(cells))
        calls, known = code_numbers(codes, self.codes)
        if not known.all():
            raise InputError(
                f"{self.path}, line {line}: {cells[known.argmin()]!r} is not among the population "
                "codes of the line above the header."
            )
        self.windows[line] = {at: row[at] for at in self.window_columns}
        self.calls.append(calls.astype(np.int16))

    def tracts(self) -> Tracts:
        columns = Columns(str(self.path), pd.DataFrame.from_dict(self.windows, orient="index"))
        chm, spos, epos, *n_snps = self.window_columns
        chromosomes, chromosome = columns.names(chm, "a chromosome")
        first_bp, last_bp = (columns.numbers(at, "a position", whole=True) for at in (spos, epos))
        if n_snps:
            # A row of one site cannot end on a later one, so its end is exclusive.
            last_bp -= (last_bp == first_bp + 1) & (typed_numbers(columns.frame[n_snps[0]]) == 1)
        order = np.lexsort((first_bp, chromosome))
        chromosome, first_bp, last_bp = chromosome[order], first_bp[order], last_bp[order]
        opens = run_starts(chromosome)
        last_bp = np.where(np.roll(opens, -1), last_bp, np.roll(first_bp, -1) - 1)

        calls = np.stack([self.calls[at] for at in order], axis=1)
        starts = opens | (calls != np.roll(calls, 1, axis=1))
        column, first = np.nonzero(starts)
        last = np.nonzero(np.roll(starts, -1, axis=1))[1]
        haplotypes = [self.header[at] for at in self.call_columns]
        person, samples = pd.factorize(np.array([name[:-2] for name in haplotypes], object))
        return checked_tracts(
            str(self.path),
            (tuple(samples), person[column]),
            np.array([int(name[-1]) for name in haplotypes])[column],
            (chromosomes, chromosome[first]),
            (first_bp[first], last_bp[last]),
            (tuple(self.codes.values()), calls[column, first]),
        )


def _open_section(path: Path, line: int, header: list[str], codes: dict[int, str]) -> _Section:
    if not codes:
        raise InputError(
            f"{path}, line {line}: no line above this header says what the codes mean. "
            f"Add one such as: {_MARK} AFR=0 EUR=1"
        )
    # Separated by spaces, `n snps` is two cells.
    header = [cell for cell in header if cell not in ("#", "snps")]
    calls = [at for at, name in enumerate(header) if re.fullmatch(r".+\.[01]", name)]
    if not calls:
        raise InputError(
            f"{path}, line {line}: expected {', '.join(_WINDOW_COLUMNS)}, and then a column for "
            "each haplotype, such as NA19700.0 and NA19700.1."
        )
    found = (find_column(header, names) for names in (["chm"], ["spos"], ["epos"], ["nsnps", "n"]))
    return _Section(path, codes, header, [at for at in found if at is not None], calls)


def read_msp(path: Path) -> Tracts:
    """Read window calls.

    RFMix's windows are half-open and Gnomix's are closed. In both a window lasts until the next
    one starts, and a chromosome's last window includes its end.
    """
    sections: list[_Section] = []
    codes: dict[int, str] = {}
    for line, row in iterate_rows(path):
        if is_msp_header(row):
            sections.append(_open_section(path, line, row, codes))
        elif row[0].lstrip("\ufeff").startswith("#"):
            listing = re.match(r"[^:=]*(?:code|ancestr|popul)[^:=]*[:=](.*)", " ".join(row), re.I)
            if listing and (listed := parse_codes(listing[1])):
                codes = listed
                if sections:
                    sections.append(replace(sections[-1], codes=codes, windows={}, calls=[]))
        elif sections:
            sections[-1].add(line, row)
    parts = [section.tracts() for section in sections if section.calls]
    if not parts:
        raise InputError(f"{path}: the file holds no windows.")
    return join_files(str(path), parts)


def window_starts(path: Path) -> dict[str, IntArray]:
    """Each row's spos, by chromosome key."""
    starts: dict[str, list[str]] = {}
    for _, row in iterate_rows(path):
        if len(row) > 1 and is_number(row[1]):
            starts.setdefault(chromosome_key(row[0]), []).append(row[1])
    return {key: typed_numbers(pd.Series(cells), True).astype(int) for key, cells in starts.items()}


def window_rows(windows: Windows, contigs: Contigs) -> Iterator[tuple[Row, int | None]]:
    """Each row's first six cells, and the window whose calls it holds, if any."""
    sites = windows.sites
    number = {name: at for at, name in enumerate(sites.chromosomes)}
    keys = set(map(chromosome_key, sites.chromosomes))
    for name, (first_bp, last_bp) in contigs.items():
        if name not in number:
            if chromosome_key(name) not in keys:  # Else it is a second spelling of a called one.
                yield (name, first_bp, last_bp + 1, "0.00", "0.00", 0), None
            continue
        span = sites.span(number[name])
        position, cm = sites.position[span], sites.cm[span]
        first, stop = np.searchsorted(windows.starts, [span.start, span.stop]).tolist()
        # RFMix's last row includes its end and Tractor's does not. Both agree on a row of one site.
        starts = np.union1d(windows.starts[first:stop] - span.start, len(position) - 1)
        edges_bp = [*position[starts].tolist(), int(position[-1]) + 1]
        edges_cm = [f"{value:.2f}" for value in (*cm[starts], cm[-1])]
        if first_bp < edges_bp[0]:
            yield (name, first_bp, edges_bp[0], edges_cm[0], edges_cm[0], 0), None
        for at, size in enumerate(np.diff(starts, append=len(position)).tolist()):
            row = name, edges_bp[at], edges_bp[at + 1], edges_cm[at], edges_cm[at + 1], size
            yield row, min(first + at, stop - 1)
        if last_bp >= edges_bp[-1]:
            yield (name, edges_bp[-1], last_bp + 1, edges_cm[-1], edges_cm[-1], 0), None


def write_msp(
    path: Path,
    windows: Windows,
    contigs: Contigs,
    samples: Sequence[str],
    populations: Sequence[str],
    codes_in: Callable[[int], Array],
) -> None:
    """Write RFMix's layout, so that Tractor can walk it beside the query's VCF.

    Tractor needs `spos <= pos < epos` for every record, in the VCF's order, or it runs off the
    end of the file. So records outside the windows get rows without calls.

    Parameters
    ----------
    windows
        The windows, under the query's contig names.
    contigs
        The extent of the query's records, in its order.
    codes_in
        Gives a window's population codes, one a haplotype.
    """
    headings = [f"{sample}.{haplotype}" for sample in samples for haplotype in (0, 1)]
    with path.open("w", encoding="utf-8", newline="") as stream:
        print(_MARK, list_codes(populations, "\t"), file=stream)
        print(*_WINDOW_COLUMNS, *headings, sep="\t", file=stream)
        for row, window in window_rows(windows, contigs):
            codes = [NO_CALL] * len(headings) if window is None else codes_in(window).tolist()
            stream.write("\t".join(map(str, [*row, *codes])) + "\n")


def write_q(stream: TextIO, calls: Calls, header: bool) -> None:
    if header:
        print("#rfmix diploid global ancestry .Q format output", file=stream)
        print("#sample", *map(encoded, calls.hierarchy.populations), sep="\t", file=stream)
    shares = calls.proportion_columns["proportion"].reshape(len(calls.samples), -1)
    for sample, row in zip(calls.samples, shares, strict=True):
        print(sample, *(f"{share:.5f}" for share in row), sep="\t", file=stream)
