"""The base of every table of settings, and errors that users can act on."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from laibench.core.errors import InputError, check_known


def plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """The table with keys as we spell them: `Learn-Tau` is `learn_tau`."""
    plain = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(plain) < len(table):
        raise InputError(f"a key is given twice among {', '.join(table)}. Keep one.")
    return plain


def lowered(value: object) -> object:
    """A choice in any letter case."""
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


class Axis(NamedTuple):
    """How a report shows a swept setting.

    role: `length` sets how long a call is, `pair_change` is the chance that one of two ancestries
        changes between calls, and `threshold` changes which calls are assigned.
    title: with the unit. note: a sentence for the caption.
    """

    role: Literal["length", "pair_change", "threshold"]
    title: str
    note: str = ""


class Settings(BaseModel):
    """Immutable, validated settings."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    def axis(self, key: str) -> Axis | None:
        """The role and unit of a setting, if a report should know them."""
        return None

    @classmethod
    def parse(cls, table: object, where: str) -> Self:
        """Validate a user's table. `where` opens any error message."""
        if not isinstance(table, Mapping):
            raise InputError(f"{where}: expected a table of settings, not {table!r}.")
        values = plain_keys(table)
        check_known("key", values, cls.model_fields, where)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
            if problem["loc"]:
                given = "" if problem["type"] == "missing" else f" = {problem['input']!r}"
                cause = f"{problem['loc'][0]}{given}: {cause}"
            raise InputError(f"{where}: {cause}.") from None
