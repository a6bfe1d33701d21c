"""What makes a VCF's record unusable, or its people's phase."""

from typing import Any

import numpy as np

from laibench.core.arrays import Array, IntArray

CODED_ALLELES = "with alleles coded as numbers"
_BASES = frozenset("ACGT")


class PhaseSets:
    """Finds the people whose heterozygous calls on a chromosome lie in several phase sets."""

    def __init__(self, people: int) -> None:
        self.several = np.zeros(people, bool)
        self._first: dict[str, tuple[Array, Array]] = {}

    def add(self, chromosome: str, genotype: IntArray, sets: Array) -> None:
        """Note one record: `genotypes_of` it, and each person's PS."""
        if chromosome not in self._first:
            self._first[chromosome] = np.zeros(len(sets), bool), np.empty(len(sets), object)
        seen, first = self._first[chromosome]
        phased = np.flatnonzero((genotype[:, 0] + genotype[:, 1] == 1) & (genotype[:, 2] > 0))
        new = phased[~seen[phased]]
        seen[new], first[new] = True, sets[new]
        self.several[phased] |= first[phased] != sets[phased]


def reason_to_drop(variant: Any, ref: str, alts: list[str]) -> str | None:
    """Why a record is not a usable biallelic SNP, if it is not."""
    if variant.FILTER:
        return "failing FILTER"
    if len(alts) > 1:
        return "multi-allelic"
    if ref not in _BASES or (alts and alts[0].upper() not in _BASES):
        return CODED_ALLELES if ref.isdecimal() else "not a SNP"
    return None


def has_haploid_calls(genotype: IntArray | None) -> bool:
    """cyvcf2 pads a haploid call with -2 where others are diploid."""
    if genotype is None:
        return False
    return bool(((genotype[:, 0] >= 0) & ((genotype.shape[1] == 2) | (genotype[:, 1] == -2))).any())
