"""A few people's calls, picked out of a folder that `infer` wrote."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from laibench.core.tracts import COLUMNS
from laibench.formats.posterior_table import POSTERIOR_TABLE
from laibench.formats.table_writer import for_tabs

_PLACE = ["haplotype", "chrom", "first_bp", "last_bp"]


@dataclass(frozen=True)
class Painting:
    """One person's ancestry. Both tables have haplotype, chrom, first_bp and last_bp.

    tracts: with population.
    confidence: with the posterior of each window's call; no rows if the method gives none.
    """

    sample: str
    tracts: pd.DataFrame
    confidence: pd.DataFrame


def _rows_of(path: Path, samples: Sequence[str], as_written: bool) -> Iterator[bytes]:
    starts = tuple(f"{for_tabs(sample)}\t".encode() for sample in samples)
    awaited = set(starts)
    with path.open("rb") as stream:
        next(stream, None)
        for line in stream:
            if line.startswith(starts):
                awaited.discard(line[: line.index(b"\t") + 1])
                yield line
            elif as_written and not awaited:
                return


def _tracts(path: Path, samples: Sequence[str], as_written: bool) -> pd.DataFrame:
    lines = (line.decode() for line in _rows_of(path, samples, as_written))
    rows = [
        row[: len(COLUMNS)] for row in csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    ]
    whole = dict.fromkeys(("haplotype", "first_bp", "last_bp"), int)
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(whole)


def _confidence(path: Path, samples: Sequence[str], haplotype: str) -> pd.DataFrame:
    file, parts, wanted = pq.ParquetFile(path), [], pa.array(samples)
    awaited = set(samples)
    for group in range(file.num_row_groups):
        names = file.read_row_group(group, ["sample"], use_threads=False)["sample"]
        present = set(samples).intersection(names.unique().to_pylist())
        if present:
            table = file.read_row_group(group, use_threads=False)
            parts.append(table.filter(pc.is_in(names, wanted)).to_pandas())
            awaited -= present
        elif not awaited:
            break
    rows: pd.DataFrame = pd.concat(parts).astype({"sample": str, "chrom": str})
    rows = rows.assign(haplotype=rows[haplotype], posterior=rows.filter(regex=r"^P\(").max(axis=1))
    return rows[["sample", *_PLACE, "posterior"]]


def read_paintings(
    folder: Path, samples: Sequence[str], as_written: bool = False
) -> list[Painting]:
    """Those of `samples` who have calls, with switch errors undone where the folder allows.

    If the tracts are `as_written`, each person's are together, and reading stops after the last.
    """
    path, haplotype = folder / "phase_corrected_tracts.tsv", "corrected_haplotype"
    if not path.exists():  # Earlier releases wrote none for unphased people.
        path, haplotype = folder / "tracts.tsv", "haplotype"
    tracts = _tracts(path, samples, as_written)
    found = [sample for sample in samples if (tracts["sample"] == for_tabs(sample)).any()]
    confidence = pd.DataFrame(columns=["sample", *_PLACE, "posterior"])
    if found and (folder / POSTERIOR_TABLE).exists():
        confidence = _confidence(folder / POSTERIOR_TABLE, found, haplotype)
    return [
        Painting(
            sample,
            tracts[tracts["sample"] == for_tabs(sample)],
            confidence[confidence["sample"] == sample],
        )
        for sample in found
    ]
