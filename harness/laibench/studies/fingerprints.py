"""Hashes of everything that a result depends on: values, input files, source and libraries."""

import ast
import dataclasses
import hashlib
import importlib.util
import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from laibench.core.errors import InputError

_LIBRARIES = ("cyvcf2", "matplotlib", "msprime", "numba", "numpy", "pandas", "scipy", "seaborn")


def _plain(value: Any) -> Any:
    if hasattr(value, "fingerprint"):
        return value.fingerprint
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, slice):
        return [value.start, value.stop]
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "to_csv"):
        return value.to_csv(index=False)
    raise TypeError(f"cannot fingerprint a {type(value).__name__}")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:32]


class InputFile:
    """A task's argument that stands for a file's content. The task is given the path."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).absolute()
        try:
            self._stamp = self._current_stamp()
            with self.path.open("rb") as stream:
                content = hashlib.file_digest(stream, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check the path.") from None
        self.fingerprint = [self.path.name, content]

    def _current_stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def check_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            raise InputError(f"{self.path}: the file changed during the run. Run it again.")


def _source_file(module: str) -> Path | None:
    """Found without importing anything but the top package."""
    top, *inner = module.split(".")
    spec = importlib.util.find_spec(top)
    if spec is None or spec.origin is None:
        roots = [*map(Path, (spec and spec.submodule_search_locations) or ())]
    elif not inner:
        return Path(spec.origin)
    else:
        roots = [Path(spec.origin).parent]
    candidates = [
        candidate
        for root in roots
        if inner
        for candidate in (
            root.joinpath(*inner).with_suffix(".py"),
            root.joinpath(*inner, "__init__.py"),
        )
    ]
    return next((path for path in candidates if path.is_file()), None)


@cache
def _imports(source: bytes, package: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names


@cache
def source_digest(module: str) -> str:
    """Covers `module` and all that it imports from laibench or from beside its own package."""
    home = _source_file(module.partition(".")[0])
    sources: dict[str, str] = {}
    pending, seen = [module], {module}
    while pending:
        name = pending.pop()
        path = _source_file(name)
        if path is None or path.suffix != ".py":
            continue
        source = path.read_bytes()
        sources[name] = hashlib.sha256(source).hexdigest()
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        for imported in set(_imports(source, package)) - seen:
            seen.add(imported)
            top = imported.partition(".")[0]
            if top in ("laibench", module.partition(".")[0]) or _is_sibling(top, home):
                pending.append(imported)
    return digest([sorted(sources.items()), _library_versions()])


def _is_sibling(top: str, home: Path | None) -> bool:
    """A user's lone module often imports helpers from its own folder."""
    lone = home is not None and home.name != "__init__.py" and "site-packages" not in home.parts
    return bool(
        lone and home and (home.with_name(f"{top}.py").exists() or home.with_name(top).is_dir())
    )


@cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def library_versions() -> dict[str, str]:
    return {"laibench": version("laibench"), **_library_versions()}
