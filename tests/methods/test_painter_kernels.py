import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laibench.core.genotypes import Genotypes, pack
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.methods.copying import (
    Donors,
    copying_log_likelihoods,
    places,
)
from laibench.methods.copying_kernels import Blocks
from laibench.methods.imputation import completed, completed_from
from laibench.methods.model import train_model
from laibench.methods.painter.discriminant import discriminant_scores, fit_discriminant
from laibench.methods.painter.painting import fitting_window_cm
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.protocol import TrainingData
from laibench.methods.stray_tracts import with_stray_tracts
from laibench.methods.window_length import genetic_windows
from tests.toys import drifted_haplotypes, even_sites, toy
from tests.twins.copying import allowing_strays, block_log_likelihoods, filled_from_nearest
from tests.twins.discriminant import normal_scores

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 150), st.integers(1, 10))
def test_copying_filter_agrees_with_dense_matrices(seed, count, people):
    rng = np.random.default_rng(seed)
    sites, population = even_sites(count, rng.uniform(0, 4)), rng.permutation([0, 1, 2] * 3 + [1])
    haplotypes = drifted_haplotypes(rng, 20 + 2 * people, np.full(count, 0.4)).astype(np.int8)
    donors, query = haplotypes[:20], haplotypes[20:]
    query[rng.random(query.shape) < 0.1] = -1
    panel = Panel.labelled(Genotypes.from_alleles(sites, list("abcdefghij"), donors), population)
    windows, barred = Windows.of_size(sites, 60), rng.integers(10, size=people)
    found = copying_log_likelihoods(
        Donors.of(panel),
        windows,
        Genotypes.from_alleles(sites, ["q"] * people, query),
        3,
        dict(enumerate(places(population)[barred, None])),
    )
    blocks = Blocks.of(windows, 3)
    for row, haplotype in enumerate(query):
        allowed = np.arange(20) // 2 != barred[row // 2]
        by_block = [
            block_log_likelihoods(haplotype, donors[allowed & (population.repeat(2) == k)], blocks)
            for k in range(3)
        ]
        expected = np.add.reduceat(by_block, np.searchsorted(blocks.edges, windows.starts), axis=1)
        expected = (expected - expected.max(axis=0)).T
        assert found[row // 2, :, row % 2] == pytest.approx(expected, rel=2e-3, abs=2e-3)


@given(seeds)
def test_stray_tracts_agree_with_a_plain_filter(seed):
    logs = np.random.default_rng(seed).uniform(-9, 0, (12, 2, 3, 16)).astype(np.float32)
    found = with_stray_tracts(logs, np.isin(np.arange(12), [0, 5]))[:, 1, :, 1]
    expected = np.vstack([allowing_strays(part) for part in np.split(logs[:, 1, :, 1], [5])])
    assert found == pytest.approx(expected, abs=1e-4)


@given(seeds, st.integers(2, 150))
def test_imputation_agrees_with_a_plain_search(seed, sites):
    rng = np.random.default_rng(seed)
    haplotypes = drifted_haplotypes(rng, 22, np.full(sites, 0.5)).astype(np.int8)
    gapped, donors = np.where(rng.random((2, sites)) < 0.2, -1, haplotypes[:2]), haplotypes[2:]
    query = Genotypes.from_alleles(even_sites(sites, 1), ["q"], gapped)
    expected = [filled_from_nearest(haplotype, donors).tolist() for haplotype in gapped]
    assert completed_from(query, pack(donors)).alleles().tolist() == expected


def test_a_missing_allele_is_never_read_as_ref():
    alleles = np.ones((10, 40), np.int8)
    alleles[:4, 7] = -1
    cohort = Genotypes.from_alleles(even_sites(40, 1), list("abcde"), alleles)
    assert completed(cohort).alleles().all()


def test_a_large_cohort_is_filled_in_from_others_too():
    alleles = np.repeat([[0, 1] * 20, [1, 0] * 20], 9000, axis=0).astype(np.int8)
    gapped = np.where(np.arange(18_000)[:, None] % 40 == np.arange(40), -1, alleles)
    cohort = Genotypes.from_alleles(even_sites(40, 1), ["p"] * 9000, gapped)
    assert (completed(cohort).alleles() == alleles).mean() > 0.9995


def test_no_haplotype_of_a_large_cohort_is_filled_in_from_itself():
    # Haplotype 3 is a donor and its own best match, with the major allele, REF, in its gap.
    alleles = np.zeros((18_000, 32), np.int8)
    alleles[[3, 6]] = 1
    alleles[3, 0], alleles[6, 1] = -1, 0
    cohort = Genotypes.from_alleles(even_sites(32, 1), ["p"] * 9000, alleles)
    assert completed(cohort).alleles()[3, 0] == 1


@pytest.mark.parametrize(
    ("sites", "cm", "windows"), [(1000, 35, 50), (160, 500, 20), (100, 0, 1), (1, 0, 1)]
)
def test_windows_follow_the_map_but_keep_enough_sites(sites, cm, windows):
    assert len(genetic_windows(even_sites(sites, cm), 0.7)) == windows


@given(seeds, st.integers(2, 70))
def test_discriminant_agrees_with_normal_densities(seed, sites):
    rng, labels = np.random.default_rng(seed), np.repeat(range(3), [10, 20, 30])
    alleles = drifted_haplotypes(rng, 60, np.full(sites, 0.4)).astype(np.int8)
    names = [f"p{n:02d}" for n in range(30)]
    genotypes = Genotypes.from_alleles(even_sites(sites, 1), names, alleles)
    windows = Windows.of_size(genotypes.sites, 100)
    fitted = fit_discriminant(Panel.labelled(genotypes, labels[::2]), windows)
    middle = alleles[:, max(sites // 2 - 24, 0) :][:, :48]
    found = discriminant_scores(fitted, windows, genotypes).reshape(60, 3)
    assert found == pytest.approx(normal_scores(middle, labels, 0.045, -6), abs=0.01)


def test_windows_shrink_only_if_every_pair_of_populations_is_far_apart():
    rng, sites = np.random.default_rng(0), even_sites(4000, 20)
    frequency = rng.uniform(0.1, 0.9, (2, 4000))[np.arange(120) // 60]
    alleles = (rng.random(frequency.shape) < frequency).astype(np.int8)
    genotypes = Genotypes.from_alleles(sites, [f"p{n:02d}" for n in range(60)], alleles)
    assert fitting_window_cm(Panel.labelled(genotypes, ["A"] * 30 + ["B"] * 30)) == 0.12
    assert fitting_window_cm(Panel.labelled(genotypes, ["A"] * 30 + ["B", "C"] * 15)) == 0.3


def test_unadmixed_unlabelled_people_become_donors_and_admixed_ones_do_not():
    data = toy()
    shares = [
        np.bincount(person.ravel()).max() / person.size for person in data.ancestry.reshape(20, -1)
    ]
    admixed = data.query.take_people(np.flatnonzero(np.array(shares) < 0.7))
    unlabelled = Genotypes.join_people([data.unlabelled, admixed])
    parts = train_model("painter", TrainingData(data.panel, unlabelled), PainterSettings(), 1).parts
    assert np.diff(parts[0].parameters["bounds"]).tolist() == [2 * (22 + 8)] * 3
