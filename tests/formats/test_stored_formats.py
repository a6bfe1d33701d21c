"""Files that released versions wrote. They must keep opening, so they are never remade."""

import shutil
from pathlib import Path

import pytest

from laibench import api
from laibench.evaluate.regression import Baseline
from laibench.methods.composition.method import Composition
from tests.toys import unphased

STORED = Path(__file__).parents[1] / "data" / "format1"
# The people whom the models of formats 3 and 4 called, and their truth.
ADMIXED = STORED.with_name("format3")


@pytest.mark.parametrize("method", ["composition", "arches", "painter"])
def test_a_model_of_format_1_gives_the_calls_that_it_gave(method):
    calls = api.infer(STORED / f"{method}.model", query=STORED / "query.vcf.gz").tracts
    assert api.score(truth=STORED / f"{method}.tsv", calls=calls)["diploid_concordance"] > 0.98


@pytest.mark.parametrize("method", ["composition", "arches", "painter"])
def test_a_model_of_format_1_can_be_given_another_smoother(method):
    model, query = STORED / f"{method}.model", STORED / "query.vcf.gz"
    calls = api.infer(model, query=query, settings={"em_steps": 7}).tracts
    assert api.score(truth=STORED / f"{method}.tsv", calls=calls)["diploid_concordance"] > 0.95


def test_a_painter_of_format_2_gives_the_calls_that_it_gave():
    folder = STORED.with_name("format2")
    calls = api.infer(folder / "painter.model", query=STORED / "query.vcf.gz").tracts
    assert api.score(truth=folder / "painter.tsv", calls=calls)["diploid_concordance"] > 0.98


@pytest.mark.parametrize("method", ["composition", "arches", "painter"])
@pytest.mark.parametrize("version", [3, 4])
def test_a_stored_model_calls_as_accurately_as_it_did(version, method):
    folder = STORED.with_name(f"format{version}")
    calls = api.infer(folder / f"{method}.model", query=ADMIXED / "query.vcf.gz").tracts
    now, then = (
        api.score(truth=ADMIXED / "truth.tsv", calls=each)["diploid_concordance"]
        for each in (calls, folder / f"{method}.tsv")
    )
    assert now >= then


@pytest.mark.parametrize("method", ["composition", "arches", "painter"])
def test_a_model_of_format_4_calls_the_same_once_saved_again(method, tmp_path):
    old = api.load_model(STORED.with_name("format4") / f"{method}.model")
    old.save(tmp_path / "new.model")
    before, after = (
        api.infer(model, query=ADMIXED / "query.vcf.gz").tracts
        for model in (old, tmp_path / "new.model")
    )
    assert before.equals(after)
    assert [*api.load_model(tmp_path / "new.model").foreign_shares] == [*old.header.references]


def test_a_users_variant_of_composition_in_format_4_gives_the_calls_that_it_gave():
    class Mine(Composition):
        pass

    folder = STORED.with_name("format4")
    calls = api.infer(folder / "composition.model", query=ADMIXED / "query.vcf.gz", method=Mine)
    assert (
        api.score(truth=folder / "composition.tsv", calls=calls.tracts)["diploid_concordance"] == 1
    )


@pytest.mark.parametrize("method", ["composition", "painter"])
def test_a_model_of_format_1_takes_unphased_people(method):
    query = unphased(api.read_vcf(STORED / "query.vcf.gz"))
    calls = api.infer(STORED / f"{method}.model", query=query).tracts
    assert api.score(truth=STORED / f"{method}.tsv", calls=calls)["diploid_concordance"] > 0.9


def test_results_of_format_1_are_redrawn(tmp_path):
    shutil.copy(STORED / "results.zip", tmp_path)
    assert api.report(tmp_path).settings["method"].tolist() == ["composition"]
    assert "composition reaches a diploid concordance" in (tmp_path / "report.md").read_text()


def test_a_baseline_of_format_1_opens():
    assert (
        len(Baseline.load(STORED / "baseline.json").settings["composition"].concordance["latino"])
        == 10
    )
