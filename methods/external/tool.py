"""An outside program as a method: standard files go in, tracts come out."""

import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import Field

from laibench.core.settings import Settings
from laibench.core.tracts import Tracts
from laibench.formats.table import read_rows


class ToolSettings(Settings):
    """With `pool`, all of a study's designs go to the tool in one run."""

    pool: bool = False
    time_limit_hours: float = Field(24, gt=0)


T = TypeVar("T", bound=ToolSettings)


class Tool(ABC, Generic[T]):
    settings_type: type[T]

    def programs(self, settings: Any) -> list[str]:
        """What must be installed."""
        return [settings.program]

    def files(self, settings: T) -> list[Path]:
        """The files whose change makes stored calls stale."""
        return [Path(shutil.which(program) or program) for program in self.programs(settings)]

    def why_unavailable(self, settings: T) -> str | None:
        absent = [program for program in self.programs(settings) if not shutil.which(program)]
        return f"`{absent[0]}` is not on the PATH" if absent else None

    def for_mixed_cohort(self, settings: T, people: int) -> T:
        """The settings for a cohort whose people come from several populations."""
        return settings

    @abstractmethod
    def call(self, folder: Path, chromosomes: tuple[str, ...], settings: T, seed: int) -> Tracts:
        """Call the queries. `folder` holds the files that `laibench simulate` writes, bar truth."""


def coded_labels(folder: Path) -> tuple[Path, dict[str, str]]:
    """A label file with plain codes, since tools split names at spaces, and each code's name."""
    rows = list(read_rows(folder / "reference.tsv")[0].values())
    code = {name: f"P{n:03d}" for n, name in enumerate(sorted({name for _, name in rows}))}
    path = folder / "coded_labels.tsv"
    path.write_text("".join(f"{sample}\t{code[name]}\n" for sample, name in rows), "utf-8")
    return path, {value: name for name, value in code.items()}
