"""Users' own methods, as studies name them."""

import os
import signal
import time
from pathlib import Path

from laibench.methods.composition.method import Composition


class Broken(Composition):
    def evidence(self, trained, query, settings):
        raise ZeroDivisionError("planted")


class Suicidal(Composition):
    """Kills the first worker that runs it."""

    def evidence(self, trained, query, settings):
        mark = Path(os.environ["LAIBENCH_TEST_MARK"])
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().evidence(trained, query, settings)


class Slow(Composition):
    """Waits until the test lets it go on."""

    def evidence(self, trained, query, settings):
        mark = Path(os.environ["LAIBENCH_TEST_MARK"])
        if not mark.exists():
            mark.touch()
            time.sleep(120)
        return super().evidence(trained, query, settings)


class Nosy(Composition):
    def evidence(self, trained, query, settings):
        assert all(name.startswith("query") for name in query.samples)
        return super().evidence(trained, query, settings)
