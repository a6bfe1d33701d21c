"""Cases small enough to work out on paper."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laibench import api
from laibench.core.calls import Calls
from laibench.core.errors import InputError
from laibench.core.hierarchy import Hierarchy
from laibench.core.windows import Windows
from laibench.evaluate.scoring import BatchScorer
from laibench.evaluate.statistics import estimates, ratio
from laibench.evaluate.uncertainty import pairwise_differences, pool_replicates
from tests.toys import even_sites, frame_of

# Pairs: true AA on 1-40 and AB on 41-100; called AA on 1-20, AB on 21-80, AC on 81-100.
TRUTH = frame_of("p 0 1 1 100 A; p 1 1 1 40 A; p 1 1 41 100 B")
CALLS = frame_of("p 0 chr1 1 20 A; p 0 chr1 21 80 B; p 0 chr1 81 100 C; p 1 chr1 1 100 A")


def test_concordance_precision_and_recall():
    found = api.score(truth=TRUTH, calls=CALLS, same_phase=True).as_dict()
    assert found["diploid_concordance"] == pytest.approx(0.6)
    assert found["half_credit_concordance"] == pytest.approx(0.8)
    assert found["haploid_accuracy"] == pytest.approx(0.3)
    assert found["global_concordance"] == pytest.approx(0.9)
    assert found["precision"] == pytest.approx({"A": 1, "B": 40 / 60, "C": 0})
    assert found["recall"] == pytest.approx({"A": 120 / 140, "B": 40 / 60})
    assert found["global_precision"] == pytest.approx({"A": 1, "B": 1, "C": 0})
    assert found["dosage_r2"]["A"] == pytest.approx(
        np.corrcoef([2, 2, 1, 1, 1], [2, 1, 1, 1, 1])[0, 1] ** 2
    )


def test_confusion():
    assert api.score(truth=TRUTH, calls=CALLS).confusion.to_numpy().tolist() == [
        [120, 20, 0, 0],
        [0, 40, 20, 0],
        [0, 0, 0, 0],
    ]


def test_switches_breakpoints_and_tract_lengths():
    # At this rate a base pair is 0.1 cM.
    found = api.score(truth=TRUTH, calls=CALLS, map="flat:100000").as_dict()
    assert found["true_switches_per_morgan"] == pytest.approx(1 / 0.2)
    assert found["called_switches_per_morgan"] == pytest.approx(2 / 0.2)
    assert found["breakpoint_error_cm"] == pytest.approx(2)
    assert found["recall_tracts_2-5cM"] == pytest.approx(30 / 40)


def test_weights(tmp_path, toy_files):
    truth, calls = (
        frame_of("p 0 1 1 4000000 A; p 1 1 1 4000000 A"),
        frame_of("p 0 1 1 1000000 A; p 1 1 1 4000000 A"),
    )
    (tmp_path / "map").write_text("1 0 0\n1 1000000 3\n1 4000000 4\n")
    assert api.score(truth=truth, calls=calls)["diploid_concordance"] == 0.25
    assert api.score(truth=truth, calls=calls, map=tmp_path / "map")["diploid_concordance"] == 0.75
    by_sites = api.score(
        truth=truth, calls=calls, map=tmp_path / "map", sites=toy_files / "query.vcf.gz"
    )
    assert (by_sites.weight, by_sites["diploid_concordance"], by_sites["unassigned"]) == (
        "sites",
        0.25,
        0.375,
    )


def test_calls_that_miss_people_or_chromosomes_are_refused_or_wrong():
    both = pd.concat([TRUTH, frame_of("q 0 2 1 100 A; q 1 2 1 100 A")])
    with pytest.raises(InputError, match=r"no calls for 1 of the truth's people \(q\)"):
        api.score(truth=both, calls=CALLS)
    with pytest.raises(InputError, match="no calls on chromosome 2"):
        api.score(truth=both, calls=pd.concat([CALLS, frame_of("q 0 1 1 9 A")]))
    elsewhere = pd.concat([frame_of("q 0 1 1 9 A; p 0 2 1 9 A"), CALLS])
    assert api.score(truth=both, calls=elsewhere)["diploid_concordance"] == pytest.approx(0.3)


def test_unphased_calls_get_no_haploid_score():
    assert (
        "haploid_accuracy"
        not in api.score(truth=TRUTH, calls=CALLS.assign(phased=False), same_phase=True).as_dict()
    )


@given(st.integers(0, 2**32 - 1))
def test_tract_arithmetic_agrees_with_counting_sites(seed):
    rng, sites = np.random.default_rng(seed), even_sites(12, 10, "12")
    windows = Windows.of_size(sites, 1)
    truth, calls = rng.integers(3, size=(2, 4, 2, 24))
    frames = [windows.tracts(labels, "pqrs", "ABC", True).to_frame() for labels in (truth, calls)]
    found = api.score(truth=frames[0], calls=frames[1].sample(frac=1, random_state=0)).as_dict()
    weight = np.tile([10_000] * 11 + [1], 2)
    true, called = ((labels[..., None] == np.arange(3)).sum(axis=1) for labels in (truth, calls))
    assert found["diploid_concordance"] == pytest.approx(
        np.average((true == called).all(axis=2).mean(axis=0), weights=weight)
    )
    correct = weight @ np.minimum(true, called).sum(axis=0)
    assert list(found["recall"].values()) == pytest.approx(correct / (weight @ true.sum(axis=0)))


def marked(**extra):
    """One person, truly AA, AA, AA, AB at four sites, and called in two windows."""
    sites, tree = even_sites(4, 3), Hierarchy.over("ABC", {"A": "AB", "B": "AB"})
    truth = Windows.of_size(sites, 1).tracts(
        np.array([[[0, 0, 0, 0], [0, 0, 0, 1]]]), "p", "ABC", True
    )
    posteriors = np.array(
        [[[[0.95, 0.05, 0], [0.95, 0.05, 0]], [[0.3, 0.65, 0.05], [0.3, 0.25, 0.45]]]]
    )
    calls = Calls(
        ("p",),
        tree,
        Windows.of_size(sites, 2),
        posteriors.argmax(-1),
        np.array([True]),
        posteriors,
        **extra,
    )
    statistics = (
        BatchScorer(truth, truth, sites, tree, {}).score(calls, np.zeros(1, int), 1).statistics
    )
    return (
        estimates(statistics, slice(None))
        .set_index(["level", "population", "metric"])["value"]
        .sort_index()
    )


def test_levels_thresholds_ceiling_and_calibration():
    found = marked(threshold=0.8)
    assert found["leaf", "", "diploid_concordance"] == 0
    assert found["1", "", "diploid_concordance"] == 0.5
    assert found["leaf", "", "ceiling_diploid_concordance"] == 0.75
    assert (found["leaf", "", "unassigned"], found["1", "", "unassigned"]) == (0.5, 0.25)
    assert (found["1", "AB", "threshold_precision"], found["1", "AB", "threshold_recall"]) == (
        1,
        0.75,
    )
    assert found["leaf", "", "calibration_error"] == pytest.approx((0.05 + 0.05 + 0.65 + 0.45) / 4)


def test_interval_coverage():
    found = marked(intervals=np.array([[[0.4, 0.9], [0.2, 0.3], [0, 0.3]]]))
    assert found["leaf", "", "interval_coverage"] == pytest.approx(2 / 3)
    assert found["leaf", "", "interval_width"] == pytest.approx(0.3)


def test_the_jackknife_of_a_mean_is_its_standard_error():
    values = np.array([0.1, 0.4, 0.5, 0.9])
    assert ratio("m", values, 1).estimate(slice(None))[1] == pytest.approx(values.std(ddof=1) / 2)


def test_intervals_cover_the_spread_of_replicates():
    rows = pd.DataFrame(
        {"key": 0, "replicate": [1, 2, 3], "people": 100, "value": [0.4, 0.5, 0.6], "error": 0.001}
    )
    pooled = pool_replicates(rows, ["key"]).set_index("replicate")
    assert pooled.loc["all", "high"] == pytest.approx(0.5 + 4.3027 * 0.1 / 3**0.5, abs=1e-4)
    assert pooled.loc["2", "high"] == pytest.approx(0.502, abs=1e-4)


def test_pairing_finds_a_small_steady_difference_and_calls_noise_a_tie():
    rng = np.random.default_rng(0)
    base = pd.DataFrame({"replicate": 1, "queries": "q", "sample": range(50), "x": rng.random(50)})
    noise = rng.normal(0, 0.003, 50)
    people = {
        "a": base.assign(x=base["x"] + 0.01),
        "b": base,
        "c": base.assign(x=base["x"] + noise - noise.mean()),
    }
    assert pairwise_differences(people, "x")["tie"].tolist() == [False, False, True]
