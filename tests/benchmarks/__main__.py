"""Run benchmarks by name and print Markdown tables: python -m tests.benchmarks [NAME ...]."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = (
    "commands",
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
for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"Choose from: {', '.join(NAMES)}.")
    print(f"\n## {name}\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        import_module(f"tests.benchmarks.{name}").main(Path(scratch))
