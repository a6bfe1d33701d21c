"""The window calls of RFMix (.msp.tsv) and Gnomix (.msp)."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from laibench.core.arrays import Array, run_starts
from laibench.core.errors import InputError
from laibench.core.sites import Contigs
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows
from laibench.formats.codes import NO_CALL, code_numbers, list_codes, parse_codes
from laibench.formats.table import Table, is_number, plain
from laibench.formats.text import open_text
from laibench.formats.tracts import checked_tracts

MSP_MARK = "#Subpopulation order/codes:"
_WINDOW_COLUMNS = ("#chm", "spos", "epos", "sgpos", "egpos", "n snps")

Row = tuple[str, int, int, str, str, int]


def _population_codes(path: Path) -> dict[int, str]:
    with open_text(path) as stream:
        line = next(line for line in stream if MSP_MARK in line).partition(MSP_MARK)[2]
    return parse_codes(line)


def read_msp(path: Path) -> Tracts:
    """RFMix's windows are half-open and Gnomix's are closed. In both a window lasts until the
    next one starts, and a chromosome's last window includes its end."""
    codes = _population_codes(path)
    fixed = len(_WINDOW_COLUMNS)
    table = Table.open(path, lambda row: len(row) > fixed and is_number(row[1]), "windows")
    header = table.header(lambda row: plain(row[0]) == "chm") or []
    headings = [name.rpartition(".") for name in header if re.fullmatch(r".+\.[01]", name)]
    if not codes or not headings or len(headings) != max(map(len, table.head)) - fixed:
        raise InputError(f"{path}: the two header lines do not describe the columns below them.")
    columns = table.load([0])
    chromosomes, chromosome = columns.names(0, "a chromosome")
    first_bp, last_bp = (columns.numbers(at, "a position", whole=True) for at in (1, 2))
    order = np.lexsort((first_bp, chromosome))
    chromosome, first_bp, last_bp = chromosome[order], first_bp[order], last_bp[order]
    # A row of one site cannot end on a later one, so its end is exclusive.
    last_bp -= (last_bp == first_bp + 1) & (columns.numbers(5, "a count")[order] == 1)
    opens = run_starts(chromosome)
    last_bp = np.where(np.roll(opens, -1), last_bp, np.roll(first_bp, -1) - 1)

    samples = {sample: None for sample, _, _ in headings}
    person = {sample: number for number, sample in enumerate(samples)}
    runs = []
    for at, (sample, _, haplotype) in enumerate(headings, fixed):
        code, known = code_numbers(columns.numbers(at, "a population code", whole=True), codes)
        columns.check(known, at, "a code from the first line")
        code = code[order]
        starts = run_starts(chromosome, code)
        rows = chromosome[starts], first_bp[starts], last_bp[np.roll(starts, -1)], code[starts]
        runs.append(np.broadcast_arrays(person[sample], int(haplotype), *rows))
    who, haplotypes, where, first, last, population = np.concatenate(runs, axis=1)
    return checked_tracts(
        str(path),
        (tuple(samples), who),
        haplotypes,
        (chromosomes, where),
        (first, last),
        (tuple(codes.values()), population),
    )


def _rows(windows: Windows, contigs: Contigs) -> Iterator[tuple[Row, int | None]]:
    """Each row's first six cells, and the window whose calls it holds, if any."""
    sites = windows.sites
    number = {name: at for at, name in enumerate(sites.chromosomes)}
    for name, (first_bp, last_bp) in contigs.items():
        if name not in number:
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
        print(MSP_MARK, list_codes(populations, "\t"), file=stream)
        print(*_WINDOW_COLUMNS, *headings, sep="\t", file=stream)
        for row, window in _rows(windows, contigs):
            codes = [NO_CALL] * len(headings) if window is None else codes_in(window).tolist()
            stream.write("\t".join(map(str, [*row, *codes])) + "\n")
