"""What a report says when a method fails, and why."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from laibench import api, summaries
from laibench.evaluate.causes import Cause, PanelFacts, cause_of_confusion, confused_pairs
from laibench.evaluate.findings import Findings
from laibench.evaluate.report.answer import alerts
from laibench.evaluate.report.document import as_markdown
from laibench.evaluate.report.figures import draw_figures
from laibench.evaluate.report.sections import report_blocks
from laibench.evaluate.report.style import method_colours
from tests.toys import toy_study

USELESS = {"method": "tests.evaluate.useless_methods:AllEast"}


def pulse(name="pulse", generations=6, people=20, **shares):
    design = {"design": "pulse", "name": name, "generations": generations, "people": people}
    return design | {"shares": shares}


def run(toy_files, out, **tables):
    results = api.run(toy_study(toy_files, **tables), out=out / "out", jobs=1)
    assert results.failures.empty
    return results, (out / "out/report.md").read_text()


@pytest.fixture(scope="module")
def exposed(toy_files, tmp_path_factory):
    methods = {"composition": {}, "lazy": USELESS}
    queries = [pulse(East=0.75, West=0.25)]
    return run(toy_files, tmp_path_factory.mktemp("exposed"), queries=queries, methods=methods)


def test_a_method_that_calls_one_population_scores_the_baseline_and_is_named(exposed):
    results, report = exposed
    findings = Findings(results)
    score = findings.winners.set_index("method").loc["lazy", "value"]
    assert findings.bound("baseline", "lazy") == pytest.approx(score)
    assert findings.bound("chance", "lazy") < score - 0.2
    assert "| Baseline |" in report
    assert "Chance" not in report
    useless, lost = alerts(findings)
    assert useless.startswith("lazy does little or no better on pulse")
    assert lost.startswith("lazy calls less than half the true share of West in pulse (0.0%")
    assert all(alert in report for alert in (useless, lost))
    assert useless in summaries.of_run(results, Path())


def test_true_and_called_shares_stand_side_by_side(exposed):
    true, called, _ = 100 * Findings(exposed[0]).shares("pulse").loc["West"]
    assert 15 < true < 35
    assert called == pytest.approx(true, abs=5)
    assert "| Design | Population | True | composition | lazy |" in exposed[1]
    assert f"| pulse | West | {true:.1f} | {called:.1f} | 0.0 |" in exposed[1]


def test_a_method_has_one_colour_whatever_else_is_in_the_report(exposed):
    settings = exposed[0].settings
    for method in ("composition", "lazy"):
        colour = "#" + bytes(round(255 * c) for c in method_colours([method])[method]).hex()
        for shown in (settings, settings[::-1], settings[settings["method"] == method]):
            drawn = draw_figures(replace(exposed[0], settings=shown), slice(5, 6))
            assert colour in drawn["cost"]["svg"].decode()
    names = ["composition", "arches", "painter", "arches_paper", "flare", "lazy", "mine"]
    assert len(set(method_colours(names).values())) == len(names)


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"queries": [pulse(generations=300, East=0.8, West=0.2)]}, "Short tracts"),
        ({"degradation": {"absent": ["West"]}}, "No references"),
        ({"degradation": {"mislabelled": 0.9}}, "Wrong labels"),
        ({"queries": [{"design": "single"}], "methods": {"lazy": USELESS}}, "The method"),
    ],
)
def test_distinct_populations_are_never_to_be_merged(toy_files, tmp_path, tables, cause):
    report = run(toy_files, tmp_path, **tables)[1]
    assert f"- {cause}. " in report
    assert "merging" not in report


def test_a_method_is_not_blamed_for_a_population_without_references(toy_files, tmp_path):
    tables = {"queries": [pulse(West=0.7, East=0.3)], "degradation": {"absent": ["West"]}}
    said = list(alerts(Findings(run(toy_files, tmp_path, **tables)[0])))
    assert said[0] == "No method can call West, for which there are no references."
    assert not any("composition" in alert for alert in said)


def test_flagged_queries_are_counted_by_design_and_condition(toy_files, tmp_path):
    results, report = run(
        toy_files,
        tmp_path,
        queries=[pulse(people=6, East=0.5, West=0.5)],
        degradation={"missing": [0, 0.7]},
        methods={"composition": {}, "lazy": USELESS},
    )
    assert "| pulse (missing=0.7) | mostly missing | 6 | 6 |" in report
    assert "6 of the 6 people of pulse (missing=0.7) are flagged: mostly missing." in report
    assert "(missing=0) | mostly missing" not in report
    assert results.people["flag"].str.contains("mostly missing").sum() == 12


def test_two_halves_of_one_population_are_to_be_merged(toy_files, tmp_path):
    labels = pd.read_csv(toy_files / "panel.tsv", sep="\t")
    labels.loc[:19, "population"] = "Orient"
    labels.to_csv(tmp_path / "labels.csv", index=False)
    source = toy_study(toy_files)["source"] | {"labels": str(tmp_path / "labels.csv")}
    results, report = run(toy_files, tmp_path, source=source, queries=[{"design": "single"}])
    (pair,) = confused_pairs(Findings(results))
    assert ({pair.true, pair.called}, pair.cause) == ({"East", "Orient"}, Cause.ALIKE)
    assert "Consider merging" in report


@pytest.mark.parametrize(
    ("true", "called", "window_cm", "cause"),
    [
        ("ASW", "YRI", 1, Cause.ADMIXED),
        ("CEU", "ASW", 1, Cause.ADMIXED),
        ("CEU", "YRI", 30, Cause.LONG_WINDOWS),
        ("YRI", "CEU", np.nan, Cause.FEW_REFERENCES),
        ("CEU", "YRI", 1, Cause.METHOD),
    ],
)
def test_causes_of_confusion_in_long_tracts(true, called, window_cm, cause):
    names = ["ASW", "CEU", "YRI"]
    fst = pd.DataFrame([[0, 0.1, 0.01], [0.1, 0, 0.155], [0.01, 0.155, 0]], names, names)
    panel = PanelFacts(fst, {"ASW": 50, "CEU": 50, "YRI": 8}, 100, 0)
    assert cause_of_confusion(panel, true, called, 20, window_cm, False) == cause


def test_calls_with_gaps_are_scored_and_drawn(toy_files, tmp_path):
    methods = {"gappy": {"method": "tests.evaluate.useless_methods:Gappy"}}
    results = run(toy_files, tmp_path, queries=[pulse(East=0.5, West=0.5)], methods=methods)[0]
    concordance = results.people["diploid_concordance"]
    assert concordance.min() == 0
    assert 0.4 < concordance.max() <= 0.5
    assert results.pooled("called_share")["value"].sum() == pytest.approx(0.5 * 19 / 20)


def test_each_design_has_its_own_winner_chosen_on_its_tuning_people(toy_files, tmp_path):
    queries = [pulse(name, people=8, East=0.5, West=0.5) for name in ("old", "new")]
    methods = {"composition": {"window": [50, 100]}}
    results = run(toy_files, tmp_path, queries=queries, methods=methods)[0]
    people = results.people
    suits = people["setting"].str.contains("=50") == (people["queries"] == "old")
    lead = np.where(people["queries"] == "old", 0.04, 0.1)
    people["diploid_concordance"] = 0.8 + lead * suits
    report = as_markdown("", list(report_blocks(results)))
    assert "**composition (window=100) reaches" in report
    assert "| old | composition (window=50) | – | 84.0 " in report
    assert "| new | composition (window=100) | – | 90.0 " in report
    assert "+4.0 (+4.0 to +4.0) points against composition (window=100)" in report
    assert "--set window=50" in report
    assert "Best on old: composition (window=50), 84.0%" in summaries.of_run(results, Path())

    people.loc[~suits & (people["split"] == "test"), "diploid_concordance"] = 1
    winners = Findings(results).design_winners.set_index("queries")["window"]
    assert winners.to_dict() == {"old": 50, "new": 100}

    untuned = people[(people["split"] == "test") | (people["queries"] == "new")]
    assert set(Findings(replace(results, people=untuned)).design_winners["window"]) == {100}


def test_results_without_a_baseline_show_chance_under_its_own_name(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "data/format1/results.zip", tmp_path)
    results = api.report(tmp_path, jobs=1)
    report = (tmp_path / "report.md").read_text()
    assert f"| {100 * Findings(results).bound('chance', 'composition'):.1f} |" in report
    assert "| Chance |" in report
    assert "Baseline" not in report


def test_old_admixture_on_real_sparse_sites(shared, tmp_path):
    results = api.run(shared / "faults/studies/short_tracts.toml", out=tmp_path / "out", jobs=1)
    findings = Findings(results)
    assert findings.bound("baseline", "arches") == pytest.approx(0.64, abs=0.02)
    assert {pair.cause for pair in confused_pairs(findings)} == {Cause.SHORT_TRACTS}
