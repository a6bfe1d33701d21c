"""The grammar of a call's values other than GT, as a table that a kernel can follow."""

import numpy as np

from laibench.core.arrays import IntArray

FINISHED, MALFORMED = -1, -2
_DIGITS, _ENDINGS = "0123456789", b"\t\r\n:"
# For each state, whether a value may end there, and the state that each character leads to.
_STATES: dict[str, tuple[bool, dict[str, str]]] = {
    "Integer": (True, {"+-": "signed", _DIGITS: "integer", ".": "missing", ",": "Integer"}),
    "signed": (False, {_DIGITS: "integer"}),
    "integer": (True, {_DIGITS: "integer", ",": "Integer"}),
    "missing": (True, {",": "Integer"}),
    "Float": (
        True,
        {"+-,": "Float", _DIGITS: "whole part", ".": "fraction", "nN": "n", "iI": "i"},
    ),
    "whole part": (True, {_DIGITS: "whole part", ".": "fraction", "eE": "e", ",": "Float"}),
    "fraction": (True, {_DIGITS: "fraction", "eE": "e", ",": "Float"}),
    "e": (False, {"+-": "e", _DIGITS: "exponent"}),
    "exponent": (True, {_DIGITS: "exponent", ",": "Float"}),
    "n": (False, {"aA": "na"}),
    "na": (False, {"nN": "word"}),
    "i": (False, {"nN": "in"}),
    "in": (False, {"fF": "word"}),
    "word": (True, {"inityINITY": "word", ",": "Float"}),
    "String": (True, {"".join(map(chr, range(1, 256))): "String"}),
}


def first_state(declared_type: str | None) -> int:
    """Where a value of the header's type starts. Any other type, or none, is text."""
    return [*_STATES].index(declared_type if declared_type in ("Integer", "Float") else "String")


def _transitions() -> IntArray:
    table = np.full((len(_STATES), 256), MALFORMED, np.int8)
    for row, (may_end, steps) in zip(table, _STATES.values(), strict=True):
        for characters, state in steps.items():
            row[[*map(ord, characters)]] = [*_STATES].index(state)
        row[[*_ENDINGS]] = FINISHED if may_end else MALFORMED
    return table


# The next state by state and byte, or else FINISHED or MALFORMED.
TRANSITIONS = _transitions()
