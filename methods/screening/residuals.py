"""How far genotypes lie from the allele frequencies of the populations that suit them best.

Nothing here uses phase or a method's calls, so one check serves every method.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, slices
from laibench.core.genotypes import Genotypes
from laibench.core.sex import doubled_x
from laibench.core.sites import Sites
from laibench.core.windows import Windows
from laibench.runtime.jit import inlined, kernel
from laibench.runtime.parallel import parallel_map

FREQUENCY_BINS = 20
# One pair of populations explains each block, so that admixture is not taken for a poor fit.
_BLOCK_MARKERS = 128
# A run without heterozygotes, where this many were expected, is one haplotype inherited twice.
_HETEROZYGOTES_EXPECTED_IN_A_RUN = 15
# Keeps the rarest alleles from outweighing the rest.
_VARIANCE_FLOOR = 0.04
# No outbred population has lost more of its relatives' heterozygosity than this leaves.
_LEAST_DIVERSITY = 0.65
_REGION_MARKERS = 500
_PEOPLE_AT_ONCE = 128


class Residuals(NamedTuple):
    """People on the first axis.

    observed: the weighted sum of squared differences between genotypes and their expectation.
    expected: what that sum would be in the fitted populations.
    heterozygous: what it would be if the person's own heterozygosity were all that differed.
    markers: how many haplotypes' markers each population explains, shape (people, populations).
    spectrum: counts of 0, 1 and 2 ALT alleles by the fitted ALT frequency, shape
        (people, regions, FREQUENCY_BINS, 3).
    """

    observed: FloatArray
    expected: FloatArray
    heterozygous: FloatArray
    markers: FloatArray
    spectrum: IntArray

    @property
    def misfit(self) -> FloatArray:
        """About 1 in the fitted populations, and about 1 + 4 Fst in others. NaN without data.

        A population that has lost diversity lies far from the frequencies for its heterozygosity,
        so that sets the scale where it is the lower.
        """
        scale = self.heterozygous.clip(_LEAST_DIVERSITY * self.expected, self.expected)
        return np.asarray(self.observed / np.where(scale > 0, scale, np.nan))


def regions_of(sites: Sites) -> tuple[tuple[str, ...], IntArray]:
    """The parts in which faults are sought, and each chromosome's part.

    A long chromosome is a part of its own. The short ones make one, whose name is empty.
    """
    names = np.where(np.diff(sites.bounds) >= _REGION_MARKERS, sites.chromosomes, "")
    regions, region = np.unique(names, return_inverse=True)
    return tuple(regions.tolist()), region


@kernel
def _mark_inbred(dosages: IntArray, heterozygosity: FloatArray, inbred: BoolArray) -> None:
    """Flag the long runs without heterozygotes, and the site that ends each."""
    sites = dosages.shape[1]
    for person in range(len(dosages)):
        start, missed = 0, 0.0
        for site in range(sites + 1):
            dosage = dosages[person, site] if site < sites else 1
            ends = dosage == 1
            if ends & (missed > _HETEROZYGOTES_EXPECTED_IN_A_RUN):
                for inside in range(start, site + (site < sites)):
                    inbred[person, inside] = True
            # Arithmetic, since no processor can predict where heterozygotes fall.
            start += ends * (site + 1 - start)
            missed = (missed + heterozygosity[site - (site == sites)] * (dosage >= 0)) * (not ends)


@inlined
def _tabulate_squares(block: FloatArray, weights: FloatArray, squares: FloatArray) -> None:
    """weight × (p_a + p_b)² for each site and pair of populations, and in the last row the sum."""
    for pair in range(squares.shape[1]):
        squares[-1, pair] = 0
    for site in range(len(weights)):
        pair = 0
        for a in range(len(block)):
            for b in range(a + 1):
                squares[site, pair] = weights[site] * (block[a, site] + block[b, site]) ** 2
                squares[-1, pair] += squares[site, pair]
                pair += 1


@inlined
def _best_pair(
    dosage: IntArray,
    block: FloatArray,
    weights: FloatArray,
    squares: FloatArray,
    scratch: FloatArray,
) -> tuple[int, int]:
    """The populations a and b with the least sum of weight × (dosage - p_a - p_b)².

    Expanded, that needs `squares` and a product for each population, but none for each pair.
    """
    quadratic, linear, weighted = scratch[0], scratch[1], scratch[2]
    for pair in range(squares.shape[1]):
        quadratic[pair] = squares[-1, pair]
    for site in range(len(dosage)):
        weighted[site] = 2 * weights[site] * dosage[site]
        if dosage[site] < 0:
            weighted[site] = 0
            for pair in range(squares.shape[1]):
                quadratic[pair] -= squares[site, pair]
    least, one, other, pair = np.inf, 0, 0, 0
    for a in range(len(block)):
        product = 0.0
        for site in range(len(dosage)):
            product += weighted[site] * block[a, site]
        linear[a] = product
        for b in range(a + 1):
            total = quadratic[pair] - product - linear[b]
            if total < least:
                least, one, other = total, a, b
            pair += 1
    return one, other


@kernel
def _residuals(
    dosages: IntArray,
    inbred: BoolArray,
    frequencies: FloatArray,
    haplotypes: FloatArray,
    all_weights: FloatArray,
    edges: IntArray,
    region: IntArray,
    work: tuple[FloatArray, FloatArray, FloatArray],
    out: Residuals,
) -> None:
    """`dosages` (people, sites) is negative where missing. Block n is `edges[n]:edges[n + 1]`."""
    block, squares, scratch = work
    for number in range(len(edges) - 1):
        span = slice(edges[number], edges[number + 1])
        weights = all_weights[span]
        for a in range(len(block)):
            for site in range(len(weights)):
                block[a, site] = frequencies[a, span.start + site]
        _tabulate_squares(block, weights, squares)
        for person in range(len(dosages)):
            dosage, is_inbred = dosages[person][span], inbred[person][span]
            one, other = _best_pair(dosage, block, weights, squares, scratch)
            # The frequencies are estimates, and err twice as much when one serves both haplotypes.
            error = 2 + (one == other)
            first_scale, second_scale = 1 + error / haplotypes[one], 1 + error / haplotypes[other]
            observed, expected, heterozygous = 0.0, 0.0, 0.0
            for site in range(len(dosage)):
                p, q = block[one, site], block[other, site]
                weight = weights[site] * (dosage[site] >= 0)
                variance = first_scale * p * (1 - p) + second_scale * q * (1 - q)
                observed += weight * (dosage[site] - p - q) ** 2
                expected += weight * variance * (1 + is_inbred[site])
                doubled = 2 * variance * is_inbred[site]
                heterozygous += weight * (doubled + first_scale * (dosage[site] == 1))
            called, spectrum = 0, out.spectrum[person, region[number]]
            for site in range(len(dosage)):
                if dosage[site] >= 0:
                    both = np.float32(block[one, site] + block[other, site])
                    frequency_bin = int(both * (FREQUENCY_BINS / 2))
                    spectrum[frequency_bin - (frequency_bin == FREQUENCY_BINS), dosage[site]] += 1
                    called += 1
            out.observed[person] += observed
            out.expected[person] += expected
            out.heterozygous[person] += heterozygous
            out.markers[person, one] += called
            out.markers[person, other] += called


def residuals(people: Genotypes, frequencies: FloatArray, sizes: IntArray) -> Residuals:
    """Compare people with `frequencies` (populations, sites), estimated from `sizes` people."""
    sites, count = people.sites, len(people)
    blocks = Windows.of_size(sites, _BLOCK_MARKERS)
    regions, region = regions_of(sites)
    edges, region = np.append(blocks.starts, len(sites)), region[sites.chromosome[blocks.starts]]
    frequencies = np.ascontiguousarray(frequencies)
    variance = (frequencies * (1 - frequencies)).mean(axis=0)
    weights = 1 / (variance + np.float32(_VARIANCE_FLOOR))
    haplotypes = 2.0 * sizes.clip(1)
    widest, pairs = blocks.sizes.max(), comb(len(frequencies) + 1, 2)
    found = Residuals(
        np.zeros(count),
        np.zeros(count),
        np.zeros(count),
        np.zeros((count, len(frequencies))),
        np.zeros((count, len(regions), FREQUENCY_BINS, 3), np.int32),
    )

    def fill(batch: slice) -> None:
        # A man's X then counts as what it is like: one haplotype inherited twice.
        dosages = doubled_x(people.take_people(np.arange(batch.start, batch.stop))).dosages()
        rows = Residuals._make(values[batch] for values in found)
        inbred = np.zeros(dosages.shape, bool)
        _mark_inbred(dosages, 2 * variance, inbred)
        block, squares = np.empty((len(frequencies), widest)), np.empty((widest + 1, pairs))
        work = block, squares, np.empty((3, pairs + widest))
        _residuals(dosages, inbred, frequencies, haplotypes, weights, edges, region, work, rows)

    parallel_map(fill, slices(count, _PEOPLE_AT_ONCE))
    return found
