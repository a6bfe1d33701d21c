import os
import re
import shlex
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pandas as pd
import pytest

from laibench import api
from laibench.evaluate.findings import Findings
from laibench.studies.study import BUILT_IN_STUDIES, parse_study, read_study_table
from tests.toys import laibench, toy_study

AWKWARD = {"East": '<b>&"x', "South": "=1+1", "West": "$a|b_$"}


@pytest.fixture(scope="module")
def sweep(toy_files, tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep") / "out"
    methods = {
        "arches": {"window": [20, 600], "tau": [0.01, 0.3], "learn_tau": False},
        "composition": {"threshold": [0.5, 0.99]},
    }
    return api.run(toy_study(toy_files, replicates=2, methods=methods), out=out), out


def test_the_table_of_metrics_has_the_promised_form(sweep):
    metrics = pd.read_csv(sweep[1] / "metrics.csv", dtype={"replicate": str, "level": str})
    fixed = [
        "queries",
        "replicate",
        "split",
        "level",
        "population",
        "metric",
        "value",
        "low",
        "high",
    ]
    assert list(metrics) == ["method", "window", "tau", "threshold", *fixed]
    assert not metrics.duplicated(list(metrics)[:-3]).any()
    assert (set(metrics["replicate"]), set(metrics["split"]), set(metrics["level"])) == (
        {"1", "2", "all"},
        {"test", "tuning"},
        {"leaf", "1"},
    )
    headline = metrics.query("metric == 'diploid_concordance'")
    assert ((headline["low"] <= headline["value"]) & (headline["value"] <= headline["high"])).all()


def test_replicates_differ_and_a_higher_threshold_assigns_less(sweep):
    people, unassigned = (
        sweep[0].people,
        sweep[0].pooled("unassigned").query("queries == 'latino'").set_index("setting")["value"],
    )
    assert people.groupby("replicate")["diploid_concordance"].mean().is_unique
    assert unassigned["composition (threshold=0.99)"] > unassigned["composition (threshold=0.5)"]


def test_tuning_people_choose_the_winner_and_test_people_cannot(sweep):
    results = api.load_results(sweep[1])
    winner = Findings(results).featured.set_index("method").loc["arches"]
    assert winner["window"] == 20
    assert "edge of the grid in window" in (sweep[1] / "report.md").read_text()
    rigged = results.people["setting"].str.contains("window=600") & (
        results.people["split"] == "test"
    )
    results.people.loc[rigged, "diploid_concordance"] = 1
    assert (
        Findings(results).featured.set_index("method").loc["arches", "setting"] == winner["setting"]
    )


def test_the_winners_train_command_runs(sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = shlex.split(
        Findings(sweep[0]).featured.set_index("method").loc["arches", "train_command"]
    )
    assert laibench(*words[1:]).returncode == 0
    assert api.load_model(tmp_path / "arches.model").header.settings["window"] == 20


def test_a_report_is_redrawn_from_stored_results_alone(sweep, tmp_path, empty_cache):
    shutil.copy(sweep[1] / "results.zip", tmp_path)
    api.report(tmp_path)
    assert (tmp_path / "report.html").read_bytes() == (sweep[1] / "report.html").read_bytes()
    assert {"heat_map_1.svg", "curves_2.png", "paintings.png"} < {
        path.name for path in (tmp_path / "figures").iterdir()
    }


def test_a_sweep_of_the_data_and_cross_validation(toy_files, tmp_path):
    study = toy_study(
        toy_files, queries=[{"design": "cross_validation"}], degradation={"mislabelled": [0, 0.9]}
    )
    results = api.run(study, out=tmp_path / "out", jobs=1)
    assert results.people.groupby("setting")["sample"].nunique().tolist() == [84, 84]
    recall = results.pooled("threshold_recall").query("population == ''")["value"].tolist()
    assert recall[0] > 0.95 > 0.3 > recall[1]
    assert "conditional on this one split" in (tmp_path / "out/report.md").read_text()


def test_a_command_gets_its_arguments_as_they_are_and_a_missing_tool_is_skipped(
    toy_files, tmp_path
):
    (tmp_path / "tool.py").write_text(
        "import sys, cyvcf2\n"
        "query, out, population, literal = sys.argv[1:]\n"
        "assert literal == '$(exit 1); *'\n"
        "rows = [f'{s} {h} {c} 1 99999999 {population}' for s in cyvcf2.VCF(query).samples "
        "for h in '01' for c in '12']\n"
        "open(out, 'w').write('\\n'.join(rows))\n"
    )
    arguments = [
        sys.executable,
        str(tmp_path / "tool.py"),
        "{query}",
        "{out}",
        "{value}",
        "$(exit 1); *",
    ]
    methods = {
        "command": {"arguments": arguments, "value": ["East", "West"]},
        "rfmix": {"program": "no-such-program"},
    }
    results = api.run(toy_study(toy_files, methods=methods), out=tmp_path / "out", jobs=1)
    recall = results.pooled("recall").query(
        "queries == 'latino' and setting == 'command (value=West)'"
    )
    assert recall.set_index("population")["value"][["East", "West"]].tolist() == [0, 1]
    assert results.runtime.query("stage == 'run'")["cpu_seconds"].min() > 0.05
    assert "Skipped rfmix" in (tmp_path / "out/report.md").read_text()


@pytest.mark.parametrize("name", BUILT_IN_STUDIES)
def test_built_in_studies_are_valid_however_they_are_saved(name, tmp_path):
    text = re.sub(r"(?m)^\w+(?= =)", lambda key: key[0].upper(), api.init(name))
    (tmp_path / "s.toml").write_text("\ufeff" + text, "utf-8", newline="\r\n")
    ours, theirs = (parse_study(read_study_table(path), "") for path in (name, tmp_path / "s.toml"))
    assert (ours.source, ours.designs, ours.setups) == (
        theirs.source,
        theirs.designs,
        theirs.setups,
    )


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward(toy_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    labels = pd.read_csv(toy_files / "panel.tsv", sep="\t")
    labels.assign(population=labels["population"].map(AWKWARD)).to_csv(
        folder / "labels.csv", index=False
    )
    study = toy_study(toy_files)
    study["source"]["labels"] = str(folder / "labels.csv")
    api.run(study, out=folder / "out")
    return folder / "out"


def test_names_stay_text_in_the_tables(awkward):
    assert set(pd.read_csv(awkward / "metrics.csv")["population"].dropna()) >= {'<b>&"x', "'=1+1"}
    assert (
        "<b>"
        not in (awkward / "report.md").read_text() + (awkward / "figures/confusion.svg").read_text()
    )


def test_the_page_in_a_browser(awkward, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("needs chromium")
    page = (
        (awkward / "report.html")
        .read_text()
        .replace("default-src 'none';", "default-src 'none'; script-src 'unsafe-inline';")
    )
    probe = """<script>onload = () => { document.title = [
        [...document.images].filter(image => image.naturalWidth > 0).length, document.images.length,
        document.documentElement.scrollWidth <= innerWidth] }</script>"""
    (tmp_path / "alone.html").write_text(page + probe)
    flags = "headless disable-gpu disable-quic no-first-run "
    flags += "disable-background-networking disable-component-update disable-sync dump-dom"
    options = [f"--{flag}" for flag in flags.split()] + ["--no-sandbox"] * (os.geteuid() == 0)
    arguments = [
        browser,
        *options,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "alone.html").as_uri(),
    ]
    shown = Page(subprocess.run(arguments, capture_output=True, text=True, timeout=120).stdout)
    assert "6,6,true" in shown.text
    assert all(name in shown.text for name in AWKWARD.values())
    assert "b" not in dict(shown.tags)
    assert all(attrs["src"].startswith("data:") for _, attrs in shown.tags if "src" in attrs)
