"""Ordinary cohorts of real people, on which every method once gave confident wrong calls."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from laibench import api
from laibench.core.fst import hudson_fst
from laibench.core.genotypes import Genotypes
from laibench.methods.screening.faults import FAULTS
from laibench.methods.screening.profile import profile_panel
from laibench.methods.screening.screener import Screener, refuse_faulty
from laibench.panels.loading import PanelRequest, load_panel
from laibench.panels.missing_sites import sites_in_every_population
from tests.toys import renamed, with_alleles

METHODS = ("composition", "arches", "painter")
every_method = pytest.mark.parametrize("method", METHODS)
SITES, REFERENCES = 4000, 40


class HapMap:
    """The start of chromosome 2. Each population's first people are its references."""

    def __init__(self, shared):
        self.folder = shared / "benchmarks/hapmap8"
        self.everybody = api.read_vcf(self.folder / "reference.vcf.gz").take_sites(slice(0, SITES))
        table = pd.read_csv(self.folder / "reference.tsv", sep="\t", header=None, index_col=0)
        self.labels = table[1].reindex(self.everybody.samples)
        self.is_reference = (self.labels.groupby(self.labels).cumcount() < REFERENCES).to_numpy()

    def people(self, *populations, references=False):
        chosen = self.labels.isin(populations).to_numpy() & (self.is_reference == references)
        return self.everybody.take_people(np.flatnonzero(chosen))

    def train(self, method, *populations, reference=None, **options):
        reference = reference or self.people(*populations, references=True)
        genetic_map = self.folder / "map.tsv"
        return api.train(
            method, reference=reference, labels=self.labels, map=genetic_map, **options
        )


@pytest.fixture(scope="module")
def hapmap(shared):
    return HapMap(shared)


@pytest.fixture(scope="module")
def model(hapmap):
    return cache(
        lambda method, *names: hapmap.train(method, *(names or ("CEU", "GIH", "Han", "YRI")))
    )


def share(found, population):
    return found.proportions.query("population == @population")["proportion"].to_numpy()


def with_yoruba_tract(hapmap):
    """CEU people in whom 30% of one haplotype, and so 15% of the genome, is YRI."""
    people, donors = hapmap.people("CEU"), hapmap.people("YRI").alleles()
    people = people.take_people(np.arange(min(len(people), len(donors))))
    alleles = people.alleles()
    alleles[::2, 1400:2600] = donors[: len(people), 1400:2600]
    return with_alleles(people, alleles)


def test_the_methods_agree_on_the_african_share_of_mozabites(shared):
    folder = shared / "data/genotypes/hgdp_10pop_genomewide"
    everybody = api.read_vcf(folder / "genotypes.vcf.gz")
    labels = pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0)["population"]
    sources = dict.fromkeys(["Yoruba", "BantuKenya", "BantuSouthAfrica"], "SSA")
    sources |= dict.fromkeys(["French", "BergamoItalian"], "EUR")
    query, medians = everybody.take_people(np.flatnonzero(labels == "Mozabite")), []
    for method in METHODS:
        trained = api.train(
            method, reference=everybody, labels=labels.map(sources), map=folder / "sites.map"
        )
        medians.append(np.median(share(api.infer(trained, query=query), "SSA")))
    assert min(medians) > 0.15
    assert np.ptp(medians) < 0.07


@every_method
@pytest.mark.parametrize("others", [(), ("GIH", "Han"), ("GIH", "Han", "JPT", "TSI")])
def test_a_minor_tract_is_found(hapmap, model, method, others):
    found = api.infer(
        model(method, *sorted(("CEU", "YRI", *others))), query=with_yoruba_tract(hapmap)
    )
    assert share(found, "YRI").mean() == pytest.approx(0.15, abs=0.035)


def test_a_cohort_that_is_its_own_unlabelled_keeps_its_minor_ancestry(hapmap):
    cohort = with_yoruba_tract(hapmap)
    trained = hapmap.train("painter", "CEU", "GIH", "Han", "YRI", unlabelled=cohort)
    found = api.infer(trained, query=renamed(cohort, [f"x{n}" for n in range(len(cohort))]))
    assert len(trained.parts[0].parameters["recruit_place"]) > len(cohort) / 3
    assert share(found, "YRI").mean() == pytest.approx(0.15, abs=0.02)
    assert found.people["flag"].str.contains("also unlabelled").mean() > 0.8


@every_method
def test_sites_that_one_population_lacks_are_dropped(hapmap, method):
    references = hapmap.people("CEU", "GIH", "Han", "YRI", references=True)
    absent = np.random.default_rng(0).random(SITES) < 0.3
    alleles = references.alleles()
    alleles[np.ix_((hapmap.labels[list(references.samples)] == "GIH").repeat(2), absent)] = -1
    trained = hapmap.train(method, reference=with_alleles(references, alleles))
    assert trained.header.preflight["sites_dropped"]["that a population lacks"] == absent.sum()
    on_shared = hapmap.train(method, reference=references.take_sites(np.flatnonzero(~absent)))
    merged, clean = (api.infer(each, query=hapmap.people("GIH")) for each in (trained, on_shared))
    np.testing.assert_array_equal(merged.posteriors, clean.posteriors)
    assert share(merged, "GIH").mean() > 0.9


@pytest.mark.parametrize("population", ["CEU", "YRI"])
@pytest.mark.parametrize(
    ("cause", "damage"),
    [
        ("filled with REF", lambda alleles, draw: alleles * (draw > 0.9)),
        ("filled with REF", lambda alleles, draw: alleles * (draw > 0.3)),
        ("exchanged", lambda alleles, draw: alleles ^ (draw < 0.15)),
        ("exchanged", lambda alleles, draw: 1 - alleles),
        ("exchanged", lambda alleles, draw: alleles ^ (alleles.mean(axis=0) > 0.5)),
    ],
)
def test_filled_and_inverted_cohorts_are_refused(hapmap, model, population, cause, damage):
    people, draw = hapmap.people(population), np.random.default_rng(0).random(SITES)
    with pytest.raises(api.InputError, match=cause):
        api.infer(model("composition"), query=with_alleles(people, damage(people.alleles(), draw)))


def test_a_population_filled_with_ref_is_refused(hapmap):
    references = hapmap.people("CEU", "GIH", "Han", references=True)
    alleles, filled = references.alleles(), np.random.default_rng(0).random(SITES) < 0.3
    alleles[np.ix_((hapmap.labels[list(references.samples)] == "GIH").repeat(2), filled)] = 0
    with pytest.raises(api.InputError, match=r"all of GIH is 0/0.*filled with REF"):
        hapmap.train("composition", reference=with_alleles(references, alleles))


@every_method
@pytest.mark.parametrize(("stranger", "panel"), [("YRI", "CEU GIH Han"), ("Han", "CEU YRI")])
def test_people_who_fit_no_population_get_no_hierarchy_calls(
    hapmap, model, method, stranger, panel, tmp_path
):
    strangers, locals_ = hapmap.people(stranger), hapmap.people("CEU")
    query = Genotypes.join_people([strangers, locals_])
    api.infer(model(method, *panel.split()), query=query, out=tmp_path)
    people = pd.read_csv(tmp_path / "people.tsv", sep="\t", keep_default_na=False)
    poor = set(people.query("flag.str.contains('poor fit')")["sample"])
    assert poor <= set(strangers.samples)
    assert len(poor) > 0.95 * len(strangers)
    assert people["fit"][: len(strangers)].max() < people["fit"][len(strangers) :].min()
    assert set(pd.read_csv(tmp_path / "tracts.tsv", sep="\t")["sample"]) == set(query.samples)
    assigned = pd.read_csv(tmp_path / "hierarchy_tracts.tsv", sep="\t")
    assert set(assigned["sample"]) == set(query.samples) - poor


@every_method
def test_posteriors_fall_with_the_accuracy_as_genotypes_go_missing(hapmap, model, method):
    populations = ("CEU", "GIH", "Han", "JPT", "TSI", "YRI")
    people, outcomes = hapmap.people(*populations), []
    truth = np.searchsorted(populations, hapmap.labels[list(people.samples)])[:, None, None]
    for rate in (0, 0.7):
        missing = np.random.default_rng(0).random((len(people), SITES)) < rate
        query = with_alleles(people, np.where(missing.repeat(2, axis=0), -1, people.alleles()))
        found = api.infer(model(method, *populations), query=query)
        assert found.people["missing"].mean() == pytest.approx(rate, abs=0.01)
        outcomes.append(
            [(found.posteriors.argmax(-1) == truth).mean(), found.posteriors.max(-1).mean()]
        )
    lost_accuracy, lost_posterior = np.subtract(*outcomes)
    assert lost_posterior > max(0.01, lost_accuracy / 2)


def test_references_and_their_children_are_known_under_any_name(hapmap, model):
    references = hapmap.people("CEU", "Han", "YRI", references=True)
    alleles = references.alleles()
    children = np.stack([alleles[::2], np.roll(alleles[1::2], 7, axis=0)], axis=1)
    names = [f"x{n}" for n in range(len(references))]
    for people, flag in ((alleles, "also a reference"), (children, "close kin of a reference")):
        people = people.reshape(alleles.shape) ^ (
            np.random.default_rng(0).random(alleles.shape) < 0.001
        )
        query = renamed(with_alleles(references, people), names)
        flags = api.infer(model("arches"), query=query).people["flag"]
        assert flags.str.startswith(flag).mean() > 0.95


def test_african_americans_raise_no_alarm(shared):
    folder = shared / "data/genotypes/hapmap3_5pop"
    everybody = api.read_vcf(folder / "genotypes.vcf.gz")
    labels = pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0)["population"]
    references = labels[labels.isin(["CEU", "YRI"])]
    trained = api.train("painter", reference=everybody, labels=references, map=folder / "sites.map")
    people = api.infer(trained, query=everybody.take_people(np.flatnonzero(labels == "ASW"))).people
    assert (people["flag"] == "").all()
    assert people["fit"].between(0.9, 1.1).all()


@pytest.mark.parametrize(
    "name", ["hgdp_10pop_genomewide", "1kg_26pop_exonic", "1kg_4pop_chr22", "hgdp_3pop_array"]
)
def test_no_real_population_is_taken_for_a_faulty_one(shared, name):
    folder = shared / "data/genotypes" / name
    panel, _ = load_panel(PanelRequest(folder / "genotypes.vcf.gz", folder / "samples.tsv"))
    fst = hudson_fst(panel)
    for own in range(len(panel.populations)):
        farthest = np.argsort(fst[own])[-2:]
        pair, others = (
            panel.take_people(
                np.flatnonzero(np.isin(panel.population, chosen))
            ).without_empty_populations()
            for chosen in ([own, farthest[1]], farthest)
        )
        sites_in_every_population(pair, name)
        cohort = panel.genotypes.take_people(np.flatnonzero(panel.population == own))
        screening = Screener(profile_panel(others)).screen(cohort)
        refuse_faulty([screening], name)
        assert not screening.has(*FAULTS).any()


def test_a_few_undeclared_relatives_are_scored_and_a_references_child_is_not(shared, tmp_path):
    folder = shared / "benchmarks/hapmap8"
    files = {"reference": "reference.vcf.gz", "labels": "reference.tsv", "map": "map.tsv"}
    trained = api.train("composition", **{key: folder / name for key, name in files.items()})
    query = api.read_vcf(folder / "query.vcf.gz")
    scored = {"truth": folder / "truth.tsv", "calls": tmp_path / "tracts.tsv"}
    flags = api.infer(trained, query=query, out=tmp_path).people["flag"]
    assert flags[flags != ""].tolist() == ["close kin of a reference"] * 2
    assert api.score(**scored)["diploid_concordance"] > 0.6
    alleles = query.alleles()
    alleles[0] = api.read_vcf(folder / "reference.vcf.gz").alleles()[0]
    api.infer(trained, query=with_alleles(query, alleles), out=tmp_path)
    with pytest.raises(api.InputError, match=query.samples[0]):
        api.score(**scored)
