"""A trained method: making one, calling people with it, and keeping it in a file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from laibench.core.calls import Calls
from laibench.core.errors import InputError, first_few
from laibench.core.genotypes import Genotypes, GenotypesOnDemand
from laibench.core.settings import plain_keys
from laibench.core.sites import Sites
from laibench.core.windows import Windows
from laibench.formats.archive import Archive, StoredSequence, write_archive
from laibench.methods.cleaning import cleaned
from laibench.methods.header import ModelHeader
from laibench.methods.imputation import completed
from laibench.methods.phasing.people import phased_against
from laibench.methods.pipeline import Pipeline
from laibench.methods.protocol import Layout, Trained, TrainingData
from laibench.methods.registry import is_at_hand, name_of
from laibench.methods.screening.profile import profile_panel
from laibench.methods.screening.screener import Screener, Screening
from laibench.methods.settings import MethodSettings, Stage

MODEL_FORMAT = 5
_KIND = "model"
_PARTS, _HEADER = range(2)


@dataclass(frozen=True)
class Model:
    """A trained method, as `train` and `load_model` return it and `infer` takes it.

    Attributes
    ----------
    header
        The method's name, settings, populations and windows, and the profile of its panel.
    parts
        The parameters of each chromosome. Those of a saved model stay on disk until used.
    """

    header: ModelHeader
    parts: Sequence[Trained]

    @cached_property
    def pipeline(self) -> Pipeline:
        """The method and its settings."""
        return Pipeline.of(self.header.method, self.header.settings, "the model")

    @cached_property
    def sites(self) -> Sites:
        """The sites that it was trained on."""
        return Sites.join([windows.sites for windows in self.header.windows])

    @cached_property
    def _screener(self) -> Screener:
        return Screener(self.header.profile, self.header.references)

    @property
    def foreign_shares(self) -> dict[str, float]:
        """The share of each reference's genome, by sites, that comes from a distant population.

        It is empty if the model was trained without `clean`.
        """
        if not (by_chromosome := self.header.foreign_shares):
            return {}
        shares = np.average(by_chromosome, axis=0, weights=np.diff(self.sites.bounds))
        return dict(zip(self.header.references, shares.tolist(), strict=True))

    def layout(self, chromosomes: Iterable[int]) -> Layout:
        """The windows and populations of these chromosomes, which are numbered from zero."""
        windows = Windows.join([self.header.windows[number] for number in chromosomes])
        return Layout(windows, self.header.hierarchy)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, which holds its people's names and genotypes.

        Parameters
        ----------
        path
            A new file, or an earlier model to replace.

        Raises
        ------
        InputError
            If `path` exists and is not a model.
        """
        check_target(Path(path))
        write_archive(Path(path), _KIND, MODEL_FORMAT, (self.parts, self.header))

    def with_settings(self, changes: Mapping[str, Any]) -> "Model":
        """The same model with another smoother.

        Raises
        ------
        InputError
            If a setting is unknown, or was fixed by training.
        """
        changes, old, header = plain_keys(changes), self.pipeline.settings, self.header
        pipeline = Pipeline.of(header.method, header.settings | changes, "--set")
        new, trained = pipeline.settings, old.through(Stage.TRAIN)
        fixed = [key for key, value in new.through(Stage.TRAIN).items() if value != trained[key]]
        if fixed or "preset" in changes:
            raise InputError(
                f"--set: {first_few(fixed or ['preset'])} is fixed when the model is trained. "
                "Give it to `laibench train`."
            )
        header = replace(header, settings=new.through(Stage.SMOOTH))
        if new.through(Stage.CALIBRATE) != old.through(Stage.CALIBRATE):
            held_out = (part.held_out for part in self.parts)
            calibration = pipeline.calibrate(
                header.windows, header.hierarchy, held_out, header.seed
            )
            header = replace(header, calibration=calibration)
        return Model(header, self.parts)

    def call(
        self, chromosomes: Sequence[int], query_on: Callable[[int], Genotypes]
    ) -> tuple[Calls, Screening]:
        """Check and call one batch of people, whose genotypes `query_on` gives by chromosome."""
        evidence, summaries, header = [], [], self.header
        for number in chromosomes:
            query, part = query_on(number), self.parts[number]
            evidence.append(self.pipeline.evidence(part, self._in_phase(query, part)))
            summaries.append(self._screener.summarise(query))
        screening, layout = self._screener.judge(query.samples, summaries), self.layout(chromosomes)
        calls = self.pipeline.smooth(layout, header.calibration, evidence, screening, header.seed)
        # A phase that was found here is not that of the user's file.
        return replace(calls, phased=calls.phased & query.phased), screening

    def _in_phase(self, query: Genotypes, part: Trained) -> Genotypes:
        if query.phased.all() or not self.pipeline.method.needs_phase:
            return query
        if part.phasing_references is None:
            raise InputError(
                "this model holds no haplotypes to phase against, and there are unphased genotypes "
                f"in {first_few(np.array(query.samples)[~query.phased])}. Train it again."
            )
        return phased_against(query, part.phasing_references)


def check_target(path: Path) -> None:
    """Make ready to write a model there. Only an earlier model may be replaced."""
    if path.exists():
        try:
            Archive(path, _KIND, MODEL_FORMAT)
        except InputError:
            raise InputError(
                f"{path}: this exists and is not a model. Choose another --out."
            ) from None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another --out.") from None


def _training(
    name: str,
    data: TrainingData,
    unlabelled: GenotypesOnDemand | None,
    settings: MethodSettings,
    seed: int,
    preflight: dict[str, Any],
) -> Iterator[Any]:
    """Yields the parts, lazily, and once they are consumed the header."""
    pipeline, panel = Pipeline.of(name, settings.through(Stage.SMOOTH)), data.panel
    count = len(panel.genotypes.sites.chromosomes)
    step = 1 if pipeline.method.trains_by_chromosome else count
    windows, held_out, foreign_shares = [], [], {}
    surveyed: dict[int, TrainingData] = {}

    def prepared(number: int) -> TrainingData:
        here = data.chromosome(number)
        if unlabelled is not None:
            here = replace(here, unlabelled=unlabelled.chromosome(number))
        if not pipeline.cleans:
            return here
        clean, foreign_shares[number] = cleaned(here.panel, seed)
        return replace(here, panel=clean)

    def completed_part(part: Trained, number: int) -> Trained:
        if not pipeline.method.needs_phase or part.phasing_references is not None:
            return part
        references = completed(panel.genotypes.chromosome(number))
        return replace(part, phasing_references=references.alt_bits)

    def parts() -> Iterator[Trained]:
        survey = {}
        if "survey" in pipeline.method.uses:
            kept = (surveyed.setdefault(number, prepared(number)) for number in range(count))
            survey = pipeline.survey(kept, seed)
        for first in range(0, count, step):
            numbers = range(first, first + step)
            portion = [surveyed.pop(n) if n in surveyed else prepared(n) for n in numbers]
            for part in pipeline.train(portion, survey, seed):
                windows.append(part.windows)
                held_out.append(part.held_out)
                yield completed_part(part, len(windows) - 1)

    yield parts()
    yield ModelHeader(
        name,
        settings.through(Stage.SMOOTH),
        seed,
        panel.hierarchy,
        tuple(windows),
        pipeline.calibrate(windows, panel.hierarchy, held_out, seed),
        panel.genotypes.samples,
        preflight,
        profile_panel(panel, unlabelled or data.unlabelled),
        tuple(foreign_shares.values()),
    )


def train_model(
    name: str,
    data: TrainingData,
    settings: MethodSettings,
    seed: int,
    preflight: dict[str, Any] | None = None,
    path: Path | None = None,
    unlabelled: GenotypesOnDemand | None = None,
) -> Model:
    """With a `path`, each chromosome goes to the file as it is trained and leaves memory.

    `unlabelled` takes the place of those in `data`, and is fetched a chromosome at a time.
    """
    training = _training(name, data, unlabelled, settings, seed, preflight or {})
    if path is None:
        parts = list(next(training))
        return Model(next(training), parts)
    write_archive(path, _KIND, MODEL_FORMAT, training)
    return load_model(path, name)


def load_model(path: str | PathLike[str], method: str | type | None = None) -> Model:
    """Open a saved model, of this release or an earlier one. No code in or named by the file runs.

    Parameters
    ----------
    path
        What `train` or `Model.save` wrote.
    method
        For a model of your own method: its class, or its `module:Class`. It is not needed if
        the method is installed under an entry point, or its module is already imported.

    Returns
    -------
    The model. Its file must stay in place while it is used.

    Raises
    ------
    InputError
        If the file is damaged or from a later release, or its method must be named.
    """
    archive = Archive(Path(path), _KIND, MODEL_FORMAT)
    header: ModelHeader = archive.load(_HEADER)
    if method is not None:
        header = replace(header, method=name_of(method))
    elif not is_at_hand(header.method):
        raise InputError(
            f"{path}: this model is of the method {header.method}, and a model file may not import "
            "code. If you trust that method, name it with --method."
        )
    places = [(archive, (_PARTS, number)) for number in range(len(header.windows))]
    parts: Sequence[Trained] = StoredSequence(places)
    if archive.version == MODEL_FORMAT:
        return Model(header, parts)
    # This imports the methods that it migrates.
    from laibench.methods.migration import migrated, with_foreign_shares

    header = with_foreign_shares(header, lambda *place: archive.load(_PARTS, *place))
    return Model(*migrated(archive.version, header, parts))
