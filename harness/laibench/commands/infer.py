"""`laibench infer`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from laibench.commands.options import as_names
from laibench.core.arrays import Array, slices
from laibench.core.calls import Calls
from laibench.core.errors import InputError, some, unknown
from laibench.core.genotypes import Genotypes, require_phase
from laibench.core.parallel import using_jobs
from laibench.core.progress import log, progress_bar
from laibench.core.simd import LANES
from laibench.core.tracts import Tracts
from laibench.formats.call_folder import FORMATS, CallFolder
from laibench.formats.folder import output_folder
from laibench.formats.tracts import read_tracts
from laibench.methods.model import Model, load_model
from laibench.panels.alignment import Alignment
from laibench.panels.cohorts import GenotypeSource, PathName, open_cohort
from laibench.panels.loading import counted

# A batch's evidence and posteriors are kept near this many values.
_VALUES_IN_A_BATCH = 2**27
_MOST_IN_A_BATCH = 512
_LEAST_CALLED = 0.1


@dataclass(frozen=True)
class Inference:
    """The calls, in memory or, if `folder` is set, read from it when asked for."""

    samples: tuple[str, ...]
    populations: tuple[str, ...]
    windows: pd.DataFrame
    folder: Path | None
    _batches: list[Calls]

    @cached_property
    def tracts(self) -> pd.DataFrame:
        if self.folder:
            frame = read_tracts(self.folder / "tracts.tsv").to_frame()
            return frame.assign(sample=frame["sample"].cat.set_categories(self.samples))
        return Tracts.join([calls.tracts() for calls in self._batches]).to_frame()

    @cached_property
    def proportions(self) -> pd.DataFrame:
        if self.folder:
            frame = pd.read_csv(self.folder / "proportions.tsv", sep="\t")
            return frame.assign(
                sample=np.repeat(self.samples, len(self.populations)),
                population=np.tile(self.populations, len(self.samples)),
            )
        return pd.concat([calls.proportions() for calls in self._batches], ignore_index=True)

    @cached_property
    def posteriors(self) -> Array:
        """Shape (people, 2, windows, populations)."""
        if self.folder:
            names = [f"P({name})" for name in self.populations]
            table = pd.read_parquet(self.folder / "posteriors.parquet", columns=names)
            return table.to_numpy().reshape(len(self.samples), 2, len(self.windows), -1)
        return np.concatenate([c.posteriors for c in self._batches if c.posteriors is not None])


def _preflight(model: Model, aligned: Alignment) -> dict[str, Any]:
    cohort, notes = aligned.cohort, [*model.header.preflight.get("notes", ())]
    if seen := sorted(set(cohort.samples) & set(model.header.references)):
        notes.append(
            f"{len(seen):,} of the people are also references of the model ({some(seen)}). Their "
            "calls lean toward their labels, and must not be used to measure accuracy."
        )
    if absent := [n for c, n in enumerate(model.sites.chromosomes) if c not in aligned.chromosomes]:
        notes.append(f"The query lacks chromosome {some(absent, 30)}, so there are no calls on it.")
    log.info("People: %s. Sites: %s.", f"{len(cohort.samples):,}", counted(aligned.counts))
    log.info("Sites dropped on reading: %s.", counted(cohort.dropped))
    for note in notes:
        log.warning("%s", note)
    return {
        "genotypes": cohort.where,
        "people": len(cohort.samples),
        "sites": aligned.counts,
        "sites_dropped": dict(cohort.dropped),
        "also_references": seen,
        "notes": notes,
    }


def _call_batches(model: Model, aligned: Alignment) -> Iterator[Calls]:
    count, windows = (
        len(model.header.hierarchy.populations),
        model.layout(aligned.chromosomes).windows,
    )
    size = _VALUES_IN_A_BATCH // (len(windows) * count * (8 + count // 2))
    batches = slices(
        len(aligned.cohort.samples), int(np.clip(size // LANES * LANES, LANES, _MOST_IN_A_BATCH))
    )
    with progress_bar("Calling", len(batches) * len(aligned.chromosomes)) as advance:
        for people in batches:
            missing = np.zeros(people.stop - people.start)

            def query_on(
                number: int, people: slice = people, missing: Array = missing
            ) -> Genotypes:
                advance()
                query = aligned.fetch(people, model.sites.span(number))
                missing += np.bitwise_count(query.missing_or_zeros()).reshape(len(query), -1).sum(1)
                return query

            calls = model.call(aligned.chromosomes, query_on)
            if (empty := missing > (1 - _LEAST_CALLED) * 2 * len(windows.sites)).any():
                raise InputError(
                    f"{aligned.cohort.where}: over {1 - _LEAST_CALLED:.0%} of the genotypes of "
                    f"{some(np.array(calls.samples)[empty])} are missing, so their calls would be "
                    "guesses. Remove them with `bcftools view -s`."
                )
            sites = calls.windows.sites.named_as(aligned.cohort.sites.chromosomes)
            yield replace(calls, windows=replace(calls.windows, sites=sites))


def _write(folder: CallFolder, model: Model, aligned: Alignment) -> None:
    with folder:
        for calls in _call_batches(model, aligned):
            folder.add(calls)
        names = calls.windows.sites.chromosomes
        in_model = model.sites.on_chromosomes(names)

        def genotypes_in(span: slice) -> Iterator[Genotypes]:
            """At the sites that the query has."""
            span = slice(int(in_model[span.start]), int(in_model[span.stop - 1]) + 1)
            if len(present := np.flatnonzero(aligned.source[span] >= 0)):
                found = aligned.fetch(None, span).take_sites(present)
                yield replace(found, sites=found.sites.named_as(aligned.cohort.sites.chromosomes))

        folder.finish(calls, aligned.cohort.samples, aligned.cohort.contigs, genotypes_in)


def infer(
    model: PathName | Model,
    *,
    query: GenotypeSource,
    settings: Mapping[str, Any] | None = None,
    format: str | Sequence[str] = "tracts",
    out: PathName | None = None,
    jobs: int | None = None,
) -> Inference:
    """Call ancestry. With `out`, people are streamed to files and memory stays flat."""
    formats = {name.casefold() for name in as_names(format)}
    if others := sorted(formats - set(FORMATS)):
        raise unknown("format", others[0], FORMATS)
    with using_jobs(jobs), ExitStack() as stack:
        inputs = [model, query]
        model = model if isinstance(model, Model) else load_model(Path(model))
        model = model.with_settings(settings) if settings else model
        draft = None
        if out is not None:
            draft = stack.enter_context(output_folder(Path(out), "infer", inputs))
        cohort = stack.enter_context(open_cohort(query, autosomes=model.sites.chromosomes))
        aligned = Alignment.of(cohort, model.sites)
        if model.method.needs_phase:
            require_phase(cohort.samples, cohort.phased, model.header.method, cohort.where)
        preflight, batches = _preflight(model, aligned), []
        if draft is None:
            batches = list(_call_batches(model, aligned))
        else:
            files = CallFolder(draft.path, formats, not cohort.phased.all())
            _write(files, model, aligned)
            header = model.header
            draft.manifest = {
                "method": header.method,
                "settings": header.settings,
                "preflight": preflight,
                "people_without_calls": files.without_calls,
            }
    windows = model.layout(aligned.chromosomes).windows
    chromosome, first_bp, last_bp = windows.extents()
    extents = {
        "chrom": np.array(windows.sites.named_as(cohort.sites.chromosomes).chromosomes)[chromosome],
        "first_bp": first_bp,
        "last_bp": last_bp,
    }
    folder = None if out is None else Path(out).absolute()
    return Inference(
        cohort.samples, model.header.hierarchy.populations, pd.DataFrame(extents), folder, batches
    )
