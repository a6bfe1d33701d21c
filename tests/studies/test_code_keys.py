"""A task's key describes the code that ran, and the libraries and programs that it used."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import laibench
from laibench import api
from laibench.studies.live_code import LiveCode
from tests.toys import toy_study

# Calls everybody by one population, so that a result shows which code made it.
METHOD = """
import numpy as np

from laibench.core.calls import Calls
from laibench.core.windows import Windows
from laibench.methods.protocol import Method, Trained
from laibench.methods.settings import MethodSettings, Stage, setting

class Settings(MethodSettings):
    window: int = setting(600, Stage.TRAIN)

class Constant(Method):
    settings_type = Settings

    def train(self, data, settings, seed):
        return [Trained(Windows.of_size(data.panel.genotypes.sites, settings.window), {}, {})]

    def evidence(self, trained, query, settings):
        return {"best": np.full((len(query), len(trained.windows), 2), choice())}

    def smooth(self, layout, calibration, evidence, samples, settings, seed):
        best = evidence["best"].transpose(0, 2, 1)
        return Calls(samples, layout.hierarchy, layout.windows, best, np.ones(len(samples), bool))
"""
CHOOSING = "\ndef choice():\n    return CHOICE\n"


@pytest.fixture
def called(toy_files, tmp_path, monkeypatch):
    """Runs a method, and gives the number of the population that it called."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("laibench.commands.run.draw_report", lambda *arguments: None)

    def run(method, jobs=1):
        queries = [{"design": "single", "people": 1}]
        study = toy_study(toy_files, queries=queries, methods={"mine": {"method": method}})
        results = api.run(study, out=tmp_path / "out", jobs=jobs)
        assert results.failures.empty, results.failures["error"].tolist()
        return int(results.people["diploid_concordance"].argmax())

    yield run
    forget("mine", "helper")


def forget(*modules):
    """As in a new process."""
    for module in modules:
        sys.modules.pop(module, None)


def save(path, text):
    path.write_text(text)
    # Python's own cache misses an edit within the second that keeps the length.
    shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
    importlib.invalidate_caches()


def test_an_edited_and_reloaded_method_is_run_anew(called, tmp_path):
    for choice in (0, 1, 0):
        save(tmp_path / "mine.py", f"{METHOD}{CHOOSING}CHOICE = {choice}")
        importlib.reload(importlib.import_module("mine"))
        assert called("mine:Constant") == choice


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_edit_that_is_not_reloaded_poisons_nothing(called, tmp_path, jobs):
    code = f"{METHOD}\ndef choice():\n    import helper\n    return helper.CHOICE\n# {jobs}"
    save(tmp_path / "mine.py", code)
    save(tmp_path / "helper.py", "CHOICE = 0")
    importlib.import_module("helper")
    save(tmp_path / "helper.py", "CHOICE = 2")
    assert called("mine:Constant", jobs) == 0
    forget("mine", "helper")
    assert called("mine:Constant") == 2


def test_a_value_set_from_outside_counts(called, tmp_path):
    save(tmp_path / "mine.py", f"{METHOD}{CHOOSING}CHOICE = 0")
    assert called("mine:Constant") == 0
    sys.modules["mine"].CHOICE = 1
    assert called("mine:Constant") == 1


def test_a_class_from_a_notebook_is_run_anew_when_it_changes(called):
    runs = {"__name__": "__main__"}
    exec(METHOD + CHOOSING, runs)
    for runs["CHOICE"] in (1, 2):
        assert called(runs["Constant"]) == runs["CHOICE"]


def test_a_class_from_a_script_runs_on_workers_and_is_cached(toy_files, tmp_path):
    study = toy_study(toy_files, queries=[{"design": "single", "people": 1}])
    script = f"""{METHOD}
import functools
from laibench import api

@functools.cache
def choice():
    return sorted(len(word) for word in {{"a", "bb", "ccc"}})[1]

for jobs, method in (2, Constant), (1, "__main__:Constant"):
    study = {study!r} | {{"methods": {{"mine": {{"method": method, "window": [300, 600]}}}}}}
    print(api.dry_run(study, jobs=1)["cached"].all())
    if jobs == 2:
        results = api.run(study, out={str(tmp_path / "out")!r}, jobs=jobs)
        print(len(results.failures), results.people["diploid_concordance"].argmax())
"""
    (tmp_path / "script.py").write_text(script)
    assert output_of(tmp_path / "script.py").split() == ["False", "0", "2", "True"]
    assert output_of(tmp_path / "script.py").split() == ["True", "0", "2", "True"]


def output_of(*arguments, **environment):
    words = [sys.executable, *arguments]
    finished = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.mark.parametrize(
    "code",
    [
        "class M:\n    size = VALUE",
        "class M:\n    def f(self, size=VALUE): pass",
        "class M:\n    def f(self): return [x * VALUE for x in self.g()]",
        "class M:\n    @property\n    def f(self): return VALUE",
        "class M:\n    @staticmethod\n    def f(): return VALUE",
        "class Base:\n    def __call__(self): return VALUE\nclass M(Base): pass",
        "def make(n):\n    class M:\n        def f(self): return n\n    return M\nM = make(VALUE)",
        "import numpy\nW = numpy.full(9999, 0)\nW[5000] = VALUE\nclass M:\n    def f(s): return W",
        "import pandas\nclass M:\n    table = pandas.DataFrame({'a': ['x'], 'b': [VALUE]})",
        "import numba\n@numba.njit\ndef g(): return VALUE\nclass M:\n    def f(self): return g()",
        "chain = VALUE\nfor _ in range(5000): chain = [chain]\nclass M:\n    links = chain",
        "import functools\nclass M:\n    f = functools.partial(max, VALUE)",
        "import contextlib\nclass M:\n    @contextlib.contextmanager\n    def f(self): yield VALUE",
        "import threading\nclass M:\n    state = [threading.Lock(), VALUE]",
        "import pydantic\nclass M(pydantic.BaseModel):\n    size: int = VALUE",
        "import dataclasses as d\n@d.dataclass\nclass C:\n    n: int\nclass M:\n    c = C(VALUE)",
    ],
)
def test_the_digest_of_a_class_follows_all_that_it_uses(code):
    def digest(value, before=""):
        exec(before + code.replace("VALUE", str(value)), names := {"__name__": "__main__"})
        return LiveCode(names["M"], "__main__").digest

    assert digest(1) == digest(1, before="unused = 5\n") != digest(2)


KEYS = """
from laibench.commands.study_options import resolve_study
from laibench.studies.plan import plan_study
from laibench.studies.running import open_runner

def keys():
    with open_runner(1) as runner:
        plan_study(resolve_study("quick", None, None, None, {}), runner)
    return [key for key, task in runner.graph.tasks.items() if task.stage == "simulate"]

print(keys())
"""


@pytest.fixture(scope="module")
def simulation_keys():
    return output_of("-c", KEYS)


@pytest.mark.parametrize(
    ("library", "matters"), [("tskit", True), ("demes", True), ("rich", False)]
)
def test_a_library_counts_if_the_stage_uses_it(simulation_keys, tmp_path, library, matters):
    (tmp_path / f"{library}-99.dist-info").mkdir()
    (tmp_path / f"{library}-99.dist-info/METADATA").write_text(f"Name: {library}\nVersion: 99\n")
    assert (output_of("-c", KEYS, PYTHONPATH=str(tmp_path)) != simulation_keys) == matters


def test_our_own_code_counts_but_not_its_progress_bars(simulation_keys, tmp_path):
    copy = shutil.copytree(Path(laibench.__file__).parent, tmp_path / "laibench")
    with (copy / "runtime/progress.py").open("a") as stream:
        stream.write("# edited\n")
    edit = f"open({str(copy / 'simulate/coalescent.py')!r}, 'a').write('# edited')\n"
    again = "try:\n    keys()\nexcept Exception as error:\n    print(error)"
    first, refusal = output_of("-c", KEYS + edit + again, PYTHONPATH=str(tmp_path)).splitlines()
    assert first == simulation_keys.strip()
    assert "laibench.simulate.coalescent changed after Python started" in refusal
    assert output_of("-c", KEYS, PYTHONPATH=str(tmp_path)) != simulation_keys


def test_another_beagle_behind_the_same_script_is_another_key(toy_files, tmp_path, monkeypatch):
    from laibench.commands.study_options import resolve_study
    from laibench.studies.plan import plan_study
    from laibench.studies.running import open_runner

    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/beagle").write_text(f'#!/bin/sh\nexec java -jar {tmp_path}/beagle.jar "$@"\n')
    (tmp_path / "bin/beagle").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), os.pathsep)
    study = toy_study(toy_files, degradation={"phasing": "beagle"})

    def tasks(jar):
        (tmp_path / "beagle.jar").write_text(jar)
        with open_runner(1) as runner:
            plan_study(resolve_study(study, None, None, None, {}), runner)
        return {(key, task.stage) for key, task in runner.graph.tasks.items()}

    changed = {stage for _, stage in tasks("5.4") - tasks("5.5")}
    assert "breed" in changed
    assert "train" not in changed
