"""Who is called admixed, and who is kept, whatever else is in the panel."""

import logging

import numpy as np
import pandas as pd
import pytest

from laibench import api
from laibench.core.genotypes import Genotypes
from tests.toys import even_sites

SITES = even_sites(6000, 600)


def drifted(rng, frequency, fst):
    return rng.beta(*(np.array([frequency, 1 - frequency]).clip(1e-3) * (1 - fst) / fst))


@pytest.fixture(scope="module")
def world():
    """Farm and Forest are sisters, of whom Forest has drifted far. North is another continent."""
    rng = np.random.default_rng(0)
    root = rng.uniform(0.1, 0.9, len(SITES))
    south = drifted(rng, root, 0.05)
    return {
        "Farm": drifted(rng, south, 0.005),
        "Forest": drifted(rng, south, 0.16),
        "North": drifted(rng, root, 0.2),
    }


def people(frequency, count):
    return np.tile(frequency, (count, 1))


def mixed(world, major, shares):
    return world[major] + np.outer(shares, world["North"] - world[major])


def inspect(out, missing=0, **groups):
    """Each group is its people's allele frequencies. The first person lacks a share `missing`."""
    rng = np.random.default_rng(1)
    labels = [name for name, group in groups.items() for _ in group]
    frequency = np.repeat(np.vstack(list(groups.values())), 2, axis=0)
    alleles = (rng.random(frequency.shape) < frequency).astype(np.int8)
    alleles[:2, rng.random(len(SITES)) < missing] = -1
    samples = [f"p{number:03d}" for number in range(len(labels))]
    return api.panel(
        panel=Genotypes.from_alleles(SITES, samples, alleles),
        labels=dict(zip(samples, labels, strict=True)),
        map="flat:10",
        out=out / "out",
        jobs=1,
    )


@pytest.mark.parametrize("sizes", [(25, 25, 25), (4, 30, 30), (30, 3, 8), (12, 1, 2), (1, 1, 1)])
def test_distant_drifted_and_small_populations_are_kept_whole(world, tmp_path, sizes):
    groups = {name: people(world[name], size) for name, size in zip(world, sizes, strict=True)}
    found = inspect(tmp_path, **groups)
    assert found.people["kept"].all()
    assert found.losses() == []


def test_two_peoples_under_one_label_are_not_admixed(world, tmp_path):
    south = np.vstack([people(world["Farm"], 22), people(world["Forest"], 18)])
    assert inspect(tmp_path, South=south, North=people(world["North"], 25)).people["kept"].all()


def test_missing_genotypes_are_not_foreign_ancestry(world, tmp_path):
    groups = {name: people(frequency, 20) for name, frequency in world.items()}
    assert inspect(tmp_path, missing=0.4, **groups).people["kept"].all()


def test_an_even_mixture_is_removed_aloud_and_its_sources_are_kept(world, tmp_path, caplog):
    groups = {name: people(frequency, 20) for name, frequency in world.items()}
    with caplog.at_level(logging.WARNING, "laibench"):
        found = inspect(tmp_path, Oasis=mixed(world, "Farm", [0.25] * 15), **groups)
    is_oasis = found.people["population"] == "Oasis"
    assert (found.people["kept"] == ~is_oasis).all()
    assert found.people.loc[is_oasis, "foreign_share"].mean() == pytest.approx(0.25, abs=0.03)
    assert set(found.people.loc[is_oasis, "foreign_source"]) == {"North"}
    said = "Oasis is removed from labels.tsv (Admixed: 15)."
    assert said in caplog.text
    assert said in (tmp_path / "out/report.md").read_text()
    assert "UMAP1" not in found.people


def test_a_cline_is_found_without_its_other_source(world, tmp_path):
    shares = np.r_[np.zeros(3), np.linspace(0.2, 0.6, 21)]
    found = inspect(tmp_path, Port=mixed(world, "Forest", shares), North=people(world["North"], 20))
    assert found.people["admixed"].tolist() == [*(shares > 0), *[False] * 20]
    assert found.losses() == ["Port keeps 3 of 24 people, and train needs 5 (Admixed: 21)."]


def test_single_people_are_flagged_from_a_tenth(world, tmp_path):
    farm = mixed(world, "Farm", [0.2, 0.04, *[0] * 20])
    found = inspect(tmp_path, Farm=farm, North=people(world["North"], 20))
    assert np.flatnonzero(found.people["admixed"]).tolist() == [0]


def test_a_stray_from_a_close_population_is_a_pca_outlier(world, tmp_path):
    valley = drifted(np.random.default_rng(2), world["Farm"], 0.04)
    farm = np.vstack([valley, people(world["Farm"], 39)])
    found = inspect(tmp_path, Farm=farm, Valley=people(valley, 40), North=people(world["North"], 9))
    assert np.flatnonzero(found.people["pca_outlier"]).tolist() == [0]


@pytest.mark.parametrize(
    ("name", "pure", "admixed"),
    [
        ("hgdp_10pop_genomewide", "Yoruba BantuSouthAfrica Biaka French Druze", "Mozabite"),
        ("hapmap3_11pop_chr2", "CEU GIH CHB LWK", "ASW MEX"),
        ("1kg_4pop_chr22", "CEU CHB YRI", "PEL"),
        ("1kg_4pop_chr22", "CEU", "PEL"),
    ],
)
def test_real_panels(shared, tmp_path, name, pure, admixed):
    folder, pure, admixed = shared / "data/genotypes" / name, pure.split(), admixed.split()
    everybody = set(pd.read_csv(folder / "samples.tsv", sep="\t")["population"])
    found = api.panel(
        panel=folder / "genotypes.vcf.gz",
        labels=folder / "samples.tsv",
        map=folder / "sites.map",
        exclude=sorted(everybody - {*pure, *admixed}),
        out=tmp_path / "out",
        jobs=1,
    ).people
    flagged = (found["admixed"] | found["pca_outlier"]).groupby(found["population"]).mean()
    assert flagged[pure].max() < 0.03
    assert flagged[admixed].min() > 0.6
