"""Query people as mosaics of founders, and their true ancestry."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from laibench.core.arrays import IntArray
from laibench.core.errors import InputError
from laibench.core.records import record
from laibench.core.seeds import derive_seed, random_stream
from laibench.core.sites import Sites
from laibench.core.tracts import Tracts
from laibench.genetics.meiosis import NO_PARENT, Mosaic, trace_pedigree, trace_pulse
from laibench.simulate.designs import Family, Group, Pulse


@record
class BredPeople:
    """Bred people. The mosaic's sources are haplotypes of the source panel.

    people: columns sample, queries, level and split.
    founder_use: for each design, the pedigree places that contribute and the founders in them.
    """

    people: pd.DataFrame
    mosaic: Mosaic
    founder_use: pd.DataFrame


def _breed_family(
    family: Family, sites: Sites, pools: dict[str, IntArray], rng: np.random.Generator
) -> tuple[Mosaic, int]:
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
    mosaic = trace_pedigree(sites, parents.reshape(-1, 2), members, rng)
    place, strand = np.divmod(mosaic.source, 2)
    return replace(mosaic, source=2 * founder.ravel()[place] + strand), len(np.unique(place))


def _breed_pulse(
    pulse: Pulse, sites: Sites, pools: dict[str, IntArray], rng: np.random.Generator
) -> tuple[Mosaic, int]:
    names = sorted(pulse.shares)
    return trace_pulse(
        sites,
        np.full(pulse.copies, pulse.generations),
        np.tile([pulse.shares[name] for name in names], (pulse.copies, 1)),
        [pools[name] for name in names],
        int(rng.integers(2**63)),
        rng,
    )


def breed(
    groups: Sequence[Group], sites: Sites, pools: dict[str, IntArray], split: str, seed: int
) -> BredPeople:
    """Breed every group from `pools`, which list each population's founders."""
    mosaics, people, uses = [], [], []
    for group in groups:
        rng = random_stream(derive_seed(seed, split), "pedigrees", group.prefix)
        if isinstance(group, Family):
            mosaic, places = _breed_family(group, sites, pools, rng)
            suffixes, level = list(group.members), group.level
        else:
            mosaic, places = _breed_pulse(group, sites, pools, rng)
            suffixes, level = [""], ""
        # Other tools cannot take spaces or punctuation in a sample's name.
        prefix = re.sub(
            r"[^\w.-]", "_", group.prefix if split == "test" else f"{split}_{group.prefix}"
        )
        digits = max(2, len(str(group.copies - 1)))
        names = [f"{prefix}_{n:0{digits}d}{end}" for n in range(group.copies) for end in suffixes]
        people += [(name, group.queries, level, split) for name in names]
        uses.append((group.queries, places, set((mosaic.source // 2).tolist())))
        mosaics.append(mosaic)
    frame = pd.DataFrame(people, columns=["sample", "queries", "level", "split"])
    if repeated := frame["sample"][frame["sample"].duplicated()].tolist():
        raise InputError(
            f"two queries would be called {repeated[0]}. List each population or pair once."
        )
    designs = dict.fromkeys(name for name, _, _ in uses)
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
