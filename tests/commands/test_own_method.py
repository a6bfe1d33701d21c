"""A user's method outside studies, and the parts of the API that serve a notebook."""

import inspect
import re
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

import laibench as package
from laibench import api
from laibench.core.records import STORED_FORMS
from laibench.methods.composition.method import Composition
from tests.commands.test_docs import examples
from tests.toys import laibench, toy, toy_study

SOURCE = examples("own-method.md", "python")[0]


def train(method, **options):
    panel = toy().panel
    labels = dict(zip(panel.genotypes.samples, panel.labels, strict=True))
    return api.train(method, reference=panel.genotypes, labels=labels, **options)


def concordance(calls):
    truth = toy().truth.to_frame()
    return api.score(truth=truth, calls=calls, sites=toy().query)["diploid_concordance"]


def test_a_class_from_a_notebook_is_trained_saved_and_used(tmp_path):
    exec(SOURCE, notebook := {"__name__": "a_notebook"})
    model = train(notebook["Frequencies"], settings={"window": 40})
    found = api.infer(model, query=toy().query)
    assert concordance(found.tracts) > 0.6
    assert found.posteriors is None
    model.save(str(tmp_path / "mine.model"))
    again = api.infer(str(tmp_path / "mine.model"), query=toy().query, out=tmp_path / "out")
    assert again.tracts.astype(str).equals(found.tracts.astype(str))


def test_a_model_file_imports_nothing_until_its_method_is_named(toy_files, tmp_path):
    marker = tmp_path / "imported"
    (tmp_path / "mine.py").write_text(f"open({str(marker)!r}, 'w')\n{SOURCE}", "utf-8")
    path = {"PYTHONPATH": str(tmp_path)}
    panel = ["--reference", toy_files / "reference.vcf.gz", "--labels", toy_files / "reference.tsv"]
    trained = laibench("train", "mine:Frequencies", *panel, "--out", tmp_path / "m", **path)
    assert trained.returncode == 0, trained.stderr
    marker.unlink()
    infer = [
        "infer",
        tmp_path / "m",
        "--query",
        toy_files / "query.vcf.gz",
        "--out",
        tmp_path / "o",
    ]
    refused = laibench(*infer, **path)
    assert (refused.returncode, marker.exists()) == (2, False)
    assert "--method" in refused.stderr
    assert laibench(*infer, "--method", "mine:Frequencies", **path).returncode == 0
    assert len(pd.read_csv(tmp_path / "o/people.tsv", sep="\t")) == 20


def test_a_saved_model_calls_as_it_did_and_replaces_only_models(tmp_path):
    model = train("composition").with_settings({"threshold": 0.9})
    model.save(tmp_path / "m")
    loaded = api.load_model(tmp_path / "m")
    loaded.save(tmp_path / "m")
    assert loaded.header.settings["threshold"] == 0.9
    np.testing.assert_array_equal(
        *(api.infer(m, query=toy().query).posteriors for m in (model, loaded))
    )
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(api.InputError, match="is not a model"):
        model.save(tmp_path / "notes")
    replace(model, header=replace(model.header, method="this:s")).save(tmp_path / "m")
    with pytest.raises(api.InputError, match="may not import"):
        api.load_model(tmp_path / "m")


def test_debug_raises_the_failure_where_it_happened(toy_files, tmp_path):
    class Faulty(Composition):
        def calibrate(self, *_):
            raise ZeroDivisionError

    study = toy_study(toy_files, methods={"mine": {"method": Faulty}})
    assert len(api.run(study, out=tmp_path / "out", jobs=1).failures) == 1
    with pytest.raises(ZeroDivisionError) as raised:
        api.run(study, out=tmp_path / "out", debug=True)
    assert raised.traceback[-1].name == "calibrate"


def test_the_version_is_the_installed_one():
    assert package.__version__ == api.__version__ == version("laibench")


@pytest.mark.parametrize("name", sorted(set(api.__all__) - {"__version__"}))
def test_help_explains_every_parameter_and_attribute(name):
    public = getattr(api, name)
    names = (
        inspect.signature(public).parameters
        if inspect.isfunction(public)
        else public.__annotations__
    )
    words = set(re.findall(r"\w+", public.__doc__))
    assert {each for each in names if not each.startswith("_")} <= words


def test_the_names_in_users_files_never_change():
    stored = {form.name: " ".join(form.fields) for form in STORED_FORMS.values()}
    assert (
        stored.items()
        >= {
            "Sites": "chromosomes bounds position cm ref alt hemizygous",
            "Windows": "sites starts",
            "Hierarchy": "populations parents",
            "Genotypes": "sites samples phased alt_bits missing_bits",
            "Panel": "genotypes population hierarchy",
            "Trained": "windows parameters held_out phasing_references",
            "PanelProfile": "references unlabelled frequencies usual_misfit spread",
            "ModelHeader": (
                "method settings seed hierarchy windows calibration references preflight profile "
                "foreign_shares"
            ),
        }.items()
    )
