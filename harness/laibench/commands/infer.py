"""`laibench infer`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from laibench.core.arrays import Arrays, FloatArray, slices
from laibench.core.calls import Calls
from laibench.core.deferred import pd
from laibench.core.errors import InputError, check_known, counted, first_few
from laibench.core.genotypes import Genotypes
from laibench.core.sex import sex_names
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows
from laibench.evaluate.cohort.bred import BredAccuracy
from laibench.evaluate.cohort.summary import DATE_COLUMNS, CohortSummary
from laibench.formats.call_folder import FORMATS, CallFolder
from laibench.formats.folder import output_folder
from laibench.formats.table_writer import write_for_spreadsheet
from laibench.formats.tracts import read_tracts
from laibench.methods.model import Model, load_model
from laibench.methods.phasing.people import phasing_notes
from laibench.methods.screening.flags import (
    MEANINGS,
    NO_DATA,
    REFERENCE,
    REFERENCE_CHILD,
    REFERENCE_KIN,
    SEX_CONFLICT,
)
from laibench.methods.screening.screener import Screening, refuse_faulty
from laibench.methods.simd import LANES
from laibench.panels.alignment import Alignment
from laibench.panels.cohorts import GenotypeSource, PathName, as_names, open_cohort
from laibench.runtime.parallel import using_jobs
from laibench.runtime.progress import log, progress_bar

# A batch's evidence and posteriors are kept near this many values.
_VALUES_IN_A_BATCH = 2**27
_MOST_IN_A_BATCH = 512
# Real cohorts hold a few undeclared relatives. More than this share were bred from the references.
_USUAL_KIN_SHARE = 0.1


@dataclass(frozen=True)
class Inference:
    """The calls, in memory or, if `folder` is set, read from it when asked for.

    Attributes
    ----------
    samples, populations
        In the order of the posteriors' axes.
    cohort
        The content of cohort.json: the mean proportions, and the date or why there is none.
    folder
        Where the calls were written, if they were.
    """

    samples: tuple[str, ...]
    populations: tuple[str, ...]
    cohort: dict[str, Any]
    folder: Path | None
    _windows: Arrays
    _people: Arrays
    _batches: list[Calls]

    @cached_property
    def windows(self) -> "pd.DataFrame":
        """Each window's chrom, first_bp and last_bp."""
        return pd.DataFrame(self._windows)

    @cached_property
    def people(self) -> "pd.DataFrame":
        """The rows of people.tsv: each person's fit, flags and date of admixture."""
        return pd.DataFrame(self._people)

    @cached_property
    def tracts(self) -> "pd.DataFrame":
        """Columns sample, haplotype, chrom, first_bp, last_bp and population."""
        if self.folder:
            frame = read_tracts(self.folder / "tracts.tsv").to_frame()
            return frame.assign(sample=frame["sample"].cat.set_categories(self.samples))
        return Tracts.join([calls.tracts() for calls in self._batches]).to_frame()

    @cached_property
    def proportions(self) -> "pd.DataFrame":
        """Columns sample, population and proportion, and low and high if there are intervals.

        With X, proportion_autosomes and proportion_x give the two parts alone.
        """
        if self.folder:
            frame = pd.read_csv(self.folder / "proportions.tsv", sep="\t")
            return frame.assign(
                sample=np.repeat(self.samples, len(self.populations)),
                population=np.tile(self.populations, len(self.samples)),
            )
        return pd.concat([calls.proportions() for calls in self._batches], ignore_index=True)

    @cached_property
    def posteriors(self) -> FloatArray | None:
        """Shape (people, 2, windows, populations), or None for a method that gives none."""
        if self.folder and (self.folder / "posteriors.parquet").exists():
            names = [f"P({name})" for name in self.populations]
            table = pd.read_parquet(self.folder / "posteriors.parquet", columns=names)
            return table.to_numpy().reshape(len(self.samples), 2, len(self.windows), -1)
        parts = [calls.posteriors for calls in self._batches if calls.posteriors is not None]
        return np.concatenate(parts) if parts else None


def _preflight(model: Model, aligned: Alignment) -> dict[str, Any]:
    cohort, notes = aligned.cohort, [*model.header.preflight.get("notes", ())]
    shared = set(aligned.chromosomes)
    if absent := [name for c, name in enumerate(model.sites.chromosomes) if c not in shared]:
        notes.append(
            f"The query lacks chromosome {first_few(absent, 30)}, so there are no calls on it."
        )
    if model.header.profile is None:
        notes.append("This model holds no genotypes to check people against. Train it again.")
    if model.pipeline.method.needs_phase:
        notes += phasing_notes(aligned.phased, "people", "the model's references, each alone")
    log.info("People: %s. Sites: %s.", f"{len(cohort.samples):,}", counted(aligned.counts))
    log.info("Sites dropped on reading: %s.", counted(cohort.dropped))
    for note in notes:
        log.warning("%s", note)
    return {
        "genotypes": cohort.where,
        "people": len(cohort.samples),
        "sites": aligned.counts,
        "sites_dropped": dict(cohort.dropped),
        "notes": notes,
    }


def _note_flags(screenings: list[Screening], preflight: dict[str, Any]) -> list[str]:
    """Sentences on who was flagged and why. `preflight` gains whose calls must not be scored."""
    flagged: dict[str, list[str]] = {}
    for screening in screenings:
        for sample, flags in zip(screening.samples, screening.flags, strict=True):
            for flag in flags:
                flagged.setdefault(flag, []).append(sample)
    notes = [
        f"{len(samples):,} of the people {MEANINGS[flag]}: {first_few(samples)}."
        for flag, samples in flagged.items()
    ]
    for note in notes:
        log.warning("%s", note)
    leaked, kin = (
        flagged.get(REFERENCE, []) + flagged.get(REFERENCE_CHILD, []),
        flagged.get(REFERENCE_KIN, []),
    )
    many_kin = len(kin) > _USUAL_KIN_SHARE * sum(len(each.samples) for each in screenings)
    preflight["also_references"] = sorted(leaked + kin if many_kin else leaked)
    return notes


def _people(screenings: list[Screening], aligned: Alignment, summary: CohortSummary) -> Arrays:
    """The columns of people.tsv."""
    batches = [each.columns() for each in screenings]
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    if aligned.sexes:
        columns["sex"] = np.array(sex_names(aligned.sexes.sex))
    return columns | dict(zip(DATE_COLUMNS, summary.dates.T, strict=True))


def _called_windows(model: Model, aligned: Alignment) -> Windows:
    """With the chromosomes named as in the query."""
    windows = model.layout(aligned.chromosomes).windows.cut_by_ploidy()
    return replace(windows, sites=windows.sites.named_as(aligned.cohort.sites.chromosomes))


def _call_batches(model: Model, aligned: Alignment, screenings: list[Screening]) -> Iterator[Calls]:
    """Each batch's calls. What its check found is added to `screenings`."""
    count, windows = len(model.header.hierarchy.populations), _called_windows(model, aligned)
    size = _VALUES_IN_A_BATCH // (len(windows) * count * (8 + count // 2))
    batches = slices(
        len(aligned.cohort.samples), int(np.clip(size // LANES * LANES, LANES, _MOST_IN_A_BATCH))
    )
    with progress_bar("Calling", len(batches) * len(aligned.chromosomes)) as advance:
        for people in batches:

            def query_on(number: int, people: slice = people) -> Genotypes:
                advance()
                return aligned.fetch(people, model.sites.span(number))

            calls, screening = model.call(aligned.chromosomes, query_on)
            if aligned.sexes:
                screening = screening.flagged(SEX_CONFLICT, aligned.sexes.conflict[people])
            screenings.append(replace(screening, gaps=screening.gaps[:0].copy()))
            # A faulty file is refused early, and the whole is judged again at the end.
            if people in (batches[0], batches[-1]):
                refuse_faulty(screenings, aligned.cohort.where)
            yield replace(calls, windows=windows)
    if all(each.has(NO_DATA).all() for each in screenings):
        raise InputError(
            f"{aligned.cohort.where}: nearly all of everybody's genotypes are missing at the "
            "model's sites, so any call would be a guess. Check how the file was made."
        )


def _write(folder: CallFolder, model: Model, aligned: Alignment, batches: Iterator[Calls]) -> None:
    with folder:
        for calls in batches:
            folder.add(calls)
        in_model = model.sites.on_chromosomes(calls.windows.sites.chromosomes)
        named = model.sites.named_as(aligned.cohort.sites.chromosomes)

        def genotypes_in(span: slice) -> Iterator[Genotypes]:
            """At the sites that the query has."""
            span = slice(int(in_model[span.start]), int(in_model[span.stop - 1]) + 1)
            if len(present := np.flatnonzero(aligned.source[span] >= 0)):
                found = aligned.fetch(None, span).take_sites(present)
                yield replace(found, sites=named.take(span.start + present))

        folder.finish(calls, aligned.cohort.samples, aligned.cohort.contigs, genotypes_in)


def _write_report(
    folder: Path, model: Model, summary: CohortSummary, preflight: dict[str, Any], flags: list[str]
) -> None:
    # Matplotlib is slow to import, and only the report needs it.
    from laibench.evaluate.cohort.report import Background, write_cohort_report

    header, sites = model.header, summary.windows.sites
    provenance = [
        f"Genotypes: {len(summary.samples):,} people. Sites: {counted(preflight['sites'])}.",
        f"Chromosomes: {first_few(sites.chromosomes, 30)}; {sites.lengths_cm.sum():,.0f} cM.",
        f"Model: {header.method}, from {len(header.references):,} references of "
        f"{len(header.hierarchy.populations)} populations. manifest.json has its settings.",
        f"Written by laibench {version('laibench')}.",
    ]
    write_cohort_report(folder, summary, Background(flags, preflight["notes"], provenance))


def infer(
    model: PathName | Model,
    *,
    query: GenotypeSource,
    settings: Mapping[str, Any] | None = None,
    format: str | Sequence[str] = "tracts",
    out: PathName | None = None,
    report: bool = True,
    method: str | type | None = None,
    jobs: int | None = None,
) -> Inference:
    """Check a cohort against a model, and call its local ancestry.

    Parameters
    ----------
    model
        A model, or the path of a saved one.
    query
        Genotype files, `Genotypes` or a tree sequence. They are matched to the model's sites by
        position and alleles. Unphased people are phased if the method needs it.
    settings
        Changes to the settings that come after training, such as `threshold`.
    format
        Further files to write to `out`: any of `dosage`, `rfmix`, `flare` and `bed`.
    out
        A folder for the calls. People are then streamed to it, and memory stays flat.
    report
        Whether to write report.html to `out`.
    method
        As for `load_model`.
    jobs
        The cores to use. The default is all. Results do not depend on it.

    Returns
    -------
    The tracts, proportions and posteriors, each person's fit and flags, and the dates.

    Raises
    ------
    InputError
        If the query shares too few sites, or seems filled with REF or inverted.
    """
    formats = {name.casefold() for name in as_names(format)}
    check_known("format", formats, FORMATS)
    with using_jobs(jobs), ExitStack() as stack:
        inputs = [model, query]
        model = model if isinstance(model, Model) else load_model(model, method)
        model = model.with_settings(settings) if settings else model
        draft = None
        if out is not None:
            draft = stack.enter_context(output_folder(Path(out), "infer", inputs))
        cohort = stack.enter_context(open_cohort(query, autosomes=model.sites.chromosomes))
        aligned = Alignment.of(cohort, model.sites, model.header.method)
        preflight, screenings, batches = _preflight(model, aligned), list[Screening](), []
        summary = CohortSummary(len(cohort.samples), BredAccuracy.of(model.header.calibration))
        called = summary.gathering(_call_batches(model, aligned, screenings))
        if draft is None:
            batches = list(called)
        else:
            files = CallFolder(draft.path, formats, not aligned.phased.all())
            _write(files, model, aligned, called)
        flags = _note_flags(screenings, preflight)
        people, whole = _people(screenings, aligned, summary), summary.as_dict()
        if draft is not None:
            write_for_spreadsheet(people, draft.path / "people.tsv", "\t")
            text = json.dumps(whole, indent=1, ensure_ascii=False)
            (draft.path / "cohort.json").write_text(text + "\n", "utf-8")
            if report:
                _write_report(draft.path, model, summary, preflight, flags)
            header = model.header
            draft.manifest = {
                "method": header.method,
                "settings": header.settings,
                "populations": header.hierarchy.populations,
                "regions": header.hierarchy.parents,
                "preflight": preflight | {"notes": preflight["notes"] + flags},
                "people_without_calls": files.without_calls,
            }
    windows = summary.windows
    chromosome, first_bp, last_bp = windows.extents()
    extents = {
        "chrom": np.array(windows.sites.chromosomes)[chromosome],
        "first_bp": first_bp,
        "last_bp": last_bp,
    }
    folder = None if out is None else Path(out).absolute()
    populations = model.header.hierarchy.populations
    return Inference(cohort.samples, populations, whole, folder, extents, people, batches)
