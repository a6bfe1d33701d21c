"""Running a graph: what is cached is skipped, and a failure stops only what depends on it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Any

from laibench.core.errors import InputError, LaibenchError
from laibench.core.progress import log, progress_bar
from laibench.studies.cache import Cache
from laibench.studies.executors import Executor
from laibench.studies.tasks import Graph, Part, Task
from laibench.studies.worker import Outcome


@dataclass
class Runner:
    """A graph that can grow between runs, and what became of each task so far.

    Tasks that `redo` picks are run even if they are cached, so that they are timed anew.
    """

    executor: Executor
    cache: Cache
    redo: Callable[[Task], bool] = lambda task: False
    graph: Graph = field(default_factory=Graph)
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    def _settled_without_running(self, task: Task) -> Outcome | None:
        if not self.redo(task) and (account := self.cache.account(task.key)) is not None:
            return Outcome("cached", account)
        if not all(self.outcomes[key].succeeded for key in task.needs):
            return Outcome("blocked")
        return None

    def run(self, tasks: list[Task]) -> None:
        """`tasks` must hold all that they need, unless it has already run."""
        todo = {task.key: task for task in tasks if task.key not in self.outcomes}
        order = TopologicalSorter({key: task.needs & todo.keys() for key, task in todo.items()})
        order.prepare()
        ready: deque[Task] = deque()
        running: dict[Future[Outcome], tuple[Task, int]] = {}
        free = self.executor.cores
        with progress_bar("Tasks", len(todo)) as advance:

            def settle(task: Task, outcome: Outcome) -> None:
                self.outcomes[task.key] = outcome
                if outcome.status == "failed" and task.stage != "read":
                    log.error("Failed: %s %s: %s", task.stage, task.label, outcome.error)
                order.done(task.key)
                advance()

            while order.is_active():
                ready.extend(todo[key] for key in order.get_ready())
                if ready and free:
                    task = ready.popleft()
                    # Checked this late because another run may have made it meanwhile.
                    if outcome := self._settled_without_running(task):
                        settle(task, outcome)
                        continue
                    jobs = min(max(free // (len(ready) + 1), 1), self.executor.cores_per_task)
                    running[self.executor.submit(task, self.cache, jobs)] = task, jobs
                    free -= jobs
                    continue
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    task, jobs = running.pop(future)
                    free += jobs
                    death = future.exception()
                    lost = f"its worker died, perhaps for lack of memory ({type(death).__name__})"
                    settle(task, Outcome("failed", error=lost) if death else future.result())

    def run_all(self) -> None:
        self.run(list(self.graph.tasks.values()))

    def require(self, *parts: Part) -> None:
        """Make `parts` now, or raise the first failure."""
        tasks = self.graph.ancestry(parts)
        self.run(tasks)
        for task in tasks:
            if (outcome := self.outcomes[task.key]).status == "failed":
                raise (InputError if outcome.bad_input else LaibenchError)(outcome.error)

    def fetch(self, part: Part) -> Any:
        self.require(part)
        return self.cache.load(part)
