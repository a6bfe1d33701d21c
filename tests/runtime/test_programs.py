import signal
import sys

import pytest

from laibench.core.errors import LaibenchError
from laibench.runtime.programs import run_program


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import time; time.sleep(60)", "stopped after"),
        ("print('bad map')", "no output file: bad map"),
        ("raise SystemExit(3)", "status 3"),
    ],
)
def test_a_program_that_hangs_or_fails_is_reported(tmp_path, code, cause):
    hours = 1e-4 if "sleep" in code else 1
    with pytest.raises(LaibenchError, match=cause):
        run_program([sys.executable, "-c", code], hours, tmp_path / "out")


def test_a_program_can_be_interrupted_even_from_a_background_job(tmp_path):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with pytest.raises(LaibenchError, match="status -2"):
            run_program(["sh", "-c", "kill -INT $$"], 1, tmp_path / "out")
    finally:
        signal.signal(signal.SIGINT, before)
