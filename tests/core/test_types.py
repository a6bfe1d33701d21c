import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from scipy.interpolate import CubicSpline

from laibench.core.calls import Calls
from laibench.core.dates import LOG_RATES, interpolated
from laibench.core.errors import InputError
from laibench.core.fst import hudson_fst
from laibench.core.genotypes import Genotypes, pack, take_bits
from laibench.core.hierarchy import UNASSIGNED, Hierarchy
from laibench.core.panel import Panel
from laibench.core.special import digamma, expit, gamma_tail, student_quantile
from laibench.core.windows import Windows
from laibench.genetics.phase import apply_switches, draw_switches, find_switches, heterozygous
from tests.toys import even_sites, rows_of, toy

TREE = Hierarchy.over("abcd", {"a": "ab", "b": "ab", "ab": "abc", "c": "abc", "unused": "x"})


@given(st.integers(0, 2**32 - 1), st.integers(1, 40))
def test_packed_genotypes_behave_like_plain_arrays(seed, count):
    rng = np.random.default_rng(seed)
    alleles = rng.integers(-1, 2, (6, 2 * count), dtype=np.int8)
    genotypes = Genotypes.from_alleles(even_sites(count, 1, "12"), "xyz", alleles)
    index = np.flatnonzero(np.append(rng.random(2 * count - 1) < 0.5, True))
    assert (
        genotypes.take_sites(index).take_people(np.array([2])).alleles() == alleles[4:, index]
    ).all()
    assert (
        Genotypes.join_chromosomes([genotypes.chromosome(c) for c in (0, 1)]).alleles() == alleles
    ).all()


@pytest.mark.parametrize(
    ("threshold", "node"), [(0.5, "a"), (0.6, "ab"), (0.8, "abc"), (0.95, None)]
)
def test_a_window_goes_to_the_lowest_node_above_the_threshold(threshold, node):
    assigned = TREE.assign(np.array([0.55, 0.2, 0.15, 0.1]), threshold)
    assert assigned == (TREE.nodes.index(node) if node else UNASSIGNED)


def test_levels_keep_shallow_populations_and_drop_shallow_regions():
    assert TREE.levels()["2"] == {"a": "ab", "b": "ab", "ab": "ab", "c": "c", "d": "d"}


@pytest.mark.parametrize("parents", [{"a": "x", "x": "y", "y": "x"}, {"a": "b"}])
def test_impossible_hierarchies_are_refused(parents):
    with pytest.raises(InputError):
        Hierarchy.over("ab", parents)


def test_windows_never_cross_chromosomes_and_leave_no_stub():
    assert Windows.of_size(even_sites(31, 1, "12"), 10).sizes.tolist() == [10, 10, 11] * 2


def test_phase_correction_joins_tracts_and_starts_afresh_on_each_chromosome():
    windows = Windows.of_size(even_sites(3, 1, "12"), 1)
    best = np.array([[[0, 1, 1, 0, 0, 0], [1, 0, 2, 1, 1, 1]]])
    calls = Calls(("p",), TREE, windows, best, np.array([True]))
    assert calls.swapped().tolist() == [[False, True, True, False, False, False]]
    assert rows_of(calls.phase_corrected_tracts())[:2] == [
        ("p", 0, "1", 10_000, 29_999, "a"),
        ("p", 0, "1", 30_000, 30_000, "c"),
    ]


def test_fst_matches_the_drift_that_made_it():
    rng = np.random.default_rng(0)
    ancestral = rng.uniform(0.2, 0.8, 20_000)
    drifted = [rng.beta(9 * ancestral, 9 * (1 - ancestral)) for _ in range(2)]
    alleles = np.vstack([rng.random((10, 20_000)) < drifted[k] for k in (0, 1, 1)]).astype(np.int8)
    genotypes = Genotypes.from_alleles(even_sites(20_000, 1), [*map(str, range(15))], alleles)
    fst = hudson_fst(Panel.labelled(genotypes, np.repeat(list("abc"), 5)))
    assert [fst[0, 1], fst[1, 2]] == pytest.approx([0.1, 0], abs=0.005)


def test_folds_are_stratified():
    panel = toy().panel
    folds = panel.folds(5, np.random.default_rng(0))
    assert np.bincount(5 * panel.population + folds).tolist() == [5, 5, 4, 4, 4] * 3


def test_switch_errors_come_at_the_stated_rate_and_can_be_found_again():
    alleles, cm = toy().everybody.genotypes.chromosome(0).alleles(), toy().query.sites.cm[:1200]
    swapped = draw_switches(alleles, cm, 0.04, np.random.default_rng(0))
    assert np.diff(swapped).sum() / heterozygous(alleles).sum() == pytest.approx(0.04, rel=0.1)
    assert (find_switches(alleles, apply_switches(alleles, swapped)) == swapped).all()


@pytest.mark.parametrize("order", range(3))
def test_the_spline_through_likelihoods_is_scipys(order):
    values = np.random.default_rng(0).normal(size=(4, len(LOG_RATES)))
    at = np.linspace(LOG_RATES[0], LOG_RATES[-1], 50)
    expected = CubicSpline(LOG_RATES, values, axis=-1)(at, order)
    assert interpolated(values)(at, order) == pytest.approx(expected)


def test_the_special_functions_are_scipys():
    values = np.geomspace(1e-6, 1e6, 200)
    assert digamma(values) == pytest.approx(special.digamma(values), rel=1e-11)
    for signed in (values, -values):
        assert expit(signed) == pytest.approx(special.expit(signed), rel=1e-11)
    for freedom in (1, 2, 3, 7, 39, 1000, 999_999):
        expected = special.stdtrit(freedom, 0.975)
        assert student_quantile(freedom, 0.975) == pytest.approx(expected, rel=1e-7)
    for shape in (0.9, 1.3, 10, 400, 500_000):
        for value in (shape + np.sqrt(shape) * np.array([-30, -3, -0.5, 0, 2, 25])).clip(0):
            expected = special.gammaincc(shape, value)
            assert gamma_tail(shape, value) == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    "columns",
    [slice(0, 100), slice(3, 8), slice(7, 41), slice(16, 19), np.r_[5:30], np.r_[99, 0:50:3, 3]],
)
def test_bits_are_taken_as_if_unpacked(columns):
    flags = np.random.default_rng(0).random((133, 100)) < 0.5
    assert np.array_equal(take_bits(pack(flags), columns), pack(flags[:, columns]))
