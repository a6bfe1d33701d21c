"""Frozen dataclasses that may be stored. An archive can name these types and no others."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeVar, dataclass_transform

Record = TypeVar("Record")


class StoredForm(NamedTuple):
    """A record's name in files, and the stored name of each of its fields, in their order."""

    name: str
    fields: dict[str, str]


STORED_FORMS: dict[type, StoredForm] = {}
RECORD_TYPES: dict[str, type] = {}


def _register(cls: type[Record], name: str, stored_fields: list[str] | None) -> type[Record]:
    made = dataclasses.dataclass(frozen=True, eq=False)(cls)
    fields = [field.name for field in dataclasses.fields(made)]  # type: ignore[arg-type]
    RECORD_TYPES[name] = made
    STORED_FORMS[made] = StoredForm(name, dict(zip(stored_fields or fields, fields, strict=True)))
    return made


@dataclass_transform(frozen_default=True, eq_default=False)
def record(cls: type[Record]) -> type[Record]:
    """Make `cls` a frozen dataclass that the cache can hold, under the names in the code."""
    return _register(cls, cls.__name__, None)


@dataclass_transform(frozen_default=True, eq_default=False)
def stored_as(name: str, fields: str) -> Callable[[type[Record]], type[Record]]:
    """As `record`, for a type in users' files. These names never change; those in the code may.

    `fields` has one word for each of the class's fields, in their order.
    """
    return lambda cls: _register(cls, name, fields.split())
