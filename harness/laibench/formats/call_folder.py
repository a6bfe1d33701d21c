"""The files that `infer` writes, a batch of people at a time."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laibench.core.arrays import Array, IntArray, UIntArray
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.sites import Contigs
from laibench.core.windows import Windows
from laibench.formats.codes import NO_CALL
from laibench.formats.dosage import dosage_file, write_dosage
from laibench.formats.fb import write_fb
from laibench.formats.flare import write_flare
from laibench.formats.msp import write_msp, write_q
from laibench.formats.posterior_table import POSTERIOR_TABLE
from laibench.formats.spool import Spool, in_steps
from laibench.formats.table_writer import write_for_spreadsheet
from laibench.formats.tracts import write_bed, write_tracts


class Everybody(NamedTuple):
    """The calls of all batches, for a format whose rows run across people.

    contigs: the extent of the query's records, in its order.
    codes: the calls, with a row a window and a column a haplotype.
    posteriors: the same, with a row for each window and population. A method that has none is
        taken to be certain, and `has_posteriors` is false.
    genotypes_in: gives the query within a span of sites.
    """

    windows: Windows
    populations: tuple[str, ...]
    samples: tuple[str, ...]
    contigs: Contigs
    codes: Spool
    posteriors: Spool
    has_posteriors: bool
    genotypes_in: Callable[[slice], Iterator[Genotypes]]

    def codes_in(self, window: int) -> UIntArray:
        return self.codes.rows(window).ravel()

    def posteriors_in(self, window: int) -> UIntArray:
        return self.posteriors.rows(window * len(self.populations), len(self.populations))

    def of_population(self, code: int) -> Iterator[tuple[UIntArray, UIntArray]]:
        for window in range(len(self.windows)):
            posteriors = self.posteriors.rows(window * len(self.populations) + code)
            yield self.codes_in(window), posteriors.ravel()


def _write_rfmix(folder: Path, calls: Everybody) -> None:
    layout = calls.windows, calls.contigs, calls.samples, calls.populations
    write_msp(folder / "calls.msp.tsv", *layout, calls.codes_in)
    if calls.has_posteriors:
        write_fb(folder / "calls.fb.tsv", *layout, calls.posteriors_in)


def _write_flare(folder: Path, calls: Everybody) -> None:
    blocks = (
        (genotypes, calls.codes_in(window))
        for window, span in enumerate(calls.windows.spans)
        for genotypes in calls.genotypes_in(span)
    )
    path, chromosomes = folder / "calls.anc.vcf.gz", calls.windows.sites.chromosomes
    write_flare(path, chromosomes, calls.samples, calls.populations, blocks)


def _write_dosages(folder: Path, calls: Everybody) -> None:
    for code, population in enumerate(calls.populations):
        path = folder / dosage_file(population)
        write_dosage(path, calls.windows, calls.samples, code, calls.of_population(code))


def _write_bed(stream: TextIO, calls: Calls, header: bool) -> None:
    write_bed(stream, calls.tracts(), header)


# An output format has a writer that is called for each batch, one for the end, or both.
_BY_BATCH = {"rfmix": ("calls.rfmix.Q", write_q), "bed": ("calls.bed", _write_bed)}
_AT_THE_END = {"rfmix": _write_rfmix, "flare": _write_flare, "dosage": _write_dosages}
_NEED_POSTERIORS = frozenset({"rfmix", "dosage"})
FORMATS = ("tracts", *_AT_THE_END | _BY_BATCH)


def _posterior_rows(calls: Calls) -> UIntArray:
    """As in `Everybody`. Where there is no call, they are zero."""
    certain = calls.best[..., None] == np.arange(len(calls.hierarchy.populations))
    steps = in_steps(certain.astype(np.float32) if calls.posteriors is None else calls.posteriors)
    steps[calls.best < 0] = 0
    return steps.reshape(2 * len(calls.samples), -1).T


def _arrow(values: Array) -> pa.Array:
    """`pa.array` would import pandas."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def _arrow_names(numbers: IntArray, names: Sequence[str]) -> pa.DictionaryArray:
    encoded = [name.encode() for name in names]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    dictionary = pa.StringArray.from_buffers(len(names), *buffers)
    return pa.DictionaryArray.from_arrays(_arrow(numbers.astype(np.int32)), dictionary)


def _posterior_table(calls: Calls) -> pa.Table:
    assert calls.posteriors is not None
    people, _, windows, count = calls.posteriors.shape
    haplotype = np.tile(np.repeat(np.arange(2, dtype=np.int8), windows), people)
    swapped = np.repeat(calls.swapped() & calls.phased[:, None], 2, axis=0).ravel()
    chromosome, first_bp, last_bp = (
        np.tile(column, 2 * people) for column in calls.windows.extents()
    )
    columns = {
        "sample": _arrow_names(np.arange(people).repeat(2 * windows), calls.samples),
        "haplotype": _arrow(haplotype),
        "corrected_haplotype": _arrow(haplotype ^ swapped),
        "chrom": _arrow_names(chromosome, calls.windows.sites.chromosomes),
        "first_bp": _arrow(first_bp),
        "last_bp": _arrow(last_bp),
    }
    by_population = zip(
        calls.hierarchy.populations, calls.posteriors.reshape(-1, count).T, strict=True
    )
    columns |= {f"P({name})": _arrow(values) for name, values in by_population}
    return pa.Table.from_arrays([*columns.values()], [*columns])


class CallFolder(ExitStack):
    """`mark_phase` says that some of the people to come are not phased.

    `without_calls` collects the people who have no tracts, and so no rows in a tracts file.
    """

    def __init__(self, folder: Path, formats: Collection[str], mark_phase: bool) -> None:
        super().__init__()
        self._folder, self._formats, self._mark_phase = folder, formats, mark_phase
        self._streams: dict[str, TextIO] = {}
        self._posteriors: pq.ParquetWriter | None = None
        self._spooled_codes = self._spool(np.uint8)
        self._spooled_posteriors = self._spool(np.uint16)
        self.without_calls: list[str] = []

    def _spool(self, dtype: type[np.integer]) -> Spool:
        # Beside the output, since the system's temporary folder may be held in memory.
        return Spool(self.enter_context(tempfile.TemporaryFile(dir=self._folder)), dtype)

    def _stream(self, name: str) -> TextIO:
        if name not in self._streams:
            stream = (self._folder / name).open("w", encoding="utf-8", newline="")
            self._streams[name] = self.enter_context(stream)
        return self._streams[name]

    def _add_posteriors(self, table: pa.Table) -> None:
        if self._posteriors is None:
            path, encoded = self._folder / POSTERIOR_TABLE, table.column_names[:6]
            writer = pq.ParquetWriter(path, table.schema, use_dictionary=encoded)
            self._posteriors = self.enter_context(writer)
        self._posteriors.write_table(table)

    def add(self, calls: Calls) -> None:
        first, tracts = not self._streams, calls.tracts()
        self.without_calls += np.delete(calls.samples, np.unique(tracts.person)).tolist()
        self._mark_phase |= not calls.phased.all()
        write_tracts(self._stream("tracts.tsv"), tracts, first, self._mark_phase)
        write_tracts(
            self._stream("hierarchy_tracts.tsv"), calls.assigned_tracts(), first, self._mark_phase
        )
        corrected = calls.phase_corrected_tracts()
        write_tracts(self._stream("phase_corrected_tracts.tsv"), corrected, first, self._mark_phase)
        write_for_spreadsheet(
            calls.proportion_columns, self._stream("proportions.tsv"), "\t", first
        )
        if calls.posteriors is not None:
            self._add_posteriors(_posterior_table(calls))
        for name, (file, write) in _BY_BATCH.items():
            if name in self._formats:
                write(self._stream(file), calls, first)
        if _AT_THE_END.keys() & self._formats:
            codes = np.where(calls.best < 0, np.uint8(NO_CALL), calls.best.astype(np.uint8))
            self._spooled_codes.add_columns(codes.reshape(-1, len(calls.windows)).T)
        if _NEED_POSTERIORS.intersection(self._formats):
            self._spooled_posteriors.add_columns(_posterior_rows(calls))

    def finish(
        self,
        last: Calls,
        samples: tuple[str, ...],
        contigs: Contigs,
        genotypes_in: Callable[[slice], Iterator[Genotypes]],
    ) -> None:
        """Write the formats that need `Everybody`. `last` is any batch's calls."""
        everybody = Everybody(
            last.windows,
            last.hierarchy.populations,
            samples,
            contigs,
            self._spooled_codes,
            self._spooled_posteriors,
            last.posteriors is not None,
            genotypes_in,
        )
        for name, write in _AT_THE_END.items():
            if name in self._formats:
                write(self._folder, everybody)
