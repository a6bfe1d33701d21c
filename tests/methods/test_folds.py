import numpy as np
import pytest

from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.methods.folds import FOLDS, panel_folds
from laibench.methods.model import train_model
from laibench.methods.protocol import TrainingData
from laibench.methods.registry import python_method
from tests.toys import even_sites

SITES = even_sites(4000, 40)


def twin_populations(families):
    """Two labels on one population of 60. Each family's members share a haplotype."""
    alleles = np.random.default_rng(0).integers(2, size=(120, len(SITES)), dtype=np.int8)
    for family in families:
        alleles[2 * np.array(family)] = alleles[2 * family[0]]
    genotypes = Genotypes.from_alleles(SITES, [f"p{n:02d}" for n in range(60)], alleles)
    return Panel.labelled(genotypes, ["A"] * 30 + ["B"] * 30)


@pytest.mark.parametrize("seed", range(3))
def test_relatives_share_a_fold_and_the_folds_stay_even(seed):
    families = [[0, 7], [3, 4, 20, 29], [10, 11, 12], [31, 59]]
    panel = twin_populations(families)
    folds = panel_folds(panel, seed)
    assert [len(set(folds[family])) for family in families] == [1] * 4
    assert np.bincount(FOLDS * panel.population + folds).tolist() == [6] * 10


def test_a_family_larger_than_a_fold_is_cut_as_little_as_it_can_be():
    folds = panel_folds(twin_populations([list(range(14))]), 1)
    assert sorted(np.bincount(folds[:14], minlength=FOLDS)) == [0, 0, 2, 6, 6]


def test_relatives_do_not_make_held_out_references_look_easy():
    panel = twin_populations(np.arange(60).reshape(-1, 2).tolist())
    settings = python_method("composition").settings_type()
    held_out = train_model("composition", TrainingData(panel), settings, 1).parts[0].held_out
    right = held_out["reference_calls"] == held_out["reference_truth"]
    assert right.mean() == pytest.approx(0.5, abs=0.05)
