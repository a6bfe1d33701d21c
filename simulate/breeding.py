"""Query people as mosaics of founders, and their true ancestry."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from laibench.core.arrays import BoolArray, IntArray
from laibench.core.errors import InputError
from laibench.core.genotypes import haplotypes_of
from laibench.core.records import record
from laibench.core.seeds import derive_seed, random_stream
from laibench.core.sex import FEMALE, MALE, UNKNOWN_SEX, sex_names
from laibench.core.sites import Sites
from laibench.core.tracts import Tracts
from laibench.genetics.meiosis import (
    FATHER,
    MOTHER,
    NO_PARENT,
    Mosaic,
    trace_history,
    trace_pedigree,
)
from laibench.simulate.designs import Family, Group, History, Sampled, people_in
from laibench.simulate.passes import with_other_founders


@record
class BredPeople:
    """Bred people. The mosaic's sources are haplotypes of the source panel.

    people: columns sample, queries, level, split, generations (NaN but after one pulse), and sex
        if there is an X.
    founder_use: for each design, the pedigree places that contribute and the founders in them.
    """

    people: pd.DataFrame
    mosaic: Mosaic
    founder_use: pd.DataFrame


class _Bred(NamedTuple):
    """One group's people, who of them is male if there is an X, and the founders' places."""

    mosaic: Mosaic
    male: BoolArray | None
    places: int


def _with_sexes(
    family: Family, parents: IntArray, male: BoolArray, rng: np.random.Generator
) -> tuple[IntArray, BoolArray]:
    """The parents and sexes in all copies of a pedigree. `male` holds where nothing else tells."""
    if family.sexes is None:
        parents = rng.permuted(parents, axis=1)
    stated = np.resize(UNKNOWN_SEX if family.sexes is None else family.sexes, len(parents))
    fathers, mothers = (np.isin(np.arange(len(parents)), parents[:, p]) for p in (FATHER, MOTHER))
    is_man, is_woman = fathers | (stated == MALE), mothers | (stated == FEMALE)
    if (is_man & is_woman).any():
        raise InputError(
            f"{family.queries}: person {(is_man & is_woman).argmax() + 1} of the pedigree is both "
            "male and female, so X cannot be passed on. The father goes in the third column, the "
            "mother in the fourth, and the sex in the fifth."
        )
    return parents, is_man | (male & ~is_woman)


def _breed_family(
    family: Family,
    sites: Sites,
    pools: dict[str, IntArray],
    male: BoolArray | None,
    rng: np.random.Generator,
) -> _Bred:
    """Within a copy of the pedigree a founder is used twice only if the pool runs out."""
    size, sources = len(family.parents), np.array(family.sources)
    founder = np.zeros((family.copies, size), int)
    for population in sorted(set(family.sources) - {""}):
        places = np.flatnonzero(sources == population)
        shuffled = rng.permuted(np.tile(pools[population], (family.copies, 1)), axis=1)
        founder[:, places] = shuffled[:, np.arange(len(places)) % shuffled.shape[1]]
    offsets = size * np.arange(family.copies)
    parents = np.where(family.parents < 0, NO_PARENT, family.parents + offsets[:, None, None])
    members = (offsets[:, None] + np.array(list(family.members.values()), int)).ravel()
    parents, all_male = parents.reshape(-1, 2), None
    if male is not None:
        all_male = np.isin(np.arange(len(parents)), members[male])
        parents, all_male = _with_sexes(family, parents, all_male, rng)
        male = all_male[members]
    mosaic = trace_pedigree(sites, parents, members, rng, all_male)
    place, strand = np.divmod(mosaic.source, 2)
    mosaic = replace(mosaic, source=2 * founder.ravel()[place] + strand)
    return _Bred(mosaic, male, len(np.unique(place)))


def _breed_history(
    history: History,
    sites: Sites,
    pools: dict[str, IntArray],
    male: BoolArray | None,
    rng: np.random.Generator,
) -> _Bred:
    founders, pedigree_seed = [pools[name] for name in history.sources], int(rng.integers(2**63))
    mosaic, places = trace_history(
        sites, history.copies, history.chances, founders, pedigree_seed, rng, male
    )
    return _Bred(mosaic, male, places)


def _take_as_they_are(
    group: Sampled, sites: Sites, pools: dict[str, IntArray], source_men: BoolArray | None
) -> _Bred:
    people = pools[group.deme][group.first :][: group.copies]
    male = None if source_men is None or sites.hemizygous is None else source_men[people]
    return _Bred(Mosaic.whole(sites, haplotypes_of(people)), male, 0)


def breed(
    groups: Sequence[Group],
    sites: Sites,
    pools: dict[str, IntArray],
    split: str,
    seed: int,
    source_men: BoolArray | None = None,
    passes: int = 1,
) -> BredPeople:
    """Breed every group from `pools`, which list each population's founders.

    If there is an X, the people are women and men in turn, unless a pedigree says otherwise.
    `Sampled` people keep the sex that `source_men` gives them. With several `passes`, `sites`
    are `repeated_sites`.
    """
    mosaics, uses, sexes = [], [], []
    people: list[tuple[str, str, str, str, float]] = []
    for group in groups:
        rng = random_stream(derive_seed(seed, split), "pedigrees", group.prefix)
        male = None
        if sites.hemizygous is not None:
            male = (len(people) + np.arange(people_in(group))) % 2 == 1
        if isinstance(group, Family):
            mosaic, male, places = _breed_family(group, sites, pools, male, rng)
            suffixes, level, generations = list(group.members), group.level, np.nan
        elif isinstance(group, Sampled):
            mosaic, male, places = _take_as_they_are(group, sites, pools, source_men)
            suffixes, level, generations = [""], "", np.nan
        else:
            mosaic, male, places = _breed_history(group, sites, pools, male, rng)
            suffixes, level, generations = [""], "", group.generations
        if passes > 1:
            mosaic = with_other_founders(mosaic, sites, passes, pools.values())
        # Other tools cannot take spaces or punctuation in a sample's name.
        prefix = re.sub(
            r"[^\w.-]", "_", group.prefix if split == "test" else f"{split}_{group.prefix}"
        )
        digits = max(2, len(str(group.copies - 1)))
        names = [f"{prefix}_{n:0{digits}d}{end}" for n in range(group.copies) for end in suffixes]
        people += [(name, group.queries, level, split, generations) for name in names]
        uses.append((group.queries, places, set((mosaic.source // 2).tolist())))
        mosaics.append(mosaic)
        if male is not None:
            sexes.append(np.where(male, MALE, FEMALE))
    frame = pd.DataFrame(people, columns=["sample", "queries", "level", "split", "generations"])
    if sexes:
        frame["sex"] = sex_names(np.concatenate(sexes))
    if repeated := frame["sample"][frame["sample"].duplicated()].tolist():
        raise InputError(
            f"two queries would be called {repeated[0]}. List each population or pair once."
        )
    designs = dict.fromkeys(name for name, places, _ in uses if places)
    totals = [
        (
            design,
            sum(places for name, places, _ in uses if name == design),
            len({founder for name, _, founders in uses if name == design for founder in founders}),
        )
        for design in designs
    ]
    founder_use = pd.DataFrame(totals, columns=["queries", "places", "founders"])
    return BredPeople(frame, Mosaic.join(mosaics), founder_use)


def painted_tracts(
    ancestry: IntArray, sites: Sites, samples: Sequence[str], populations: Sequence[str]
) -> Tracts:
    """Tracts from the ancestry at every site of one chromosome, shape (haplotypes, sites)."""
    opens = np.ones(ancestry.shape, bool)
    opens[:, 1:] = ancestry[:, 1:] != ancestry[:, :-1]
    row, site = np.divmod(np.flatnonzero(opens), ancestry.shape[1])
    return Tracts.from_runs(sites, samples, populations, (row, site, ancestry[row, site]))
