"""From a source's people to what the methods are given, and to the truth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.seeds import derive_seed, random_stream
from laibench.core.sex import men
from laibench.core.sites import Sites
from laibench.genetics.meiosis import Mosaic
from laibench.methods.phasing.people import phased_like
from laibench.simulate.breeding import BredPeople, breed
from laibench.simulate.degradation import Degradation, with_switches, with_wrong_labels
from laibench.simulate.designs import Group, Sampled
from laibench.simulate.foreign_tracts import with_foreign_tracts
from laibench.simulate.queries import Queries, make_queries
from laibench.simulate.roles import Quota, Roles, assign_roles

Fold = tuple[int, int]


def join_sites(parts: Sequence[Sites]) -> Sites:
    return Sites.join(list(parts))


def draw_roles(source: Panel, quotas: dict[str, Quota], seed: int) -> Roles:
    return assign_roles(source.labels, quotas, seed)


def draw_pedigrees(
    source: Panel,
    sites: Sites,
    roles: Roles,
    groups: list[Group],
    split: str,
    leak: bool,
    passes: int,
    seed: int,
) -> BredPeople:
    """With `leak`, references are the founders: only for measuring what that mistake does."""
    founders = roles.references if leak else roles.founders(split)
    pools = {
        name: founders[source.population[founders] == number]
        for number, name in enumerate(source.populations)
    }
    for deme in (group.deme for group in groups if isinstance(group, Sampled)):
        pools[deme] = np.flatnonzero(source.population == source.populations.index(deme))
    return breed(groups, sites, pools, split, seed, men(source.genotypes), passes)


def _in_fold(source: Panel, roles: Roles, fold: Fold, seed: int) -> Any:
    number, count = fold
    return source.take_people(roles.references).folds(count, random_stream(seed, "folds")) == number


def training_cohorts(
    source: Panel,
    roles: Roles,
    extra_unlabelled: Genotypes | None,
    switch_rate: float,
    mislabelled: float,
    foreign: dict[str, Any] | None,
    fold: Fold | None,
    seed: int,
) -> dict[str, Any]:
    """One chromosome of the references, less any held-out `fold`, and of the unlabelled people.

    `foreign` holds the options of `with_foreign_tracts`.
    """
    people = roles.references
    if fold is not None:
        people = people[~_in_fold(source, roles, fold, seed)]
    panel = source.take_people(people)
    if foreign:
        panel = with_foreign_tracts(source, people, roles.donors, seed=seed, **foreign)
    panel = with_wrong_labels(panel.without_empty_populations(), mislabelled, seed)
    rng = random_stream(seed, "reference switches", *source.genotypes.sites.chromosomes)
    cohorts = [] if extra_unlabelled is None else [phased_like(extra_unlabelled, panel.genotypes)]
    if len(roles.unlabelled):
        cohorts.append(
            with_switches(source.genotypes.take_people(roles.unlabelled), switch_rate, rng)
        )
    return {
        "panel": replace(panel, genotypes=with_switches(panel.genotypes, switch_rate, rng)),
        "unlabelled": Genotypes.join_people(cohorts) if cohorts else None,
    }


def bred_queries(
    source: Panel,
    sites: Sites,
    bred_people: BredPeople,
    people: slice,
    degradation: dict[str, Any],
    phasing_panel: Panel | None,
    admixed: Mosaic | None,
    seed: int,
) -> dict[str, Any]:
    chromosome = source.genotypes.sites.chromosomes[0]
    mosaic = bred_people.mosaic.crop(people, sites.span(sites.chromosomes.index(chromosome)))
    table = bred_people.people.iloc[people]
    queries = make_queries(
        source,
        mosaic,
        table["sample"].tolist(),
        Degradation(**degradation),
        phasing_panel.genotypes if phasing_panel else None,
        derive_seed(seed, chromosome, table["sample"].iloc[0]),
        (table["sex"] == "male").to_numpy() if "sex" in table else None,
        admixed,
    )
    return {"queries": queries, "people": table}


def some_queries(made: dict[str, Any], people: slice) -> dict[str, Any]:
    """Consecutive people of what `bred_queries` made."""
    whole, chosen = made["queries"], np.arange(people.start, people.stop)
    parts = (
        each.take_people(chosen) for each in (whole.genotypes, whole.truth, whole.truth_as_phased)
    )
    return {"queries": Queries(*parts), "people": made["people"].iloc[people]}


def held_out_queries(
    source: Panel, roles: Roles, fold: Fold, name: str, people: slice, seed: int
) -> dict[str, Any]:
    """References of one fold as queries, just as they are."""
    chosen = roles.references[_in_fold(source, roles, fold, seed)][people]
    samples = [source.genotypes.samples[person] for person in chosen]
    mosaic = Mosaic.whole(source.genotypes.sites, (2 * chosen[:, None] + np.arange(2)).ravel())
    untouched = Degradation(genotype_error=0, switch_rate=0)
    male = men(source.genotypes)[chosen]
    return {
        "queries": make_queries(source, mosaic, samples, untouched, None, seed, male),
        "people": pd.DataFrame({"sample": samples, "queries": name, "level": "", "split": "test"}),
    }
