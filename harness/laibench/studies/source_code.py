"""The source files and library versions behind a module, for the keys of tasks."""

import ast
import hashlib
import importlib.util
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from laibench.core.errors import LaibenchError, first_few

# It shows work going on, and changes no result.
_LEFT_OUT = "laibench.runtime.progress"
# pandas stores our tables through it, but does not require it.
_ALWAYS_USED = "pyarrow"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _our_files() -> Iterator[tuple[str, Path]]:
    root = Path(__file__).parents[1]
    for folder, _, names in os.walk(root, followlinks=True):
        for path in (Path(folder, name) for name in names if name.endswith(".py")):
            parts = path.relative_to(root.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__"), path


# Taken on import: later, a file may no longer say what this process runs.
_OUR_FILES = dict(_our_files())
_AS_STARTED = {module: _checksum(path) for module, path in _OUR_FILES.items()}
_imported_unchanged: set[str] = set()


def _running_checksum(module: str) -> str | None:
    """Of one of our modules. None if its file changed before we saw that it was imported."""
    if module not in _imported_unchanged:
        is_imported = module in sys.modules
        if module not in _OUR_FILES or _checksum(_OUR_FILES[module]) != _AS_STARTED[module]:
            return None
        if is_imported:
            _imported_unchanged.add(module)
    return _AS_STARTED[module]


def top_package(module: str) -> str:
    """`a` of `a.b.c`."""
    return module.partition(".")[0]


def _module_file(module: str) -> Path | None:
    """Found without importing anything. For a namespace package, its folder."""
    top, *inner = module.split(".")
    if top == "laibench":
        return _OUR_FILES.get(module)
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # A module made in memory.
        return None
    if spec is None:
        return None
    if not inner and spec.has_location and spec.origin:
        return Path(spec.origin)
    places = [Path(root, *inner) for root in spec.submodule_search_locations or ()]
    files = [file for p in places for file in (p / "__init__.py", p.with_suffix(".py"))]
    return next((path for path in (*files, *places) if path.exists()), None)


def is_library(module: str) -> bool:
    """Whether `module` comes with Python or with an installed package, and so has a version."""
    top = top_package(module)
    if top == "__main__":
        return False
    if top == "laibench" or (path := _module_file(top)) is None:
        return top == "laibench" or top in sys.stdlib_module_names
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return installed or path.is_relative_to(_STANDARD_LIBRARY)


@cache
def _imports(source: bytes, package: str) -> list[str]:
    names = []
    try:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    except (SyntaxError, ImportError):
        pass  # Python says more, if the file is ever imported.
    return names


_distributions_by_package = cache(metadata.packages_distributions)


@cache
def _version(library: str) -> str | None:
    if library == "Python":
        return platform.python_version().rpartition(".")[0]
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


@cache
def _requirements(library: str) -> list[str]:
    lines = [line for line in metadata.requires(library) or () if "extra ==" not in line]
    return [re.split(r"[^\w.-]", line)[0] for line in lines]


def _versions(packages: Iterable[str]) -> dict[str, str]:
    """Of Python, the libraries that provide `packages`, and all that those require."""
    pending = [name for top in packages for name in _distributions_by_package().get(top, ())]
    found = {}
    while pending:
        name = pending.pop().lower().replace("_", "-")
        if name not in found and (version := _version(name)):
            found[name] = version
            pending += _requirements(name)
    return {"Python": str(_version("Python")), **dict(sorted(found.items()))}


@dataclass(frozen=True)
class SourceCode:
    """Checksums of source files by module, and versions by library."""

    files: dict[str, str]
    libraries: dict[str, str]

    @classmethod
    def behind(cls, modules: Iterable[str], home: str = "laibench") -> "SourceCode":
        """`modules` and all that they import.

        Files are followed in laibench, in the package `home`, and wherever they are not part of
        a library. A script is left out: it holds more than its classes.
        """
        files, libraries = {}, {_ALWAYS_USED}
        pending, seen = set(modules), {"", "__main__", _LEFT_OUT}
        while pending := pending - seen:
            seen.add(module := pending.pop())
            top = top_package(module)
            pending.add(module.rpartition(".")[0])
            if top != "laibench" and (top in libraries or is_library(top)):
                libraries.add(top)
                if top != home:
                    continue
            if (path := _module_file(module)) and path.is_file():
                files[module] = _checksum(path)
                package = module if path.stem == "__init__" else module.rpartition(".")[0]
                pending.update(_imports(path.read_bytes(), package) if path.suffix == ".py" else ())
        code = cls(dict(sorted(files.items())), _versions(libraries))
        code.check_running()
        return code

    def check_running(self) -> None:
        """Raise LaibenchError unless this process runs these libraries and files of laibench."""
        other = [
            module
            for module, checksum in self.files.items()
            if top_package(module) == "laibench" and _running_checksum(module) != checksum
        ]
        other += [name for name, version in self.libraries.items() if _version(name) != version]
        if other:
            raise LaibenchError(
                f"{first_few(other, 3)} changed after Python started, or differs between the "
                "workers and the command. Install the same everywhere, and start them all again."
            )
