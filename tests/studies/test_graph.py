"""The cache, resuming, failures and the cluster."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
import tomli_w

from laibench import api
from laibench.studies.cache import Cache
from tests.toys import command, laibench, toy_study

OWN = "tests.studies.own_methods"


@pytest.fixture(autouse=True)
def importable(monkeypatch, tmp_path):
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(Path(__file__).parents[2]), str(tmp_path)])
    )
    monkeypatch.setenv("LAIBENCH_TEST_MARK", str(tmp_path / "mark"))


def saved(tmp_path, study):
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study))
    return tmp_path / "study.toml"


def own_study(toy_files, name):
    return toy_study(toy_files, replicates=2, methods={"composition": {"method": f"{OWN}:{name}"}})


@pytest.fixture(scope="module")
def local_metrics(toy_files, tmp_path_factory):
    out = tmp_path_factory.mktemp("local") / "out"
    api.run(own_study(toy_files, "Nosy"), out=out, jobs=1)
    return (out / "metrics.csv").read_bytes()


def stages_to_run(study):
    tasks = api.dry_run(study, jobs=1)
    return set(tasks["stage"][~tasks["cached"]])


def test_a_change_reruns_only_the_stages_after_it(toy_files, tmp_path):
    def study(arches=(), composition=(), **tables):
        return toy_study(
            toy_files, methods={"arches": dict(arches), "composition": dict(composition)}, **tables
        )

    api.run(study(), out=tmp_path / "out", jobs=1)
    assert stages_to_run(study()) == set()
    assert stages_to_run(study(composition={"threshold": 0.9})) == {"smooth", "score"}
    assert stages_to_run(study({"tau": 0.2})) == {"calibrate", "smooth", "score"}
    assert stages_to_run(study({"window": 40})) == {
        "train",
        "calibrate",
        "evidence",
        "smooth",
        "score",
    }
    assert stages_to_run(study(degradation={"missing": 0.1})) == {
        "breed",
        "screen",
        "evidence",
        "smooth",
        "score",
    }
    assert api.run(study(), out=tmp_path / "out", jobs=1).runtime["cached"].all()


def test_an_edited_input_is_never_stale(toy_files, tmp_path):
    shutil.copytree(toy_files, tmp_path / "data")
    study, labels = toy_study(tmp_path / "data"), tmp_path / "data/panel.tsv"
    api.simulate(study, out=tmp_path / "out", jobs=1)
    before = labels.stat()
    labels.write_text(labels.read_text().replace("\tSouth", "\tOther"))
    os.utime(labels, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Other" in set(api.simulate(study, out=tmp_path / "out", jobs=1)["population"])


def test_edited_code_is_never_stale(toy_files, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import helper\nfrom laibench.methods.composition.method import Composition\n"
    )
    study = saved(tmp_path, toy_study(toy_files, methods={"mine": {"method": "mine:Composition"}}))
    (tmp_path / "helper.py").write_text("")
    assert laibench("run", study, "--out", tmp_path / "out", "--jobs", 1).returncode == 0
    assert "to run" not in laibench("run", study, "--dry-run", "--jobs", 1).stdout
    (tmp_path / "helper.py").write_text("changed = True")
    pending = [
        line.split()[2]
        for line in laibench("run", study, "--dry-run", "--jobs", 1).stdout.splitlines()
        if "to run" in line
    ]
    assert set(pending) == {"notes", "train", "calibrate", "evidence", "smooth", "score"}


def test_a_failure_is_reported_not_cached_and_stops_nothing_else(toy_files, tmp_path):
    study = toy_study(toy_files, methods={"broken": {"method": f"{OWN}:Broken"}, "composition": {}})
    assert laibench("run", saved(tmp_path, study), "--out", tmp_path / "out").returncode == 1
    assert "ZeroDivisionError: planted" in (tmp_path / "out/report.html").read_text()
    assert set(pd.read_csv(tmp_path / "out/metrics.csv")["method"]) == {"composition"}
    assert stages_to_run(study) == {"evidence", "smooth", "score"}


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_resumes_to_the_same_result(
    toy_files, tmp_path, empty_cache, local_metrics, interruption
):
    arguments = (
        "run",
        saved(tmp_path, own_study(toy_files, "Slow")),
        "--out",
        tmp_path / "out",
        "--jobs",
        2,
    )
    # A shell's background jobs ignore SIGINT, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with psutil.Popen(command(*arguments)) as process:
        while not (tmp_path / "mark").exists():
            assert process.poll() is None
            time.sleep(0.05)
        workers = process.children(recursive=True)
        process.send_signal(interruption)
    psutil.wait_procs(workers, timeout=10)
    assert not [w for w in workers if w.is_running() and w.status() != psutil.STATUS_ZOMBIE]
    assert not (tmp_path / "out/metrics.csv").exists()
    assert laibench(*arguments).returncode == 0
    assert (tmp_path / "out/metrics.csv").read_bytes() == local_metrics
    assert pd.read_csv(tmp_path / "out/runtime.csv")["cached"].any()


def test_a_full_disk_or_a_damaged_entry_costs_only_a_rerun(
    toy_files, tmp_path, empty_cache, local_metrics, monkeypatch
):
    store, study = Cache.store, own_study(toy_files, "Nosy")

    def store_until_full(self, key, value, account):
        def filling():
            yield value
            raise OSError(28, "No space left on device")

        store(self, key, filling() if account["stage"] == "smooth" else value, account)

    with monkeypatch.context() as patch:
        patch.setattr(Cache, "store", store_until_full)
        assert (
            "No space left"
            in api.run(study, out=tmp_path / "out", jobs=1).failures["error"].iloc[0]
        )
    assert not list(empty_cache.glob(".*"))
    largest = max(empty_cache.iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-100])
    api.run(study, out=tmp_path / "out", jobs=1)
    assert (tmp_path / "out/metrics.csv").read_bytes() == local_metrics


def test_two_runs_share_a_cache(toy_files, tmp_path, empty_cache, local_metrics):
    study = saved(tmp_path, own_study(toy_files, "Nosy"))
    runs = [
        subprocess.Popen(command("run", study, "--out", tmp_path / name, "--jobs", 1))
        for name in "ab"
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert (
        (tmp_path / "a/metrics.csv").read_bytes()
        == (tmp_path / "b/metrics.csv").read_bytes()
        == local_metrics
    )


def test_a_cluster_that_loses_a_worker_gives_the_same_result(
    toy_files, tmp_path, empty_cache, local_metrics
):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        options = [
            "--no-nanny",
            "--no-dashboard",
            "--nthreads",
            "1",
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        start = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            *options,
        ]
        workers = [subprocess.Popen(start, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            study = saved(tmp_path, own_study(toy_files, "Suicidal"))
            finished = laibench(
                "run", study, "--out", tmp_path / "out", "--scheduler", cluster.scheduler_address
            )
            assert -signal.SIGKILL in [worker.poll() for worker in workers]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert finished.returncode == 0, finished.stderr
    assert (tmp_path / "out/metrics.csv").read_bytes() == local_metrics


def test_clearing_the_cache_leaves_other_files(toy_files, tmp_path, empty_cache):
    api.simulate(toy_study(toy_files), out=tmp_path / "out", jobs=1)
    (empty_cache / "mine.zip").write_text("mine")
    assert "breed" in laibench("cache").stdout
    assert laibench("cache", "clear").returncode == 0
    assert [path.name for path in empty_cache.iterdir()] == ["mine.zip"]
