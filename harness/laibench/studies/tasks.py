"""Tasks: calls of pure functions, named by a hash of all that they depend on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from laibench.studies.fingerprints import digest, source_digest


@dataclass(frozen=True)
class Part:
    """An argument that stands for a stored result, or for the part of it at `place`."""

    key: str
    place: tuple[str | int, ...] = ()

    def __getitem__(self, step: str | int) -> "Part":
        return Part(self.key, (*self.place, step))


def arguments_of_type(value: Any, kind: type) -> Iterator[Any]:
    if isinstance(value, kind):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from arguments_of_type(item, kind)


@dataclass(frozen=True)
class Task:
    """`modules` names code that the function loads by name, such as a method's."""

    stage: str
    label: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    modules: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        code = [source_digest(module) for module in (self.function.__module__, *self.modules)]
        return digest([self.function.__qualname__, code, self.arguments])

    @cached_property
    def needs(self) -> set[str]:
        return {part.key for part in arguments_of_type(dict(self.arguments), Part)}


@dataclass
class Graph:
    """Tasks by key, each after those it needs. Asking twice for one task adds it once."""

    tasks: dict[str, Task] = field(default_factory=dict)

    def add(
        self,
        stage: str,
        label: str,
        function: Callable[..., Any],
        modules: tuple[str, ...] = (),
        /,
        **arguments: Any,
    ) -> Part:
        task = Task(stage, label, function, arguments, modules)
        self.tasks.setdefault(task.key, task)
        return Part(task.key)

    def ancestry(self, parts: Iterable[Part]) -> list[Task]:
        """The tasks behind `parts`, in the graph's order."""
        found, pending = set(), [part.key for part in parts]
        while pending:
            if (key := pending.pop()) not in found:
                found.add(key)
                pending += self.tasks[key].needs
        return [task for key, task in self.tasks.items() if key in found]
