from types import SimpleNamespace

import pandas as pd
import pytest

from laibench.evaluate.claims.rules import Claim, Estimate, load_claims
from laibench.studies.claim_studies import SIZES, claim_studies


@pytest.mark.parametrize(
    ("bounds", "verdict"),
    [
        ({"above": 0}, "supported"),
        ({"above": 0.2}, "inconclusive"),
        ({"above": 0.4}, "contradicted"),
        ({"below": 0.4}, "supported"),
        ({"below": 0}, "contradicted"),
        ({}, "not testable here"),
    ],
)
def test_a_verdict_needs_the_whole_interval(bounds, verdict):
    assert (
        Claim(group="", claim="", of={}, differs="", **bounds).decide(Estimate(0.2, 0.1, 0.3))
        == verdict
    )


def test_a_claim_on_every_population_needs_even_the_least_certain_one():
    rows = pd.DataFrame(
        {"population": ["A", "B"], "value": [0.9, 0.78], "low": [0.85, 0.5], "high": [0.95, 0.99]}
    ).assign(setting="s", queries="q")
    results = SimpleNamespace(
        settings=rows, people=pd.DataFrame(), designs=["q"], pooled=lambda *_: rows
    )
    of = {"study": "x", "setting": "s", "metric": "precision", "populations": "lowest"}
    ruling = Claim(group="", claim="", of=of, differs="", above=0.8).rule_on({"x": results})
    assert (ruling.verdict, ruling.result) == ("inconclusive", (0.78, 0.5, 0.95))


def test_a_claim_whose_tool_did_not_run_is_not_tested():
    assert load_claims()[0].rule_on({}).verdict == "not tested"


@pytest.mark.parametrize("size", SIZES[1:])
def test_every_claim_names_a_setting_of_its_study(size):
    studies = claim_studies(size)[0]
    for side in (side for claim in load_claims() for side in claim.measurements):
        study = studies[side.study]
        names = {
            study.setting_name(setup, condition)
            for setup in study.setups
            for condition in study.conditions
        }
        assert side.setting in names | {"first", "last", "winner"}


def test_only_the_leak_study_takes_founders_from_the_references():
    studies = claim_studies("standard")[0]
    assert [name for name, study in studies.items() if study.source.founders_from_references] == [
        "latino_leak"
    ]
