"""Missing data, leaks and faulty genotypes, on data that every checkout has."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laibench import api
from laibench.core.gaps import find_gaps, sites_with_data
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.formats.vcf_writer import write_genotypes
from laibench.genetics.kinship import related_pairs
from laibench.methods.painter.recruits import own_donors
from laibench.panels import training_cohort
from laibench.panels.cohorts import open_cohort
from tests.toys import even_sites, renamed, toy, toy_study, with_alleles

every_method = pytest.mark.parametrize("method", ["composition", "arches", "painter"])


def train(method, panel=None, **options):
    panel = panel or toy().panel
    labels = dict(zip(panel.genotypes.samples, panel.labels, strict=True))
    return api.train(method, reference=panel.genotypes, labels=labels, map="flat:2", **options)


trained = cache(train)


def anonymous(genotypes):
    return renamed(genotypes, [f"x{number}" for number in range(len(genotypes))])


@given(st.integers(0, 2**32), st.integers(1, 90))
def test_tracts_and_lengths_leave_out_exactly_the_gaps(seed, window):
    rng, sites = np.random.default_rng(seed), even_sites(300, 10)
    missing = (rng.random((4, 15)) < 0.6).repeat(20, axis=1)
    gaps = find_gaps(Genotypes.from_alleles(sites, ["a", "b"], -missing.astype(np.int8)))
    in_gap = np.zeros_like(missing)
    for row, first, stop in gaps:
        in_gap[row, first:stop] = True
    blocks = np.pad(missing[:, ::20], ((0, 0), (1, 1)))
    np.testing.assert_array_equal(
        in_gap[:, ::20], blocks[:, 1:-1] & (blocks[:, :-2] | blocks[:, 2:])
    )
    windows = Windows.of_size(sites, window)
    lengths = np.add.reduceat(~in_gap, windows.starts, axis=1, dtype=int)
    np.testing.assert_array_equal(sites_with_data(windows, gaps, 2).reshape(4, -1), lengths)
    labels, painted = rng.integers(2, size=(2, 2, len(windows))), np.full(missing.shape, -1)
    tracts = windows.tracts(labels, ["a", "b"], ["A", "B"], True, gaps)
    for n in range(len(tracts)):
        inside = (sites.position >= tracts.first_bp[n]) & (sites.position <= tracts.last_bp[n])
        painted[2 * tracts.person[n] + tracts.haplotype[n], inside] = tracts.population[n]
    expected = np.where(in_gap, -1, labels.reshape(4, -1).repeat(windows.sizes, axis=1))
    np.testing.assert_array_equal(painted, expected)


@every_method
def test_nothing_is_called_or_counted_where_there_are_no_data(method, tmp_path):
    alleles = toy().query.alleles()
    alleles[0:2, 1200:] = alleles[2:4, 1810:] = alleles[4:6] = alleles[7] = -1
    found = api.infer(trained(method), query=with_alleles(toy().query, alleles), out=tmp_path)
    people = pd.read_csv(tmp_path / "people.tsv", sep="\t", keep_default_na=False)
    assert people["missing"][:5].tolist() == pytest.approx([0.5, 590 / 2400, 1, 0.5, 0], abs=1e-4)
    assert people["flag"].tolist() == ["", "", "no data", *[""] * 17]
    for name in ("tracts", "hierarchy_tracts", "phase_corrected_tracts"):
        tracts = pd.read_csv(tmp_path / f"{name}.tsv", sep="\t")
        assert set(tracts.query("sample == 'q00'")["chrom"]) == {1}
        assert tracts.query("sample == 'q01' and chrom == 2")["last_bp"].max() == 6_109_999
        assert "q02" not in set(tracts["sample"])
        assert set(tracts.query("sample == 'q03'")["haplotype"]) == {0}
    shares = found.proportions["proportion"].to_numpy().reshape(20, 3)
    alone = api.infer(trained(method), query=toy().query.chromosome(0)).proportions["proportion"]
    assert shares[0] == pytest.approx(alone[:3], abs=0.03)
    assert np.isnan(shares[2]).all()


@pytest.mark.parametrize(
    ("flag", "damage"), [("filled with REF", np.zeros_like), ("exchanged", lambda each: 1 - each)]
)
def test_a_faulty_person_is_flagged_and_a_faulty_chromosome_refused(flag, damage):
    alleles = toy().query.alleles()
    alleles[:2] = damage(alleles[:2])
    found = api.infer(trained("composition"), query=with_alleles(toy().query, alleles))
    assert found.people["flag"].str.contains(flag).tolist() == [True, *[False] * 19]
    assert set(found.tracts["sample"]) == set(toy().query.samples[1:])
    alleles = toy().query.alleles()
    alleles[:, 1200:] = damage(alleles[:, 1200:])
    with pytest.raises(api.InputError, match=f"on chromosome 2 .* {flag}"):
        api.infer(trained("composition"), query=with_alleles(toy().query, alleles))
    with pytest.raises(api.InputError, match=flag):
        train("painter", unlabelled=with_alleles(toy().query, alleles))


def test_a_filled_person_is_refused_on_a_few_dozen_sites():
    rng, sites = np.random.default_rng(0), even_sites(48, 6)
    frequency = np.where(np.arange(48) % 4 == np.repeat([0, 1], 12)[:, None], 0.9, 0.1)
    people = Genotypes.from_alleles(
        sites, list("abcdefghijkl"), 1 * (rng.random((24, 48)) < frequency)
    )
    everybody = Panel.labelled(people, "AAAAAABBBBBB")
    model = train("painter", everybody.take_people(np.arange(1, 11)))
    good = people.take_people(np.array([0]))
    assert set(api.infer(model, query=good).tracts["population"]) == {"A"}
    with pytest.raises(api.InputError, match="filled with REF"):
        api.infer(model, query=with_alleles(good, 0 * good.alleles()))


def test_people_of_an_absent_population_fit_poorly():
    panel = toy().panel.take_people(np.arange(44)).without_empty_populations()
    people = api.infer(train("composition", panel), query=toy().unlabelled).people
    assert (people["flag"] == "poor fit").tolist() == [False] * 16 + [True] * 8


def test_renamed_references_cannot_be_scored_and_namesakes_can(tmp_path):
    found = api.infer(trained("arches"), query=anonymous(toy().panel.genotypes), out=tmp_path)
    assert tuple(found.people["match"]) == toy().panel.genotypes.samples
    with pytest.raises(api.InputError, match="references"):
        api.score(truth=found.tracts, calls=tmp_path / "tracts.tsv")
    namesakes = renamed(toy().query, toy().panel.genotypes.samples[:20])
    assert (api.infer(trained("arches"), query=namesakes).people["flag"] == "").all()


def test_references_among_the_unlabelled_are_left_out_under_any_name():
    both = anonymous(Genotypes.join_people([toy().unlabelled, toy().panel.genotypes]))
    kept = train("arches", unlabelled=both).header.profile.unlabelled
    assert set(kept.samples) == set(both.samples[:24])


def test_a_cohort_read_in_parts_is_the_cohort_in_name_order(monkeypatch):
    monkeypatch.setattr(training_cohort, "_PEOPLE_AT_ONCE", 3)
    people = toy().unlabelled
    shuffled = people.take_people(np.random.default_rng(0).permutation(len(people)))
    expected = shuffled.take_people(np.arange(4, len(people))).in_name_order()
    with open_cohort(shuffled) as opened:
        cohort = training_cohort.TrainingCohort.of(opened, people.sites)
        cohort = cohort.in_name_order().without(shuffled.samples[:4])
        chromosomes = [*map(cohort.chromosome, range(len(cohort.chromosomes)))]
        for found in cohort.whole(), Genotypes.join_chromosomes(chromosomes):
            assert found.samples == expected.samples
            assert np.array_equal(found.alleles(), expected.alleles())


def test_a_studys_panel_cannot_be_its_unlabelled_cohort(toy_files, tmp_path):
    write_genotypes(tmp_path / "again.vcf.gz", anonymous(toy().everybody.genotypes))
    study = toy_study(toy_files)
    study["source"]["unlabelled"] = str(tmp_path / "again.vcf.gz")
    with pytest.raises(api.InputError, match="by their genotypes, all these unlabelled people"):
        api.dry_run(study, jobs=1)


def test_a_duplicate_reference_is_dropped_or_refused_for_its_label():
    panel = toy().panel
    twice = Genotypes.join_people(
        [panel.genotypes, anonymous(panel.genotypes.take_people(np.array([0])))]
    )
    model = train("composition", Panel.labelled(twice, [*panel.labels, "East"]))
    assert model.header.references == panel.genotypes.samples
    with pytest.raises(api.InputError, match="East00 and x0 have the same genotypes"):
        train("composition", Panel.labelled(twice, [*panel.labels, "West"]))


def test_a_missing_stretch_makes_nobody_a_relative():
    rng, sites = np.random.default_rng(0), even_sites(6000, 300)
    alleles = (rng.random((40, 6000)) < 0.4).astype(np.int8)
    alleles[:2, :2400], alleles[2] = -1, alleles[4]
    people = Genotypes.from_alleles(sites, [f"p{n:02d}" for n in range(20)], alleles)
    assert [pair[:2] for pair in related_pairs(Panel.labelled(people, "A" * 20), True)] == [(1, 2)]


@pytest.mark.parametrize("stored", [False, True])
def test_painter_never_copies_a_persons_own_recruit(stored):
    cohort = toy().unlabelled.take_sites(slice(0, 600))
    old = Path(__file__).parents[1] / "data/format2/recruited.model"
    panel = toy().panel.take_sites(slice(0, 600))
    model = api.load_model(old) if stored else train("painter", panel, unlabelled=cohort)
    part, cohort = model.parts[0], replace(cohort, sites=model.sites)
    barred = own_donors(part.parameters, anonymous(cohort))
    assert len(barred) == len(part.parameters["recruit_place"]) > 20
    # Their own haplotypes would match throughout, and so leave the other populations far behind.
    evidence = [
        model.pipeline.evidence(replace(part, parameters=parameters), cohort)["slow"]
        for parameters in (
            part.parameters,
            {key: value for key, value in part.parameters.items() if "recruit" not in key},
        )
    ]
    fair, copying_themselves = (-each.mean(dtype=float) for each in evidence)
    assert copying_themselves > 1.1 * fair
    assert set(api.infer(model, query=cohort).people["flag"][list(barred)]) == {"also unlabelled"}


def test_sites_that_half_a_population_lacks_are_dropped_and_scattered_gaps_are_not():
    alleles = toy().panel.genotypes.alleles()
    alleles[(np.random.default_rng(0).random((66, 2400)) < 0.05).repeat(2, axis=0)] = -1
    alleles[:26, ::10] = -1
    panel = replace(toy().panel, genotypes=with_alleles(toy().panel.genotypes, alleles))
    dropped = train("composition", panel).header.preflight["sites_dropped"]
    assert 240 <= dropped["that a population lacks"] < 260


@pytest.mark.parametrize("method", ["composition", "arches"])
def test_windows_follow_the_density_unless_they_are_set(method):
    panel = toy().panel
    labels = dict(zip(panel.genotypes.samples, panel.labels, strict=True))

    def window(rate, **settings):
        options = {"reference": panel.genotypes, "labels": labels, "map": f"flat:{rate}"}
        return api.train(method, settings=settings, **options).header.windows[0].sizes.mean()

    assert window(5) < 40 < 90 < window(0.2)
    assert window(5, preset="paper") == pytest.approx(300, abs=5)
    assert window(5, window=105) == pytest.approx(105, abs=6)
