"""One file of arrays and a JSON manifest: the form of models, results and cache entries.

The file is a zip, so every array has a checksum. Nothing is pickled: the manifest can name only
the record types, so opening a file never runs code from it.
"""

import copy
import errno
import functools
import io
import json
import os
import re
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, overload

import numpy as np

from laibench.core.errors import InputError
from laibench.core.records import RECORD_TYPES, STORED_FORMS

_MANIFEST = "manifest.json"
# A zip's first header, undated, and the name that we give its member.
_OPENING = re.compile(rb"(?s)PK\x03\x04.{6}\0\0!\0.{16}(0\.(npy|bin|parquet)|manifest\.json)")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
# numpy parses an array's header, as Python, before the checksum is reached.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, SyntaxError, tokenize.TokenError)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and rename it to `path` only if the block succeeds."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _encode(value: Any, bundle: zipfile.ZipFile) -> Any:
    def member(kind: str) -> zipfile.ZipInfo:
        return zipfile.ZipInfo(f"{len(bundle.filelist)}.{kind}")  # Undated: the bytes repeat.

    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        with bundle.open(info := member("npy"), "w", force_zip64=True) as stream:
            np.lib.format.write_array(stream, value, allow_pickle=False)
        return {"array": info.filename}
    if isinstance(value, bytes):
        bundle.writestr(info := member("bin"), value)
        return {"bytes": info.filename}
    if hasattr(value, "to_parquet"):
        bundle.writestr(info := member("parquet"), value.to_parquet(index=False))
        return {"table": info.filename}
    if form := STORED_FORMS.get(type(value)):
        items = {stored: getattr(value, field) for stored, field in form.fields.items()}
        return {"record": form.name, **_encode(items, bundle)}
    if isinstance(value, Mapping):
        return {"items": {key: _encode(item, bundle) for key, item in value.items()}}
    return [_encode(item, bundle) for item in value]


def write_archive(path: Path, kind: str, version: int, value: Any) -> None:
    """Store arrays, tables, records, mappings and iterables, which come back as tuples.

    A generator is consumed item by item, so the whole need never be in memory.
    """
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as bundle:
        manifest = {"kind": kind, "format_version": version, "content": _encode(value, bundle)}
        bundle.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))


class UnreadableArchiveError(InputError):
    """The file system failed, as `__cause__` says. The file itself may be whole."""


def is_broken_archive(path: Path) -> bool:
    """Whether the file begins as only our archives do, and its manifest cannot be read."""
    with suppress(OSError), path.open("rb") as stream:
        if not _OPENING.match(stream.read(64)):
            return False
        try:
            json.loads(zipfile.ZipFile(stream).read(_MANIFEST))
        except (OSError, *_DAMAGE, *_MALFORMED) as error:
            return _system_error(error) is None
    return False


@functools.lru_cache(maxsize=16)
def _index(path: Path, stamp: tuple[int, ...]) -> tuple[zipfile.ZipFile, Any, int]:
    """The zip's directory, the manifest, and a hash of all the checksums.

    Kept while the file's `stamp` lasts: reading them for each chromosome would be quadratic.
    """
    with path.open("rb") as stream:
        bundle = zipfile.ZipFile(stream)
        checksums = tuple(member.CRC for member in bundle.filelist)
        return bundle, json.loads(bundle.read(_MANIFEST)), hash(checksums)


def _system_error(error: BaseException | None) -> OSError | None:
    """The system's error behind `error`, if any. EINVAL is a seek that damage made negative."""
    if isinstance(error, zipfile.BadZipFile):
        error = error.__context__
    return error if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL) else None


class Archive:
    """A stored value, any part of which can be loaded by itself."""

    def __init__(self, path: Path | str, kind: str, newest_version: int) -> None:
        self.path, self.kind = Path(path), kind
        with self._opened() as (_, manifest, self._identity):
            if manifest["kind"] != kind:
                raise InputError(f"{path}: this is a laibench {manifest['kind']}, not a {kind}.")
            self.version: int = manifest["format_version"]
            if self.version > newest_version:
                raise InputError(
                    f"{path}: this {kind} has format version {self.version}, and "
                    f"this laibench reads up to {newest_version}. Upgrade laibench."
                )

    @contextmanager
    def _opened(self) -> Iterator[tuple[zipfile.ZipFile, Any, int]]:
        try:
            with self.path.open("rb") as stream:
                file = os.fstat(stream.fileno())
                stamp = file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
                directory, manifest, identity = _index(self.path, stamp)
                bundle = copy.copy(directory)
                bundle.fp = stream
                yield bundle, manifest, identity
        except (OSError, *_DAMAGE, *_MALFORMED) as error:
            if cause := _system_error(error):
                message = f"{self.path}: {cause.strerror}. Check the path."
                raise UnreadableArchiveError(message) from cause
            raise InputError(
                f"{self.path}: this {self.kind} is damaged or truncated, or is not a laibench "
                f"{self.kind} ({error}). Copy it again, or make it anew."
            ) from None

    def load(self, *place: str | int) -> Any:
        """The whole value, or the part that a path of keys and indices leads to."""
        with self._opened() as (bundle, manifest, identity):
            if identity != self._identity:
                raise InputError(f"{self.path}: this {self.kind} was replaced. Load it again.")
            node = manifest["content"]
            for step in place:
                node = node[step] if isinstance(step, int) else node["items"][step]
            return _decode(node, bundle)


def _decode(node: Any, bundle: zipfile.ZipFile) -> Any:
    if isinstance(node, list):
        return tuple(_decode(item, bundle) for item in node)
    if not isinstance(node, dict):
        return node
    if "array" in node:
        with bundle.open(node["array"]) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
            stream.read()  # The checksum is verified at the end of the member.
        return array
    if "bytes" in node:
        return bundle.read(node["bytes"])
    if "table" in node:
        import pandas as pd

        return pd.read_parquet(io.BytesIO(bundle.read(node["table"])))
    items = {key: _decode(item, bundle) for key, item in node["items"].items()}
    if "record" not in node:
        return items
    cls = RECORD_TYPES[node["record"]]
    return cls(**{STORED_FORMS[cls].fields[stored]: item for stored, item in items.items()})


class LazySequence(Sequence[Any]):
    """Items that are loaded each time they are used, so that only one is in memory."""

    def __init__(self, loaders: Sequence[Callable[[], Any]]) -> None:
        self._loaders = loaders

    def __len__(self) -> int:
        return len(self._loaders)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> "LazySequence": ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return LazySequence(self._loaders[index])
        return self._loaders[index]()


class StoredSequence(LazySequence):
    """Parts of archives, each given with its place there."""

    def __init__(self, places: Sequence[tuple[Archive, tuple[str | int, ...]]]) -> None:
        super().__init__([functools.partial(archive.load, *place) for archive, place in places])
