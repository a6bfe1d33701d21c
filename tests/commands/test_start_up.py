"""What a small `infer` must not import, since importing is most of its cost."""

import subprocess
import sys

import numpy as np
import pytest

from laibench import api
from laibench.formats.vcf_writer import write_genotypes
from tests.toys import toy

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
def test_calling_one_person_imports_no_slow_library(toy_files, tmp_path, method):
    files = {"reference": "reference.vcf.gz", "labels": "reference.tsv", "map": "map.tsv"}
    files = {option: toy_files / name for option, name in files.items()}
    api.train(method, **files, chromosomes=["1"], out=tmp_path / "model")
    write_genotypes(tmp_path / "one.vcf.gz", toy().query.take_people(np.arange(1)))
    api.infer(tmp_path / "model", query=tmp_path / "one.vcf.gz")  # Fills numba's cache.
    options = ["--query", tmp_path / "one.vcf.gz", "--no-report", "--out", tmp_path / "calls"]
    command = [sys.executable, "-c", RUN, "infer", tmp_path / "model", *options]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in imported
    assert not SLOW.intersection(imported)
