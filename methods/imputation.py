"""Filling in missing alleles from the nearest reference haplotype, whatever its population."""

from dataclasses import replace

import numpy as np

from laibench.core.arrays import FloatArray, UIntArray
from laibench.core.gaps import LEAST_CALLED
from laibench.core.genotypes import Genotypes, as_words, pack
from laibench.core.sex import doubled_x
from laibench.core.windows import Windows
from laibench.methods.simd import bits_set
from laibench.runtime.jit import kernel

# Ties are common where few sites are called. A distance's lowest bits break them by a scrambled
# donor number, or the first population in the list would fill every gap.
_TIE_BITS, _SCRAMBLE = 16, 0x9E3779B1
# A larger cohort is filled in from a part of itself, or the cost would grow as its square.
_MOST_OWN_DONORS = 8000


@kernel
def copy_from_nearest(
    words: UIntArray, missing: UIntArray, donors: UIntArray, own_step: int
) -> UIntArray:
    """`words` (haplotypes, words of 32 sites) with the missing bits copied from `donors`.

    `donors` has shape (words, haplotypes). Each word copies from the donor with the fewest
    mismatches at called sites, counting the word itself thrice and its two neighbours once. Unless
    `own_step` is 0, every so many of the haplotypes are the donors, and none copies from itself.
    """
    filled = words.copy()
    distance = np.empty(donors.shape[1], np.int32)
    for haplotype in range(len(words)):
        for word in range(len(donors)):
            if missing[haplotype, word] == 0:
                continue
            for donor in range(len(distance)):
                distance[donor] = np.uint32((donor + word) * _SCRAMBLE) >> (32 - _TIE_BITS)
            for near in range(max(word - 1, 0), min(word + 2, len(donors))):
                own, called = words[haplotype, near], ~missing[haplotype, near]
                weight, others = (3 if near == word else 1) << _TIE_BITS, donors[near]
                for donor in range(len(others)):
                    distance[donor] += weight * bits_set(np.uint32((own ^ others[donor]) & called))
            if own_step and haplotype % own_step == 0:
                distance[haplotype // own_step] = 2**30
            filled[haplotype, word] |= donors[word, distance.argmin()] & missing[haplotype, word]
    return filled


def _filled(genotypes: Genotypes, donor_bits: UIntArray, own_step: int) -> Genotypes:
    words = copy_from_nearest(
        as_words(genotypes.alt_bits, np.uint32),
        as_words(genotypes.missing_or_zeros(), np.uint32),
        np.ascontiguousarray(as_words(donor_bits, np.uint32).T),
        own_step,
    )
    bits = words.view(np.uint8)[:, : genotypes.alt_bits.shape[1]]
    return replace(genotypes, alt_bits=bits, missing_bits=None)


def completed_from(query: Genotypes, reference_bits: UIntArray) -> Genotypes:
    """One chromosome of `query` with nothing missing."""
    return query if query.missing_bits is None else _filled(query, reference_bits, 0)


def completed(cohort: Genotypes) -> Genotypes:
    """One chromosome of a cohort, filled in from itself. A donor's gap gives the major allele."""
    cohort = doubled_x(cohort)  # A man's second X is absent, not missing.
    if cohort.missing_bits is None:
        return cohort
    majors = []
    for span in cohort.site_blocks():
        alleles = cohort.alleles(span)
        majors.append((alleles == 1).sum(axis=0) > (alleles == 0).sum(axis=0))
    major_bits = pack(np.concatenate(majors)[None])
    step = -(-len(cohort.alt_bits) // _MOST_OWN_DONORS)
    return _filled(cohort, cohort.alt_bits[::step] | cohort.missing_bits[::step] & major_bits, step)


def called_shares(query: Genotypes, windows: Windows, least: float = LEAST_CALLED) -> FloatArray:
    """The share of alleles that are called, shape (people, windows, 2); 0 where under `least`."""
    shares = np.ones((2 * len(query), len(windows)), np.float32)
    if query.missing_bits is not None:
        for window, span in enumerate(windows.spans):
            shares[:, window] = (query.alleles(span) >= 0).mean(axis=1)
    return (shares * (shares >= least)).reshape(len(query), 2, -1).transpose(0, 2, 1)
