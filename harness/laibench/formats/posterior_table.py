"""posteriors.parquet: a row for each haplotype and window."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laibench.core.deferred import pd
from laibench.core.errors import InputError
from laibench.core.posteriors import Posteriors
from laibench.formats.table import tidy

POSTERIOR_TABLE = "posteriors.parquet"
_ROWS_AT_ONCE = 2**19


def _whole_people(path: Path) -> Iterator["pd.DataFrame"]:
    rest = None
    for batch in pq.ParquetFile(path).iter_batches(_ROWS_AT_ONCE):
        rows = pd.concat([rest, batch.to_pandas()], ignore_index=True)
        unfinished = rows["sample"] == rows["sample"].iloc[-1]
        rest = rows[unfinished]
        yield rows[~unfinished]
    yield from () if rest is None else (rest,)


def read_posterior_table(path: Path) -> Iterator[Posteriors]:
    """The posteriors, a few people on one chromosome at a time."""
    try:
        for people in _whole_people(path):
            columns = [name for name in people.columns if name.startswith("P(")]
            populations = tuple(tidy(name[2:-1]) for name in columns)
            for chromosome, rows in people.groupby("chrom", observed=True):
                person, samples = pd.factorize(rows["sample"])
                first_bp, row, window = np.unique(rows["first_bp"].to_numpy(), True, True)
                values = np.zeros((len(samples), 2, len(row), len(columns)), np.float32)
                values[person, rows["haplotype"].to_numpy(), window] = rows[columns].fillna(0)
                extents = first_bp, rows["last_bp"].to_numpy()[row]
                yield Posteriors(tuple(samples), populations, str(chromosome), *extents, values)
    except (pa.ArrowException, OSError, KeyError):
        raise InputError(f"{path}: the file is truncated or damaged. Copy it again.") from None
