"""A program that fails or hangs ends soon, with the part of its output that says why."""

import sys
from contextlib import suppress

import psutil
import pytest

from laibench.core.errors import LaibenchError
from laibench.runtime.programs import run_program

PARAMETERS = "A tool\nParameters\n  ref : errors/ref.vcf\n  seed : 1\n\n"
FRAMES = "\tat vcf.Parser.parse(Parser.java:449)\n" * 30
UNCAUGHT = f'Exception in thread "main" Oops: a gap\n{FRAMES}Caused by: a hole\n{FRAMES}'


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("laibench.runtime.programs._POLL_SECONDS", 0.2)


def failure(folder, printed, then, **options):
    code = f"import os, subprocess, time\nprint({printed!r}, flush=True)\n{then}"
    with pytest.raises(LaibenchError) as caught:
        run_program([sys.executable, "-c", code], 0.01, folder / "out", **options)
    return str(caught.value).removeprefix(f"{sys.executable} ")


@pytest.mark.parametrize(
    ("printed", "message"),
    [
        (
            f"{PARAMETERS}Error  :  No map\nFile  :  a.map\n\nThrowable: No map\n{FRAMES}\nEnd.",
            "Error : No map | File : a.map | Throwable: No map | End.",
        ),
        (
            "start\ncannot open file a.map\n" + "step\n" * 20 + "end",
            "cannot open file a.map | step | end",
        ),
        (f"{PARAMETERS}Oops: two\n  lines\n{FRAMES}", "Oops: two | lines"),
        ("", "it printed nothing."),
    ],
    ids=["java", "early complaint", "long exception", "silent"],
)
def test_the_message_is_the_programs_own(tmp_path, printed, message):
    assert failure(tmp_path, printed, "exit(1)") == f"ended with status 1: {message}"


def test_an_empty_output_file_is_a_failure(tmp_path):
    (tmp_path / "out").touch()
    assert failure(tmp_path, "bad map", "") == "ended with no output file: bad map"


def test_java_that_idles_after_an_exception_is_stopped(tmp_path):
    assert failure(tmp_path, PARAMETERS + UNCAUGHT, "time.sleep(60)") == (
        "failed without exiting, and was stopped: "
        'Exception in thread "main" Oops: a gap | Caused by: a hole'
    )


def test_an_idle_program_is_stopped_with_its_children(tmp_path):
    then = "print(subprocess.Popen(['sleep', '60']).pid, flush=True); time.sleep(60)"
    message = failure(tmp_path, "reading", then, idle_minutes=0.05)
    assert "without progress: reading | " in message
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(message.split()[-1])).status() != psutil.STATUS_SLEEPING


def test_a_silent_launcher_whose_child_works_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("laibench.runtime.programs._IDLE_CPU_SECONDS", 0)
    work = "import time\nend = time.time() + 3\nwhile time.time() < end: pass\nprint('done')"
    launcher = ["sh", "-c", '"$0" -c "$1" > "$2"; true', sys.executable, work, tmp_path / "out"]
    run_program(launcher, 0.01, tmp_path / "out", idle_minutes=0.03)
    assert (tmp_path / "out").read_text() == "done\n"
