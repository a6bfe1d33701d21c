"""Running outside programs: with no shell, a time limit, and their last words on failure."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

import psutil

from laibench.core.errors import LaibenchError
from laibench.core.parallel import current_jobs

_LAST_LINES = 6


def run_program(arguments: Sequence[object], hours: float, must_write: Path) -> None:
    """Run a program that should leave the file `must_write`."""
    words = [str(argument) for argument in arguments]
    try:
        process = psutil.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"OMP_NUM_THREADS": str(current_jobs())},
            # Background jobs ignore SIGINT, and RFMix hangs unless it can stop gzip with it.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    except OSError as error:
        raise LaibenchError(f"{words[0]} could not be started: {error.strerror}.") from None
    with process:
        try:
            output = process.communicate(timeout=hours * 3600)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            raise LaibenchError(f"{words[0]} was stopped after its {hours:g} hours.") from None
        finally:
            if process.poll() is None:
                for descendant in (*process.children(recursive=True), process):
                    descendant.kill()
    # Some tools exit with 0 after an error.
    if process.returncode or not must_write.exists():
        last_words = " | ".join(output.strip().splitlines()[-_LAST_LINES:])
        outcome = f"status {process.returncode}" if process.returncode else "no output file"
        raise LaibenchError(f"{words[0]} ended with {outcome}: {last_words}")
