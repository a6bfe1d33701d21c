"""A hash of a user's class as it is in memory, where it may differ from any file."""

import copyreg
import dis
import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from laibench.studies.source_code import is_library, top_package

_ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes)
_HEAP_TYPE = 1 << 9  # The flag of a class that is not built into Python.


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _atom(value: Any) -> str:
    return hashlib.sha256(value).hexdigest() if type(value) is bytes else repr(value)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


class LiveCode:
    """Follows a class to the user's functions, classes, modules and values that it uses.

    Attributes
    ----------
    digest
        Changes with any of those. A library's functions and classes count by name only.
    modules
        The names of all the modules that were met, the libraries' too.
    own_modules
        The user's modules that the code imports or holds.
    """

    def __init__(self, root: type, home: str) -> None:
        self.modules: set[str] = set()
        self.own_modules: dict[str, ModuleType] = {}
        self._own_packages = {home: home not in ("laibench", "builtins")}
        self.digest = self._hash(root)

    def is_own(self, module: str | None) -> bool:
        """Whether `module` is the user's. Code that `exec` made may have none."""
        if module is None:
            return True
        self.modules.add(module)
        if (top := top_package(module)) not in self._own_packages:
            self._own_packages[top] = not is_library(top)
        return self._own_packages[top]

    def _hash(self, root: Any) -> str:
        """Depth first, without recursion: a package's functions can form very long chains."""
        # Each value is kept with its hash, so that its id cannot pass to another.
        seen: dict[int, tuple[Any, str]] = {}
        stack: list[tuple[Any, list[Any] | None]] = [(root, None)]
        while stack:
            value, parts = stack.pop()
            if parts is not None:
                hashes = [_atom(p) if type(p) in _ATOMS else seen[id(p)][1] for p in parts]
                ordered = sorted(hashes) if isinstance(value, set | frozenset) else hashes
                seen[id(value)] = value, _atom(repr([type(value).__name__, ordered]).encode())
            elif type(value) not in _ATOMS and id(value) not in seen:
                seen[id(value)] = value, "a cycle"
                parts = self._parts(value)
                stack += [(value, parts), *((part, None) for part in parts)]
        return seen[id(root)][1]

    def _parts(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple) or isinstance(value, set | frozenset):
            return [*value]
        if type(value) is dict:
            return [*value.items()]
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, value.tobytes()]
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_argcount
            return [value.co_code, value.co_exceptiontable, value.co_consts, *names]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, ModuleType):
            if not self.is_own(value.__name__):
                return [value.__name__]
            self.own_modules[value.__name__] = value
            return [item for item in vars(value).items() if not _is_special(item[0])]
        return self._object_parts(value)

    def _function_parts(self, function: FunctionType) -> list[Any]:
        parts: list[Any] = [function.__qualname__]
        for format_value in (
            function.__closure__ or ()
        ):  # A library's decorator holds the user's code here.
            with suppress(ValueError):
                parts.append(format_value.cell_contents)
        if not self.is_own(function.__globals__.get("__name__")):
            return [function.__module__, parts[0], *filter(callable, parts)]
        parts += [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)]
        steps = list(_instructions(function.__code__))
        for at, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                parts.append(function.__globals__.get(step.argval))
            elif step.opname == "IMPORT_NAME":
                level, names = steps[at - 2].argval, steps[at - 1].argval
                parts += self._imported(function, "." * level + step.argval, names or ())
        return parts

    def _imported(self, function: FunctionType, name: str, names: tuple[str, ...]) -> list[Any]:
        """The user's modules that an import inside `function` will find."""
        with suppress(Exception):  # If the import is ever reached, it will raise then.
            name = importlib.util.resolve_name(name, function.__globals__.get("__package__"))
            if self.is_own(name):
                __import__(name, fromlist=names)
                return [sys.modules[name], sys.modules[top_package(name)]]
        return []

    def _class_parts(self, cls: type) -> list[Any]:
        made_by_exec = cls.__module__ == "builtins" and cls.__flags__ & _HEAP_TYPE
        if not (self.is_own(cls.__module__) or made_by_exec):
            return [cls.__module__, cls.__qualname__]
        # Other special attributes are Python's and pydantic's bookkeeping.
        members = [
            (name, member)
            for name, member in sorted(vars(cls).items())
            if not _is_special(name)
            or (isinstance(member, FunctionType | classmethod) and "annotate" not in name)
        ]
        fields = cls.model_fields.items() if issubclass(cls, BaseModel) else ()
        return [cls.__bases__, members, [(n, f.default, f.default_factory) for n, f in fields]]

    def _object_parts(self, value: Any) -> list[Any]:
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        # What cannot be pickled, such as a lock, is known by its class alone.
        with suppress(Exception):
            if hasattr(value, "__wrapped__"):  # Static and class methods, caches, numba kernels.
                return [type(value), value.__wrapped__]
            reduce = copyreg.dispatch_table.get(type(value))
            state = reduce(value) if reduce else value.__reduce_ex__(4)
            if isinstance(state, str):
                return [type(value), state]
            return [[*part] if isinstance(part, Iterator) else part for part in state]
        return [type(value)]
