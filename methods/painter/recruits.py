"""Unlabelled people as further donors, without their foreign tracts and never for themselves."""

from dataclasses import replace

import numpy as np

from laibench.core.arrays import Array, Arrays, BoolArray, IntArray
from laibench.core.fst import allele_frequencies
from laibench.core.genotypes import Genotypes, pack
from laibench.core.hierarchy import Hierarchy
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.genetics.kinship import KinSearch
from laibench.methods.copying import places


def without_foreign_tracts(
    recruits: Genotypes, foreign: BoolArray, windows: Windows, panel: Panel
) -> Genotypes:
    """Recruits who give nothing where they are `foreign`, of shape (people, windows).

    There they hold the panel's minor alleles, which match nobody. Otherwise a cohort's minor
    ancestry would be copied, and called, as the population that its people were recruited to.
    """
    minor_bits = pack(allele_frequencies(panel).mean(axis=0, keepdims=True) < 0.5)
    sizes = windows.sizes
    blank = np.concatenate([pack(row.repeat(sizes)[None]) for row in foreign]).repeat(2, axis=0)
    missing = None if recruits.missing_bits is None else recruits.missing_bits & ~blank
    alt: Array = (recruits.alt_bits & ~blank) | (minor_bits & blank)
    return replace(recruits, alt_bits=alt, missing_bits=missing)


def recruit_arrays(recruits: Genotypes, population: IntArray, labelled: int) -> Arrays:
    """What `own_donors` needs, on one chromosome.

    `population` is that of all the donors' people: the first `labelled`, and then the recruits.
    """
    arrays = {"recruit_bits": recruits.alt_bits, "recruit_place": places(population)[labelled:]}
    missing = recruits.missing_bits
    return arrays if missing is None else arrays | {"recruit_missing": missing}


def own_donors(donors: Arrays, query: Genotypes) -> dict[int, IntArray]:
    """For each person of one chromosome who has any, the donors who are themselves or close kin."""
    if "recruit_place" not in donors:
        return {}
    place = donors["recruit_place"]
    recruits = Genotypes(
        query.sites,
        ("",) * len(place),
        np.ones(len(place), bool),
        donors["recruit_bits"],
        donors.get("recruit_missing"),
    )
    search = KinSearch(Panel(recruits, np.zeros(len(place), int), Hierarchy.over(["recruits"])))
    found: dict[int, list[int]] = {}
    # Passing over a stranger by mistake costs next to nothing, so any number of sites will do.
    for kin in search.close_kin(query, fewest_sites=1):
        found.setdefault(kin.first, []).append(place[kin.second])
    return {person: np.array(theirs) for person, theirs in found.items()}
