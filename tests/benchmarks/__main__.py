"""Run benchmarks by name and print Markdown tables: python -m tests.benchmarks [NAME ...]."""

import compileall
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = (
    "commands",
    "small_jobs",
    "peers",
    "field",
    "phasing",
    "dates",
    "references",
    "chromosome_x",
    "growth",
    "outputs",
    "cores",
    "studies",
    "papers",
    "composition_genome",
    "training_memory",
    "passes",
    "kernels",
    "intrinsics",
    "defaults",
    "painter",
    "worlds",
    "twins",
    "gate",
)

os.environ["OPENBLAS_NUM_THREADS"] = "1"
# An installed wheel has bytecode. A checkout may have none, which adds 0.2 s to every command.
for folder in ("harness", "simulate", "methods", "evaluate"):
    compileall.compile_dir(Path(__file__).parents[2] / folder, quiet=1)
for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"Choose from: {', '.join(NAMES)}.")
    print(f"\n## {name}\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        import_module(f"tests.benchmarks.{name}").main(Path(scratch))
