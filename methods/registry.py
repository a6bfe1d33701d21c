"""Methods by name: ours, outside tools, and users' own."""

import pkgutil
from importlib.metadata import entry_points
from typing import Any

from laibench.core.errors import InputError, unknown
from laibench.methods.external.tool import Tool
from laibench.methods.protocol import Method

ENTRY_POINT_GROUP = "laibench.methods"
BUILT_IN = {
    "composition": "laibench.methods.composition.method:Composition",
    "arches": "laibench.methods.arches.method:Arches",
    "painter": "laibench.methods.painter.method:Painter",
}
_TOOLS = {
    "rfmix": "laibench.methods.external.rfmix:Rfmix",
    "flare": "laibench.methods.external.flare:Flare",
    "recombmix": "laibench.methods.external.recombmix:RecombMix",
    "command": "laibench.methods.external.command:Command",
}


def locate(name: str) -> str:
    """The `module:Class` behind a name. Such a reference stands for itself."""
    known = BUILT_IN | _TOOLS
    if name.casefold() not in known and ":" not in name:
        known |= {p.name.casefold(): p.value for p in entry_points(group=ENTRY_POINT_GROUP)}
        if name.casefold() not in known:
            raise unknown("method", name, known)
    return known.get(name.casefold(), name)


def find_method(name: str) -> Method[Any] | Tool[Any]:
    try:
        found = pkgutil.resolve_name(locate(name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot import the method {name}: {error}. Install it, or put it on PYTHONPATH."
        ) from None
    if not (isinstance(found, type) and issubclass(found, Method | Tool)):
        raise InputError(f"{name} must be a subclass of laibench.methods.protocol.Method.")
    method: Method[Any] | Tool[Any] = found()
    return method


def built_in_method(name: str) -> Method[Any]:
    """A method that can be saved. A model file can name no other, so it cannot import code."""
    if name.casefold() not in BUILT_IN:
        raise unknown("method", name, BUILT_IN)
    method = find_method(name)
    assert isinstance(method, Method)
    return method
