import pytest

from laibench.evaluate.claims.rules import Claim, Estimate, load_claims
from laibench.studies.claim_studies import SIZES, claim_studies
from laibench.studies.study import spelt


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


def test_a_claim_whose_tool_did_not_run_is_not_tested():
    assert load_claims()[0].rule_on({}).verdict == "not tested"


@pytest.mark.parametrize("size", SIZES[1:])
def test_every_claim_names_a_setting_of_its_study(size):
    studies = claim_studies(size)[0]
    for side in (side for claim in load_claims() for side in claim.measurements):
        study = studies[side.study]
        names = {
            f"{variant.name} ({spelt(variant.swept | condition.swept)})".removesuffix(" ()")
            for variant in study.variants
            for condition in study.conditions
        }
        assert side.setting in names | {"first", "last", "winner"}


def test_only_the_leak_study_takes_founders_from_the_references():
    studies = claim_studies("standard")[0]
    assert [name for name, study in studies.items() if study.source.founders_from_references] == [
        "latino_leak"
    ]
