"""Output folders that are either complete or plainly not, and never hold others' files."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from laibench.core.errors import InputError, some
from laibench.formats.archive import replacing

MANIFEST = "manifest.json"
_PARTIAL = ".partial"


@dataclass
class Draft:
    """Where to write, and what to record in the manifest."""

    path: Path
    manifest: dict[str, Any] = field(default_factory=dict)


def _files_in(folder: Path) -> set[str]:
    found = [path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()]
    return {path.as_posix() for path in found if not path.parts[0].endswith(_PARTIAL)}


def _replaceable_files(folder: Path, command: str) -> set[str]:
    """The files in `folder`, provided that an earlier run of `command` wrote them all."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Give a folder for the output.")
    try:
        manifest = json.loads((folder / MANIFEST).read_text("utf-8"))
        ours = {MANIFEST, *manifest["files"]} if manifest["command"] == command else set()
    except (OSError, ValueError, KeyError, TypeError):
        ours = set()
    present = _files_in(folder) - {".DS_Store"}
    if present - ours:
        raise InputError(
            f"{folder}: the folder holds files that `laibench {command}` did not write "
            f"({some(sorted(present - ours), 3)}). Choose another --out, or move them."
        )
    return present


def _write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    with replacing(folder / MANIFEST) as partial:
        partial.write_text(json.dumps(manifest, indent=1, ensure_ascii=False) + "\n", "utf-8")


@contextmanager
def output_folder(folder: Path, command: str) -> Iterator[Draft]:
    """Yield a hidden folder to write in. Its files move into `folder` if the block succeeds."""
    _replaceable_files(folder, command)
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft = Draft(Path(tempfile.mkdtemp(_PARTIAL, ".", folder)))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another --out.") from None
    try:
        yield draft
        old, new = _replaceable_files(folder, command) - {MANIFEST}, _files_in(draft.path)
        # Claim the files first, so that a run killed while they move can be run again.
        _write_manifest(folder, {"command": command, "complete": False, "files": [*old | new]})
        for name in old:
            (folder / name).unlink()
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft.path / name).replace(folder / name)
        head = {"command": command, "complete": True, "laibench": version("laibench")}
        _write_manifest(folder, head | draft.manifest | {"files": sorted(new)})
        for abandoned in folder.glob(f".*{_PARTIAL}"):
            shutil.rmtree(abandoned, ignore_errors=True)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
