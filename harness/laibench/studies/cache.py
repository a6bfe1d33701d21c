"""The folder of stage results, each in a file named by its task's key.

An entry appears by one rename, so runs can share the folder and a kill leaves nothing half made.
One that cannot be read is never deleted: it is made again, and the new one takes its place.
"""

import atexit
import filecmp
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from laibench.core.errors import InputError, LaibenchError
from laibench.formats.archive import (
    Archive,
    LazySequence,
    UnreadableArchiveError,
    is_broken_archive,
    write_archive,
)
from laibench.runtime.progress import log
from laibench.studies.fingerprints import InputFile, digest
from laibench.studies.tasks import Part

# The waits between attempts, when a file system fails or lags behind another machine.
RETRY_SECONDS = (0.1, 0.4, 1.5, 4.0)
_KIND, _FORMAT = "cache entry", 1
_VALUE, _ACCOUNT = range(2)
_ENTRY = re.compile(r"[0-9a-f]{32}\.zip")
_UNFINISHED = re.compile(r"\.[0-9a-f]{32}\.zip\.[0-9a-f]{32}\.partial")
_GIVEN = re.compile(r"laibench-input-[0-9a-f]{32}\.[a-z.]+")


class UnreadableEntryError(LaibenchError):
    """The entry `key` is damaged, gone, or on a file system that keeps failing."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _made(folder: Path) -> Path:
    folder = folder.expanduser().absolute()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


@cache
def _temporary_folder() -> Path:
    log.warning("The home folder is not writable, so no stage is kept. Set LAIBENCH_CACHE.")
    folder = tempfile.mkdtemp(prefix="laibench-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@dataclass(frozen=True)
class Cache:
    """`remake` is called with the key of an unreadable entry, and stores it anew."""

    folder: Path
    remake: Callable[[str], None] | None = None

    @classmethod
    def default(cls) -> Self:
        """LAIBENCH_CACHE, or else a private folder: entries hold people's genotypes."""
        if chosen := os.environ.get("LAIBENCH_CACHE"):
            try:
                return cls(_made(Path(chosen)))
            except OSError as error:
                raise InputError(
                    f"{chosen}: the cache cannot be made ({error.strerror}). Change LAIBENCH_CACHE."
                ) from None
        with suppress(OSError, RuntimeError):  # The latter for a user who has no home.
            folder = _made(Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "laibench"))
            if os.access(folder, os.W_OK):
                return cls(folder)
        return cls(_temporary_folder())

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.zip"

    def _read(self, key: str, *place: str | int, is_expected: bool = False) -> Any:
        """An absent entry is waited for only if it `is_expected`."""
        waits = iter(RETRY_SECONDS)
        while True:
            try:
                return Archive(self._path(key), _KIND, _FORMAT).load(*place)
            except InputError as error:
                cause = error.__cause__ if isinstance(error, UnreadableArchiveError) else None
                is_absent = isinstance(cause, FileNotFoundError)
                lasts = isinstance(cause, PermissionError) or (is_absent and not is_expected)
                if cause is None or lasts or (seconds := next(waits, None)) is None:
                    raise UnreadableEntryError(key, str(error)) from None
            time.sleep(seconds)
            # NFS remembers that a file was absent until its folder is opened.
            with suppress(OSError), os.scandir(self.folder) as listing:
                next(listing, None)

    def account(self, key: str) -> dict[str, Any] | None:
        """The entry's stage and cost, or None if there is no readable entry."""
        try:
            account: dict[str, Any] = self._read(key, _ACCOUNT)
        except UnreadableEntryError:
            return None
        return account

    def is_whole(self, key: str) -> bool:
        """Whether all of the entry can be read."""
        try:
            self._read(key)
        except UnreadableEntryError:
            return False
        return True

    def store(self, key: str, value: Any, account: dict[str, Any]) -> None:
        write_archive(self._path(key), _KIND, _FORMAT, (value, account))

    def load(self, part: Part) -> Any:
        """The value of a finished task, or a part of it."""
        read = partial(self._read, part.key, _VALUE, *part.place, is_expected=True)
        try:
            return read()
        except UnreadableEntryError:
            if self.remake is None:
                raise
        self.remake(part.key)
        return read()

    def sequence(self, parts: Iterable[Part]) -> LazySequence:
        return LazySequence([partial(self.load, part) for part in parts])

    def keep_input(self, ending: str, write: Callable[[Path], object]) -> Path:
        """A file, named by its content, for an input that exists only in this process."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            write(written := Path(scratch, f"input{ending}"))
            path = self.folder / f"laibench-input-{digest(InputFile(written))}{ending}"
            # Left alone if it is whole, since another run may be reading it.
            if not (path.exists() and filecmp.cmp(path, written, shallow=False)):
                written.replace(path)
        return path

    def files(self) -> dict[Path, str]:
        """Our files and the stage of each, and nothing else that the folder may hold."""
        found = {}
        for path in self.folder.iterdir():
            if _UNFINISHED.fullmatch(path.name):
                found[path] = "unfinished"
            elif _GIVEN.fullmatch(path.name):
                found[path] = "input"
            elif _ENTRY.fullmatch(path.name) and path.is_file():
                if account := self.account(path.stem):
                    found[path] = account["stage"]
                elif is_broken_archive(path):
                    found[path] = "damaged"
        return found
