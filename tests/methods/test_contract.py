"""What every method must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.methods.model import load_model, train_model
from laibench.methods.protocol import TrainingData
from laibench.methods.registry import BUILT_IN, python_method
from laibench.runtime.parallel import using_jobs
from tests.toys import PARENTS, concordance, toy, unphased, with_alleles

CASES = [*((name, "default") for name in BUILT_IN), ("composition", "paper"), ("arches", "paper")]
every_method = pytest.mark.parametrize("name", BUILT_IN)


def train(name, data=None, path=None, jobs=2, **settings):
    parsed = python_method(name).settings_type(**settings)
    with using_jobs(jobs):
        return train_model(name, data or TrainingData(toy().panel), parsed, 1, path=path)


@cache
def trained(name, preset="default"):
    return train(name, preset=preset)


def call(model, query=None, jobs=2):
    with using_jobs(jobs):
        return model.call([0, 1], (query or toy().query).chromosome)[0]


def assert_same(first, second):
    np.testing.assert_array_equal(first.best, second.best)
    np.testing.assert_array_equal(first.posteriors, second.posteriors)


@pytest.mark.parametrize(("name", "preset"), CASES)
def test_calls_are_accurate_and_well_formed(name, preset):
    calls = call(trained(name, preset))
    assert concordance(calls, toy().ancestry) > (0.85 if preset == "default" else 0.7)
    assert calls.posteriors.shape == (20, 2, len(calls.windows), 3)
    assert calls.posteriors.sum(axis=-1) == pytest.approx(1, abs=1e-4)
    assert calls.proportions().groupby("sample")["proportion"].sum().to_numpy() == pytest.approx(1)


@every_method
def test_haplotypes_line_up_with_the_query(name):
    calls = call(trained(name))
    by_site = np.repeat(calls.best, calls.windows.sizes, axis=2).reshape(40, -1)
    assert calls.phased.all()
    assert (by_site == toy().ancestry).mean() > 0.9


@every_method
def test_a_reloaded_model_trained_on_one_core_gives_the_same_calls(name, tmp_path):
    train(name, path=tmp_path / "model", jobs=1)
    assert_same(call(load_model(tmp_path / "model"), jobs=1), call(trained(name)))


@every_method
def test_a_persons_calls_do_not_depend_on_the_others(name):
    people = np.array([19, 3, 8])
    together, apart = call(trained(name)), call(trained(name), toy().query.take_people(people))
    np.testing.assert_array_equal(together.best[people], apart.best)
    np.testing.assert_allclose(together.posteriors[people], apart.posteriors, atol=1e-4)


@every_method
def test_the_order_of_the_references_changes_nothing(name):
    panel = toy().panel.take_people(np.random.default_rng(0).permutation(66))
    shuffled = Panel.labelled(panel.genotypes, panel.labels, PARENTS)
    assert_same(call(train(name, TrainingData(shuffled))), call(trained(name)))


@every_method
def test_the_order_of_the_populations_favours_none(name):
    panel, names = toy().panel, {"East": "c", "South": "b", "West": "a"}
    backwards = Panel.labelled(panel.genotypes, [names[label] for label in panel.labels])
    assert (
        2 - call(train(name, TrainingData(backwards))).best == call(trained(name)).best
    ).mean() > 0.97


@every_method
def test_shuffled_labels_score_at_chance(name):
    panel = toy().panel
    # Each true population is spread evenly over the labels, so they carry no information at all.
    shuffled = replace(panel, population=np.arange(66) % 3).take_people(
        np.flatnonzero(np.arange(66) % 22 < 21)
    )
    assert concordance(call(train(name, TrainingData(shuffled))), toy().ancestry) < 0.35


@every_method
def test_missing_genotypes_cost_little(name):
    alleles = toy().query.alleles()
    gaps = np.random.default_rng(0).random((20, alleles.shape[1])) < 0.2
    gaps[:, 300:330] = True
    calls = call(
        trained(name), with_alleles(toy().query, np.where(gaps.repeat(2, axis=0), -1, alleles))
    )
    assert (
        concordance(calls, toy().ancestry) > concordance(call(trained(name)), toy().ancestry) - 0.06
    )


@every_method
def test_smoother_settings_can_change_after_training_and_others_cannot(name):
    changed = trained(name).with_settings({"em_steps": 1, "threshold": 0.9})
    assert_same(call(changed), call(train(name, em_steps=1)))
    with pytest.raises(InputError, match="fixed when the model is trained"):
        trained(name).with_settings({"window_cm" if name == "painter" else "window": 33})


@pytest.mark.parametrize(
    "settings",
    [
        {"one_against_all": True},
        {"transitions": "average", "pools": 3},
        {"transitions": "pool"},
        {"autoregressive": False},
    ],
)
def test_variants_of_composition(settings):
    calls = call(train("composition", **settings))
    assert concordance(calls, toy().ancestry) > 0.8
    assert not np.array_equal(calls.posteriors, call(trained("composition")).posteriors)


def test_pools_are_fitted_on_the_users_admixed_people():
    east = toy().unlabelled.take_people(np.arange(8))
    model = train("composition", TrainingData(toy().panel, admixed=east))
    assert model.header.calibration["prior"][0, 0] > 0.9


def test_switch_errors_are_corrected():
    alleles, ancestry = toy().query.alleles().reshape(20, 2, -1), toy().ancestry.reshape(20, 2, -1)
    alleles[..., 600:1200] = alleles[:, ::-1, 600:1200].copy()
    calls = call(trained("composition"), with_alleles(toy().query, alleles.reshape(40, -1)))
    mixed = (ancestry[:, 0, 400:800] != ancestry[:, 1, 400:800]).all(axis=1)
    assert mixed.sum() > 3
    before, after = np.searchsorted(np.cumsum(calls.windows.sizes), [530, 670])
    assert (calls.swapped()[mixed, before] != calls.swapped()[mixed, after]).all()


def test_arches_ignores_the_phase_of_queries():
    phased, plain = call(trained("arches")), call(trained("arches"), unphased(toy().query))
    np.testing.assert_array_equal(np.sort(phased.best, axis=1), np.sort(plain.best, axis=1))
    assert not plain.phased.any()


def test_arches_learns_from_unphased_references():
    panel = replace(toy().panel, genotypes=unphased(toy().panel.genotypes))
    assert concordance(call(train("arches", TrainingData(panel))), toy().ancestry) > 0.6


def test_arches_learns_from_haploid_references():
    alleles = toy().panel.genotypes.alleles()
    alleles[1::2] = -1
    panel = replace(toy().panel, genotypes=with_alleles(toy().panel.genotypes, alleles))
    assert (
        concordance(call(train("arches", TrainingData(panel, toy().unlabelled))), toy().ancestry)
        > 0.6
    )


def test_arches_learns_from_partly_labelled_references():
    data = toy()
    # Labels that say nothing, so whatever is learned comes from the tracts. The weight of the
    # evidence is given, since it would be fitted on those labels.
    panel = replace(data.panel.take_people(np.arange(15)), population=np.arange(15) % 3)
    teachers, pupils = np.arange(14), np.arange(14, 20)
    partly = data.query.take_people(teachers), data.truth
    cohort = Genotypes.join_people([data.unlabelled, data.panel.genotypes])
    scores = [
        concordance(
            call(
                train("arches", TrainingData(panel, cohort, partly_labelled=extra), tempering=1),
                data.query.take_people(pupils),
            ),
            data.ancestry[28:],
        )
        for extra in (None, partly)
    ]
    assert scores[0] < 0.4 < 0.55 < scores[1]


def test_arches_holds_pi_and_tau_fixed():
    fixed = {"learn_tau": False, "learn_pi": False, "tau": 0.2}
    assert call(trained("arches").with_settings(fixed)).switch_rates == pytest.approx(0.1)
    east = trained("arches").with_settings(fixed | {"pi": {"East": 1}, "tempering": 0.01})
    assert (call(east).best == 0).all()
