"""Running outside programs: with no shell, time limits, and their own message on failure."""

import math
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from laibench.core.errors import LaibenchError
from laibench.runtime.parallel import current_jobs

IDLE_MINUTES = 5
_POLL_SECONDS = 1
# A waiting Java machine still uses a little.
_IDLE_CPU_SECONDS = 0.025
_IDLE_POLLS_AFTER_EXCEPTION = 3
_TAIL_BYTES = 2**18
_LAST_LINES = 6
_LONGEST_LINE = 400
_JAVA_FRAME = re.compile(r"\s+at \S+\(.*\)")
_COMPLAINT = re.compile(r"\b(error|exception|cannot|can't|invalid|not valid)\b", re.IGNORECASE)


def _tail(log: Path) -> list[str]:
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        return [
            line for line in stream.read().decode(errors="replace").splitlines() if line.strip()
        ]


def _is_unindented(line: str) -> bool:
    return not line[0].isspace()


def _own_message(lines: list[str]) -> str:
    """The lines of a program's output that say what went wrong."""
    frames = [number for number, line in enumerate(lines) if _JAVA_FRAME.match(line)]
    if frames:
        # Java's message stands above its frames, and below the indented list of parameters.
        start = frames[0]
        while start and not _is_unindented(lines[start]):
            start -= 1
        while start and _is_unindented(lines[start - 1]):
            start -= 1
        lines = [*lines[start : frames[0]], *filter(_is_unindented, lines[frames[0] :])]
    complaints = [line for line in lines[:-_LAST_LINES] if _COMPLAINT.search(line)]
    shown = [*complaints[-_LAST_LINES:], *lines[-_LAST_LINES:]]
    return " | ".join(dict.fromkeys(" ".join(line.split())[:_LONGEST_LINE] for line in shown))


def _ends_in_java_exception(lines: list[str]) -> bool:
    unindented = list(filter(_is_unindented, lines))
    return any(line.startswith("Exception in thread") for line in unindented[-_LAST_LINES:])


def _family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    with suppress(psutil.Error):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def _cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    total = 0.0
    for member in _family(process):
        with suppress(psutil.Error):
            times = member.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def _watch(
    process: subprocess.Popen[bytes], log: Path, hours: float, idle_minutes: float, stuck_on: str
) -> str:
    """Wait until the program ends or should be stopped, and say what went wrong, if anything."""
    deadline = time.monotonic() + hours * 3600
    cpu, printed, idle_polls = 0.0, 0, 0
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(min(left, _POLL_SECONDS))
            cause = f" ({signal.strsignal(-status)})" if status < 0 else ""
            return f"ended with status {status}{cause}" if status else ""
        cpu_before, printed_before = cpu, printed
        cpu, printed = _cpu_seconds(process), log.stat().st_size
        computes = abs(cpu - cpu_before) > _IDLE_CPU_SECONDS
        stuck = bool(stuck_on) and any(stuck_on in line for line in _tail(log)[-1:])
        idle_polls = 0 if printed != printed_before or (computes and not stuck) else idle_polls + 1
        # Java outlives an exception for as long as another thread waits for work.
        if idle_polls == _IDLE_POLLS_AFTER_EXCEPTION and _ends_in_java_exception(_tail(log)):
            return "failed without exiting, and was stopped"
        if idle_polls * _POLL_SECONDS >= idle_minutes * 60:
            return f"was stopped after {idle_minutes:g} minutes without progress"
    return f"was stopped after its {hours:g} hours"


def run_program(
    arguments: Sequence[object],
    hours: float,
    must_write: Path,
    idle_minutes: float | None = None,
    environment: Mapping[str, str] | None = None,
    stuck_on: str = "",
) -> None:
    """Run a program to its end.

    Parameters
    ----------
    arguments
        The program and its arguments. No shell reads them.
    hours
        How long it may run.
    must_write
        The file that it should leave. Some tools exit with 0 after an error.
    idle_minutes
        How long it and its children may neither compute nor print. None sets no limit.
    environment
        Variables to add to ours.
    stuck_on
        Its warning of an endless loop. It counts as idle while that is the last line printed.

    Raises
    ------
    LaibenchError
        With the program's own message, if it fails, is stopped or leaves no such file.
    """
    words = [str(argument) for argument in arguments]
    # A file, since a pipe stays open for as long as any child of the program lives.
    with tempfile.NamedTemporaryFile("ab") as output:
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, "OMP_NUM_THREADS": str(current_jobs()), **(environment or {})},
                # Background jobs ignore SIGINT, and RFMix hangs unless it can stop gzip with it.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        except OSError as error:
            raise LaibenchError(f"{words[0]} could not be started: {error.strerror}.") from None
        with process:
            try:
                fault = _watch(
                    process, Path(output.name), hours, idle_minutes or math.inf, stuck_on
                )
            finally:
                if process.poll() is None:
                    for member in _family(process):
                        with suppress(psutil.Error):
                            member.kill()
        if not fault and not (must_write.exists() and must_write.stat().st_size):
            fault = "ended with no output file"
        if fault:
            message = _own_message(_tail(Path(output.name))) or "it printed nothing."
            raise LaibenchError(f"{words[0]} {fault}: {message}")
