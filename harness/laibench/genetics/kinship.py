"""Relatives, from long stretches in which two people share a haplotype.

Two people who share a haplotype are never opposite homozygotes, so the test needs no phase and
takes a word of 64 sites at a step.
"""

from typing import NamedTuple

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, UIntArray, slices
from laibench.core.fst import allele_counts
from laibench.core.genotypes import Genotypes, as_words
from laibench.core.panel import Panel
from laibench.core.sex import doubled_x
from laibench.genetics.markers import choose_markers
from laibench.runtime.jit import kernel
from laibench.runtime.parallel import parallel_map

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
# Parents share all of the genome, grandparents and half siblings half, and cousins a quarter.
_CLOSE_KIN_SHARE, _PARENT_SHARE = 0.35, 0.85
# Duplicates differ at less than this share of the sites where either is heterozygous.
_DUPLICATE_DISCORDANCE = 0.1
_FEWEST_HETEROZYGOUS = 100
# How many of a person's likeliest relatives are examined in full.
_CANDIDATES = 8
_PEOPLE_AT_ONCE = 32


class _Flags(NamedTuple):
    """A bit a site, in words of shape (people, words). Each chromosome starts a new word.

    A man's X counts as homozygous. `lone_alt` marks its ALT alleles.
    """

    homozygous_ref: UIntArray
    homozygous_alt: UIntArray
    missing: UIntArray
    lone_alt: UIntArray

    @classmethod
    def of(cls, genotypes: Genotypes) -> "_Flags":
        parts = []
        for number in range(len(genotypes.sites.chromosomes)):
            given = genotypes.chromosome(number)
            here = doubled_x(given)
            alt, missing, copied = (
                as_words(bits, np.uint64)
                for bits in (here.alt_bits, here.missing_or_zeros(), here.alt_bits ^ given.alt_bits)
            )
            ref = ~(alt | missing)
            homozygous = ref[::2] & ref[1::2], alt[::2] & alt[1::2]
            parts.append([*homozygous, missing[::2] | missing[1::2], copied[1::2]])
        return cls(*(np.hstack(words) for words in zip(*parts, strict=True)))

    @property
    def called(self) -> FloatArray:
        """The share of each word's genotypes that are there."""
        return np.asarray(1 - np.bitwise_count(self.missing) / np.float32(_WORD))


class _Words(NamedTuple):
    """What each word of the genome is worth.

    evidence: the opposite homozygotes expected between strangers, shape (populations + 1, words).
        The last row is the mean, for people of unknown population.
    cm: its length. Kin share X as their sexes allow, so beside autosomes it has none.
    opens: whether it starts a chromosome.
    """

    evidence: FloatArray
    cm: FloatArray
    opens: BoolArray

    @classmethod
    def of(cls, panel: Panel) -> "_Words":
        sites = panel.genotypes.sites
        alt, called = allele_counts(panel)
        frequency = alt / np.maximum(called, 1)
        first, stop = sites.bounds[:-1], sites.bounds[1:]
        starts = np.concatenate([np.arange(*ends, _WORD) for ends in zip(first, stop, strict=True)])
        ends = np.minimum(starts + _WORD, stop[sites.chromosome[starts]] - 1)
        evidence = np.add.reduceat(2 * (frequency * (1 - frequency)) ** 2, starts, axis=1)
        return cls(
            np.vstack([evidence, evidence[panel.sizes > 0].mean(axis=0)]),
            (sites.cm[ends] - sites.cm[starts]).clip(0, _LONGEST_WORD_CM)
            * sites.autosomes_or_all()[starts],
            np.isin(starts, first),
        )


@kernel
def _shared_cm(
    own: tuple[UIntArray, UIntArray, FloatArray, FloatArray],
    others: IntArray,
    flags: _Flags,
    called: FloatArray,
    population: IntArray,
    words: _Words,
) -> FloatArray:
    """The cM that one person shares with each of `others`, who are rows of `flags`.

    `own` is that person's homozygous REF and ALT flags, called shares and evidence, by word.
    """
    ref, alt, own_called, own_evidence = own
    count = len(ref)
    before = np.zeros(count + 1)
    for word in range(count):  # Assigning an array to a slice takes seconds to compile.
        before[word + 1] = before[word] + words.cm[word]
    shared = np.zeros(len(others))
    for number, other in enumerate(others):
        other_ref, other_alt = flags.homozygous_ref[other], flags.homozygous_alt[other]
        start = last_conflict = 0
        for word in range(count + 1):
            conflicts = np.uint64(0)
            if word < count:
                conflicts = (ref[word] & other_alt[word]) | (alt[word] & other_ref[word])
                lone = conflicts & (conflicts - np.uint64(1)) == 0
                forgiven = conflicts == 0 or word - last_conflict > _CLEAN_WORDS
                if not words.opens[word] and lone and forgiven:
                    last_conflict = word if conflicts else last_conflict
                    continue
            if before[word] - before[start] >= _SHORTEST_SEGMENT_CM:
                # Missing genotypes conflict with nobody, so only those that both have count.
                length = ours = theirs = 0.0
                for inside in range(start, word):
                    both = own_called[inside] * called[other, inside]
                    length += words.cm[inside] * (both > 0)
                    ours += both * own_evidence[inside]
                    theirs += both * words.evidence[population[other], inside]
                shared[number] += length * (min(ours, theirs) >= _LEAST_EVIDENCE)
            start, last_conflict = word + (conflicts != 0), word
    return shared


def related_threshold_cm(panel: Panel) -> float:
    """100 cM, scaled down when only part of a human-sized genome is given."""
    sites = panel.genotypes.sites
    share = sites.lengths_cm @ sites.autosomes_or_all()[sites.bounds[:-1]] / _HUMAN_GENOME_CM
    return float(np.clip(_RELATED_CM * share, _LEAST_RELATED_CM, _RELATED_CM))


class Kin(NamedTuple):
    """Two people by number, the cM that they share, and how close they are."""

    first: int
    second: int
    shared_cm: float
    duplicate: bool = False
    parent_and_child: bool = False


def related_pairs(panel: Panel, across_populations: bool) -> list[Kin]:
    """Every pair of the panel that shares more than `related_threshold_cm`."""
    flags, words, population = _Flags.of(panel.genotypes), _Words.of(panel), panel.population
    threshold, called = related_threshold_cm(panel), flags.called

    def pairs_of(people: slice) -> list[Kin]:
        pairs = []
        for first in range(people.start, people.stop):
            wanted = (population == population[first]) | across_populations
            others = first + 1 + np.flatnonzero(wanted[first + 1 :])
            homozygous = flags.homozygous_ref[first], flags.homozygous_alt[first]
            own = *homozygous, called[first], words.evidence[population[first]]
            shared = _shared_cm(own, others, flags, called, population, words)
            pairs += [Kin(first, others[n], shared[n]) for n in np.flatnonzero(shared > threshold)]
        return pairs

    label = "Finding relatives" if across_populations else None
    found = parallel_map(pairs_of, slices(len(population), _PEOPLE_AT_ONCE), label)
    return [pair for pairs in found for pair in pairs]


@kernel
def _clean_runs(
    ref: UIntArray, alt: UIntArray, others_ref: UIntArray, others_alt: UIntArray
) -> IntArray:
    """A score of shape (people, others) that grows as the square of each run without a conflict.

    The others' flags have shape (words, others), so that the inner loop vectorises.
    """
    scores = np.zeros((len(ref), others_ref.shape[1]), np.int64)
    runs = np.zeros(scores.shape, np.int64)
    for word in range(len(others_ref)):
        their_ref, their_alt = others_ref[word], others_alt[word]
        for person in range(len(ref)):
            own_ref, own_alt = ref[person, word], alt[person, word]
            run, score = runs[person], scores[person]
            for other in range(len(run)):
                clean = (own_ref & their_alt[other]) | (own_alt & their_ref[other]) == 0
                run[other] = run[other] + 1 if clean else 0
                score[other] += run[other]
    return scores


class KinSearch:
    """Finds duplicates and close kin of new people among known ones, by genotype.

    Parameters
    ----------
    panel
        Known people, who also give the allele frequencies.
    others
        Further known people on the same sites, numbered after the panel's.
    """

    def __init__(self, panel: Panel, others: Genotypes | None = None) -> None:
        known = Genotypes.join_people([panel.genotypes, others]) if others else panel.genotypes
        self.samples = known.samples
        self._number = {sample: number for number, sample in enumerate(known.samples)}
        self._flags, self._words = _Flags.of(known), _Words.of(panel)
        self._called = self._flags.called
        self._population = np.full(len(known), len(panel.populations))
        self._population[: len(panel.population)] = panel.population
        # A mostly missing word counts as a conflict, or its owner would be everybody's candidate.
        blank = np.where(self._called < 0.5, ~np.uint64(0), np.uint64(0))
        self._by_word = [np.ascontiguousarray((words | blank).T) for words in self._flags[:2]]

    def _discordance(self, own: _Flags, others: IntArray) -> tuple[UIntArray, UIntArray]:
        """The sites where the genotypes differ, and those where either is heterozygous.

        On men's X, ALT alleles stand in for those.
        """
        ref, alt, missing, lone_alt = (words[others] for words in self._flags)
        both = ~(missing | own.missing)
        differ = (ref ^ own.homozygous_ref) | (alt ^ own.homozygous_alt)
        homozygous = (ref | alt) & (own.homozygous_ref | own.homozygous_alt)
        return (
            np.bitwise_count(differ & both).sum(axis=1),
            np.bitwise_count((~homozygous | lone_alt | own.lone_alt) & both).sum(axis=1),
        )

    def close_kin(self, people: Genotypes, fewest_sites: int = _FEWEST_HETEROZYGOUS) -> list[Kin]:
        """Pairs of a new person and a known one who are the same, or of the first two degrees.

        A duplicate needs `fewest_sites` heterozygous sites to tell, or else the same name.
        """
        flags, words = _Flags.of(people), self._words
        called, count = flags.called, min(_CANDIDATES, len(self.samples))

        def kin_of(batch: slice) -> list[Kin]:
            scores = _clean_runs(flags[0][batch], flags[1][batch], *self._by_word)
            pairs = []
            for person, score in enumerate(scores, batch.start):
                namesake = self._number.get(people.samples[person], -1)
                if namesake >= 0:
                    score[namesake] = score.max() + 1
                others = np.sort(np.argpartition(-score, count - 1)[:count])
                own = _Flags(*(values[person] for values in flags))
                different, heterozygous = self._discordance(own, others)
                duplicate = different <= _DUPLICATE_DISCORDANCE * heterozygous
                duplicate &= (heterozygous >= fewest_sites) | (others == namesake)
                row = own.homozygous_ref, own.homozygous_alt, called[person], words.evidence[-1]
                shared = _shared_cm(row, others, self._flags, self._called, self._population, words)
                searched = words.cm @ (called[person] > 0)
                least = max(_CLOSE_KIN_SHARE * searched, _LEAST_RELATED_CM)
                parental = shared > _PARENT_SHARE * searched
                pairs += [
                    Kin(
                        person,
                        int(others[n]),
                        float(shared[n]),
                        bool(duplicate[n]),
                        bool(parental[n]),
                    )
                    for n in np.flatnonzero(duplicate | (shared > least))
                ]
            return pairs

        found = parallel_map(kin_of, slices(len(people), _PEOPLE_AT_ONCE))
        return [pair for pairs in found for pair in pairs]


def duplicate_pairs(panel: Panel) -> list[Kin]:
    """The pairs of the panel that are one person, however sparse the sites."""
    panel = panel.take_sites(choose_markers(panel))
    pairs = KinSearch(panel).close_kin(panel.genotypes)
    return [pair for pair in pairs if pair.duplicate and pair.first < pair.second]
