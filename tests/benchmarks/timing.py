import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from laibench.runtime.usage import measuring
from tests.toys import command

SHARED = Path(__file__).parents[3] / "shared"
METHODS = ("composition", "arches", "painter")


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


# A process inherits its parent's peak memory, so a small one starts it and reports on it.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3)
"""


def of_command(*arguments, **environment):
    """A whole process, start-up included."""
    start, launcher = time.perf_counter(), [sys.executable, "-S", "-c", LAUNCHER]
    printed = subprocess.check_output(
        [*launcher, *command(*arguments)], env=os.environ | environment
    )
    cpu, megabytes = map(float, printed.split())
    return Cost(cpu, time.perf_counter() - start, megabytes)


def of_call(function, *arguments, **options):
    """The result of a call, and its CPU seconds with children and without compilation."""
    with measuring() as costs:
        result = function(*arguments, **options)
    return result, costs["cpu_seconds"]


def row(*cells):
    shown = [
        (f"{cell:,.0f}" if cell >= 100 else f"{cell:.1f}" if cell >= 1 else f"{cell:.2g}")
        if isinstance(cell, float)
        else str(cell)
        for cell in cells
    ]
    print(f"| {' | '.join(shown)} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def training_options(folder, method):
    options = ["--reference", folder / "reference.vcf.gz", "--labels", folder / "reference.tsv"]
    options += ["--map", folder / "map.tsv"]
    if method != "composition" and (folder / "unlabelled.vcf.gz").exists():
        options += ["--unlabelled", folder / "unlabelled.vcf.gz"]
    return options
