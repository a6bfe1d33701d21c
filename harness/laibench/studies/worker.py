"""Carrying out one task, in whichever process it lands."""

import os
import threading
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from laibench.core.errors import InputError, LaibenchError
from laibench.core.parallel import using_jobs
from laibench.core.usage import measuring
from laibench.studies.cache import Cache
from laibench.studies.fingerprints import InputFile
from laibench.studies.tasks import Part, Task, arguments_of_type


@dataclass(frozen=True)
class Outcome:
    """`status` is done, cached, failed, or blocked by another task's failure."""

    status: str
    costs: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    bad_input: bool = False

    @property
    def succeeded(self) -> bool:
        return self.status in ("done", "cached")


def _resolved(value: Any, cache: Cache) -> Any:
    """A list of stored parts stays on disk until each is used."""
    if isinstance(value, Part):
        return cache.load(value)
    if isinstance(value, InputFile):
        return value.path
    if isinstance(value, list):
        if value and all(isinstance(item, Part) for item in value):
            return cache.sequence(value)
        return [_resolved(item, cache) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, cache) for key, item in value.items()}
    return value


def perform(task: Task, cache: Cache, jobs: int) -> Outcome:
    """Run `task` and store its result. A failure is returned, and nothing is stored."""
    arguments = dict(task.arguments)
    try:
        with using_jobs(jobs), measuring() as costs:
            value = task.function(**_resolved(arguments, cache))
        for file in arguments_of_type(arguments, InputFile):
            file.check_unchanged()
        cache.store(task.key, value, {"stage": task.stage, **costs})
    except LaibenchError as error:
        for key in task.needs:
            cache.drop_if_damaged(key)
        return Outcome("failed", error=str(error), bad_input=isinstance(error, InputError))
    except Exception as error:  # A user's method may raise anything, and a disk may fill.
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return Outcome("failed", error=f"{type(error).__name__}: {error} ({where})")
    return Outcome("done", costs)


def follow_parent(parent: int) -> None:
    """End this worker if the process that started it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
