"""Relatives and duplicates, from long stretches in which two people share a haplotype.

Two people who share a haplotype are never opposite homozygotes, so the test needs no phase and
takes 64 sites at a step.
"""

import numpy as np
import pandas as pd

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
_DUPLICATE_DISCORDANCE = 0.1


@kernel
def shared_cm(
    first: int, ref: Array, alt: Array, population: Array, evidence: Array, cm: Array, opens: Array
) -> Array:
    """The cM that `first` shares with each later person.

    `ref` and `alt` (people, words) flag homozygotes. `evidence` (populations, words + 1) and `cm`
    (words + 1,) are cumulative, and `opens` marks each chromosome's first word.
    """
    shared = np.zeros(len(ref))
    words = ref.shape[1]
    for second in range(first + 1, len(ref)):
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
                shared[second] += length * (missed >= _LEAST_EVIDENCE)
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


def _discordance(panel: Panel, pair: Array) -> float:
    """Differing genotypes, as a share of the sites at which either person is heterozygous."""
    alleles = panel.genotypes.take_people(pair).alleles()
    dosage = alleles[:, (alleles >= 0).all(axis=0)].reshape(2, 2, -1).sum(axis=1)
    return float((dosage[0] != dosage[1]).sum() / max((dosage == 1).any(axis=0).sum(), 1))


def find_relatives(panel: Panel) -> pd.DataFrame:
    """Pairs over the threshold: columns first, second, shared_cm and duplicate."""
    chromosomes = range(len(panel.genotypes.sites.chromosomes))
    ref, alt, evidence, cm, opens = (
        np.concatenate(parts, axis=-1)
        for parts in zip(*(_word_tables(panel.chromosome(c)) for c in chromosomes), strict=True)
    )
    evidence, cm = np.pad(evidence.cumsum(axis=1), ((0, 0), (1, 0))), np.pad(cm.cumsum(), (1, 0))
    threshold, samples = related_threshold_cm(panel), panel.genotypes.samples
    called = 1 - np.bitwise_count(panel.genotypes.missing_or_zeros()[::2]).sum(1) / len(
        panel.genotypes.sites
    )

    def pairs_of(people: slice) -> list[tuple[str, str, float, bool]]:
        pairs = []
        for first in range(people.start, people.stop):
            shared = shared_cm(first, ref, alt, panel.population, evidence, cm, opens)
            # Somebody who is mostly missing conflicts with nobody.
            for second in np.flatnonzero((shared > threshold) & (called * called[first] > 0.5)):
                same = shared[second] > cm[-1] / 2 and (
                    _discordance(panel, np.array([first, second])) < _DUPLICATE_DISCORDANCE
                )
                pairs.append((samples[first], samples[second], shared[second], bool(same)))
        return pairs

    found = parallel_map(pairs_of, slices(len(samples), 32), "Finding relatives")
    rows = [pair for pairs in found for pair in pairs]
    return pd.DataFrame(rows, columns=["first", "second", "shared_cm", "duplicate"])


def people_to_drop(relatives: pd.DataFrame) -> list[str]:
    """Whoever has the most relatives left goes, until no pair remains."""
    kin: dict[str, set[str]] = {}
    for first, second in zip(relatives["first"], relatives["second"], strict=True):
        kin.setdefault(first, set()).add(second)
        kin.setdefault(second, set()).add(first)
    dropped = []
    while kin := {person: others for person, others in kin.items() if others}:
        dropped.append(max(kin, key=lambda person: (len(kin[person]), person)))
        for other in kin.pop(dropped[-1]):
            kin[other].remove(dropped[-1])
    return dropped
