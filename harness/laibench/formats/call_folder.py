"""The files that `infer` writes, a batch of people at a time."""

import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laibench.core.arrays import Array, UIntArray
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.sites import Contigs
from laibench.core.windows import Windows
from laibench.formats.codes import NO_CALL
from laibench.formats.flare import write_flare
from laibench.formats.msp import write_msp
from laibench.formats.table import write_for_spreadsheet
from laibench.formats.tracts import write_bed, write_tracts


class Everybody(NamedTuple):
    """The calls of all batches, for a format whose rows run across people.

    contigs: the extent of the query's records, in its order.
    codes_in: gives every haplotype's call in a window.
    genotypes_in: gives the query within a span of sites.
    """

    windows: Windows
    populations: tuple[str, ...]
    samples: tuple[str, ...]
    contigs: Contigs
    codes_in: Callable[[int], Array]
    genotypes_in: Callable[[slice], Iterator[Genotypes]]


def _write_rfmix(path: Path, calls: Everybody) -> None:
    write_msp(path, calls.windows, calls.contigs, calls.samples, calls.populations, calls.codes_in)


def _write_flare(path: Path, calls: Everybody) -> None:
    blocks = (
        (genotypes, calls.codes_in(window))
        for window, span in enumerate(calls.windows.spans)
        for genotypes in calls.genotypes_in(span)
    )
    write_flare(path, calls.windows.sites.chromosomes, calls.samples, calls.populations, blocks)


# An output format is one entry here: its file and its writer, called for each batch or at the end.
_BY_BATCH = {"bed": ("calls.bed", write_bed)}
_AT_THE_END = {
    "rfmix": ("calls.msp.tsv", _write_rfmix),
    "flare": ("calls.anc.vcf.gz", _write_flare),
}
FORMATS = ("tracts", *_AT_THE_END, *_BY_BATCH)


def _posterior_table(calls: Calls) -> pa.Table:
    assert calls.posteriors is not None
    people, _, windows, count = calls.posteriors.shape
    haplotype = np.tile(np.repeat(np.arange(2, dtype=np.int8), windows), people)
    swapped = np.repeat(calls.swapped() & calls.phased[:, None], 2, axis=0).ravel()
    chromosome, first_bp, last_bp = (
        np.tile(column, 2 * people) for column in calls.windows.extents()
    )
    person = np.repeat(np.arange(people, dtype=np.int32), 2 * windows)
    columns = {
        "sample": pa.DictionaryArray.from_arrays(person, calls.samples),
        "haplotype": haplotype,
        "corrected_haplotype": haplotype ^ swapped,
        "chrom": pa.DictionaryArray.from_arrays(
            chromosome.astype(np.int32), calls.windows.sites.chromosomes
        ),
        "first_bp": first_bp,
        "last_bp": last_bp,
    }
    names = [f"P({name})" for name in calls.hierarchy.populations]
    return pa.table(columns | dict(zip(names, calls.posteriors.reshape(-1, count).T, strict=True)))


class CallFolder(ExitStack):
    """`mark_phase` says that some of the people to come are not phased.

    `without_calls` collects the people who have no tracts, and so no rows in a tracts file.
    """

    def __init__(self, folder: Path, formats: Collection[str], mark_phase: bool) -> None:
        super().__init__()
        self._folder, self._formats, self._mark_phase = folder, formats, mark_phase
        self._streams: dict[str, TextIO] = {}
        self._posteriors: pq.ParquetWriter | None = None
        # RFMix's and FLARE's rows run across everybody, so the best calls wait here by window.
        self._spool = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._batch_sizes: list[int] = []
        self.without_calls: list[str] = []

    def _stream(self, name: str) -> TextIO:
        if name not in self._streams:
            stream = (self._folder / name).open("w", encoding="utf-8", newline="")
            self._streams[name] = self.enter_context(stream)
        return self._streams[name]

    def _add_posteriors(self, table: pa.Table) -> None:
        if self._posteriors is None:
            path, encoded = self._folder / "posteriors.parquet", table.column_names[:6]
            writer = pq.ParquetWriter(path, table.schema, use_dictionary=encoded)
            self._posteriors = self.enter_context(writer)
        self._posteriors.write_table(table)

    def add(self, calls: Calls) -> None:
        first, tracts = not self._batch_sizes, calls.tracts()
        self.without_calls += np.delete(calls.samples, np.unique(tracts.person)).tolist()
        self._mark_phase |= not calls.phased.all()
        write_tracts(self._stream("tracts.tsv"), tracts, first, self._mark_phase)
        write_tracts(
            self._stream("hierarchy_tracts.tsv"), calls.assigned_tracts(), first, self._mark_phase
        )
        if not self._mark_phase:
            write_tracts(
                self._stream("phase_corrected_tracts.tsv"), calls.phase_corrected_tracts(), first
            )
        write_for_spreadsheet(calls.proportions(), self._stream("proportions.tsv"), "\t", first)
        if calls.posteriors is not None:
            self._add_posteriors(_posterior_table(calls))
        for name, (file, write) in _BY_BATCH.items():
            if name in self._formats:
                write(self._stream(file), tracts, first)
        codes = np.where(calls.best < 0, np.uint8(NO_CALL), calls.best.astype(np.uint8))
        self._spool.write(codes.reshape(-1, len(calls.windows)).T.tobytes())
        self._batch_sizes.append(2 * len(calls.samples))

    def _codes_in(self, window: int, windows: int) -> UIntArray:
        """Everybody's calls in one window."""
        blocks, offset = [], 0
        for size in self._batch_sizes:
            self._spool.seek(offset + window * size)
            blocks.append(self._spool.read(size))
            offset += windows * size
        return np.frombuffer(b"".join(blocks), np.uint8)

    def finish(
        self,
        last: Calls,
        samples: tuple[str, ...],
        contigs: Contigs,
        genotypes_in: Callable[[slice], Iterator[Genotypes]],
    ) -> None:
        """Write the formats that need `Everybody`. `last` is any batch's calls."""
        codes_in = partial(self._codes_in, windows=len(last.windows))
        populations = last.hierarchy.populations
        everybody = Everybody(last.windows, populations, samples, contigs, codes_in, genotypes_in)
        for name, (file, write) in _AT_THE_END.items():
            if name in self._formats:
                write(self._folder / file, everybody)
