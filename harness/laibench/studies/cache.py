"""The folder of stage results, each in a file named by its task's key.

An entry appears by one rename, so runs can share the folder and a kill leaves nothing half made.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from laibench.core.errors import InputError
from laibench.formats.archive import Archive, StoredSequence, write_archive
from laibench.studies.tasks import Part

_KIND, _FORMAT = "cache entry", 1
_VALUE, _ACCOUNT = range(2)
_OURS = re.compile(r"[0-9a-f]{32}\.zip|\.[0-9a-f]{32}\.zip\.[0-9a-f]{32}\.partial")


@dataclass(frozen=True)
class Cache:
    folder: Path

    @classmethod
    def default(cls) -> Self:
        """LAIBENCH_CACHE, or else a private folder: entries hold people's genotypes."""
        chosen = os.environ.get("LAIBENCH_CACHE")
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(chosen or home / "laibench").expanduser().absolute()
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{folder}: the cache cannot be made ({error.strerror}). Set LAIBENCH_CACHE."
            ) from None
        return cls(folder)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.zip"

    def _archive(self, key: str) -> Archive:
        return Archive(self._path(key), _KIND, _FORMAT)

    def account(self, key: str) -> dict[str, Any] | None:
        """The entry's stage and cost, or None if there is no readable entry."""
        try:
            account: dict[str, Any] = self._archive(key).load(_ACCOUNT)
        except InputError:
            return None
        return account

    def store(self, key: str, value: Any, account: dict[str, Any]) -> None:
        write_archive(self._path(key), _KIND, _FORMAT, (value, account))

    def load(self, part: Part) -> Any:
        return self._archive(part.key).load(_VALUE, *part.place)

    def sequence(self, parts: Iterable[Part]) -> StoredSequence:
        return StoredSequence([(self._archive(p.key), (_VALUE, *p.place)) for p in parts])

    def drop_if_damaged(self, key: str) -> None:
        try:
            self.load(Part(key))
        except InputError:
            self._path(key).unlink(missing_ok=True)

    def files(self) -> list[Path]:
        """Entries and abandoned partial ones, and nothing else that the folder may hold."""
        return [path for path in self.folder.iterdir() if _OURS.fullmatch(path.name)]
