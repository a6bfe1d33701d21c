"""An outside program as a method: standard files go in, tracts come out."""

import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import Field

from laibench.core.settings import Settings
from laibench.core.tracts import Tracts
from laibench.formats.table import read_rows
from laibench.runtime.programs import IDLE_MINUTES, run_program

_PLAIN_NAME = re.compile(r"(?!P\d+$)[A-Za-z][\w.-]*", re.ASCII)


class ToolSettings(Settings):
    """With `pool`, all of a study's designs go to the tool in one run.

    `passes` is the most of the study's passes that it is given, and scored on.
    """

    pool: bool = False
    passes: int | None = Field(None, ge=1)
    time_limit_hours: float = Field(24, gt=0)
    idle_limit_minutes: float | None = Field(IDLE_MINUTES, gt=0)


T = TypeVar("T", bound=ToolSettings)


class Tool(ABC, Generic[T]):
    """An adapter for one program."""

    settings_type: type[T]

    def programs(self, settings: Any) -> list[str]:
        """What must be installed: names on the PATH, or paths."""
        return [settings.program]

    def files(self, settings: T) -> list[Path]:
        """The files whose change makes stored calls stale."""
        return [Path(shutil.which(program) or program) for program in self.programs(settings)]

    def path_keys(self, table: Mapping[str, Any]) -> tuple[str, ...]:
        """The keys of its table that hold paths. A bare program is looked up on the PATH."""
        program = str(table.get("program", ""))
        return ("model", "program") if "/" in program or ".jar" in program else ("model",)

    def why_unavailable(self, settings: T) -> str | None:
        """What is not installed, or None if the tool can run."""
        absent = [program for program in self.programs(settings) if not shutil.which(program)]
        return f"`{absent[0]}` is not on the PATH" if absent else None

    def for_mixed_cohort(self, settings: T, people: int) -> T:
        """The settings for a cohort whose people come from several populations."""
        return settings

    @abstractmethod
    def call(self, folder: Path, chromosomes: tuple[str, ...], settings: T, seed: int) -> Tracts:
        """Call one cohort.

        Parameters
        ----------
        folder
            Holds the files that `laibench simulate` writes, bar the truth. The tool may add more.
        chromosomes
            The names of the chromosomes in those files.
        settings, seed
            The same for every cohort of a replicate.

        Returns
        -------
        Tracts under the names of the files' people and populations.
        """


def run_within_limits(
    arguments: Sequence[object], settings: ToolSettings, must_write: Path, **options: Any
) -> None:
    """`run_program`, with the time limits of a tool's settings."""
    hours, idle_minutes = settings.time_limit_hours, settings.idle_limit_minutes
    run_program(arguments, hours, must_write, idle_minutes, **options)


def plain_labels(folder: Path) -> tuple[Path, dict[str, str]]:
    """Write the labels with a code for each name that a tool might split or garble.

    Returns
    -------
    The file, and the population that each label in it stands for.
    """
    rows = list(read_rows(folder / "reference.tsv")[0].values())
    label = {
        name: name if _PLAIN_NAME.fullmatch(name) else f"P{number:03d}"
        for number, name in enumerate(sorted({name for _, name in rows}))
    }
    path = folder / "plain_labels.tsv"
    path.write_text("".join(f"{sample}\t{label[name]}\n" for sample, name in rows), "utf-8")
    return path, {value: name for name, value in label.items()}
