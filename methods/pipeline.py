"""The one path through a method's stages, which `train`, `infer` and studies all take."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from laibench.core.arrays import Arrays
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.hierarchy import Hierarchy
from laibench.core.sex import doubled_x
from laibench.core.windows import Windows
from laibench.methods.protocol import Layout, Method, Trained, TrainingData, join_windows
from laibench.methods.registry import python_method
from laibench.methods.screening.screener import Screening
from laibench.methods.settings import HmmSettings, MethodSettings, Stage
from laibench.methods.single_x import with_single_x

# A survey costs the same on any genome that is longer than this.
_SURVEYED_CM, _SURVEYED_SITES = 300, 8000


def blind_names(prefix: str, count: int) -> tuple[str, ...]:
    """Names that say nothing. Simulated people's own names tell their ancestry."""
    return tuple(f"{prefix}{number:07d}" for number in range(count))


def blinded(genotypes: Genotypes, prefix: str) -> Genotypes:
    """The same people under `blind_names`."""
    return replace(genotypes, samples=blind_names(prefix, len(genotypes)))


@dataclass(frozen=True)
class Pipeline:
    """A method with its settings. A stage sees later stages' settings only at their defaults.

    The method knows nothing of sex: it sees a man's X as two equal haplotypes.
    """

    method: Method[Any]
    settings: MethodSettings

    @classmethod
    def of(cls, name: str, settings: Mapping[str, Any], where: str = "the settings") -> Self:
        """From a method's name and a table. `where` opens any error message."""
        method = python_method(name)
        return cls(method, method.settings_type.parse(settings, where))

    def _settings_at(self, stage: Stage) -> MethodSettings:
        return type(self.settings)(**self.settings.through(stage))

    @property
    def cleans(self) -> bool:
        """Whether each chromosome of the panel is to be `cleaned` before the stages below."""
        return isinstance(self.settings, HmmSettings) and self.settings.clean

    def survey(self, chromosomes: Iterable[TrainingData], seed: int) -> Arrays:
        """The method's survey. It takes as few of the `chromosomes` as it needs."""
        taken, cm, count = [], 0.0, 0
        for data in chromosomes:
            taken.append(data.with_doubled_x())
            sites = data.panel.genotypes.sites
            cm, count = cm + sites.lengths_cm[0], count + len(sites)
            if cm >= _SURVEYED_CM and count >= _SURVEYED_SITES:
                break
        return self.method.survey(TrainingData.join(taken), self._settings_at(Stage.TRAIN), seed)

    def train(
        self, chromosomes: Sequence[TrainingData], survey: Arrays, seed: int
    ) -> list[Trained]:
        """One part for each of the chromosomes."""
        data = replace(TrainingData.join(chromosomes).with_doubled_x(), survey=survey)
        return list(self.method.train(data, self._settings_at(Stage.TRAIN), seed))

    def calibrate(
        self,
        windows: Sequence[Windows],
        hierarchy: Hierarchy,
        held_out: Iterable[Arrays],
        seed: int,
    ) -> Arrays:
        """The genome-wide parameters, from every chromosome's windows and held-out evidence."""
        layout, settings = (
            Layout(Windows.join(windows), hierarchy),
            self._settings_at(Stage.CALIBRATE),
        )
        return self.method.calibrate(layout, join_windows(held_out), settings, seed)

    def evidence(self, trained: Trained, query: Genotypes) -> Arrays:
        """A batch's evidence on one chromosome."""
        return self.method.evidence(
            trained, blinded(doubled_x(query), "query"), self._settings_at(Stage.TRAIN)
        )

    def smooth(
        self,
        layout: Layout,
        calibration: Arrays,
        evidence: Iterable[Arrays],
        screening: Screening,
        seed: int,
    ) -> Calls:
        """A batch's calls, from each chromosome's evidence, with what its check found applied."""
        names, joined = blind_names("query", len(screening.samples)), join_windows(evidence)
        calls = self.method.smooth(layout, calibration, joined, names, self.settings, seed)
        calls = with_single_x(calls, screening.male)
        return screening.apply_to(replace(calls, samples=screening.samples))
