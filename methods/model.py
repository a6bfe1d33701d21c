"""A trained method: making one, calling people with it, and keeping it in a file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from laibench.core.calls import Calls
from laibench.core.errors import InputError, some
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.settings import plain_keys
from laibench.core.sites import Sites
from laibench.core.windows import Windows
from laibench.formats.archive import Archive, StoredSequence, write_archive
from laibench.methods.folds import FOLDS
from laibench.methods.header import ModelHeader
from laibench.methods.migration import migrated
from laibench.methods.protocol import Layout, Method, Trained, TrainingData, join_windows
from laibench.methods.registry import built_in_method
from laibench.methods.screening.profile import profile_panel
from laibench.methods.screening.screener import Screener, Screening
from laibench.methods.settings import MethodSettings, Stage

MODEL_FORMAT = 3
_KIND = "model"
_PARTS, _HEADER = range(2)


@dataclass(frozen=True)
class Model:
    """`parts` has one entry a chromosome."""

    header: ModelHeader
    parts: Sequence[Trained]

    @cached_property
    def method(self) -> Method[Any]:
        return built_in_method(self.header.method)

    @cached_property
    def settings(self) -> MethodSettings:
        settings: MethodSettings = self.method.settings_type.parse(
            self.header.settings, "the model"
        )
        return settings

    @cached_property
    def sites(self) -> Sites:
        return Sites.join([windows.sites for windows in self.header.windows])

    @cached_property
    def _screener(self) -> Screener:
        return Screener(self.header.profile, self.header.references)

    def layout(self, chromosomes: Iterable[int]) -> Layout:
        windows = Windows.join([self.header.windows[number] for number in chromosomes])
        return Layout(windows, self.header.hierarchy)

    def with_settings(self, changes: Mapping[str, Any]) -> "Model":
        """The same model with another smoother."""
        changes = plain_keys(changes)
        new = self.method.settings_type.parse(self.header.settings | changes, "--set")
        trained = self.settings.through(Stage.TRAIN)
        fixed = [key for key, value in new.through(Stage.TRAIN).items() if value != trained[key]]
        if fixed or "preset" in changes:
            raise InputError(
                f"--set: {some(fixed or ['preset'])} is fixed when the model is trained. "
                "Give it to `laibench train`."
            )
        values = new.through(Stage.SMOOTH)
        header = replace(self.header, settings=values)
        if new.through(Stage.CALIBRATE) != self.settings.through(Stage.CALIBRATE):
            held_out = join_windows(part.held_out for part in self.parts)
            layout = self.layout(range(len(self.parts)))
            calibration = self.method.calibrate(layout, held_out, new, header.seed)
            header = replace(header, calibration=calibration)
        return Model(header, self.parts)

    def call(
        self, chromosomes: Sequence[int], query_on: Callable[[int], Genotypes]
    ) -> tuple[Calls, Screening]:
        """Check and call one batch of people, whose genotypes `query_on` gives by chromosome."""
        evidence, sightings = [], []
        for number in chromosomes:
            query = query_on(number)
            evidence.append(self.method.evidence(self.parts[number], query, self.settings))
            sightings.append(self._screener.sight(query))
        screening = self._screener.judge(query.samples, sightings)
        calls = self.method.smooth(
            self.layout(chromosomes),
            self.header.calibration,
            join_windows(evidence),
            query.samples,
            self.settings,
            self.header.seed,
        )
        return screening.mark(calls), screening


def check_trainable(panel: Panel) -> None:
    small = [
        f"{n} ({size})"
        for n, size in zip(panel.populations, panel.sizes, strict=True)
        if size < FOLDS
    ]
    if small:
        raise InputError(
            f"a population needs at least {FOLDS} people to be cross-validated, and these have "
            f"fewer: {some(small, 20)}. Leave them out with --exclude, or --merge them."
        )


def _training(
    name: str, data: TrainingData, settings: MethodSettings, seed: int, preflight: dict[str, Any]
) -> Iterator[Any]:
    """Yields the parts, lazily, and once they are consumed the header."""
    method = built_in_method(name)
    count = len(data.panel.genotypes.sites.chromosomes)
    portions = map(data.chromosome, range(count)) if method.trains_by_chromosome else [data]
    windows, held_out = [], []

    def parts() -> Iterator[Trained]:
        for portion in portions:
            for part in method.train(portion, settings, seed):
                windows.append(part.windows)
                held_out.append(part.held_out)
                yield part

    yield parts()
    layout = Layout(Windows.join(windows), data.panel.hierarchy)
    yield ModelHeader(
        name.casefold(),
        settings.through(Stage.SMOOTH),
        seed,
        layout.hierarchy,
        tuple(windows),
        method.calibrate(layout, join_windows(held_out), settings, seed),
        data.panel.genotypes.samples,
        preflight,
        profile_panel(data.panel, data.unlabelled),
    )


def train_model(
    name: str,
    data: TrainingData,
    settings: MethodSettings,
    seed: int,
    preflight: dict[str, Any] | None = None,
    path: Path | None = None,
) -> Model:
    """With a `path`, each chromosome goes to the file as it is trained and leaves memory."""
    check_trainable(data.panel)
    training = _training(name, data, settings, seed, preflight or {})
    if path is None:
        parts = list(next(training))
        return Model(next(training), parts)
    write_archive(path, _KIND, MODEL_FORMAT, training)
    return load_model(path)


def load_model(path: Path) -> Model:
    archive = Archive(path, _KIND, MODEL_FORMAT)
    header: ModelHeader = archive.load(_HEADER)
    places = [(archive, (_PARTS, number)) for number in range(len(header.windows))]
    return Model(*migrated(header, StoredSequence(places)))
