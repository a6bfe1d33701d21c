"""A batch of queries on one chromosome, as a user would hold them, with their truth."""

from collections.abc import Sequence

import numpy as np

from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.core.records import record
from laibench.core.seeds import derive_seed, random_stream
from laibench.core.tracts import Tracts
from laibench.genetics.meiosis import Mosaic
from laibench.genetics.phase import apply_switches, draw_switches, find_switches
from laibench.simulate.beagle import phase_with_beagle
from laibench.simulate.breeding import painted_tracts
from laibench.simulate.degradation import Degradation, with_errors, with_gaps


@record
class Queries:
    """`truth` follows the true phase; `truth_as_phased` follows the phase of `genotypes`."""

    genotypes: Genotypes
    truth: Tracts
    truth_as_phased: Tracts


def make_queries(
    source: Panel,
    mosaic: Mosaic,
    samples: Sequence[str],
    degradation: Degradation,
    phasing_reference: Genotypes | None,
    seed: int,
) -> Queries:
    """Copy the founders' alleles along `mosaic`, then degrade them."""
    sites = source.genotypes.sites
    alleles = mosaic.alleles(source.genotypes)
    alleles = with_errors(alleles, degradation.genotype_error, random_stream(seed, "errors"))
    gaps = random_stream(seed, "gaps")
    if phasing_reference is not None:
        gapped = with_gaps(alleles, degradation.missing, gaps)
        unphased = Genotypes.from_alleles(sites, samples, gapped)
        genotypes = phase_with_beagle(unphased, phasing_reference, derive_seed(seed, "beagle"))
        swapped = find_switches(gapped, genotypes.alleles())
    else:
        rng = random_stream(seed, "switches")
        swapped = draw_switches(alleles, sites.cm, degradation.switch_rate, rng)
        observed = with_gaps(apply_switches(alleles, swapped), degradation.missing, gaps)
        genotypes = Genotypes.from_alleles(sites, samples, observed)
    ancestry = mosaic.paint(np.repeat(source.population, 2).astype(np.int16))
    return Queries(
        genotypes,
        painted_tracts(ancestry, sites, samples, source.populations),
        painted_tracts(apply_switches(ancestry, swapped), sites, samples, source.populations),
    )
