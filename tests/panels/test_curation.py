from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from laibench import api
from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.formats.labels import read_labels
from laibench.genetics.meiosis import trace_pedigree
from laibench.panels.loading import PanelRequest, load_panel
from laibench.panels.relatives import find_relatives, people_to_drop
from tests.toys import even_sites


@pytest.fixture(scope="module")
def planted():
    """Two continents of unrelated people, and then a twin, a child, a hybrid and a stray."""
    rng, sites = np.random.default_rng(0), even_sites(8000, 80)
    frequency = rng.uniform(0.1, 0.9, (2, 8000))
    alleles = (rng.random((122, 8000)) < frequency[np.arange(122) // 60 % 2]).astype(np.int8)
    fresh = (rng.random((2, 2, 8000)) < frequency[:, None]).astype(np.int8)
    founders = Genotypes.from_alleles(sites, [f"p{n:02d}" for n in range(61)], alleles)
    child = trace_pedigree(
        sites, np.array([[-1, -1], [-1, -1], [0, 1]]), np.array([2]), rng
    ).alleles(founders)
    twin = alleles[10:12] ^ (rng.random((2, 8000)) < 0.001)
    everybody = np.vstack([alleles[:120], twin, child, fresh[:, 0], alleles[120:]])
    samples = [*founders.samples[:60], "twin", "child", "hybrid", "stray"]
    labels = ["A"] * 30 + ["B"] * 30 + ["A", "A", "A", "B"]
    return Panel.labelled(Genotypes.from_alleles(sites, samples, everybody), labels)


def test_relatives_and_duplicates_are_found_and_nobody_else(planted):
    pairs = find_relatives(planted)
    assert pairs[["first", "second", "duplicate"]].to_numpy().tolist() == [
        ["child", "p00", False],
        ["child", "p01", False],
        ["p05", "twin", True],
    ]
    assert pairs["shared_cm"].to_numpy() == pytest.approx(80, abs=3)
    assert sorted(people_to_drop(pairs)) == ["child", "twin"]


def test_a_duplicate_is_found_where_most_of_the_map_is_too_sparse_to_search(planted):
    sparse = replace(planted.genotypes, sites=even_sites(8000, 2000))
    pairs = find_relatives(replace(planted, genotypes=sparse))
    assert pairs.loc[pairs["duplicate"], ["first", "second"]].to_numpy().tolist() == [
        ["p05", "twin"]
    ]


def test_the_curated_labels_leave_out_the_planted_people(planted, tmp_path):
    samples = planted.genotypes.samples
    found = api.panel(
        panel=planted.genotypes,
        labels=dict(zip(samples, planted.labels, strict=True)),
        out=tmp_path / "out",
        umap=True,
    )
    people = found.people.set_index("sample")
    dropped = set(samples) - set(read_labels(tmp_path / "out/labels.tsv", samples).population)
    assert (
        {"child", "hybrid", "stray", "twin"}
        <= dropped
        <= {"child", "hybrid", "stray", "twin", "p00", "p01", "p05"}
    )
    assert people.loc["hybrid", "foreign_share"] == pytest.approx(0.5, abs=0.06)
    assert people.loc["stray", ["pca_outlier", "umap_outlier", "admixed"]].all()


def test_founders_have_no_relatives_among_the_references(shared, tmp_path):
    folder = shared / "data/genotypes/hapmap3_11pop_chr2"
    files = folder / "genotypes.vcf.gz", folder / "samples.tsv", [folder / "sites.map"]
    pairs = find_relatives(load_panel(PanelRequest(*files))[0])
    roles = api.simulate(panel=files[0], labels=files[1], map=files[2], out=tmp_path / "out")[
        "sample"
    ]
    labels = pd.read_csv(files[1], sep="\t", index_col=0)["population"]
    assert (labels[pairs.loc[pairs["shared_cm"] > 200, "first"]] == "MKK").sum() >= 5
    assert not (pairs["first"].isin(roles) & pairs["second"].isin(roles)).any()


def test_real_admixed_populations_are_flagged(shared, tmp_path):
    folder = shared / "data/genotypes/hapmap3_11pop_chr2"
    found = api.panel(
        panel=folder / "genotypes.vcf.gz",
        labels=folder / "samples.tsv",
        map=folder / "sites.map",
        out=tmp_path / "o",
    )
    admixed = found.people.groupby("population")["admixed"].mean()
    assert admixed[["ASW", "MEX"]].min() > 0.6
    assert admixed[["CEU", "TSI", "YRI", "CHB", "JPT"]].max() < 0.1
    assert (
        found.hierarchy["CHB"]
        == found.hierarchy["JPT"]
        != found.hierarchy["CEU"]
        == found.hierarchy["TSI"]
    )


def test_exclude_merge_and_thinning(toy_files):
    files = toy_files / "panel.vcf.gz", toy_files / "panel.tsv", [toy_files / "map.tsv"]
    panel, preflight = load_panel(
        PanelRequest(*files, merge=["east, West=Both"], chromosomes=["chr2"], thin_cm=0.1)
    )
    assert preflight["populations"] == {"Both": 80, "South": 40}
    assert panel.hierarchy.parents == {"Both": "North"}
    assert preflight["sites"] == 250
    assert preflight["sites_dropped"] == {"on other chromosomes": 1200, "thinned": 950}
    assert load_panel(PanelRequest(*files, exclude=["South"]))[1]["people_left_out"] == {
        "excluded": 40
    }
    with pytest.raises(InputError, match="Did you mean 'South'"):
        load_panel(PanelRequest(*files, exclude=["Suoth"]))
