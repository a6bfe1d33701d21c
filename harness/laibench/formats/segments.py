"""The formats that list each haplotype's segments: haptools (.bp) and Recomb-Mix."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from laibench.core.arrays import Array, IntArray
from laibench.core.errors import InputError
from laibench.core.genetic_map import UNNAMED_CHROMOSOME
from laibench.core.sites import chromosome_key
from laibench.core.tracts import Tracts
from laibench.formats.text import open_text
from laibench.formats.tracts import checked_tracts

RECOMBMIX_MARK = "#Ancestry"
# How haptools says that a segment runs to the end of its chromosome.
_OPEN_END = 2**31 - 1
_POSITION = r"(\d{1,10})"

Segment = tuple[str, int, str, int, int, str]


def _numbered(names: tuple[str, ...]) -> tuple[tuple[str, ...], IntArray]:
    codes, distinct = pd.factorize(np.array(names, object))
    return tuple(distinct), codes


def _tracts(path: Path, segments: list[Segment]) -> Tracts:
    if not segments:
        raise InputError(f"{path}: the file holds no segments.")
    sample, haplotype, chromosome, first_bp, last_bp, population = zip(*segments, strict=True)
    return checked_tracts(
        str(path),
        _numbered(sample),
        np.array(haplotype),
        _numbered(chromosome),
        (np.array(first_bp), np.array(last_bp)),
        _numbered(population),
    )


def read_haptools(path: Path) -> Tracts:
    """The file holds only the ends of segments: a chromosome's first starts at position 1."""
    segments: list[Segment] = []
    strand = None
    ends: dict[str, int] = {}
    with open_text(path) as stream:
        for number, line in enumerate(map(str.strip, stream), 1):
            if not line or line.startswith("#"):
                continue
            segment = re.fullmatch(rf"(.+?)\s+(\S+)\s+{_POSITION}\s+\S+", line)
            if segment and strand:
                population, chromosome, end = segment[1], segment[2], int(segment[3])
                before = ends.get(chromosome, 0)
                # An end that steps back is harmless only within one ancestry.
                if end > before or (end < before and population != segments[-1][-1]):
                    segments.append((*strand, chromosome, before + 1, end, population))
                    ends[chromosome] = end
            elif named := re.fullmatch(r"(.+)_([12])", line):
                strand, ends = (named[1], int(named[2]) - 1), {}
            else:
                raise InputError(
                    f"{path}, line {number}: expected a haplotype such as Sample_1, or a "
                    "segment: population, chromosome, end in bp, end in cM."
                )
    return _tracts(path, segments)


def close_ends(haptools: Tracts, other: Tracts, sites: Mapping[str, Array]) -> Tracts:
    """Give haptools' chromosomes the starts and ends that its file does not state.

    Parameters
    ----------
    haptools
        Tracts from `read_haptools`.
    other, sites
        Tracts of the same genome, and positions by chromosome key.

    Returns
    -------
    The tracts, from the first position that any of the three names to the last.
    """
    known: dict[str, list[int]] = {key: [at[0], at[-1]] for key, at in sites.items()}
    for tracts, unstated in ((haptools, (1, _OPEN_END)), (other, (_OPEN_END,))):
        positions = pd.Series(
            np.append(tracts.first_bp, tracts.last_bp), np.tile(tracts.chromosome, 2)
        )
        stated = positions[~positions.isin(unstated)].groupby(level=0).agg(["min", "max"])
        for number, *extent in stated.itertuples():
            name = tracts.chromosomes[number]
            name = haptools.chromosomes[0] if name == UNNAMED_CHROMOSOME else name
            known.setdefault(chromosome_key(name), []).extend(extent)
    extents = [known.get(chromosome_key(name), [1, _OPEN_END]) for name in haptools.chromosomes]
    start, end = np.array([(min(at), max(at)) for at in extents])[haptools.chromosome].T
    return replace(
        haptools,
        first_bp=haptools.first_bp.clip(start, haptools.last_bp),
        last_bp=np.minimum(haptools.last_bp, end),
    )


def read_recombmix(path: Path, chromosome: str = UNNAMED_CHROMOSOME) -> Tracts:
    """The file does not name its one chromosome."""
    segments: list[Segment] = []
    names: dict[str, str] = {}
    section = ""
    with open_text(path) as stream:
        for number, line in enumerate(map(str.strip, stream), 1):
            if line.startswith("#"):
                section = line
            elif section == RECOMBMIX_MARK and (coded := re.fullmatch(r"(.+?)\s+(\d+)", line)):
                names[coded[2]] = coded[1]
            elif section == "#Result" and line:
                row = re.fullmatch(rf"(.+?)_([01])((?:\s+{_POSITION}\s+{_POSITION}\s+\d+)+)", line)
                cells = row[3].split() if row else []
                if not row or not names.keys() >= set(cells[2::3]):
                    raise InputError(
                        f"{path}, line {number}: expected a haplotype, then the start, end and "
                        "listed ancestry of each segment. The file may be truncated."
                    )
                segments += [
                    (row[1], int(row[2]), chromosome, int(first), int(last), names[code])
                    for first, last, code in zip(*[iter(cells)] * 3, strict=True)
                ]
    return _tracts(path, segments).without_gaps()
