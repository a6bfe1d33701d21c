"""Threads, and the cap that `--jobs` puts on them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import threadpool_limits

from laibench.core.errors import InputError
from laibench.runtime import BLAS_THREADS
from laibench.runtime.progress import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A new thread starts at the default, so maps inside a map do not multiply the threads.
_jobs = ContextVar("jobs", default=1)


def current_jobs() -> int:
    """How many cores the caller may use."""
    return _jobs.get()


def _usable_cores() -> int:
    import loky  # Slow to import, but it knows containers' quotas.

    return int(loky.cpu_count())


@contextmanager
def using_jobs(jobs: int | None) -> Iterator[None]:
    """Allow `jobs` cores, or all that this process may use.

    BLAS stays on one thread: its sums would otherwise depend on the number of cores.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}.")
    if any(os.environ.get(name) != "1" for name in BLAS_THREADS):
        import scipy.linalg  # noqa: F401  Its own BLAS must be loaded to be capped.
    token = _jobs.set(jobs or _usable_cores())
    try:
        with threadpool_limits(1):
            yield
    finally:
        _jobs.reset(token)


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> list[Result]:
    """`function` of each item, in order, on threads. With a `label`, progress is shown."""
    results = []
    pool = ThreadPoolExecutor(current_jobs())
    mapper = pool.map if current_jobs() > 1 and len(items) > 1 else map
    try:
        with progress_bar(label, len(items)) as advance:
            for result in mapper(function, items):
                results.append(result)
                advance()
    finally:
        pool.shutdown(cancel_futures=True)
    return results
