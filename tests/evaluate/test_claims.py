"""The rules that decide the claims, and that they are the papers' own."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from laibench.core.hierarchy import Hierarchy
from laibench.evaluate.claims.measurements import Estimate, Experiment, Experiments, ratio
from laibench.evaluate.claims.rules import Comparison, Entry, load_entries, load_papers, rule_on
from laibench.evaluate.claims.scale import Scale

PAPER_FILES = {"arches": "arches.txt", "composition": "ancestry-composition.txt"}
FULL = Scale(
    paper="arches",
    references=[{f"P{number}": 345 for number in range(32)}],
    unlabelled=[50_000],
    centimorgans=64,
    sites=5400,
    passes=56,
    tool_passes={},
    founders=160,
    draws=100,
    replicates=1,
    conditions=[],
)
NEEDS = ("references", "unlabelled", "genome", "density", "window", "draws")


def experiment(scale=FULL, window_cm=3.5, founders=10**9, metrics=None, **by_setting):
    people = pd.concat(
        pd.DataFrame({"setting": name, "diploid_concordance": values}).reset_index(names="sample")
        for name, values in by_setting.items()
    ).assign(replicate=1, queries="q")
    results = SimpleNamespace(
        settings=pd.DataFrame({"setting": list(by_setting), "window_cm": window_cm}),
        people=people,
        people_of=lambda name: people[people["setting"] == name],
        designs=["q"],
        pooled=lambda *_: metrics,
        hierarchy=Hierarchy.over("abc", {"a": "A", "b": "B"}),
        founder_use=pd.DataFrame({"founders": [founders]}),
    )
    return Experiment(results, scale)


def entry(kind="claim", **test):
    test = {"what": "", "of": {"study": "s", "setting": "x"}, "above": 0} | test
    return Entry(kind=kind, paper="arches", title="", needs=NEEDS, tests=[test])


def ruling(one, study):
    return rule_on([one], Experiments({"s": study}, {}))[0]


def test_every_quotation_is_in_its_paper(shared):
    for each in load_entries():
        text = (shared / "papers" / PAPER_FILES[each.paper]).read_text("utf-8")
        assert bool(each.quote) == bool(each.source) == (each.kind != "question")
        pieces = [r"\s+".join(map(re.escape, part.split())) for part in each.quote.split("…")]
        assert re.search(r"(?s:.){0,600}".join(pieces), text), each.title


def test_no_claim_is_counted_twice():
    judged = [each for each in load_entries() if each.kind in ("claim", "question")]
    tests = [repr(test.measurements) for each in judged for test in each.tests]
    quotes = [each.quote for each in judged if each.quote]
    assert (len(set(tests)), len(set(quotes))) == (len(tests), len(quotes))


def test_every_test_can_hold_and_can_fail():
    for each in load_entries():
        assert bool(each.tests) == (each.kind != "construction")
        assert bool(each.needs) == (each.kind == "claim")
        for test in each.tests * (each.kind != "figure"):
            assert len({*map(repr, test.measurements)}) == len(test.measurements)
            possible = np.linspace(-1 if test.less else 0, 2 if test.over else 1, 401)
            outcomes = {test.decide(Estimate.around(value, 0.002)) for value in possible}
            assert {"holds", "fails"} <= outcomes, each.title


@pytest.mark.parametrize(
    ("bounds", "outcome"),
    [
        ({"above": 0}, "holds"),
        ({"above": 0.2}, "unclear"),
        ({"above": 0.4}, "fails"),
        ({"below": 0.4}, "holds"),
        ({"below": 0}, "fails"),
        ({"above": 0, "lead": 0.5}, "holds"),
        ({"above": 0, "lead": 0.7}, "smaller"),
        ({"above": 0.2, "lead": 0.5}, "unclear"),
        ({"above": 0.2, "lead": 0.7}, "fails"),
    ],
)
def test_an_outcome_needs_the_whole_interval(bounds, outcome):
    assert Comparison(what="", of={}, **bounds).decide(Estimate(0.2, 0.1, 0.3)) == outcome


def test_a_ratio_to_what_may_be_nothing_decides_nothing():
    test = Comparison(what="", of={}, below=0.5)
    for whole in (Estimate(0, 0, 0), Estimate(0.1, -0.05, 0.25)):
        assert test.decide(ratio(Estimate(0.01, 0, 0.02), whole)) == "unclear"


LOSES = {"x": [0.3, 0.31, 0.4], "y": [0.5, 0.52, 0.61]}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"references": [{"A": 20_000}]}, "20,000 references in 1 populations"),
        ({"references": [{f"P{n}": 50 for n in range(32)}]}, "1,600 references"),
        ({"unlabelled": [5000]}, "5,000 unlabelled"),
        ({"passes": 2}, "a genome of 128 cM"),
        ({"founders": 10}, "a genome of 640 cM"),
        ({"sites": 3200}, "50 sites a cM"),
        ({"draws": 8}, "8 draws"),
    ],
)
def test_a_failure_counts_against_a_paper_only_at_its_scale(changes, words):
    claim = entry(less={"setting": "y"})
    assert ruling(claim, experiment(**LOSES)).verdict == "not reproduced"
    short = ruling(claim, experiment(replace(FULL, **changes), **LOSES))
    assert short.verdict == "not reproduced at this scale"
    assert len(short.why) == 1
    assert words in short.why[0]


def test_windows_must_have_the_papers_length():
    short = ruling(entry(less={"setting": "y"}), experiment(window_cm=5.3, **LOSES))
    assert short.why == ["windows of 5.3 cM, against 3.5"]


@pytest.mark.parametrize(("gap", "suffix"), [(0.001, ""), (0.05, " at this scale")])
def test_fewer_draws_are_excused_only_if_shown_to_change_nothing(gap, suffix):
    study = experiment(replace(FULL, draws=8), **LOSES, z=np.add(LOSES["x"], gap))
    check = entry("question", less={"setting": "z"}, above=-0.01, below=0.01)
    entries = [entry(less={"setting": "y"}), check.model_copy(update={"settles": "draws"})]
    assert rule_on(entries, Experiments({"s": study}, {}))[0].verdict == f"not reproduced{suffix}"


def test_intervals_widen_where_people_share_their_founders():
    margins = [
        ruling(entry(), experiment(founders=founders, **LOSES)).deciding.result.margin
        for founders in (10**9, 56)
    ]
    assert margins[1] == pytest.approx(2 * margins[0])


def test_one_continent_fails_a_claim_on_all_and_a_lone_population_is_none():
    rows = pd.DataFrame({"population": ["", "A", "B", "c"], "value": [0.97, 0.99, 0.85, 0.1]})
    rows = rows.assign(
        low=rows["value"] - 0.01, high=rows["value"] + 0.01, setting="x", queries="q"
    )
    of = {"study": "s", "setting": "x", "metric": "recall", "level": "1", "populations": "lowest"}
    found = ruling(entry(of=of, above=0.92), experiment(metrics=rows, **LOSES))
    assert found.verdict == "not reproduced"
    assert found.deciding.result == pytest.approx((0.85, 0.84, 0.86))


def test_what_did_not_run_is_not_tested_and_says_why():
    studies = Experiments({"s": experiment(**LOSES)}, {"tool": "it is not installed"})
    rulings = rule_on([entry(less={"setting": name}) for name in ("tool", "lost")], studies)
    assert [(each.verdict, *each.why) for each in rulings] == [
        ("not tested", "it is not installed"),
        ("not tested", "a task failed"),
    ]


def test_ancestry_compositions_claims_are_judged_on_unadmixed_people_alone():
    assert load_papers().keys() == PAPER_FILES.keys()
    claims = [e for e in load_entries() if (e.kind, e.paper) == ("claim", "composition")]
    assert {side.study for e in claims for side in e.measurements} == {
        "table2",
        "variants",
        "against_all",
    }
