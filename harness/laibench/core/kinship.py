"""Relatives, from long stretches in which two people share a haplotype.

Two people who share a haplotype are never opposite homozygotes, so the test needs no phase and
takes 64 sites at a step.
"""

from typing import NamedTuple

import numpy as np

from laibench.core.arrays import Array, slices
from laibench.core.fst import allele_counts
from laibench.core.genotypes import as_words
from laibench.core.jit import kernel
from laibench.core.panel import Panel
from laibench.core.parallel import parallel_map

_WORD = 64
_RELATED_CM, _HUMAN_GENOME_CM = 100, 3500
# On one chromosome, a lone segment shorter than this is common between distant kin.
_LEAST_RELATED_CM = 20
_SHORTEST_SEGMENT_CM = 7.0
# A stretch counts only if unrelated people would be opposite homozygotes this often in it.
_LEAST_EVIDENCE = 30.0
# A lone conflict after this many clean words is taken for a genotype error.
_CLEAN_WORDS = 4
_LONGEST_WORD_CM = 5.0


@kernel
def _shared_cm(
    first: int,
    others: Array,
    ref: Array,
    alt: Array,
    population: Array,
    evidence: Array,
    cm: Array,
    opens: Array,
) -> Array:
    """The cM that `first` shares with each of `others`.

    `ref` and `alt` (people, words) flag homozygotes. `evidence` (populations, words + 1) and `cm`
    (words + 1,) are cumulative, and `opens` marks each chromosome's first word.
    """
    shared = np.zeros(len(others))
    words = ref.shape[1]
    for number, second in enumerate(others):
        ours, theirs = evidence[population[first]], evidence[population[second]]
        start = last_conflict = 0
        for word in range(words + 1):
            conflicts = np.uint64(0)
            if word < words:
                conflicts = (ref[first, word] & alt[second, word]) | (
                    alt[first, word] & ref[second, word]
                )
                lone = conflicts & (conflicts - np.uint64(1)) == 0
                if (
                    not opens[word]
                    and lone
                    and (conflicts == 0 or word - last_conflict > _CLEAN_WORDS)
                ):
                    last_conflict = word if conflicts else last_conflict
                    continue
            length = cm[word] - cm[start]
            if length >= _SHORTEST_SEGMENT_CM:
                missed = min(ours[word] - ours[start], theirs[word] - theirs[start])
                shared[number] += length * (missed >= _LEAST_EVIDENCE)
            start, last_conflict = word + (conflicts != 0), word
    return shared


def related_threshold_cm(panel: Panel) -> float:
    """100 cM, scaled down when only part of a human-sized genome is given."""
    share = panel.genotypes.sites.lengths_cm.sum() / _HUMAN_GENOME_CM
    return float(np.clip(_RELATED_CM * share, _LEAST_RELATED_CM, _RELATED_CM))


def _word_tables(panel: Panel) -> tuple[Array, ...]:
    """One chromosome's homozygote flags, and each word's evidence, cM and place."""
    genotypes = panel.genotypes
    alt, missing = (
        as_words(b, np.uint64) for b in (genotypes.alt_bits, genotypes.missing_or_zeros())
    )
    ref = ~(alt | missing)
    alts, called = np.concatenate(
        [allele_counts(panel, s) for s in genotypes.site_blocks()], axis=2
    )
    frequency = alts / np.maximum(called, 1)
    called_share = called / (2 * panel.sizes[:, None].clip(1))
    expected = 2 * (frequency * (1 - frequency) * called_share) ** 2
    starts = np.arange(0, len(genotypes.sites), _WORD)
    cm = np.diff(genotypes.sites.cm[starts], append=genotypes.sites.cm[-1]).clip(
        0, _LONGEST_WORD_CM
    )
    evidence = np.add.reduceat(expected, starts, axis=1)
    return ref[::2] & ref[1::2], alt[::2] & alt[1::2], evidence, cm, starts == 0


class Kin(NamedTuple):
    """`share` is of the length that was searched, which is less than the map's if sites are few."""

    first: int
    second: int
    shared_cm: float
    share: float


def related_pairs(panel: Panel, across_populations: bool) -> list[Kin]:
    """The pairs of people over the threshold."""
    chromosomes = range(len(panel.genotypes.sites.chromosomes))
    ref, alt, evidence, cm, opens = (
        np.concatenate(parts, axis=-1)
        for parts in zip(*(_word_tables(panel.chromosome(c)) for c in chromosomes), strict=True)
    )
    evidence, cm = np.pad(evidence.cumsum(axis=1), ((0, 0), (1, 0))), np.pad(cm.cumsum(), (1, 0))
    threshold, population = related_threshold_cm(panel), panel.population
    missing = np.bitwise_count(panel.genotypes.missing_or_zeros()[::2]).sum(axis=1)
    called = 1 - missing / len(panel.genotypes.sites)

    def pairs_of(people: slice) -> list[Kin]:
        pairs = []
        for first in range(people.start, people.stop):
            # Somebody who is mostly missing conflicts with nobody.
            wanted = called * called[first] > 0.5
            wanted &= across_populations or population == population[first]
            others = first + 1 + np.flatnonzero(wanted[first + 1 :])
            shared = _shared_cm(first, others, ref, alt, population, evidence, cm, opens)
            pairs += [
                Kin(first, others[n], shared[n], shared[n] / cm[-1])
                for n in np.flatnonzero(shared > threshold)
            ]
        return pairs

    label = "Finding relatives" if across_populations else None
    found = parallel_map(pairs_of, slices(len(population), 32), label)
    return [pair for pairs in found for pair in pairs]
