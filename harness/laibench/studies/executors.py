"""Where tasks run: in this process, in a pool of processes, or on a dask cluster."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Protocol

import loky

from laibench.core.errors import InputError, LaibenchError
from laibench.runtime import BLAS_THREADS
from laibench.runtime.limits import processes_that_fit
from laibench.runtime.progress import log
from laibench.studies.cache import Cache
from laibench.studies.tasks import Task
from laibench.studies.worker import Outcome, follow_parent, perform

_CONNECT_SECONDS = 20
# What a worker may come to hold in a study of a human genome.
WORKER_BYTES = 1.5e9


class Executor(Protocol):
    """`cores` may be busy at once with `workers` tasks, each taking up to `cores_per_task`."""

    cores: int
    cores_per_task: int
    workers: int

    def allow_for(self, worker_bytes: float) -> None:
        """Keep no more workers than this machine's memory holds, if they are on it."""
        return None

    def submit(self, task: Task, cache: Cache, jobs: int) -> Future[Outcome]: ...

    def close(self) -> None: ...

    def outcome(self, future: Future[Outcome]) -> Outcome:
        """What became of a finished task."""
        if death := future.exception():
            lost = f"its worker died, perhaps for lack of memory ({type(death).__name__})"
            return Outcome("failed", error=lost)
        return future.result()


class _InProcess(Executor):
    """Also the mode for debuggers and profilers."""

    cores = cores_per_task = workers = 1

    def __init__(self, raises: bool) -> None:
        self._raises = raises

    def submit(self, task: Task, cache: Cache, jobs: int) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(perform(task, cache, jobs, self._raises))
        return future

    def close(self) -> None:
        pass


class _Processes(Executor):
    """Pools of one worker each, so that a worker's death fails no task but its own.

    loky's workers, unlike multiprocessing's, do not import the caller's script again.
    """

    def __init__(self, cores: int) -> None:
        self.cores = self.cores_per_task = self.workers = cores
        self._latest: dict[loky.ProcessPoolExecutor, Future[Outcome]] = {}
        self.allow_for(WORKER_BYTES)

    def allow_for(self, worker_bytes: float) -> None:
        if (most := processes_that_fit(worker_bytes)) < self.workers:
            self.workers = most
            log.info("The free memory holds %s worker(s), which share the cores.", most)

    def _idle_pool(self) -> loky.ProcessPoolExecutor:
        for pool, future in list(self._latest.items()):
            if future.done() and future.exception() is None:
                return pool
        return loky.ProcessPoolExecutor(
            1,
            initializer=follow_parent,
            initargs=(os.getpid(),),
            # At its default of 300 MB, loky takes loaded kernels for a leak, warns and restarts.
            env={"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"} | dict.fromkeys(BLAS_THREADS, "1"),
        )

    def submit(self, task: Task, cache: Cache, jobs: int) -> Future[Outcome]:
        pool = self._idle_pool()
        self._latest[pool] = pool.submit(perform, task, cache, jobs)
        return self._latest[pool]

    def close(self) -> None:
        for pool, future in self._latest.items():
            pool.shutdown(kill_workers=not future.done())


class _Cluster(Executor):
    """dask reruns a task whose worker dies. Results travel through the shared cache."""

    cores = workers = 2**30
    cores_per_task = 1

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs dask: install laibench's `cluster` extra."
            ) from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from None
        self._pool = self._client.get_executor(pure=False)
        self._lost = LaibenchError(
            f"the dask scheduler at {address} went away, or cancelled the work. Finished stages "
            "are cached: start it again, and the same command carries on."
        )

    def submit(self, task: Task, cache: Cache, jobs: int) -> Future[Outcome]:
        # A partial hides the arguments from dask, which would rebuild the dataclasses in them.
        try:
            future: Future[Outcome] = self._pool.submit(partial(perform, task, cache, jobs))
        except Exception:  # Its class differs between versions of dask.
            if self._client.status == "running":
                raise
            raise self._lost from None
        return future

    def outcome(self, future: Future[Outcome]) -> Outcome:
        if future.cancelled() or (future.exception() and self._client.status != "running"):
            raise self._lost
        return super().outcome(future)

    def close(self) -> None:
        # A client that is closed while it tries to reconnect logs a traceback.
        logger = logging.getLogger("distributed.client")
        was_disabled, logger.disabled = logger.disabled, True
        try:
            self._client.close()
        finally:
            logger.disabled = was_disabled


@contextmanager
def open_executor(
    jobs: int, scheduler: str | None = None, debug: bool = False
) -> Iterator[Executor]:
    executor: Executor
    if scheduler and not debug:
        executor = _Cluster(scheduler)
    else:
        executor = _Processes(jobs) if jobs > 1 else _InProcess(raises=debug)
    try:
        yield executor
    finally:
        executor.close()
