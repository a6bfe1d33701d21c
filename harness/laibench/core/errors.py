"""The errors that users see, and helpers for wording them."""

import difflib
from collections.abc import Iterable, Mapping


class LaibenchError(Exception):
    """Work failed for a reason that the message explains. The exit status is 1."""


class InputError(LaibenchError):
    """The user's input is wrong. The message names the file, the cause and the remedy."""


def first_few(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = [str(name) for name in names]
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items()) or "none"


def check_known(kind: str, names: Iterable[str], known: Iterable[str], where: str = "") -> None:
    """Refuse the first of `names` that is not among `known`. `where` opens the message."""
    known = list(known)
    if strangers := sorted(set(names) - set(known)):
        error = unknown(kind, strangers[0], known)
        raise InputError(f"{where}: {error}") if where else error


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a name that is not among `known`, suggesting the nearest one."""
    choices = {choice.casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(name.casefold(), choices, n=1, cutoff=0.5)
    hint = f"Did you mean {choices[nearest[0]]!r}? " if nearest else ""
    return InputError(
        f"unknown {kind} {name!r}. {hint}Choose from {first_few(choices.values(), 50)}."
    )
