"""Query designs: what a `[[queries]]` table says, and the groups of people that it stands for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from laibench.core.arrays import FloatArray, IntArray, normalised
from laibench.core.errors import InputError, check_known, unknown
from laibench.core.records import record
from laibench.core.settings import Settings, lowered
from laibench.formats.fam import read_fam
from laibench.genetics.meiosis import MOTHER, NO_PARENT
from laibench.runtime.limits import GENERATIONS, QUERY_PEOPLE
from laibench.runtime.progress import log
from laibench.simulate.history import SUM_TOLERANCE, Event, dated_events, migrant_chances
from laibench.simulate.world import WorldNotes

CROSS_VALIDATION, ADMIXED = "cross_validation", "admixed"
# Up to a census, a chromosome is simulated whole.
OLDEST_CENSUS = 300
_NOTABLE_SHIFT = 0.01
# One person alone would give a population no interval.
_FEWEST_PROPORTIONAL = 2
_PAIR_LEVELS = {0.5**generations: generations for generations in range(1, 11)}


class Design(Settings):
    """One `[[queries]]` table. docs/studies.md explains each key."""

    design: Annotated[str, BeforeValidator(lowered)]
    name: str = ""
    people: int | None = Field(None, ge=1, le=QUERY_PEOPLE)
    populations: tuple[str, ...] = ()
    proportional: bool = False
    pairs: tuple[tuple[str, str], ...] = ()
    levels: tuple[float, ...] = Field((0.5, 0.25, 0.125, 0.0625), min_length=1)
    shares: dict[str, PositiveFloat] = Field(default_factory=dict)
    generations: int = Field(12, ge=1, le=GENERATIONS)
    events: tuple[Event, ...] = ()
    population: str = ""
    census: int | None = Field(None, ge=1, le=OLDEST_CENSUS)
    fam: str = ""
    founders: dict[str, str] = Field(default_factory=dict)
    folds: int = Field(5, ge=2, le=20)

    @model_validator(mode="before")
    @classmethod
    def _with_events_parsed(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Each by itself, so that an error names the event and its key."""
        if not isinstance(events := table.get("events"), list | tuple):
            return table
        try:
            parsed = [Event.parse(event, f"event {n}") for n, event in enumerate(events, 1)]
        except InputError as error:
            raise ValueError(str(error)) from None
        return table | {"events": parsed}

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.design not in _KINDS:
            raise ValueError(str(unknown("design", self.design, _KINDS)))
        takes = _KINDS[self.design].keys
        if others := self.model_fields_set - {"design", "name", *takes}:
            raise ValueError(
                f"the {self.design} design has no key {min(others)}; it takes {', '.join(takes)}"
            )
        if self.shares and abs(sum(self.shares.values()) - 1) > SUM_TOLERANCE:
            raise ValueError(f"shares sum to {sum(self.shares.values()):g}, and must sum to 1")
        if self.design == "pulse" and not self.shares:
            raise ValueError("a pulse needs shares, such as {Yoruba = 0.8, Britain = 0.2}")
        if self.design == "history":
            self._check_history()
        if self.design == "pedigree" and not self.fam:
            raise ValueError("a pedigree needs fam, the path of a .fam file")
        if not set(self.levels) <= _PAIR_LEVELS.keys():
            raise ValueError("each level is one founder's share: 0.5, 0.25, 0.125 and so on")
        if any(minor == major for minor, major in self.pairs):
            raise ValueError("a pair needs two different populations")
        return self

    def _check_history(self) -> None:
        if not self.events:
            raise ValueError(
                "a history needs events, such as "
                "[{generation = 8, shares = {Yoruba = 0.8, Britain = 0.2}}]"
            )
        has_undated = not all(event.generation for event in self.events)
        if has_undated != ("generations" in self.model_fields_set):
            raise ValueError(
                "give each event its generation, or leave it out of some and date those with the "
                "design's generations"
            )
        dated_events(self.events, self.generations)

    @property
    def label(self) -> str:
        return self.name or self.design

    @property
    def count(self) -> int:
        return self.people or _KINDS[self.design].people


@record
class Family:
    """`copies` of a pedigree. Its `members` become queries, named by their suffixes.

    `sources` has each person's population if they are a founder, and "" otherwise. `sexes` are
    those that a user's pedigree states. Without them, which parent is the father is left to chance.
    """

    queries: str
    level: str
    prefix: str
    copies: int
    parents: IntArray
    sources: tuple[str, ...]
    members: dict[str, int]
    sexes: IntArray | None = None


@record
class History:
    """`copies` people whose ancestors are migrants from `sources` by `migrant_chances`."""

    queries: str
    prefix: str
    copies: int
    sources: tuple[str, ...]
    chances: FloatArray

    @property
    def generations(self) -> float:
        """The date of a single pulse, and NaN for any other history."""
        return np.nan if self.chances[:-1].any() else len(self.chances)


@record
class Sampled:
    """`copies` of a world's own people of `deme`, from its person number `first` on."""

    queries: str
    prefix: str
    copies: int
    deme: str
    first: int = 0

    @property
    def sources(self) -> tuple[str, ...]:
        """The populations that give it founders, of which it needs none."""
        return ()


Group = Family | History | Sampled


class _Source(NamedTuple):
    populations: Sequence[str]
    notes: WorldNotes
    neighbours: Sequence[tuple[str, str]]


def _complete_pedigree(design: Design, level: str, prefix: str, founders: Sequence[str]) -> Family:
    """One person and all their ancestors, numbered as in a binary heap."""
    inner = len(founders) - 1
    parents = np.full((inner + len(founders), 2), NO_PARENT)
    parents[:inner] = np.arange(1, len(parents)).reshape(-1, 2)
    sources = ("",) * inner + tuple(founders)
    return Family(design.label, level, prefix, design.count, parents, sources, {"": 0})


def _users_pedigree(design: Design, source: _Source) -> list[Group]:
    pedigree = read_fam(Path(design.fam))
    is_founder = pedigree.parents[:, 0] == NO_PARENT
    check_known("founder", design.founders, np.array(pedigree.names)[is_founder].tolist())
    sources = []
    for name, note, founder in zip(pedigree.names, pedigree.notes, is_founder, strict=True):
        sources.append(design.founders.get(name, note) if founder else "")
        if founder and sources[-1] in ("", "0", "-9"):
            raise InputError(
                f"{design.fam}: the founder {name} has no population. Put it in the sixth "
                f'column, or in the design: founders = {{{name} = "Yoruba"}}.'
            )
    repeats = len(set(pedigree.names)) < len(pedigree.names)
    members = {
        f"_{pedigree.names[person]}" + (f"_{person + 1}" if repeats else ""): int(person)
        for person in np.flatnonzero(~is_founder)
    }
    people = pedigree.parents, tuple(sources), members, pedigree.sexes
    return [Family(design.label, "", design.label, design.count, *people)]


def _singles(design: Design, source: _Source) -> list[Group]:
    names = design.populations or source.populations
    families = [
        _complete_pedigree(design, "", f"{design.label}_{name}", [name, name]) for name in names
    ]
    if not design.proportional:
        return [*families]
    sizes = np.array([source.notes.reference_sizes.get(name, 1) for name in names])
    counts = np.rint(design.count * sizes / sizes.mean()).clip(_FEWEST_PROPORTIONAL)
    return [replace(family, copies=int(n)) for family, n in zip(families, counts, strict=True)]


def _pairs(design: Design, source: _Source) -> list[Group]:
    usual = [pair for pair in source.notes.pairs if set(pair) <= set(source.populations)]
    groups: list[Group] = []
    for minor, major in design.pairs or usual or source.neighbours:
        for level in design.levels:
            generations = _PAIR_LEVELS[level]
            prefix = f"{design.name or 'pair'}_{minor}_{major}_g{generations}"
            founders = [minor] + [major] * (2**generations - 1)
            groups.append(_complete_pedigree(design, f"{level * 100:g}%", prefix, founders))
    return groups


def _descendants(design: Design, events: Sequence[Event]) -> History:
    sources = tuple(sorted({name for event in events for name in event.shares}))
    chances = migrant_chances(dated_events(events, design.generations), sources)
    return History(design.label, design.label, design.count, sources, chances)


def _history(design: Design, _: _Source) -> list[Group]:
    founding = design.events[0]
    by_sex = founding.by_sex([*founding.shares])
    given = dict(zip(founding.shares, normalised(by_sex).mean(axis=0), strict=True))
    if any(abs(given[name] - share) > _NOTABLE_SHIFT for name, share in founding.shares.items()):
        log.warning(
            "%s: %.0f%% of the founders are women, yet mothers give half of the autosomes. So the "
            "founding ancestry is %s.",
            *(design.label, 50 * by_sex[MOTHER].sum()),
            ", ".join(f"{name} {share:.0%}" for name, share in given.items()),
        )
    return [_descendants(design, design.events)]


def _sampled(design: Design, _: _Source) -> list[Group]:
    return [Sampled(design.label, design.label, design.count, design.population)]


def _pulse(design: Design, source: _Source) -> list[Group]:
    names = source.populations
    usual = {name: share for name, share in source.notes.latino.items() if name in names}
    weights = design.shares or usual or dict.fromkeys(names, 1.0)
    shares = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    return [_descendants(design, [Event(shares=shares)])]


class _Kind(NamedTuple):
    keys: tuple[str, ...]
    people: int
    groups: Callable[[Design, _Source], list[Group]]


# A design is one entry here: the keys that it takes, its default `people`, and whom it breeds.
_KINDS = {
    "single": _Kind(("people", "populations", "proportional"), 4, _singles),
    "pairs": _Kind(("levels", "pairs", "people"), 2, _pairs),
    "latino": _Kind(("generations", "people", "shares"), 60, _pulse),
    "pulse": _Kind(("generations", "people", "shares"), 60, _pulse),
    "history": _Kind(("events", "generations", "people"), 60, _history),
    "pedigree": _Kind(("fam", "founders", "people"), 1, _users_pedigree),
    ADMIXED: _Kind(("census", "people", "population"), 60, _sampled),
    CROSS_VALIDATION: _Kind(("folds",), 0, lambda design, source: []),
}


def nearest_pairs(populations: Sequence[str], distance: FloatArray) -> list[tuple[str, str]]:
    nearest = (distance + np.diag(np.full(len(distance), np.inf))).argmin(axis=1)
    return [(name, populations[other]) for name, other in zip(populations, nearest, strict=True)]


def groups_of(
    design: Design,
    populations: Sequence[str],
    notes: WorldNotes,
    neighbours: Sequence[tuple[str, str]],
) -> list[Group]:
    """Resolve a design against a source. What it leaves open comes from the world's notes."""
    groups = _KINDS[design.design].groups(design, _Source(populations, notes, neighbours))
    for group in groups:
        check_known("population", filter(None, group.sources), populations, design.label)
    return groups


def people_in(group: Group) -> int:
    return group.copies * (len(group.members) if isinstance(group, Family) else 1)


def tuning_copies(copies: int) -> int:
    """The tuning split has half as many people as the test split."""
    return -(-copies // 2)
