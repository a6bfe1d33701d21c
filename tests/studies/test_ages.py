"""Sweeping the age of admixture, and histories in a study."""

import pandas as pd
import pytest

from laibench import api
from laibench.core.errors import InputError
from laibench.studies.study import parse_study
from tests.toys import toy_study

AGES = [40, 2]
EVENTS = [{"shares": {"West": 0.5, "East": 0.5}}, {"generation": 1, "shares": {"West": 0.1}}]


@pytest.fixture(scope="module")
def swept(toy_files, tmp_path_factory):
    queries = [
        {"design": "latino", "people": 10, "generations": AGES},
        {"design": "history", "people": 10, "generations": AGES, "events": EVENTS},
        {"design": "pulse", "people": 10, "shares": EVENTS[0]["shares"]},
    ]
    out = tmp_path_factory.mktemp("ages") / "out"
    study = toy_study(
        toy_files, queries=queries, degradation={"missing": [0, 0.1]}, methods={"painter": {}}
    )
    return api.run(study, out=out, jobs=1), out


def test_each_age_has_its_own_people_in_the_designs_that_list_it(swept):
    metrics = pd.read_csv(swept[1] / "metrics.csv", dtype={"level": str})
    rows = metrics.query("metric == 'true_switches_per_morgan' & missing == 0")
    rates = rows.pivot_table("value", "queries", "generations")
    assert (rates[40] > 5 * rates[2]).to_dict() == {"latino": True, "history": True, "pulse": False}
    assert rates.loc["pulse", 2] == rates.loc["pulse", 40]


def test_a_method_is_trained_once_for_all_ages(swept):
    stages = swept[0].runtime["stage"].value_counts()
    assert (stages["survey"], stages["train"], stages["calibrate"]) == (1, 2, 1)


def test_the_report_draws_accuracy_against_age_for_those_designs(swept):
    figure = (swept[1] / "figures/ages.svg").read_text()
    assert [name in figure for name in ("latino", "history", "pulse")] == [True, True, False]
    assert "Accuracy against age" in (swept[1] / "report.html").read_text()


def test_a_single_listed_age_is_drawn_too(toy_files):
    study = parse_study(
        toy_study(toy_files, queries=[{"design": "latino", "generations": [5]}]), ""
    )
    assert study.aged == ["latino"]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"design": "latino", "name": "b", "generations": [3, 9]}, "must list the same values"),
        ({"design": "single", "generations": [4, 8]}, "has no key generations"),
        ({"design": "latino", "name": "b", "generations": []}, "is empty"),
        (
            {
                "design": "history",
                "generations": [4, 8],
                "events": [{"generation": 6, "shares": {"A": 1}}, {"shares": {"B": 0.1}}],
            },
            "event 2, 8 generations ago, is older than the first",
        ),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(second, cause):
    with pytest.raises(InputError, match=cause):
        parse_study({"queries": [{"design": "latino", "generations": [4, 8]}, second]}, "study")
