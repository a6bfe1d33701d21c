"""What a study holds in memory, and what its workers compile."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

from laibench import api
from laibench.studies.executors import WORKER_BYTES, open_executor
from laibench.studies.scheduler import _ReadyTasks
from tests.toys import toy_study

SLOW_KERNEL = """
import sys, time
from numba.core import event
from laibench.runtime.jit import kernel

class Slowly(event.Listener):
    def on_start(self, _):
        print("compiled")
        time.sleep(1)
    def on_end(self, _):
        pass

@kernel
def double(value):
    return 2 * value

event.register("numba:compile", Slowly())
print(double(21))
"""


def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_KERNEL)
    options = {"stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    options["env"] = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    both = [subprocess.Popen([sys.executable, "slow.py"], **options) for _ in range(2)]
    assert sorted(each.communicate()[0] for each in both) == ["42\n", "compiled\n42\n"]


def test_workers_begin_with_different_methods():
    tasks = [
        SimpleNamespace(function=min, method=SimpleNamespace(reference=name), label=f"{name}{n}")
        for name in "ab"
        for n in range(3)
    ]
    ready, order = _ReadyTasks(), []
    ready.extend(tasks)
    while ready:
        ready.started(task := ready.take())
        order.append(task.label)
        if task.label == "a1":
            ready.ended(tasks[3])
    assert order == ["a0", "b0", "a1", "b1", "b2", "a2"]


@pytest.mark.parametrize(("free", "workers"), [(0.1, 1), (3.5, 3), (100, 8)])
def test_there_are_no_more_workers_than_memory_holds(monkeypatch, free, workers):
    memory = SimpleNamespace(available=free * WORKER_BYTES)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    with open_executor(8) as executor:
        assert (executor.cores, executor.workers) == (8, workers)


def test_a_long_genome_is_called_in_smaller_batches_with_the_same_scores(
    toy_files, tmp_path, monkeypatch
):
    study = toy_study(toy_files, queries=[{"design": "latino", "people": 40}])
    whole = api.run(study, out=tmp_path / "whole", jobs=1)
    monkeypatch.setattr("laibench.studies.data_plan._MOST_IN_A_BATCH", 1)
    parts = api.run(study, out=tmp_path / "parts", jobs=1)
    assert [(each.runtime["stage"] == "smooth").sum() for each in (whole, parts)] == [1, 2]
    pd.testing.assert_frame_equal(parts.people, whole.people)
    # Calls at random are drawn for each batch.
    scores = [
        each.metrics[~each.metrics["metric"].str.startswith("chance")].reset_index(drop=True)
        for each in (parts, whole)
    ]
    pd.testing.assert_frame_equal(*scores)
