"""Each world's Fst, heterozygosity and LD beside those of the matching real populations."""

import numpy as np

from laibench.core.fst import hudson_fst
from laibench.formats.maps import read_map
from laibench.panels.loading import PanelRequest, load_panel
from laibench.runtime.parallel import using_jobs
from laibench.simulate.coalescent import simulate_chromosome
from laibench.simulate.world import load_world, world_file
from tests.benchmarks.timing import SHARED, header, row

# A real population, and its stand-in in each world.
WORLDS = ("world16", "arches32", "composition45")
MATCHES = {
    "GBR": ("Britain", "England", "BritainIreland"),
    "IBS": ("Spain", "Spain", "SpainPortugal"),
    "TSI": ("Italy", "Italy", "Italy"),
    "FIN": ("Finland", "Finland", "Finland"),
    "CHB": ("China", "China", "China"),
    "JPT": ("Japan", "Japan", "Japan"),
    "KHV": ("Vietnam", "Vietnam", "Vietnam"),
    "YRI": ("Yoruba", "Nigeria", "Nigeria"),
    "GWD": ("Mandenka", "Mali", "SenegalGambiaGuinea"),
    "PJL": ("SouthAsia", "SouthAsia", "NorthIndiaSouthPakistan"),
    "PEL": ("Peru", "Peru", "Americas"),
}
MATCHES["CEU"] = MATCHES["GBR"]
PAIRS = "GBR-IBS GBR-TSI IBS-TSI GBR-FIN CHB-JPT CHB-KHV "
PAIRS += "YRI-GWD GBR-PJL GBR-CHB CHB-PEL GBR-YRI CHB-YRI"
DISTANCES_KB = ((5, 15), (40, 60), (150, 250))


def real(name):
    folder = SHARED / "data/genotypes" / name
    return load_panel(
        PanelRequest(folder / "genotypes.vcf.gz", folder / "samples.tsv", [folder / "sites.map"])
    )[0]


def diversity(panel, population):
    """Of 50 people: heterozygosity, and mean r² between their common sites at each distance."""
    people = np.flatnonzero(np.array(panel.labels) == population)[:50]
    alleles, position = (
        panel.genotypes.take_people(people).alleles(),
        panel.genotypes.sites.position,
    )
    frequency = alleles.mean(axis=0)
    common = np.minimum(frequency, 1 - frequency) >= 0.05
    scaled, position = (
        (alleles[:, common] - frequency[common]) / alleles[:, common].std(axis=0),
        position[common],
    )
    lags = range(1, 150)
    r2 = np.concatenate([(scaled[:, lag:] * scaled[:, :-lag]).mean(axis=0) ** 2 for lag in lags])
    gap = np.concatenate([position[lag:] - position[:-lag] for lag in lags]) / 1000
    decay = ", ".join(f"{r2[(gap >= low) & (gap < high)].mean():.2f}" for low, high in DISTANCES_KB)
    return f"{(2 * frequency * (1 - frequency)).mean():.2f}; {decay}"


def main(scratch):
    panels = []
    for number, name in enumerate(WORLDS):
        people = {match[number]: 60 for match in MATCHES.values()}
        with using_jobs(None):
            panels.append(
                simulate_chromosome(
                    load_world(world_file(name)),
                    people,
                    read_map(["GRCh37"]),
                    "22",
                    380,
                    0.05,
                    5,
                    1,
                )
            )
    exomes, array = real("1kg_26pop_exonic"), real("1kg_4pop_chr22")
    fst = [(panel.populations.index, hudson_fst(panel)) for panel in (exomes, *panels)]
    header("Fst", "1000 Genomes", *WORLDS)
    for pair in PAIRS.split():
        names = zip(*((code, *MATCHES[code]) for code in pair.split("-")), strict=True)
        row(
            pair,
            *(
                f"{table[index(a), index(b)]:.4f}"
                for (index, table), (a, b) in zip(fst, names, strict=True)
            ),
        )
    header("heterozygosity; r² at 10, 50, 200 kb", "1000 Genomes", *WORLDS)
    for code in ("CEU", "CHB", "YRI", "PEL"):
        row(code, diversity(array, code), *map(diversity, panels, MATCHES[code]))
