"""What a method is: train, calibrate, evidence, smooth.

Every array of evidence, and every held-out array, has people on its first axis and windows on its
second, so that the harness can cut work by batch and join it across chromosomes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from laibench.core.arrays import Arrays, UIntArray
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.hierarchy import Hierarchy
from laibench.core.panel import Panel
from laibench.core.records import record, stored_as
from laibench.core.sex import diploid_panel, doubled_x
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows
from laibench.methods.settings import MethodSettings

S = TypeVar("S", bound=MethodSettings)


@record
class TrainingData:
    """All that a method may learn from. The cohorts share the panel's sites.

    unlabelled: phased people of unknown ancestry.
    admixed: people like those who will be queried, also of unknown ancestry.
    partly_labelled: further references, with the tracts in which their ancestry is known.
    survey: what the method's own `survey` returned.
    """

    panel: Panel
    unlabelled: Genotypes | None = None
    admixed: Genotypes | None = None
    partly_labelled: tuple[Genotypes, Tracts] | None = None
    survey: Arrays = field(default_factory=dict)

    def chromosome(self, number: int) -> "TrainingData":
        partly = self.partly_labelled
        return TrainingData(
            self.panel.chromosome(number),
            self.unlabelled and self.unlabelled.chromosome(number),
            self.admixed and self.admixed.chromosome(number),
            partly and (partly[0].chromosome(number), partly[1]),
            self.survey,
        )

    @classmethod
    def join(cls, chromosomes: Sequence["TrainingData"]) -> "TrainingData":
        """The reverse of `chromosome`."""

        def joined(cohort_of: Callable[[TrainingData], Any]) -> Any:
            parts = [*map(cohort_of, chromosomes)]
            return parts[0] and Genotypes.join_chromosomes(parts)

        first = chromosomes[0]
        partly = joined(lambda data: data.partly_labelled and data.partly_labelled[0])
        return cls(
            replace(first.panel, genotypes=joined(lambda data: data.panel.genotypes)),
            joined(lambda data: data.unlabelled),
            joined(lambda data: data.admixed),
            first.partly_labelled and (partly, first.partly_labelled[1]),
            first.survey,
        )

    def with_doubled_x(self) -> "TrainingData":
        """As methods and outside tools see it, with each man's X as two equal haplotypes."""
        partly = self.partly_labelled
        return replace(
            self,
            panel=diploid_panel(self.panel),
            unlabelled=self.unlabelled and doubled_x(self.unlabelled),
            admixed=self.admixed and doubled_x(self.admixed),
            partly_labelled=partly and (doubled_x(partly[0]), partly[1]),
        )


@stored_as("Trained", "windows parameters held_out phasing_references")
class Trained:
    """One chromosome of a model. `held_out` is evidence on people whom it did not see.

    `phasing_references` are the packed haplotypes that queries are phased against. The harness adds
    the panel's, unless the method has put there the ones that it keeps for itself.
    """

    windows: Windows
    parameters: Arrays
    held_out: Arrays
    phasing_references: UIntArray | None = None


@record
class Layout:
    """The windows of the genome and the populations that can be called in them."""

    windows: Windows
    hierarchy: Hierarchy


class Method(ABC, Generic[S]):
    """The base of a method of local ancestry inference. Its stages are pure functions.

    Attributes
    ----------
    settings_type
        A subclass of `MethodSettings`.
    needs_phase
        If so, unphased people are phased before the method sees them.
    trains_by_chromosome
        If so, `train` is given one chromosome at a time; otherwise the whole genome.
    uses
        The optional fields of `TrainingData` that the method uses.
    """

    settings_type: type[S]
    needs_phase: ClassVar[bool] = True
    trains_by_chromosome: ClassVar[bool] = True
    uses: ClassVar[tuple[str, ...]] = ()

    def notes(self, data: TrainingData) -> list[str]:
        """What users should know about a model trained on `data`, or on its first chromosome."""
        return []

    def survey(self, data: TrainingData, settings: S, seed: int) -> Arrays:
        """What the training of every chromosome must agree on. It runs if `uses` has "survey".

        `data` holds the first chromosomes: enough for 300 cM and 8,000 sites.
        """
        return {}

    @abstractmethod
    def train(self, data: TrainingData, settings: S, seed: int) -> Sequence[Trained]:
        """One part for each chromosome of `data`."""

    def calibrate(self, layout: Layout, held_out: Arrays, settings: S, seed: int) -> Arrays:
        """The smoother's genome-wide parameters."""
        return {}

    @abstractmethod
    def evidence(self, trained: Trained, query: Genotypes, settings: S) -> Arrays:
        """A summary of each person in each window of one chromosome."""

    @abstractmethod
    def smooth(
        self,
        layout: Layout,
        calibration: Arrays,
        evidence: Arrays,
        samples: tuple[str, ...],
        settings: S,
        seed: int,
    ) -> Calls:
        """Ancestry along the whole genome. A person's calls must not depend on the others."""


def join_windows(parts: Iterable[Arrays]) -> Arrays:
    """Evidence from consecutive windows or chromosomes, end to end. Some may have none."""
    listed = [part for part in parts if part] or [{}]
    return {key: np.concatenate([part[key] for part in listed], axis=1) for key in listed[0]}
