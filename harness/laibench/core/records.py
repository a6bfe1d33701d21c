"""Frozen dataclasses that may be stored. An archive can name these types and no others."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

Record = TypeVar("Record")

RECORD_TYPES: dict[str, type] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def record(cls: type[Record]) -> type[Record]:
    """Make `cls` a frozen dataclass that archives can hold."""
    RECORD_TYPES[cls.__name__] = cls
    return dataclass(frozen=True, eq=False)(cls)
