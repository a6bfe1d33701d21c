"""References that hold tracts of another population."""

import logging
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from laibench import api
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.methods.cleaning import cleaned
from laibench.panels.loading import PanelRequest, load_panel
from tests.toys import drifted_haplotypes, even_sites, unphased, with_alleles

SITES, SIZE = even_sites(4000, 100), 30


@cache
def pure():
    """Two distant populations, and a neighbour of the second."""
    rng = np.random.default_rng(0)
    frequency = rng.uniform(0.1, 0.9, len(SITES))
    alleles = np.vstack([drifted_haplotypes(rng, 2 * n * SIZE, frequency) for n in (1, 2)])
    names = [f"p{number:02d}" for number in range(3 * SIZE)]
    genotypes = Genotypes.from_alleles(SITES, names, alleles.astype(np.int8))
    everybody = Panel.labelled(genotypes, np.repeat(["A", "B", "C"], SIZE))
    return everybody.take_people(np.arange(75)), alleles[150:]


@cache
def admixed():
    """The first haplotype of twenty people of A has half its length from C."""
    (panel, spare), foreign = pure(), np.zeros((150, len(SITES)), bool)
    alleles = panel.genotypes.alleles()
    for person in range(20):
        tract = slice(100 * person, 100 * person + 2000)
        alleles[2 * person, tract], foreign[2 * person, tract] = spare[person, tract], True
    return replace(panel, genotypes=with_alleles(panel.genotypes, alleles)), foreign


@cache
def hapmap(shared):
    folder = shared / "data/genotypes/hapmap3_11pop_chr2"
    files = folder / "genotypes.vcf.gz", folder / "samples.tsv", [folder / "sites.map"]
    return load_panel(PanelRequest(*files))[0]


def test_a_pure_panel_is_left_as_it_is():
    panel, shares = cleaned(pure()[0], 1)
    assert panel.genotypes is pure()[0].genotypes
    assert shares.max() < 0.02


def test_neighbours_are_not_cleaned_into_each_other():
    panel = pure()[0].take_people(np.arange(SIZE, 75)).without_empty_populations()
    assert cleaned(panel, 1)[0].genotypes is panel.genotypes


def test_foreign_tracts_are_measured_and_replaced():
    before, foreign = admixed()
    after, shares = cleaned(before, 1)
    assert shares == pytest.approx(foreign.reshape(75, -1).mean(axis=1), abs=0.02)
    changed = after.genotypes.alleles() != before.genotypes.alleles()
    assert changed[foreign].mean() > 0.3
    assert changed[~foreign].mean() < 0.002
    assert cleaned(after, 2)[1].max() < 0.03


def test_unphased_references_are_cleaned_and_stay_unphased():
    before, foreign = admixed()
    after, shares = cleaned(replace(before, genotypes=unphased(before.genotypes)), 1)
    assert shares == pytest.approx(foreign.reshape(75, -1).mean(axis=1), abs=0.06)
    assert not after.genotypes.phased.any()


def train(method, **settings):
    panel = admixed()[0]
    labels = dict(zip(panel.genotypes.samples, panel.labels, strict=True))
    return api.train(method, reference=panel.genotypes, labels=labels, settings=settings)


@pytest.mark.parametrize("method", ["composition", "arches", "painter"])
def test_training_reports_each_references_share(method, caplog):
    with caplog.at_level(logging.INFO, "laibench"):
        shares = train(method).foreign_shares
    assert [shares["p03"], shares["p25"]] == pytest.approx([0.25, 0], abs=0.02)
    assert "Foreign tracts make up 1" in caplog.text


def test_the_papers_preset_takes_references_as_they_are():
    assert train("composition", preset="paper").foreign_shares == {}


@pytest.mark.parametrize("sizes", [(5, 5), (8, 8), (10, 55), (20, 80), (60, 60)])
def test_small_or_unequal_real_panels_are_left_as_they_are(shared, sizes):
    panel = hapmap(shared)
    members = [np.flatnonzero(np.array(panel.labels) == name) for name in ("GIH", "CEU")]
    people = np.concatenate([each[:size] for each, size in zip(members, sizes, strict=True)])
    panel = panel.take_people(np.sort(people)).without_empty_populations()
    assert cleaned(panel, 1)[0].genotypes is panel.genotypes


def test_real_african_americans_have_about_a_fifth_of_european_tracts(shared):
    panel = hapmap(shared)
    panel = panel.take_people(np.flatnonzero(np.isin(panel.labels, ["ASW", "CEU"])))
    panel = panel.without_empty_populations()
    shares = np.bincount(panel.population, cleaned(panel, 1)[1]) / panel.sizes
    assert shares == pytest.approx([0.2, 0], abs=0.04)
