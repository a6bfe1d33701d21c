"""Methods by name: ours, outside tools, and users' own."""

import pkgutil
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import entry_points
from itertools import count
from typing import Any

from laibench.core.errors import InputError, first_few, unknown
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

_unimportable: dict[str, type] = {}
_classes: ContextVar[Mapping[str, type]] = ContextVar("classes")


def locate(name: str) -> str:
    """The `module:Class` behind a name. Such a reference stands for itself."""
    known = BUILT_IN | _TOOLS
    if name.casefold() not in known and ":" not in name:
        known |= {p.name.casefold(): p.value for p in entry_points(group=ENTRY_POINT_GROUP)}
        if name.casefold() not in known:
            raise unknown("method", name, known)
    return known.get(name.casefold(), name)


def reference_to(cls: type) -> str:
    """A name under which this process finds `cls`, even if no import could."""
    reference = f"{cls.__module__}:{cls.__qualname__}"
    with suppress(ImportError, AttributeError, ValueError):
        if pkgutil.resolve_name(reference) is cls:
            return reference
    numbered = (f"{reference}#{number}" for number in count(1))
    return next(name for name in numbered if _unimportable.setdefault(name, cls) is cls)


@contextmanager
def using_classes(classes: Mapping[str, type]) -> Iterator[None]:
    """Let these references stand for these classes, whatever an import would find."""
    token = _classes.set(classes)
    try:
        yield
    finally:
        _classes.reset(token)


def method_class(name: str) -> type[Method[Any] | Tool[Any]]:
    """The class behind a method's name, or behind a `module:Class` reference."""
    reference = locate(name)
    try:
        found = _classes.get(_unimportable).get(reference) or pkgutil.resolve_name(reference)
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        if isinstance(error, SyntaxError) or any(frame.name == "<module>" for frame in frames):
            advice = f"\n{traceback.format_exc().rstrip()}"
        else:
            advice = " Install it, or put it on PYTHONPATH."
        raise InputError(f"cannot import the method {name}: {error}.{advice}") from None
    if not (isinstance(found, type) and issubclass(found, Method | Tool)):
        raise InputError(f"{name} must be a subclass of laibench.methods.protocol.Method.")
    lacking = {*found.__abstractmethods__, *({"settings_type"} - {*dir(found)})}
    if lacking:
        raise InputError(f"{name} must define {first_few(sorted(lacking))}.")
    return found


def find_method(name: str) -> Method[Any] | Tool[Any]:
    return method_class(name)()


def python_method(name: str) -> Method[Any]:
    """The method behind a name, which must not be an outside tool."""
    method = find_method(name)
    if not isinstance(method, Method):
        raise InputError(f"{name} is an outside tool, which runs only in studies.")
    return method


def name_of(method: str | type) -> str:
    """How a model names a method that was given by name, `module:Class` reference or class."""
    if isinstance(method, type):
        return reference_to(method)
    return method if ":" in method else method.casefold()


def is_at_hand(name: str) -> bool:
    """Whether a name that comes from a file can be resolved without importing what it chooses."""
    module, colon, inner = name.partition(":")
    if not colon or name in _unimportable:
        return True
    # A module's __getattr__ could import, so only what it already holds will do.
    return module in sys.modules and inner in vars(sys.modules[module])
