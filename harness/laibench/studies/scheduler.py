"""Running a graph: what is cached is skipped, and a failure stops only what depends on it."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from graphlib import TopologicalSorter
from queue import SimpleQueue
from typing import Any

from laibench.core.errors import InputError, LaibenchError
from laibench.runtime.progress import log, progress_bar
from laibench.studies.cache import Cache
from laibench.studies.executors import Executor
from laibench.studies.tasks import Graph, Part, Task
from laibench.studies.worker import Outcome


class _ReadyTasks:
    """Tasks in the order in which to start them.

    The first task of a method's stage may have to compile its kernels, and a second would only wait
    for those. So the others are put off until the first ends, if there is anything else to do.
    """

    def __init__(self) -> None:
        self._queue: deque[Task] = deque()
        self._put_off: dict[Hashable, deque[Task]] = {}
        self._warm: set[Hashable] = set()

    @staticmethod
    def _kind(task: Task) -> Hashable:
        return task.function, task.method and task.method.reference

    def __len__(self) -> int:
        return len(self._queue) + sum(map(len, self._put_off.values()))

    def extend(self, tasks: Iterable[Task]) -> None:
        self._queue.extend(tasks)

    def take(self) -> Task:
        while self._queue:
            task = self._queue.popleft()
            if (kind := self._kind(task)) not in self._put_off:
                return task
            self._put_off[kind].append(task)
        return next(filter(None, self._put_off.values())).popleft()

    def started(self, task: Task) -> None:
        if (kind := self._kind(task)) not in self._warm:
            self._put_off.setdefault(kind, deque())

    def ended(self, task: Task) -> None:
        self._warm.add(kind := self._kind(task))
        self._queue.extendleft(reversed(self._put_off.pop(kind, ())))


class Runner:
    """A graph that can grow between runs, and what became of each task so far.

    Tasks that `redo` picks are run even if they are cached, so that they are timed anew. An entry
    that proves unreadable, in a task or through `cache`, is made again.
    """

    def __init__(
        self, executor: Executor, cache: Cache, redo: Callable[[Task], bool] = lambda task: False
    ) -> None:
        self.graph = Graph()
        self.outcomes: dict[str, Outcome] = {}
        self.tracebacks: list[str] = []
        self.cache = Cache(cache.folder, self._remake)
        self.executor, self._workers_cache, self._redo = executor, cache, redo
        self._unreadable: set[str] = set()
        self._remaking = threading.Lock()

    def _settled_without_running(self, task: Task) -> Outcome | None:
        anew = self._redo(task) or task.key in self._unreadable
        if not anew and (account := self.cache.account(task.key)) is not None:
            return Outcome("cached", account)
        if not all(self.outcomes[key].succeeded for key in task.needs):
            return Outcome("blocked")
        return None

    def _announce_failure(self, task: Task, outcome: Outcome) -> None:
        log.error("Failed: %s %s: %s", task.stage, task.label, outcome.error)
        if outcome.traceback and outcome.traceback not in self.tracebacks:
            self.tracebacks.append(outcome.traceback)
            log.error("%s", outcome.traceback)

    def _run_once(self, tasks: list[Task]) -> None:
        todo = {task.key: task for task in tasks if task.key not in self.outcomes}
        order = TopologicalSorter({key: task.needs & todo.keys() for key, task in todo.items()})
        order.prepare()
        ready, executor = _ReadyTasks(), self.executor
        running: dict[Future[Outcome], tuple[Task, int]] = {}
        finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
        free = executor.cores
        with progress_bar("Tasks", len(todo)) as advance:

            def settle(task: Task, outcome: Outcome) -> None:
                self.outcomes[task.key] = outcome
                # A fault in the panel ends the command, which says so itself.
                is_told = outcome.bad_input and task.stage == "read"
                if outcome.status == "failed" and not (
                    is_told or outcome.unreadable - self._unreadable
                ):
                    self._announce_failure(task, outcome)
                order.done(task.key)
                advance()

            while order.is_active():
                ready.extend(todo[key] for key in order.get_ready())
                if ready and free and (idle := executor.workers - len(running)) > 0:
                    task = ready.take()
                    # Checked this late because another run may have made it meanwhile.
                    if outcome := self._settled_without_running(task):
                        settle(task, outcome)
                        continue
                    jobs = min(max(free // min(len(ready) + 1, idle), 1), executor.cores_per_task)
                    future = executor.submit(task, self._workers_cache, jobs)
                    running[future] = task, jobs
                    future.add_done_callback(finished.put)
                    ready.started(task)
                    free -= jobs
                    continue
                task, jobs = running.pop(future := finished.get())
                ready.ended(task)
                free += jobs
                settle(task, executor.outcome(future))

    def _forget(self, unreadable: set[str]) -> None:
        """Have these entries made again, and then all that failed for the lack of them."""
        log.warning("Making again %s unreadable result(s) in the cache.", len(unreadable))
        self._unreadable |= unreadable
        for key, outcome in list(self.outcomes.items()):
            if key in unreadable or outcome.unreadable & unreadable:
                del self.outcomes[key]

    def run(self, tasks: list[Task]) -> None:
        """`tasks` must hold all that they need."""
        while True:
            self._run_once(tasks)
            found = {key for task in tasks for key in self.outcomes[task.key].unreadable}
            if not (unreadable := found - self._unreadable):
                return
            self._forget(unreadable)
            for task in tasks:
                if self.outcomes.get(task.key) == Outcome("blocked"):
                    del self.outcomes[task.key]

    def run_all(self) -> None:
        self.run(list(self.graph.tasks.values()))

    def require(self, *parts: Part) -> None:
        """Make `parts` now, or raise the first failure."""
        if all(p.key in self.outcomes and self.outcomes[p.key].succeeded for p in parts):
            return
        tasks = self.graph.ancestry(parts)
        self.run(tasks)
        for task in tasks:
            if (outcome := self.outcomes[task.key]).status == "failed":
                raise (InputError if outcome.bad_input else LaibenchError)(outcome.error)

    def _remake(self, key: str) -> None:
        with self._remaking:  # Files are written, and so entries read, on several threads.
            if key not in self._unreadable:
                self._forget({key})
            self.require(Part(key))

    def fetch(self, part: Part) -> Any:
        self.require(part)
        return self.cache.load(part)
