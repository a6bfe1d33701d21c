"""What a piece of work cost, with child processes counted and compilation kept apart."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from numba.core import event

COSTS = ("wall_seconds", "cpu_seconds", "compile_seconds", "peak_memory_mb")
_COMPILING = "numba:compiler_lock"
_SAMPLE_SECONDS = 0.05
_SAMPLES_PER_CHILD_SEARCH = 10


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


class _CompilingCpu(event.Listener):  # type: ignore[misc]
    """The CPU seconds spent under numba's lock. Waiting for another compiler takes none."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._starts: dict[int, list[float]] = {}

    def on_start(self, _: object) -> None:
        self._starts.setdefault(threading.get_ident(), []).append(time.thread_time())

    def on_end(self, _: object) -> None:
        if starts := self._starts.get(threading.get_ident()):
            start = starts.pop()
            self.seconds += 0 if starts else time.thread_time() - start


@contextmanager
def measuring() -> Iterator[dict[str, float]]:
    """Yields a dict that holds COSTS once the block ends. Memory is sampled."""
    costs = dict.fromkeys(COSTS, 0.0)
    finished, process = threading.Event(), psutil.Process()
    # Workers that were already there belong to other work.
    bystanders = set(process.children(recursive=True))
    family = {process}

    def sample() -> None:
        resident = 0
        for member in list(family):
            with suppress(psutil.Error):
                resident += member.memory_info().rss
        costs["peak_memory_mb"] = max(costs["peak_memory_mb"], resident / 1e6)

    def watch() -> None:
        samples = 0
        while not finished.wait(_SAMPLE_SECONDS):
            if (samples := samples + 1) % _SAMPLES_PER_CHILD_SEARCH == 0:
                family.update(set(process.children(recursive=True)) - bystanders)
            sample()

    def note_compilation(seconds: float) -> None:
        costs["compile_seconds"] = seconds

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    wall, cpu, compiling = time.perf_counter(), _cpu_seconds(), _CompilingCpu()
    try:
        with (
            event.install_timer(_COMPILING, note_compilation),
            event.install_listener(_COMPILING, compiling),
        ):
            yield costs
    finally:
        costs["wall_seconds"] = max(time.perf_counter() - wall - costs["compile_seconds"], 0)
        costs["cpu_seconds"] = max(_cpu_seconds() - cpu - compiling.seconds, 0)
        finished.set()
        watcher.join()
        sample()
