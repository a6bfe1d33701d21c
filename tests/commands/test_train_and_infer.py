import json
import shutil

import numpy as np
import pandas as pd
import pytest

from laibench import api
from laibench.core.genotypes import Genotypes
from laibench.formats.ancestry import read_ancestry
from laibench.formats.tracts import write_tracts
from laibench.formats.vcf_writer import write_genotypes
from tests.toys import laibench, rows_of, toy, unphased, with_alleles


def training(files, labels=None):
    return [
        "--reference",
        files / "reference.vcf.gz",
        "--labels",
        labels or files / "reference.tsv",
        "--map",
        files / "map.tsv",
    ]


@pytest.fixture(scope="module")
def models(toy_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for method in ("composition", "arches"):
        assert (
            laibench(
                "train",
                method,
                *training(toy_files),
                "--set",
                "window=60",
                "--out",
                folder / method,
            ).returncode
            == 0
        )
    return folder


def test_the_commands_and_the_api_agree(toy_files, models, tmp_path):
    query, truth = toy_files / "query.vcf.gz", toy_files / "truth.tsv"
    assert (
        laibench(
            "infer", models / "composition", "--query", query, "--out", tmp_path / "calls"
        ).returncode
        == 0
    )
    printed = json.loads(
        laibench(
            "score",
            "--truth",
            truth,
            "--calls",
            tmp_path / "calls/tracts.tsv",
            "--sites",
            query,
            "--json",
        ).stdout
    )
    model = api.train(
        "composition",
        reference=toy_files / "reference.vcf.gz",
        labels=toy_files / "reference.tsv",
        map=toy_files / "map.tsv",
        settings={"window": 60},
    )
    found = api.infer(model, query=query, out=tmp_path / "api", report=False)
    assert printed == api.score(truth=truth, calls=found.folder, sites=query).as_dict()
    table = laibench("score", "--truth", truth, "--calls", found.folder).stdout.split("\n\n")[-1]
    assert [row.split()[0] for row in table.splitlines()] == ["population", "East", "South", "West"]
    assert printed["diploid_concordance"] > 0.9
    assert printed["unassigned"] == 0
    assert set(printed["precision"]) == set(printed["recall"]) == {"East", "South", "West"}


@pytest.mark.parametrize(
    ("name", "file"),
    [("rfmix", "calls.msp.tsv"), ("flare", "calls.anc.vcf.gz"), ("bed", "calls.bed")],
)
def test_other_formats_hold_the_same_calls_across_batches(
    toy_files, models, tmp_path, monkeypatch, name, file
):
    whole = api.infer(models / "composition", query=toy_files / "query.vcf.gz")
    monkeypatch.setattr("laibench.commands.infer._MOST_IN_A_BATCH", 16)
    batched = api.infer(
        models / "composition", query=toy_files / "query.vcf.gz", format=name, out=tmp_path / "out"
    )
    assert rows_of(read_ancestry(tmp_path / "out" / file)) == rows_of(
        read_ancestry(tmp_path / "out/tracts.tsv")
    )
    assert batched.tracts.astype(str).equals(whole.tracts.astype(str))
    np.testing.assert_array_equal(batched.posteriors, whole.posteriors)
    pd.testing.assert_frame_equal(batched.proportions, whole.proportions, atol=1e-5)


def test_unphased_calls_are_marked(models, tmp_path):
    api.infer(models / "arches", query=unphased(toy().query), out=tmp_path / "out")
    assert not read_ancestry(tmp_path / "out/tracts.tsv").phased.any()
    assert {"low", "high"} < set(pd.read_csv(tmp_path / "out/proportions.tsv", sep="\t"))


def test_a_query_with_one_chromosome_and_fewer_sites(models, toy_files, tmp_path):
    found = api.infer(
        models / "composition",
        query=toy().query.take_sites(np.flatnonzero(np.arange(2400) % 4)[900:]),
        format="flare",
        out=tmp_path / "out",
    )
    truth = toy().truth.to_frame().query("chrom == '2'")
    assert set(found.tracts["chrom"]) == {"2"}
    assert (
        api.score(truth=truth, calls=tmp_path / "out/calls.anc.vcf.gz")["diploid_concordance"] > 0.9
    )
    assert (
        json.loads((tmp_path / "out/manifest.json").read_text())["preflight"]["sites"][
            "absent, and treated as missing"
        ]
        == 300
    )


def test_references_are_noted_as_queries_and_refused_in_scoring(models, tmp_path, caplog):
    found = api.infer(models / "composition", query=toy().panel.genotypes, out=tmp_path / "out")
    assert "66 of the people are also references" in caplog.text
    with pytest.raises(api.InputError, match="both references and queries"):
        api.score(truth=found.tracts, calls=tmp_path / "out/tracts.tsv")


def test_bad_input_exits_with_2_and_leaves_nothing(toy_files, models, tmp_path):
    blank = toy().query.alleles()
    blank[:] = -1
    queries = {
        "few": toy().query.take_sites(np.arange(0, 2400, 10)),
        "blank": with_alleles(toy().query, blank),
    }
    for name, genotypes in queries.items():
        write_genotypes(tmp_path / f"{name}.vcf.gz", genotypes)
    (tmp_path / "strangers.tsv").write_text("x\tA\ny\tB\n")
    (tmp_path / "small.tsv").write_text(
        (toy_files / "reference.tsv").read_text().replace("West00\tWest", "West00\tTiny")
    )
    (tmp_path / "cut.model").write_bytes((models / "arches").read_bytes()[:5000])
    infer = ["infer", models / "composition", "--query"]
    cases = {
        "few.vcf.gz: it shares only 240 of the model's 2,400": [*infer, tmp_path / "few.vcf.gz"],
        "everybody's genotypes are missing": [*infer, tmp_path / "blank.vcf.gz"],
        "nothing.vcf: No such file": [*infer, tmp_path / "nothing.vcf"],
        "cut.model: this model is damaged": [
            "infer",
            tmp_path / "cut.model",
            "--query",
            toy_files / "query.vcf.gz",
        ],
        "strangers.tsv: no row names a sample": [
            "train",
            "arches",
            *training(toy_files, tmp_path / "strangers.tsv"),
        ],
        "Tiny (1)": ["train", "arches", *training(toy_files, tmp_path / "small.tsv")],
    }
    for cause, arguments in cases.items():
        finished = laibench(*arguments, "--out", tmp_path / "out")
        assert finished.returncode == 2
        assert cause in finished.stderr
        assert "Traceback" not in finished.stderr
        assert not (tmp_path / "out").exists()


def test_train_never_overwrites_another_file(toy_files, tmp_path):
    target = shutil.copy(toy_files / "reference.tsv", tmp_path)
    assert laibench("train", "arches", *training(toy_files), "--out", target).returncode == 2
    assert (tmp_path / "reference.tsv").read_bytes() == (toy_files / "reference.tsv").read_bytes()


def test_african_americans_come_out_about_78_percent_yoruba(shared):
    folder = shared / "data/genotypes/hapmap3_5pop"
    everybody = api.read_vcf(folder / "genotypes.vcf.gz")
    labels = pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0)["population"]
    query, shares = everybody.take_people(np.flatnonzero(labels == "ASW")), []
    for method in ("composition", "arches"):
        model = api.train(
            method,
            reference=everybody,
            labels=labels[labels.isin(["CEU", "YRI"])],
            map=folder / "sites.map",
        )
        shares.append(
            api.infer(model, query=query).proportions.query("population == 'YRI'")["proportion"]
        )
        assert 0.74 < shares[-1].mean() < 0.82
    assert np.corrcoef(shares)[0, 1] >= 0.97


@pytest.mark.parametrize("method", ["composition", "arches", "painter"])
def test_scraps_of_chromosomes_and_the_smallest_panel(method):
    data, index = toy(), np.array([*range(1200), 1500])
    people = np.flatnonzero((np.arange(66) % 22 < 5) & (data.panel.population < 2))
    reference = data.panel.genotypes.take_people(people).take_sites(index)
    labels = {sample: sample[:-2] for sample in reference.samples}
    model = api.train(method, reference=reference, labels=labels, unlabelled=reference)
    found = api.infer(model, query=data.unlabelled.take_people(np.arange(16)))
    assert np.isfinite(found.posteriors).all()
    assert set(found.tracts["chrom"]) == {"1", "2"}
    own = found.proportions.query("sample.str.slice(0, -2) == population")
    assert own["proportion"].mean() > 0.75


def test_partly_labelled_people_teach_arches_their_tracts(toy_files, tmp_path):
    data = toy()
    few = data.panel.take_people(np.flatnonzero(np.arange(66) % 22 < 5))
    write_tracts(tmp_path / "right.tsv", data.truth)
    write_tracts(tmp_path / "wrong.tsv", data.truth.renamed(lambda _: few.populations[0]))

    def doubt(partial_labels):
        model = api.train(
            "arches",
            reference=Genotypes.join_people([few.genotypes, data.query]),
            labels=dict(zip(few.genotypes.samples, few.labels, strict=True)),
            map=toy_files / "map.tsv",
            unlabelled=data.unlabelled,
            partial_labels=partial_labels,
            settings={"preset": "paper", "window": 30, "tie": 1, "draws": 4},
        )
        rest = data.panel.take_people(np.flatnonzero(np.arange(66) % 22 >= 5))
        posteriors = api.infer(model, query=rest.genotypes).posteriors.mean(axis=(1, 2))
        return 1 - posteriors[np.arange(len(posteriors)), rest.population].mean()

    wrong, without, right = map(doubt, (tmp_path / "wrong.tsv", None, tmp_path / "right.tsv"))
    assert wrong > without > 5 * right
