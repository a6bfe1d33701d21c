"""The window calls of RFMix (.msp.tsv) and Gnomix (.msp)."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from laibench.core.arrays import Array, run_starts
from laibench.core.errors import InputError
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows
from laibench.formats.table import Table, is_number, plain
from laibench.formats.text import open_text
from laibench.formats.tracts import checked_tracts

MSP_MARK = "#Subpopulation order/codes:"
_WINDOW_COLUMNS = ("#chm", "spos", "epos", "sgpos", "egpos", "n snps")


def _population_codes(path: Path) -> dict[int, str]:
    with open_text(path) as stream:
        line = next(line for line in stream if MSP_MARK in line).partition(MSP_MARK)[2]
    return {int(code): name for name, code in re.findall(r"(\S.*?)=(\d+)(?:[\s,;]+|$)", line)}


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
    opens = run_starts(chromosome)
    last_bp = np.where(np.roll(opens, -1), last_bp, np.roll(first_bp, -1) - 1)

    samples = {sample: None for sample, _, _ in headings}
    person = {sample: number for number, sample in enumerate(samples)}
    known = np.array(sorted(codes))
    runs = []
    for at, (sample, _, haplotype) in enumerate(headings, fixed):
        code = columns.numbers(at, "a population code", whole=True)
        columns.check(np.isin(code, known), at, "a code from the first line")
        code = np.searchsorted(known, code[order])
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
        (tuple(codes[code] for code in known), population),
    )


def write_msp(
    path: Path,
    windows: Windows,
    samples: Sequence[str],
    populations: Sequence[str],
    calls_by_window: Iterable[Array],
) -> None:
    """RFMix's layout, from each window's calls for all haplotypes."""
    sites = windows.sites
    # The end is the next window's start, or the chromosome's last site.
    ends = windows.stops - np.roll(windows.opens_chromosome, -1)
    codes = "\t".join(f"{name}={code}" for code, name in enumerate(populations))
    headings = [f"{sample}.{haplotype}" for sample in samples for haplotype in (0, 1)]
    with path.open("w", encoding="utf-8") as stream:
        stream.write(f"{MSP_MARK} {codes}\n" + "\t".join([*_WINDOW_COLUMNS, *headings]) + "\n")
        rows = zip(windows.starts, ends, windows.sizes, calls_by_window, strict=True)
        for start, end, size, calls in rows:
            window = (
                sites.chromosomes[sites.chromosome[start]],
                *(sites.position[start], sites.position[end]),
                *(f"{sites.cm[start]:.2f}", f"{sites.cm[end]:.2f}", size),
            )
            stream.write("\t".join(map(str, [*window, *calls.tolist()])) + "\n")
