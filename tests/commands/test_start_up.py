"""What `infer` must not import, since importing is most of the cost of a small job."""

import subprocess
import sys

import pytest

from laibench import api

SLOW = {"pandas", "scipy.linalg", "scipy.special", "matplotlib", "sklearn", "tskit", "rich"}
RUN = """
import sys
from laibench.cli import main
try:
    main()
finally:
    print(*sys.modules)
"""


@pytest.mark.parametrize("method", ["composition", "arches", "painter"])
def test_calling_imports_no_slow_library(toy_files, tmp_path, method):
    files = {"reference": "reference.vcf.gz", "labels": "reference.tsv", "map": "map.tsv"}
    files = {option: toy_files / name for option, name in files.items()}
    api.train(method, **files, chromosomes=["1"], out=tmp_path / "model")
    query = toy_files / "query.vcf.gz"
    api.infer(tmp_path / "model", query=query)  # Fills numba's cache.
    options = ["--query", query, "--no-report", "--out", tmp_path / "calls"]
    command = [sys.executable, "-c", RUN, "infer", tmp_path / "model", *options]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in imported
    assert not SLOW.intersection(imported)
