"""What whole studies cost. Run it alone: python -m tests.benchmarks.studies [NAME ...].

`genome` simulates its world into the usual cache first, which takes about an hour of CPU, once.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import tomli_w

from laibench.studies.cache import Cache
from laibench.studies.study import BUILT_IN_STUDIES, read_study_table
from tests.benchmarks.timing import SHARED, header, of_command, row
from tests.toys import command

TAUS = [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3]


def _saved(path, study):
    path.write_text(tomli_w.dumps(study))
    return path


def _wall_and_peak(*arguments, **environment):
    """Seconds, and the most gigabytes that a command's processes held together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        command(*arguments), env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak / 1e9


def fresh(scratch):
    """`laibench run` with nothing compiled or simulated, and then with only the kernels kept."""
    header("laibench run on two cores", "wall s", "peak GB")
    for name in ("fresh install", "kernels compiled"):
        caches = {"NUMBA_CACHE_DIR": scratch / "kernels", "LAIBENCH_CACHE": scratch / name}
        run = "run", "--jobs", 2, "--out", scratch / "fresh"
        row(name, *_wall_and_peak(*run, **{key: str(path) for key, path in caches.items()}))


def tau_study(taus):
    folder = SHARED / "data/genotypes/hapmap3_11pop_chr2"
    files = {"panel": "genotypes.vcf.gz", "labels": "samples.tsv", "map": "sites.map"}
    return {
        "source": {key: str(folder / name) for key, name in files.items()},
        "queries": [{"design": "pairs", "people": 5}],
        "methods": {"arches": {"tau": taus, "learn_tau": False}},
    }


def tau(scratch):
    """Eight values of τ against one, each from an empty cache. The first run is to compile."""
    header("values of τ", "CPU s", "times one")
    costs = []
    for number, taus in enumerate([TAUS[3], TAUS[3], TAUS]):
        study, cache = _saved(scratch / "tau.toml", tau_study(taus)), scratch / f"cache{number}"
        run = "run", study, "--jobs", 1, "--out", scratch / "tau"
        costs.append(of_command(*run, LAIBENCH_CACHE=str(cache)).cpu)
    row(1, costs[1], "")
    row(len(TAUS), costs[2], f"{costs[2] / costs[1]:.2f}")


def genome(scratch):
    """The quick study's designs and methods on all of world16, with only the world cached."""
    table = read_study_table(BUILT_IN_STUDIES["quick"]) | {"source": {"world": "world16"}}
    study, cache = _saved(scratch / "genome.toml", table), scratch / "world"
    of_command("simulate", study, "--out", scratch / "simulated")
    cache.mkdir()
    for path, stage in Cache.default().files().items():
        if stage == "simulate":
            (cache / path.name).symlink_to(path)
    run = "run", study, "--jobs", 2, "--out", scratch / "genome"
    header("a whole genome on two cores", "wall s", "peak GB")
    row("three methods", *_wall_and_peak(*run, LAIBENCH_CACHE=str(cache)))


def main(scratch, names=("fresh", "tau", "genome")):
    for name in names:
        {"fresh": fresh, "tau": tau, "genome": genome}[name](scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *filter(None, [sys.argv[1:]]))
