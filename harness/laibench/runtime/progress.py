"""Progress bars and notes on standard error. The command line turns them on."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("laibench")

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


def _bars() -> "Progress":
    # Only a terminal pays for these imports.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", "progress.description", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Print notes, and on a terminal draw bars."""
    with ExitStack() as stack:
        if sys.stderr.isatty():
            stack.callback(_display.reset, _display.set(stack.enter_context(_bars())))
        # Live bars have replaced standard error with a stream that prints above them.
        log.addHandler(handler := logging.StreamHandler(sys.stderr))
        stack.callback(log.removeHandler, handler)
        log.setLevel(logging.INFO)
        yield


@contextmanager
def progress_bar(label: str | None, total: int | None) -> Iterator[Callable[[], None]]:
    """A bar that lasts for the block. Yields the function that moves it one step."""
    display = _display.get()
    if display is None or label is None:
        yield lambda: None
        return
    bar = display.add_task(label, total=total)
    try:
        yield lambda: display.advance(bar)
    finally:
        display.remove_task(bar)
