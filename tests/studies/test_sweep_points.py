"""Every point of a sweep keeps its own results, and the report says what was really used."""

import shlex

import pandas as pd
import pytest

from laibench import api
from laibench.core.errors import InputError
from laibench.studies.study import parse_study, read_study_table
from laibench.studies.train_command import data_options, train_command
from tests.toys import laibench, toy_study

LATINO = [{"design": "latino", "people": 6}]


@pytest.fixture(scope="module")
def crossed(toy_files, tmp_path_factory):
    out = tmp_path_factory.mktemp("crossed") / "out"
    study = toy_study(
        toy_files,
        queries=LATINO,
        degradation={"switch_rate": [0, 0.3]},
        methods={"painter": {"switch_rate": [0.001, 0.2], "window_cm": [0.7, 3]}},
    )
    return api.run(study, out=out, jobs=1), out


def test_a_key_swept_in_the_data_and_in_a_method_gives_every_combination(crossed):
    metrics = pd.read_csv(crossed[1] / "metrics.csv", dtype={"level": str})
    keys = ["methods.switch_rate", "window_cm", "degradation.switch_rate"]
    assert list(metrics)[:5] == ["method", *keys, "queries"]
    headline = metrics.query("metric == 'diploid_concordance' & split == 'test' & level == 'leaf'")
    assert sorted(headline[keys].to_numpy().tolist()) == [
        [assumed, window, true]
        for assumed in (0.001, 0.2)
        for window in (0.7, 3)
        for true in (0, 0.3)
    ]
    assert set(crossed[0].people.query("split == 'test'")["setting"].value_counts()) == {6}


def test_a_swept_key_does_not_overwrite_what_is_measured(crossed):
    settings = crossed[0].settings
    assert set(settings["methods.window_cm"]) == {0.7, 3}
    assert (settings["window_cm"] != settings["methods.window_cm"]).all()
    assert settings["window_cm"].tolist() == pytest.approx(settings["methods.window_cm"], rel=0.3)


@pytest.mark.parametrize(
    "tables",
    [
        {"methods": {"painter": {}, "Painter": {"jump_rate": [1, 2]}}},
        {
            "methods": {
                "painter": {"em_steps": [1, 2]},
                "painter (em_steps=1)": {"method": "arches"},
            }
        },
        {"degradation": {"absent": [["A+B"], ["A", "B"]]}},
    ],
)
def test_settings_that_would_share_a_name_are_refused(tables):
    with pytest.raises(InputError, match=r"two (settings|\[methods\] tables)"):
        parse_study(tables, "study.toml")


@pytest.mark.parametrize(
    ("source", "tables", "roles"),
    [
        ({"reference_size": 11}, {}, "33 references, 0 unlabelled, 36 founders (12 unused"),
        ({"reference_size": [8, 20]}, {}, "24 to 60 references, 0 unlabelled"),
        ({"unlabelled_size": 4}, {"degradation": {"absent": ["East"]}}, "48 references, 12 unl"),
        ({}, {"queries": [{"design": "cross_validation"}]}, "84 references, 0 unlabelled, no f"),
    ],
)
def test_roles_are_the_numbers_used(toy_files, caplog, source, tables, roles):
    study = toy_study(toy_files, **tables)
    study["source"] |= source
    with caplog.at_level("INFO", "laibench"):
        api.dry_run(study, jobs=1)
    assert f"Roles: {roles}" in caplog.text


def command_of(study, too_small=()):
    parsed = parse_study(study, "")
    return shlex.split(train_command(parsed.setups[0], data_options(parsed, too_small)))


def test_the_train_command_covers_the_chromosomes_that_the_study_left_out(
    toy_files, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    settings = {"method": "arches", "pi": {"East": 1, "West": 3}, "learn_pi": False}
    study = toy_study(toy_files, methods={"my arches": settings})
    study["source"]["chromosomes"] = ["1"]
    done = laibench(*command_of(study, ["South"])[1:], "--jobs", 1)
    assert done.returncode == 0, done.stderr
    calls = api.infer("my_arches.model", query=toy_files / "query.vcf.gz", jobs=1).tracts
    assert (set(calls["chrom"]), set(calls["population"])) == ({"1", "2"}, {"East", "West"})


def test_the_train_command_stays_on_the_chromosomes_of_its_map(toy_files, tmp_path):
    (tmp_path / "one.map").write_text("chrom pos cM\n1 1 0\n1 12000000 25\n")
    study = toy_study(toy_files)
    study["source"] |= {"chromosomes": ["1"], "map": str(tmp_path / "one.map")}
    assert "--chromosome 1" in " ".join(command_of(study))


@pytest.mark.parametrize("inside", [False, True])
def test_a_tools_files_lie_beside_the_study(tmp_path, monkeypatch, inside):
    for name in ("fitted.model", "tool", "rfmix"):
        (tmp_path / name).touch()
    (tmp_path / "s.toml").write_text(
        "[methods]\nmine = {method = 'flare', model = 'fitted.model', program = './tool'}\n"
        "rfmix = {program = 'rfmix'}\n"
    )
    monkeypatch.chdir(tmp_path if inside else tmp_path.parent)
    methods = read_study_table("s.toml" if inside else tmp_path / "s.toml")["methods"]
    assert (tmp_path / "fitted.model").samefile(methods["mine"]["model"])
    assert (tmp_path / "tool").samefile(methods["mine"]["program"])
    assert "/" in methods["mine"]["program"]
    assert methods["rfmix"]["program"] == "rfmix"
