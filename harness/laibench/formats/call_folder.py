"""The files that `infer` writes, a batch of people at a time."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laibench.core.arrays import Array, slices
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.formats.flare import write_flare
from laibench.formats.msp import write_msp
from laibench.formats.table import write_for_spreadsheet
from laibench.formats.tracts import write_bed, write_tracts

FORMATS = ("tracts", "rfmix", "flare", "bed")
_CALLS_AT_ONCE = 2**22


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
    """`mark_phase` says that some of the people to come are not phased."""

    def __init__(self, folder: Path, extra_format: str, mark_phase: bool) -> None:
        super().__init__()
        self._folder, self._format, self._mark_phase = folder, extra_format, mark_phase
        self._streams: dict[str, TextIO] = {}
        self._posteriors: pq.ParquetWriter | None = None
        # RFMix's and FLARE's rows run across everybody, so the best calls wait here by window.
        self._spool = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._batch_sizes: list[int] = []

    def _stream(self, name: str) -> TextIO:
        if name not in self._streams:
            stream = (self._folder / name).open("w", encoding="utf-8", newline="")
            self._streams[name] = self.enter_context(stream)
        return self._streams[name]

    def add(self, calls: Calls) -> None:
        first, tracts = not self._batch_sizes, calls.tracts()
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
        table = _posterior_table(calls)
        if self._posteriors is None:
            path, encoded = self._folder / "posteriors.parquet", table.column_names[:6]
            self._posteriors = self.enter_context(
                pq.ParquetWriter(path, table.schema, use_dictionary=encoded)
            )
        self._posteriors.write_table(table)
        if self._format == "bed":
            write_bed(self._stream("calls.bed"), tracts, first)
        self._spool.write(calls.best.reshape(-1, len(calls.windows)).T.astype(np.uint8).tobytes())
        self._batch_sizes.append(2 * len(calls.samples))

    def _calls_by_window(self, windows: int) -> Iterator[Array]:
        for some in slices(windows, _CALLS_AT_ONCE // sum(self._batch_sizes) + 1):
            blocks, offset = [], 0
            for size in self._batch_sizes:
                self._spool.seek(offset + some.start * size)
                content = self._spool.read((some.stop - some.start) * size)
                blocks.append(np.frombuffer(content, np.uint8).reshape(-1, size))
                offset += windows * size
            yield from np.hstack(blocks)

    def finish(
        self,
        last: Calls,
        samples: tuple[str, ...],
        genotypes_in: Callable[[slice], Iterator[Genotypes]],
    ) -> None:
        """Write the format that needs everybody. `genotypes_in` gives the query within a window."""
        windows, populations = last.windows, last.hierarchy.populations
        by_window = self._calls_by_window(len(windows))
        if self._format == "rfmix":
            write_msp(self._folder / "calls.msp.tsv", windows, samples, populations, by_window)
        elif self._format == "flare":
            blocks = (
                (genotypes, calls)
                for span, calls in zip(windows.spans, by_window, strict=True)
                for genotypes in genotypes_in(span)
            )
            path = self._folder / "calls.anc.vcf.gz"
            write_flare(path, windows.sites.chromosomes, samples, populations, blocks)
