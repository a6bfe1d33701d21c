"""Switch errors: stretches in which a person's two haplotypes have traded places."""

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray

_DISTANCE_POWER = 0.6
_UNDONE_AT_ONCE = 1 / 3


def heterozygous(alleles: IntArray) -> BoolArray:
    """Shape (people, sites), from alleles of shape (haplotypes, sites)."""
    return np.asarray(alleles[::2] + alleles[1::2] == 1)


def draw_switches(
    alleles: IntArray, cm: FloatArray, rate: float, rng: np.random.Generator
) -> BoolArray:
    """Where haplotypes are swapped after switch errors at `rate` of the heterozygous sites.

    The pattern follows Beagle's errors on simulated arrays: a site's chance grows with the genetic
    distance from the previous heterozygous site, and half of the errors come in pairs that misplace
    a single site. Returns flags of shape (people, sites).
    """
    swapped = np.zeros((len(alleles) // 2, len(cm)), bool)
    for flags, is_heterozygous in zip(swapped, heterozygous(alleles), strict=True):
        sites = np.flatnonzero(is_heterozygous)
        if len(sites) > 1:
            odds = (np.diff(cm[sites]) + 1e-4) ** _DISTANCE_POWER
            count = rng.binomial(len(odds), rate / (1 + _UNDONE_AT_ONCE))
            slips = 1 + rng.choice(len(odds), count, replace=False, p=odds / odds.sum())
            undone = slips[rng.random(count) < _UNDONE_AT_ONCE] + 1
            flags[sites[slips]] = True
            flags[sites[undone[undone < len(sites)]]] ^= True
    return np.logical_xor.accumulate(swapped, axis=1)


def find_switches(true: IntArray, rephased: IntArray) -> BoolArray:
    """Where `rephased` has the haplotypes of `true` swapped, shape (people, sites)."""
    informative = heterozygous(true) & heterozygous(rephased)
    sites = np.arange(true.shape[1], dtype=np.int32)
    latest = np.maximum.accumulate(informative * sites, axis=1)
    latest = np.maximum(latest, informative.argmax(axis=1)[:, None])
    return np.take_along_axis(informative & (true[::2] != rephased[::2]), latest, axis=1)


def apply_switches(values: IntArray, swapped: BoolArray) -> IntArray:
    """`values` of shape (haplotypes, sites) with each person's rows traded where `swapped`."""
    pairs = values.reshape(len(swapped), 2, -1)
    traded = (pairs[:, 0] ^ pairs[:, 1]) * swapped
    return np.asarray(pairs ^ traded[:, None]).reshape(values.shape)
