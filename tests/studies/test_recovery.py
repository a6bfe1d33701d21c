"""Damaged entries, failing file systems, lost schedulers, and errors that users must read."""

import errno
import json
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tomli_w

import laibench
from laibench import api
from laibench.formats.archive import Archive, write_archive
from laibench.methods.composition.method import Composition
from laibench.studies.cache import Cache
from laibench.studies.tasks import Part
from tests.toys import command, toy_study
from tests.toys import laibench as run_command

KEY = "0123456789abcdef" * 2


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    for module in ("cache", "worker"):
        monkeypatch.setattr(f"laibench.studies.{module}.RETRY_SECONDS", (0, 0, 0))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def damage_the_data(path):
    """Flips a bit in every member but the manifest, so that the entry still looks finished."""
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as bundle:
        for member in bundle.filelist[1:]:
            content[member.header_offset - 1] ^= 1
    path.write_bytes(content)


def test_damaged_entries_heal_in_the_run_that_meets_them(toy_files, tmp_path, empty_cache):
    study, out = toy_study(toy_files), tmp_path / "out"
    api.run(study, out=out, jobs=1)
    before = contents(out)
    for path in empty_cache.iterdir():
        damage_the_data(path)
    assert api.run(study, out=out, jobs=1).failures.empty
    assert contents(out)["metrics.csv"] == before["metrics.csv"]
    assert api.run(study, out=out, jobs=1).runtime["cached"].all()


def test_entries_that_are_read_while_files_are_written_heal(toy_files, tmp_path, empty_cache):
    api.simulate(toy_study(toy_files), out=tmp_path / "a", jobs=1)
    for path in empty_cache.iterdir():
        damage_the_data(path)
    api.simulate(toy_study(toy_files), out=tmp_path / "b", jobs=2)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_damage_to_any_byte_of_a_header_is_seen_as_damage(tmp_path):
    cache, values = Cache(tmp_path), np.arange(5000)
    cache.store(KEY, values, {"stage": "any"})
    path = tmp_path / f"{KEY}.zip"
    whole = path.read_bytes()
    for at in (*range(200), *range(len(whole) - 300, len(whole))):
        for byte in b"(\x0c\xff":
            path.write_bytes(whole[:at] + bytes([byte]) + whole[at + 1 :])
            assert not cache.is_whole(KEY) or (cache.load(Part(KEY)) == values).all()


def failing(monkeypatch, owner, name, number, times):
    """The next few calls raise a system error."""
    original, left = getattr(owner, name), [times]

    def fail_at_first(*arguments, **options):
        if left[0]:
            left[0] -= 1
            raise OSError(number, "planted")
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, fail_at_first)
    return left


@pytest.mark.parametrize("number", [errno.EIO, errno.ESTALE, errno.ENOENT])
@pytest.mark.parametrize(("owner", "name"), [(Path, "open"), (zipfile.ZipFile, "open")])
def test_a_passing_error_in_reading_is_retried(tmp_path, monkeypatch, owner, name, number):
    cache = Cache(tmp_path)
    cache.store(KEY, np.arange(3), {"stage": "any"})
    left = failing(monkeypatch, owner, name, number, 2)
    assert cache.load(Part(KEY)).tolist() == [0, 1, 2]
    assert left == [0]


def test_a_lasting_error_deletes_nothing(toy_files, tmp_path, empty_cache, monkeypatch):
    api.simulate(toy_study(toy_files), out=tmp_path / "out", jobs=1)
    before = contents(empty_cache)
    with monkeypatch.context() as patch:
        failing(patch, zipfile.ZipFile, "open", errno.EIO, 10**6)
        with pytest.raises(api.LaibenchError, match="planted"):
            api.simulate(toy_study(toy_files), out=tmp_path / "out", jobs=1)
    assert contents(empty_cache) == before


def test_a_passing_error_in_writing_is_retried(toy_files, tmp_path, empty_cache, monkeypatch):
    left = failing(monkeypatch, Cache, "store", errno.ESTALE, 2)
    assert "query" in set(api.simulate(toy_study(toy_files), out=tmp_path / "out", jobs=1)["role"])
    assert left == [0]


def test_clearing_removes_our_entries_alone(empty_cache):
    cache = Cache.default()
    for key in ("0" * 32, "1" * 32):
        cache.store(key, np.arange(99), {"stage": "any"})
    truncated = empty_cache / f"{'1' * 32}.zip"
    truncated.write_bytes(truncated.read_bytes()[:200])
    cache.keep_input(".tsv", lambda path: path.write_text("labels"))
    ours = set(empty_cache.iterdir())
    with zipfile.ZipFile(empty_cache / f"{'a' * 32}.zip", "w") as bundle:
        bundle.writestr("manifest.json", "{}")
    write_archive(empty_cache / f"{'b' * 32}.zip", "model", 1, np.arange(3))
    (empty_cache / f"{'c' * 32}.zip").write_text("mine")
    (empty_cache / f"{'d' * 32}.zip").mkdir()
    theirs = set(empty_cache.iterdir()) - ours
    assert set(api.cache(clear=True)["stage"]) == {"any", "damaged", "input"}
    assert set(empty_cache.iterdir()) == theirs


def test_an_archive_is_indexed_once_and_never_mixed_with_its_successor(tmp_path, monkeypatch):
    write_archive(tmp_path / "a", "model", 1, [np.arange(n) for n in range(5)])
    archive = Archive(tmp_path / "a", "model", 1)
    with monkeypatch.context() as patch:
        failing(patch, zipfile.ZipFile, "__init__", errno.EIO, 1)
        assert [len(archive.load(n)) for n in range(5)] == [0, 1, 2, 3, 4]
    write_archive(tmp_path / "a", "model", 1, [np.ones(n) for n in range(5)])
    with pytest.raises(api.InputError, match="was replaced"):
        archive.load(2)


class Misshapen(Composition):
    def train(self, data, settings, seed):
        return self.my_helper()

    def my_helper(self):
        return np.stack([np.zeros(2), np.zeros(3)])


def test_a_methods_error_comes_with_its_whole_traceback(toy_files, tmp_path, caplog):
    study = toy_study(toy_files, methods={"mine": {"method": Misshapen}})
    results = api.run(study, out=tmp_path, jobs=1)
    assert "(test_recovery.py:" in results.failures["error"].iloc[0]
    (stored,) = json.loads((tmp_path / "manifest.json").read_text())["tracebacks"]
    assert caplog.text.count(stored) == 1
    assert all(f", in {name}\n" in stored for name in ("train", "my_helper", "stack"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\n1 / 0", r'(?s)division by zero.*faulty\.py", line 2'),
        ("def f(:", r'(?s)faulty\.py", line 1'),
        (
            "from laibench.methods.protocol import Method\nclass M(Method): pass",
            "must define evidence, settings_type, smooth, train",
        ),
    ],
)
def test_a_method_that_cannot_be_loaded_says_why(toy_files, tmp_path, monkeypatch, code, message):
    (tmp_path / "faulty.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(api.InputError, match=message):
        api.dry_run(toy_study(toy_files, methods={"mine": {"method": "faulty:M"}}))


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_scheduler_that_goes_away_is_named(toy_files, tmp_path, empty_cache, ending):
    from distributed import Client

    (tmp_path / "study.toml").write_text(tomli_w.dumps(toy_study(toy_files)))
    start = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host", "127.0.0.1"]
    start += ["--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start += ["--scheduler-file", tmp_path / "scheduler.json"]
    with subprocess.Popen(start, stderr=subprocess.DEVNULL) as scheduler:
        try:
            with Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=120) as client:
                address = client.scheduler.address
                words = ("run", tmp_path / "study.toml", "--out", tmp_path / "out")
                run = subprocess.Popen(
                    command(*words, "--scheduler", address), stderr=subprocess.PIPE, text=True
                )
                # With no worker, the first task waits there.
                while not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
                    assert run.poll() is None
                    time.sleep(0.1)
        finally:
            getattr(scheduler, ending)()
    errors = run.communicate()[1]
    assert run.returncode == 1
    assert f"Error: the dask scheduler at {address} went away" in errors
    assert "Traceback" not in errors


def test_nothing_but_the_output_needs_to_be_writable(tmp_path):
    """A file stands where each cache's folder would be, which stops root too."""
    copy = shutil.copytree(
        Path(laibench.__file__).parent,
        tmp_path / "laibench",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for folder in {path.parent for path in copy.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "temporary").mkdir()
    source = {"world": "world16", "chromosomes": "22", "reference_size": 5, "unlabelled_size": 0}
    world = world_file(tmp_path, "{start_size: 1000}")
    study = {"source": source | {"world": str(world), "chromosomes": "1"}}
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study | {"queries": [{"design": "single"}]}))
    finished = run_command(
        *("simulate", tmp_path / "study.toml", "--out", tmp_path / "out", "--jobs", 1),
        **dict.fromkeys(["LAIBENCH_CACHE", "NUMBA_CACHE_DIR"], ""),
        **dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home")),
        PYTHONPATH=str(tmp_path),
        TMPDIR=str(tmp_path / "temporary"),
    )
    assert finished.returncode == 0, finished.stderr
    assert (tmp_path / "out/truth.tsv").exists()
    assert not list((tmp_path / "temporary").iterdir())


def world_file(folder, epoch, ancestors="ancestors: [root],"):
    path = folder / "world.yaml"
    path.write_text(
        "time_units: generations\n"
        "metadata: {laibench: {chromosome_mb: {'1': 2}}}\n"
        "demes:\n"
        "- {name: root, epochs: [{start_size: 1000, end_time: 500}]}\n"
        f"- {{name: A, ancestors: [root], epochs: [{epoch}]}}\n"
        f"- {{name: B, {ancestors} epochs: [{{start_size: 1000}}]}}\n"
    )
    return path


@pytest.mark.parametrize(
    ("epoch", "message"),
    [
        ("{start_size: 100, end_size: 900, size_function: linear}", "linear growth"),
        ("{start_size: 100, selfing_rate: 0.5}", "a selfing_rate"),
        ("{start_size: 100, cloning_rate: 0.5}", "a cloning_rate"),
    ],
)
def test_what_msprime_lacks_is_refused_before_any_work(tmp_path, epoch, message):
    with pytest.raises(api.InputError, match=rf"world\.yaml: epoch 1 of deme A has {message}"):
        api.dry_run({"source": {"world": world_file(tmp_path, epoch)}})


def test_demes_that_never_meet_are_refused(tmp_path):
    world = world_file(tmp_path, "{start_size: 100}", ancestors="")
    with pytest.raises(api.InputError, match="meet in one ancestor"):
        api.simulate_trees(world, {"A": 2, "B": 2}, megabases=0.01)
    world.write_text(world.read_text() + "migrations: [{source: root, dest: B, rate: 0.01}]\n")
    assert api.simulate_trees(world, {"A": 2, "B": 2}, megabases=0.1).num_samples == 8
