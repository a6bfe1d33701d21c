"""Tasks: calls of pure functions, named by a hash of all that they depend on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from laibench.studies.fingerprints import digest
from laibench.studies.method_code import MethodCode
from laibench.studies.source_code import SourceCode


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
    """`source` is the function's code, and `method` that of the method that it loads by name.

    `needs` holds the keys of the tasks whose results are among the arguments.
    """

    key: str
    stage: str
    label: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    needs: set[str]
    source: SourceCode
    method: MethodCode | None
    watched: Sequence[Any]


@dataclass
class Graph:
    """Tasks by key, each after those it needs. Asking twice for one task adds it once."""

    tasks: dict[str, Task] = field(default_factory=dict)
    _numbers: dict[str, int] = field(default_factory=dict)
    # Code is looked at once a graph, and so anew for each run in a process.
    _sources: dict[str, tuple[SourceCode, str]] = field(default_factory=dict)
    _methods: dict[str, MethodCode] = field(default_factory=dict)

    def add(
        self,
        stage: str,
        label: str,
        function: Callable[..., Any],
        watched: Sequence[Any] = (),
        /,
        **arguments: Any,
    ) -> Part:
        """Add a call of `function`, and return what stands for its result.

        Parameters
        ----------
        stage, label
            What users are shown.
        function
            A pure function at the top of a module.
        watched
            What else the result depends on, such as the files of a program that it runs.
        arguments
            The function is given a `Part`'s value and an `InputFile`'s path. An argument named
            `method` is a `module:Class` reference, whose code joins the key.
        """
        if (module := function.__module__) not in self._sources:
            source = SourceCode.behind([module])
            self._sources[module] = source, digest(source)
        if (reference := arguments.get("method")) and reference not in self._methods:
            self._methods[reference] = MethodCode(reference)
        source, source_digest = self._sources[module]
        method = self._methods[reference] if reference else None
        key = digest([function.__qualname__, source_digest, method, watched, arguments])
        if key not in self.tasks:
            needs = {part.key for part in arguments_of_type(arguments, Part)}
            self._numbers[key] = len(self.tasks)
            self.tasks[key] = Task(
                key, stage, label, function, arguments, needs, source, method, watched
            )
        return Part(key)

    def ancestry(self, parts: Iterable[Part]) -> list[Task]:
        """The tasks behind `parts`, in the graph's order."""
        found, pending = set(), [part.key for part in parts]
        while pending:
            if (key := pending.pop()) not in found:
                found.add(key)
                pending += self.tasks[key].needs
        return [self.tasks[key] for key in sorted(found, key=self._numbers.__getitem__)]
