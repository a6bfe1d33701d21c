"""The stages of a study with several `passes`.

A chromosome's passes share its sites, so they travel stacked, as further people: everybody's first
pass, then everybody's second. One model or one run of a tool then serves them all. They become
chromosomes again where a person's whole genome matters, in smoothing and scoring.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from laibench.core.arrays import Arrays, slices
from laibench.core.calls import Calls
from laibench.core.genotypes import Genotypes
from laibench.core.seeds import derive_seed
from laibench.core.sites import Sites
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows
from laibench.methods.protocol import Layout, Trained
from laibench.methods.screening.screener import Screener, Screening
from laibench.simulate.breeding import BredPeople
from laibench.simulate.passes import in_pass, pass_name, repeated_sites
from laibench.simulate.queries import Queries
from laibench.studies.stages import cohorts, methods

_PEOPLE_AT_ONCE = 1024


def genome_sites(parts: Sequence[Sites], passes: int) -> Sites:
    return repeated_sites(parts, passes)


def _in_pass(tracts: Tracts, number: int) -> Tracts:
    return replace(tracts, chromosomes=tuple(pass_name(c, number) for c in tracts.chromosomes))


def bred_queries(bred_people: Sequence[BredPeople], seed: int, **options: Any) -> dict[str, Any]:
    """`cohorts.bred_queries` for each pass of one chromosome. The truth has them as chromosomes."""
    made = [
        cohorts.bred_queries(bred_people=bred, seed=derive_seed(seed, "pass", number), **options)
        for number, bred in enumerate(bred_people)
    ]
    passes: list[tuple[int, Queries]] = [*enumerate(each["queries"] for each in made)]
    stacked = [
        replace(q.genotypes, samples=tuple(pass_name(name, n) for name in q.genotypes.samples))
        for n, q in passes
    ]
    queries = Queries(
        Genotypes.join_people(stacked),
        Tracts.join([_in_pass(q.truth, n) for n, q in passes]),
        Tracts.join([_in_pass(q.truth_as_phased, n) for n, q in passes]),
    )
    return {"queries": queries, "people": made[0]["people"]}


def screen_queries(chromosomes: Sequence[Genotypes], passes: int) -> Screening:
    """Only missing data are looked for, since nobody's genome here is a real one."""
    screener, summaries = Screener(None), []
    for stacked in chromosomes:
        for number, people in enumerate(np.split(np.arange(len(stacked)), passes)):
            query = replace(stacked.take_people(people), sites=in_pass(stacked.sites, number))
            summaries.append(screener.summarise(query))
    return screener.judge(stacked.samples[: len(people)], summaries)


def evidence(method: str, settings: dict[str, Any], trained: Trained, query: Genotypes) -> Arrays:
    parts = [
        methods.evidence(method, settings, trained, query.take_people(np.r_[people]))
        for people in slices(len(query), _PEOPLE_AT_ONCE)
    ]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def smooth(
    method: str,
    settings: dict[str, Any],
    calibrated: dict[str, Any],
    parts: Sequence[Arrays],
    screening: Screening,
    seed: int,
) -> Calls:
    """`methods.smooth`, over all the passes of each person at once."""
    layout, people = calibrated["layout"], len(screening.samples)
    sites, starts = layout.windows.sites, layout.windows.starts
    windows, unstacked = [], []
    for chromosome, part in enumerate(parts):
        span = sites.span(chromosome)
        here, own_starts = sites.take(span), starts[sites.chromosome[starts] == chromosome]
        for number, rows in enumerate(slices(len(next(iter(part.values()))), people)):
            windows.append(Windows(in_pass(here, number), own_starts - span.start))
            unstacked.append({key: values[rows] for key, values in part.items()})
    whole = calibrated | {"layout": Layout(Windows.join(windows), layout.hierarchy)}
    return methods.smooth(method, settings, whole, unstacked, screening, seed)


def join_calls(parts: Sequence[Tracts], tables: Sequence[pd.DataFrame], passes: int) -> Tracts:
    """An outside tool's calls on stacked people, with the passes as chromosomes."""
    calls = replace(Tracts.join(list(parts)), posteriors=())
    row = {name: number for number, name in enumerate(calls.samples)}
    samples = tuple(name for table in tables for name in table["sample"])
    unstacked = []
    for number in range(passes):
        people = calls.take_people(np.array([row[pass_name(name, number)] for name in samples]))
        unstacked.append(_in_pass(replace(people, samples=samples), number))
    return Tracts.join(unstacked)


def truth_within(truth: Tracts, sites: Sites) -> Tracts:
    """The truth on the chromosomes of `sites`, for a tool that was given fewer passes."""
    kept = np.isin(truth.chromosomes, sites.chromosomes)
    truth = truth.take_rows(kept[truth.chromosome])
    names = tuple(np.array(truth.chromosomes)[kept].tolist())
    return replace(truth, chromosomes=names, chromosome=(np.cumsum(kept) - 1)[truth.chromosome])
