"""The tasks that make a study's data: roles, pedigrees, training cohorts and queries."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from laibench.core.arrays import slices
from laibench.core.errors import InputError
from laibench.core.seeds import derive_seed
from laibench.runtime.limits import QUERY_PEOPLE, check_limit, check_memory
from laibench.simulate.beagle import find_beagle
from laibench.simulate.designs import (
    CROSS_VALIDATION,
    Design,
    Group,
    History,
    Sampled,
    groups_of,
    people_in,
    tuning_copies,
)
from laibench.simulate.roles import FEWEST_FOUNDERS, FEWEST_REFERENCES, SPLITS, Quota
from laibench.studies.fingerprints import InputFile, program_files
from laibench.studies.imperfect_panels import foreign_origins
from laibench.studies.sources import SourcePlan
from laibench.studies.stages import cohorts, passes, pedigrees
from laibench.studies.study import Condition, Study
from laibench.studies.tasks import Graph, Part

BATCH_PEOPLE = 256
# Calling and scoring hold about 300 bytes for each person, population and cM of a batch.
_MOST_IN_A_BATCH, _PEOPLE_STEP = 3_000_000, 16
_BYTES_PER_SEGMENT = 200
_QUERY_FAULTS = {"genotype_error", "missing", "switch_rate"}


@dataclass(frozen=True)
class Trial:
    """Queries and the training data they are called with. Inner lists go by chromosome."""

    training: list[Part]
    batches: list[list[Part]]


@dataclass(frozen=True)
class DataPlan:
    study: Study
    source: SourcePlan
    graph: Graph

    @cached_property
    def sites(self) -> Part:
        parts = [panel["genotypes"]["sites"] for panel in self.source.panels]
        return self.graph.add("cohorts", "sites", cohorts.join_sites, parts=parts)

    @property
    def passes(self) -> int:
        return self.study.source.passes

    def genome(self, count: int) -> Part:
        """The sites of `count` passes."""
        if count == 1:
            return self.sites
        parts = [panel["genotypes"]["sites"] for panel in self.source.panels]
        return self.graph.add("cohorts", "passes", passes.genome_sites, parts=parts, passes=count)

    def _resolved(self, designs: tuple[Design, ...]) -> list[Group]:
        source = self.source
        admixed = {design.label: design for design in source.designs if design.population}
        sizes = {name: quota.references for name, quota in source.quotas.items()}
        notes = source.notes.model_copy(update={"reference_sizes": sizes})
        groups = [
            group
            for design in (admixed.get(design.label, design) for design in designs)
            for group in groups_of(design, source.hierarchy.populations, notes, source.neighbours)
        ]
        check_limit("query people", sum(map(people_in, groups)), QUERY_PEOPLE, "Breed fewer.")
        morgans = self.passes * source.preflight["centimorgans"] / 100
        segments = sum(
            2 * g.copies * len(g.chances) * morgans for g in groups if isinstance(g, History)
        )
        check_memory(
            "Tracing these pedigrees", segments * _BYTES_PER_SEGMENT, "Breed fewer people."
        )
        return groups

    @cached_property
    def _groups_by_age(self) -> dict[int | None, list[Group]]:
        designs = {condition.age: condition.designs for condition in self.study.conditions}
        return {age: self._resolved(at_age) for age, at_age in designs.items()}

    @property
    def groups(self) -> list[Group]:
        """Those of the first condition. The others have as many people, under the same names."""
        return self._groups_by_age[self.study.conditions[0].age]

    @cached_property
    def splits(self) -> tuple[str, ...]:
        if not self.groups:
            return ()
        if self.study.tunes and not all(q.tuning_founders for q in self.source.quotas.values()):
            raise InputError(
                f"too few founders: choosing among settings needs {2 * FEWEST_FOUNDERS} in each "
                "population, so that tuning and test people share none. Raise `founders`."
            )
        return SPLITS if self.study.tunes else SPLITS[:1]

    @cached_property
    def _beagle(self) -> list[InputFile]:
        return program_files(find_beagle())

    def _seed(self, replicate: int) -> int:
        return derive_seed(self.study.seed, "replicate", replicate)

    def _roles(self, quotas: dict[str, Quota], replicate: int) -> Part:
        return self.graph.add(
            "cohorts",
            f"roles, replicate {replicate}",
            cohorts.draw_roles,
            source=self.source.panels[-1],
            quotas=quotas,
            seed=self._seed(replicate),
        )

    def roles(self, condition: Condition, replicate: int) -> Part:
        return self._roles(self.source.quotas_under(condition, self.study.seed), replicate)

    def _groups_in(self, condition: Condition, split: str, replicate: int = 1) -> list[Group]:
        """A world's own people serve once: each replicate has its test people, then its tuning."""
        groups = []
        for group in self._groups_by_age[condition.age]:
            tested, tuned = group.copies, tuning_copies(group.copies)
            if isinstance(group, Sampled):
                first = (replicate - 1) * (tested + tuned) + tested * (split != "test")
                group = replace(group, first=first)
            groups.append(group if split == "test" else replace(group, copies=tuned))
        return groups

    def bred_people(self, condition: Condition, replicate: int, split: str) -> Part:
        return self.graph.add(
            "breed",
            f"{split} pedigrees, replicate {replicate}",
            cohorts.draw_pedigrees,
            source=self.source.panels[-1],
            sites=self.genome(self.passes),
            roles=self._roles(self.source.quotas, replicate),
            groups=self._groups_in(condition, split, replicate),
            split=split,
            leak=self.study.source.founders_from_references,
            passes=self.passes,
            seed=self._seed(replicate),
        )

    def training(
        self, condition: Condition, replicate: int, fold: cohorts.Fold | None = None
    ) -> list[Part]:
        roles, faults = self.roles(condition, replicate), condition.degradation
        origins = foreign_origins(faults, self.source.hierarchy.populations)
        pulse = {"share": faults.foreign_share, "generations": faults.foreign_generations}
        return [
            self.graph.add(
                "cohorts",
                f"references, chromosome {self.source.chromosomes[number]}",
                cohorts.training_cohorts,
                source=panel,
                roles=roles,
                extra_unlabelled=self.source.unlabelled[number] if self.source.unlabelled else None,
                switch_rate=faults.reference_switch_rate,
                mislabelled=faults.mislabelled,
                foreign={"origins": origins, **pulse} if origins else None,
                fold=fold,
                seed=self._seed(replicate),
            )
            for number, panel in enumerate(self.source.panels)
        ]

    def _inheritance(self, bred: Part) -> tuple[Callable[..., Any], list[Any]]:
        """The stage that makes queries, and the part of `bred` that it takes on each chromosome."""
        count, numbers = self.passes, range(len(self.source.panels))
        if count == 1:
            return cohorts.bred_queries, [bred[number] for number in numbers]
        return passes.bred_queries, [[bred[count * c + n] for n in range(count)] for c in numbers]

    @cached_property
    def _people_called_at_once(self) -> int:
        """Fewer than are bred at once, if the genome is long and the populations are many."""
        each = len(self.source.hierarchy.populations) * self.source.preflight["centimorgans"]
        steps = int(_MOST_IN_A_BATCH / max(each, 1)) // _PEOPLE_STEP
        return min(max(steps, 2) * _PEOPLE_STEP, BATCH_PEOPLE)

    def _in_parts(self, batch: list[Part], count: int) -> list[list[Part]]:
        """A batch of `count` bred people, as batches that are small enough to call."""
        if count <= self._people_called_at_once or self.passes > 1:
            return [batch]
        return [
            [
                self.graph.add(
                    "breed", "a part of a batch", cohorts.some_queries, made=made, people=people
                )
                for made in batch
            ]
            for people in slices(count, self._people_called_at_once)
        ]

    def bred_trial(self, condition: Condition, replicate: int) -> Trial:
        training, batches = self.training(condition, replicate), []
        by_beagle = condition.degradation.phasing == "beagle"
        for split in self.splits:
            bred = self.graph.add(
                "breed",
                f"{split} pedigrees by chromosome, replicate {replicate}",
                pedigrees.by_chromosome,
                bred_people=self.bred_people(condition, replicate, split),
                sites=self.genome(self.passes),
            )
            stage, inherited = self._inheritance(bred)
            count = sum(map(people_in, self._groups_in(condition, split)))
            for people in slices(count, BATCH_PEOPLE):
                batch = [
                    self.graph.add(
                        "breed",
                        f"{split} people {people.start + 1}-{people.stop}, chromosome {name}",
                        stage,
                        self._beagle if by_beagle else (),
                        source=panel,
                        sites=panel["genotypes"]["sites"],
                        bred_people=inherited[number],
                        people=people,
                        degradation=condition.degradation.model_dump(include=_QUERY_FAULTS),
                        phasing_panel=cohort["panel"] if by_beagle else None,
                        admixed=self.source.admixed[number] if self.source.admixed else None,
                        seed=self._seed(replicate),
                    )
                    for number, (name, panel, cohort) in enumerate(
                        zip(self.source.chromosomes, self.source.panels, training, strict=True)
                    )
                ]
                batches += self._in_parts(batch, people.stop - people.start)
        return Trial(training, batches)

    def _fold_trial(
        self, condition: Condition, replicate: int, name: str, fold: cohorts.Fold
    ) -> Trial:
        quotas = self.source.quotas_under(condition, self.study.seed)
        sizes = {
            population: quota.references for population, quota in quotas.items() if quota.references
        }
        for population, size in sizes.items():
            if size - -(-size // fold[1]) < FEWEST_REFERENCES or size < fold[1]:
                raise InputError(
                    f"{name}: {population} has {size} references, too few for {fold[1]} folds. "
                    "Exclude it, or use a larger panel."
                )
        held_out = sum(len(range(fold[0], size, fold[1])) for size in sizes.values())
        roles = self.roles(condition, replicate)
        batches = [
            [
                self.graph.add(
                    "cohorts",
                    f"fold {fold[0] + 1}, chromosome {chromosome}",
                    cohorts.held_out_queries,
                    source=panel,
                    roles=roles,
                    fold=fold,
                    name=name,
                    people=people,
                    seed=self._seed(replicate),
                )
                for chromosome, panel in zip(
                    self.source.chromosomes, self.source.panels, strict=True
                )
            ]
            for people in slices(held_out, self._people_called_at_once)
        ]
        return Trial(self.training(condition, replicate, fold), batches)

    def trials(self, condition: Condition, replicate: int) -> list[Trial]:
        bred = [self.bred_trial(condition, replicate)] if self.groups else []
        return bred + [
            self._fold_trial(condition, replicate, design.label, (fold, design.folds))
            for design in self.study.designs
            if design.design == CROSS_VALIDATION
            for fold in range(design.folds)
        ]
