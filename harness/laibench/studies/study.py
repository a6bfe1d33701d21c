"""Study files: reading them, and expanding their sweeps."""

import math
import tomllib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, get_origin

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from laibench.core.errors import InputError, check_known, unknown
from laibench.core.settings import Settings, plain_keys
from laibench.formats.maps import map_files
from laibench.formats.text import open_text
from laibench.methods.external.tool import Tool
from laibench.methods.registry import BUILT_IN, find_method
from laibench.runtime.limits import REPLICATES, SWEEP_SETTINGS, check_limit
from laibench.simulate.degradation import WORLD_SWITCH_RATE, Degradation
from laibench.simulate.designs import Design
from laibench.simulate.roles import FEWEST_FOUNDERS, FEWEST_REFERENCES
from laibench.simulate.world import BUILT_IN_WORLDS

BUILT_IN_STUDIES = {p.stem: p for p in sorted(Path(__file__).parent.glob("built_in/*.toml"))}
_USUAL_DESIGNS = ({"design": "single"}, {"design": "pairs"}, {"design": "latino"})
MOST_PASSES = 2000
_WORLD_KEYS = {"reference_scale", "sites_per_genome", "min_frequency", "piece_mb", "stretch_mb"}
_PANEL_KEYS = {
    "labels",
    "unlabelled",
    "merge",
    "hierarchy",
    "label_column",
    "thin_cm",
    "keep_relatives",
}

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]
Share = Annotated[float, Field(gt=0, le=1)]


class Source(Settings):
    """The `[source]` table, without its sizes. docs/studies.md explains each key."""

    world: str = ""
    panel: Names = ()
    labels: str = ""
    map: Names = ()
    chromosomes: Names = ()
    exclude: Names = ()
    scored_as: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    founders: int | None = Field(None, ge=FEWEST_FOUNDERS)
    reference_scale: float = Field(1, gt=0, le=100)
    sites_per_genome: int | None = Field(None, ge=100, le=50_000_000)
    min_frequency: float = Field(0.05, gt=0, le=0.4)
    piece_mb: float = Field(5, ge=0)
    stretch_mb: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    passes: int = Field(1, ge=1, le=MOST_PASSES)
    unlabelled: Names = ()
    merge: Names = ()
    hierarchy: str = ""
    label_column: str = ""
    thin_cm: float = Field(0, ge=0)
    keep_relatives: bool = False
    founders_from_references: bool = False

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.world) == bool(self.panel):
            raise ValueError("give either a world or a panel")
        if self.panel and not self.labels:
            raise ValueError("a panel needs labels (--labels)")
        if keys := self.model_fields_set & (_PANEL_KEYS if self.world else _WORLD_KEYS):
            raise ValueError(f"{min(keys)} applies only to a {'panel' if self.world else 'world'}")
        if self.stretch_mb and len(self.chromosomes) != 1:
            raise ValueError('stretch_mb needs one chromosome, such as chromosomes = ["9"]')
        return self


class Sizes(Settings):
    """The keys of `[source]` that can be swept."""

    unlabelled_size: int | None = Field(None, ge=0)
    reference_size: Annotated[int, Field(ge=FEWEST_REFERENCES)] | dict[str, PositiveInt] | None = (
        None
    )
    unlabelled_share: Share = 1
    reference_share: Share | dict[str, Share] = 1


class _Top(Settings):
    seed: int = Field(1, ge=0)
    method_seed: int | None = Field(None, ge=0)
    replicates: int = Field(1, ge=1, le=REPLICATES)
    tune: bool = True
    source: dict[str, Any] = Field(default_factory=lambda: {"world": "world16"})
    queries: list[dict[str, Any]] = Field(default_factory=lambda: [*_USUAL_DESIGNS], min_length=1)
    degradation: dict[str, Any] = Field(default_factory=dict)
    methods: dict[str, dict[str, Any]] = Field(
        default_factory=lambda: {name: dict[str, Any]() for name in BUILT_IN}, min_length=1
    )


def format_keys(swept: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={format_value(value)}" for key, value in swept.items())


def format_value(value: Any) -> Any:
    """A swept value as it stands in a table."""
    if isinstance(value, Mapping):
        return format_keys(value)
    if isinstance(value, list | tuple):
        return "+".join(map(str, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else value


class SweptKey(NamedTuple):
    """A key, and the table that sweeps it: methods, source, degradation or queries."""

    table: str
    key: str

    @property
    def full_name(self) -> str:
        return f"{self.table}.{self.key}"


AGE = SweptKey("queries", "generations")


@dataclass(frozen=True)
class Condition:
    """One point of the sweep over the data."""

    sizes: Sizes
    degradation: Degradation
    designs: tuple[Design, ...]
    swept: dict[str, Any]

    @property
    def age(self) -> int | None:
        """The designs' `generations`, if they are swept."""
        return self.swept.get(AGE.key)


@dataclass(frozen=True)
class MethodSetup:
    """A method at one point of its sweep. `name` is its table's name, `method` what it runs."""

    name: str
    method: str
    settings: Settings
    given: dict[str, Any]
    swept: dict[str, Any]

    @property
    def label(self) -> str:
        return f"{self.name} {format_keys(self.swept)}".strip()


@dataclass(frozen=True)
class Study:
    """`table` is the study as written, with the command line's changes."""

    table: dict[str, Any]
    seed: int
    method_seed: int
    replicates: int
    tunes: bool
    source: Source
    conditions: tuple[Condition, ...]
    setups: tuple[MethodSetup, ...]

    @property
    def designs(self) -> tuple[Design, ...]:
        """At the first age, if that is swept."""
        return self.conditions[0].designs

    @property
    def aged(self) -> list[str]:
        """The names of the designs whose `generations` are swept."""
        tables = zip(self.designs, map(plain_keys, self.table.get("queries", ())), strict=False)
        return [design.label for design, table in tables if isinstance(table.get(AGE.key), list)]

    @cached_property
    def key_names(self) -> dict[SweptKey, str]:
        """What each swept key is called: its own name, or its full one if two tables sweep it."""
        points = (swept_values(setup, self.conditions[0]) for setup in self.setups)
        keys = list(dict.fromkeys(key for point in points for key in point))
        tables = Counter(swept.key for swept in keys)
        return {swept: swept.full_name if tables[swept.key] > 1 else swept.key for swept in keys}

    def setting_name(self, setup: MethodSetup, condition: Condition) -> str:
        """How reports and baselines name a point of the sweep. No two points share a name."""
        values = swept_values(setup, condition)
        swept = format_keys({self.key_names[key]: value for key, value in values.items()})
        return f"{setup.name} ({swept})" if swept else setup.name


def swept_values(setup: MethodSetup, condition: Condition) -> dict[SweptKey, Any]:
    """Where one method's setting, under one condition, lies in the sweep."""
    tables = dict.fromkeys(Sizes.model_fields, "source") | {AGE.key: AGE.table}
    return {SweptKey("methods", key): value for key, value in setup.swept.items()} | {
        SweptKey(tables.get(key, "degradation"), key): value
        for key, value in condition.swept.items()
    }


def _check_distinct_names(study: Study, where: str) -> None:
    settings = Counter(study.setting_name(*p) for p in product(study.setups, study.conditions))
    if shared := [name for name, count in settings.items() if count > 1]:
        raise InputError(
            f"{where}: two settings would both be reported as {shared[0]!r}. Rename a "
            "[methods] table, or sweep values that read differently."
        )


def _sweep(table: Mapping[str, Any], kind: type[Settings], where: str) -> list[dict[str, Any]]:
    """Every combination of the listed values. A list-valued key is swept by a list of lists."""
    axes = {}
    for key, value in table.items():
        field = kind.model_fields.get(key)
        takes_list = field is not None and get_origin(field.annotation) is tuple
        if isinstance(value, list) and (not takes_list or any(isinstance(v, list) for v in value)):
            if not value or any(
                item in value[:at] for at, item in enumerate(value[:SWEEP_SETTINGS])
            ):
                raise InputError(f"{where}: the list for {key} is empty or repeats a value.")
            axes[key] = value
    count = math.prod(map(len, axes.values()))
    check_limit(f"combinations in {where}", count, SWEEP_SETTINGS, "Sweep fewer values.")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _setups(name: str, table: Mapping[str, Any], where: str) -> list[MethodSetup]:
    given = plain_keys(table)
    method = str(given.pop("method", name))
    try:
        kind = find_method(method).settings_type
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    name = name.lower() if name == method else name
    return [
        MethodSetup(name, method, kind.parse(given | swept, where), given | swept, swept)
        for swept in _sweep(given, kind, where)
    ]


def _designs_by_age(
    given: list[dict[str, Any]], where: str
) -> list[tuple[dict[str, Any], tuple[Design, ...]]]:
    """The designs at each swept age. All that list their `generations` move together."""
    tables = [plain_keys(table) for table in given]
    sweeps = [_sweep({AGE.key: table.get(AGE.key)}, Design, where) for table in tables]
    ages = next((sweep for sweep in sweeps if sweep[0]), sweeps[0])
    if any(sweep[0] and sweep != ages for sweep in sweeps):
        raise InputError(f"{where}: the tables that sweep generations must list the same values.")
    found = []
    for age in ages:
        pairs = zip(tables, sweeps, strict=True)
        designs = tuple(Design.parse(t | age if sweep[0] else t, where) for t, sweep in pairs)
        if len({design.label for design in designs}) < len(designs):
            raise InputError(f"{where}: two tables have one name. Give each a `name`.")
        found.append((age, designs))
    return found


def parse_study(table: Mapping[str, Any], where: str) -> Study:
    """Check everything that can be checked without reading the data."""
    top = _Top.parse(table, where)
    source, degradation = plain_keys(top.source), plain_keys(top.degradation)
    check_known("key", source, [*Sizes.model_fields, *Source.model_fields], f"{where}, [source]")
    if source.get("world"):
        degradation.setdefault("reference_switch_rate", WORLD_SWITCH_RATE)
    size = {key: source.pop(key) for key in Sizes.model_fields if key in source}
    by_age = _designs_by_age(top.queries, f"{where}, [[queries]]")
    conditions = [
        Condition(
            Sizes.parse(size | sizes, f"{where}, [source]"),
            Degradation.parse(degradation | faults, f"{where}, [degradation]"),
            designs,
            sizes | faults | age,
        )
        for sizes in _sweep(size, Sizes, f"{where}, [source]")
        for faults in _sweep(degradation, Degradation, f"{where}, [degradation]")
        for age, designs in by_age
    ]
    tables = [
        _setups(name, settings, f"{where}, [methods.{name}]")
        for name, settings in top.methods.items()
    ]
    if len({table[0].name for table in tables}) < len(tables):
        raise InputError(
            f"{where}: two [methods] tables have one name. Rename one, and give it a `method` key."
        )
    setups = [setup for table in tables for setup in table]
    check_limit("settings", len(conditions) * len(setups), SWEEP_SETTINGS, "Sweep fewer values.")
    study = Study(
        plain_keys(table),
        top.seed,
        top.seed if top.method_seed is None else top.method_seed,
        top.replicates,
        top.tune and any(setup.swept for setup in setups),
        Source.parse(source, f"{where}, [source]"),
        tuple(conditions),
        tuple(setups),
    )
    _check_distinct_names(study, where)
    return study


def _tool_files(name: str, table: Any) -> tuple[str, ...]:
    """The keys of a [methods] table that name files."""
    given = plain_keys(table) if isinstance(table, dict) else {}
    with suppress(InputError):  # `parse_study` words the error.
        tool = find_method(str(given.get("method", name)))
        if isinstance(tool, Tool):
            return tool.path_keys(given)
    return ()


def _beside(folder: Path, table: dict[str, Any]) -> dict[str, Any]:
    """A study's relative paths start at its own folder; failing that, at the working directory."""

    def located(key: str, name: Any) -> Any:
        if isinstance(name, list):
            return [located(key, each) for each in name]
        bundled = key == "world" and str(name).casefold() in BUILT_IN_WORLDS
        bundled |= key == "map" and map_files([str(name)]) != [Path(str(name))]
        usable = isinstance(name, str) and not bundled and (folder / name).is_file()
        # Without this, ./tool beside a study in the working directory would lose its slash.
        return str(folder / name) if usable and folder != Path() else name

    def rebased(inner: Any, keys: tuple[str, ...]) -> Any:
        if not isinstance(inner, dict):
            return inner
        return {k: located(k, v) if k in keys else v for k, v in plain_keys(inner).items()}

    table = plain_keys(table)
    if "source" in table:
        keys = ("world", "panel", "labels", "map", "unlabelled", "hierarchy")
        table["source"] = rebased(table["source"], keys)
    if isinstance(table.get("queries"), list):
        table["queries"] = [rebased(design, ("fam",)) for design in table["queries"]]
    if isinstance(table.get("methods"), dict):
        table["methods"] = {
            name: rebased(settings, _tool_files(name, settings))
            for name, settings in table["methods"].items()
        }
    return table


def study_file(name: str | Path) -> Path:
    path = Path(name) if Path(name).is_file() else BUILT_IN_STUDIES.get(str(name).casefold())
    if path is None:
        raise InputError(f"{unknown('study', str(name), BUILT_IN_STUDIES)} Or name a TOML file.")
    return path


def read_study_table(name: str | Path) -> dict[str, Any]:
    path = study_file(name)
    with open_text(path) as stream:
        text = stream.read()
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML: {error}.") from None
    if not table:
        raise InputError(f"{path}: the study is empty. `laibench init` prints one to start from.")
    return _beside(path.parent, table)
