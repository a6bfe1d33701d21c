"""Progress bars and notes on standard error. The command line turns them on."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

log = logging.getLogger("laibench")

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


class _ConsoleHandler(logging.Handler):
    """Prints above the live bars, where a plain stream would tear them."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        self.console.out(record.getMessage(), highlight=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Print notes, and on a terminal draw bars."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    display = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    handler = _ConsoleHandler(console)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)
        log.removeHandler(handler)


@contextmanager
def progress_bar(label: str | None, total: int | None) -> Iterator[Callable[[], None]]:
    """A bar that lasts for the block. Yields the function that moves it one step."""
    display = _display.get()
    if display is None or label is None:
        yield lambda: None
        return
    bar = display.add_task(escape(label), total=total)
    try:
        yield lambda: display.advance(bar)
    finally:
        display.remove_task(bar)
