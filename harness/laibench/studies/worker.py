"""Carrying out one task, in whichever process it lands."""

import errno
import os
import threading
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from laibench.core.errors import InputError, LaibenchError
from laibench.methods.registry import using_classes
from laibench.runtime.parallel import using_jobs
from laibench.runtime.usage import measuring
from laibench.studies.cache import RETRY_SECONDS, Cache, UnreadableEntryError
from laibench.studies.fingerprints import InputFile
from laibench.studies.tasks import Part, Task, arguments_of_type

_PASSING_ERRORS = (errno.EIO, errno.ESTALE, errno.EAGAIN, errno.EBUSY, errno.ETIMEDOUT)


@dataclass(frozen=True)
class Outcome:
    """`status` is done, cached, failed, or blocked by another task's failure.

    `unreadable` holds the keys of the entries that the task failed to read.
    """

    status: str
    costs: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    bad_input: bool = False
    traceback: str = ""
    unreadable: frozenset[str] = frozenset()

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


def _run_and_store(task: Task, cache: Cache, jobs: int) -> dict[str, float]:
    arguments, method = dict(task.arguments), task.method
    classes = {method.reference: method.load()} if method else {}
    with using_classes(classes), using_jobs(jobs), measuring() as costs:
        value = task.function(**_resolved(arguments, cache))
    # Afterwards, so that a change during the work is seen too.
    for source in (task.source, method.source) if method else (task.source,):
        source.check_running()
    for file in arguments_of_type([arguments, *task.watched], InputFile):
        file.check_unchanged()
    cache.store(task.key, value, {"stage": task.stage, **costs})
    return costs


def _run_with_retries(task: Task, cache: Cache, jobs: int) -> dict[str, float]:
    for seconds in RETRY_SECONDS:
        try:
            return _run_and_store(task, cache, jobs)
        except OSError as error:
            if error.errno not in _PASSING_ERRORS:
                raise
        time.sleep(seconds)
    return _run_and_store(task, cache, jobs)


def perform(task: Task, cache: Cache, jobs: int, raises: bool = False) -> Outcome:
    """Run `task` and store its result. A failure is not stored; it is returned, or `raises`."""
    try:
        return Outcome("done", _run_with_retries(task, cache, jobs))
    except UnreadableEntryError as error:
        others = {key for key in task.needs - {error.key} if not cache.is_whole(key)}
        return Outcome("failed", error=str(error), unreadable=frozenset({error.key, *others}))
    except (Exception, SystemExit) as error:  # A user's method may raise anything.
        if raises:
            raise
        if isinstance(error, LaibenchError):
            return Outcome("failed", error=str(error), bad_input=isinstance(error, InputError))
        frames = traceback.extract_tb(error.__traceback__)
        # The last line outside the libraries says more than one deep inside numpy.
        place = [frames[-1], *(f for f in frames if "site-packages" not in f.filename)][-1]
        summary = f"{type(error).__name__}: {error} ({Path(place.filename).name}:{place.lineno})"
        return Outcome("failed", error=summary, traceback=traceback.format_exc().rstrip())


def follow_parent(parent: int) -> None:
    """End this worker if the process that started it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
