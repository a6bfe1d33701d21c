"""Python's own values are taken wherever a file's name or text is."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from laibench import api
from tests.toys import toy, toy_study

STORED = Path(__file__).parents[1] / "data/format1"


def test_stored_things_load_from_strings():
    results = next(STORED.rglob("results.zip")).parent
    assert len(api.load_results(str(results)).metrics)
    assert api.load_model(str(next(STORED.rglob("*.model")))).header.references


@pytest.fixture(scope="module")
def from_files(toy_files, tmp_path_factory):
    out = tmp_path_factory.mktemp("from_files") / "out"
    api.simulate(toy_study(toy_files), out=out, jobs=1)
    return out


@pytest.mark.parametrize("form", ["frame", "series", "mapping", "in the study"])
def test_a_study_takes_a_panel_in_memory(toy_files, tmp_path, from_files, form):
    study, frame = toy_study(toy_files), pd.read_csv(toy_files / "panel.tsv", sep="\t")
    series = frame.set_index("sample")["population"]
    labels = {"series": series, "mapping": series.to_dict()}.get(form, frame)
    given = {"panel": toy().everybody.genotypes, "labels": labels}
    if form == "in the study":
        study["source"], given = study["source"] | given, {}
    api.simulate(study, out=tmp_path, jobs=1, **given)
    for name in ("truth.tsv", "query.vcf.gz", "reference.tsv"):
        assert (tmp_path / name).read_bytes() == (from_files / name).read_bytes()
    tasks = api.dry_run(study, jobs=1, **given)
    assert tasks["cached"][tasks["stage"] == "breed"].all()


def test_a_table_of_labels_needs_its_columns(toy_files):
    with pytest.raises(api.InputError, match="columns sample and population"):
        api.dry_run(toy_study(toy_files), labels=pd.DataFrame({"id": ["East00"]}))


def test_a_study_takes_paths_and_numpy_values(toy_files):
    plain = toy_study(toy_files, methods={"composition": {"window": [50, 100]}})
    study = toy_study(toy_files, methods={"composition": {"window": np.array([50, 100])}})
    study["source"]["labels"] = toy_files / "panel.tsv"
    assert api.dry_run(study, jobs=1).equals(api.dry_run(plain, jobs=1))
