"""Admixed people in a panel, told apart from those who are merely distant or drifted.

Lying between two populations proves nothing: Yoruba lie between Biaka and Europeans, because the
Biaka have drifted. So a population is its own standard of being unadmixed, unless the statistic f3
(Patterson et al. 2012), which drift can only raise, shows that it is a mixture.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, slices

ADMIXED_SHARE = 0.1
# Fst from a source: for a single person, between a mixture's two, and from the end of a cline.
_SOURCE_FST, _MIXTURE_FST, _CLINE_FST = 0.03, 0.05, 0.06
_FEWEST_PEOPLE, _FEWEST_IN_CLINE = 3, 8
_DEVIATIONS_OF_PERSON, _DEVIATIONS_OF_F3 = 4, 3
# Linkage between neighbouring blocks leaves their estimate of the noise this much too low.
_LINKAGE = 1.2
# By f2, a way round through a mixture is shorter than the direct one.
_ON_THE_WAY = 0.95
_BLOCK_CM, _FEWEST_BLOCKS, _MOST_BLOCKS = 2, 20, 200


class Admixture(NamedTuple):
    """By person: the foreign share, the population that it resembles, and if it is admixture."""

    share: FloatArray
    source: IntArray
    admixed: BoolArray


def robust_spread(values: FloatArray) -> FloatArray:
    """The standard deviation down the first axis, from the median absolute deviation."""
    return np.asarray(1.4826 * np.median(np.abs(values - np.median(values, axis=0)), axis=0))


def _f3_and_position(
    mixture: FloatArray, first: FloatArray, second: FloatArray
) -> tuple[float, float]:
    """For three groups' allele frequencies (people, sites), f3 over f2 of the last two, and how
    far the first lies along the way between them."""
    groups = mixture, first, second
    means = np.array([group.mean(axis=0, dtype=float) for group in groups])
    products = means @ means.T
    for number, group in enumerate(groups):
        products[number, number] -= group.var(axis=0, ddof=1).sum() / len(group)
    (mm, mf, ms), (_, ff, fs), (_, _, ss) = products
    f2 = ff + ss - 2 * fs
    return (mm - mf - ms + fs) / f2, (ms - mf - fs + ff) / f2


@dataclass(frozen=True)
class _Comparison:
    """People against the populations' mean allele frequencies, in blocks of the genome."""

    frequencies: FloatArray
    population: IntArray
    unrelated: BoolArray
    fst: FloatArray
    blocks: list[slice]

    def members(self, number: int) -> IntArray:
        return np.flatnonzero((self.population == number) & self.unrelated)

    @cached_property
    def sizes(self) -> IntArray:
        return np.bincount(self.population[self.unrelated], minlength=len(self.fst))

    @cached_property
    def means(self) -> FloatArray:
        sums = [self.frequencies[self.members(n)].sum(axis=0) for n in range(len(self.fst))]
        return np.asarray(np.array(sums) / self.sizes.clip(1)[:, None], np.float32)

    def products(self, people: IntArray) -> FloatArray:
        """Each person times each mean without them, shape (blocks, people, populations)."""
        rows, own = self.frequencies[people], self.population[people]
        products = np.array([rows[:, b] @ self.means[:, b].T for b in self.blocks], float)
        squares = np.array([np.square(rows[:, b]).sum(axis=1) for b in self.blocks])
        size, counted = self.sizes[own], self.unrelated[people]
        at_own = slice(None), np.arange(len(people)), own
        products[at_own] = (size * products[at_own] - counted * squares) / (size - counted).clip(1)
        return products

    @cached_property
    def between(self) -> FloatArray:
        """Products of the means, free of sampling noise: (blocks, populations, populations)."""
        sums = [self.products(self.members(n)).sum(axis=1) for n in range(len(self.fst))]
        return np.asarray(np.stack(sums, axis=1) / self.sizes.clip(1)[:, None])

    @cached_property
    def f2(self) -> FloatArray:
        total = self.between.sum(axis=0)
        return np.asarray(
            np.maximum(total.diagonal()[:, None] + total.diagonal() - 2 * total, 1e-9)
        )

    def positions(self, products: FloatArray, start: int, end: int) -> FloatArray:
        """Each block's part of where people lie, from 0 at `start` to 1 at `end`."""
        origin = self.between[:, start, end] - self.between[:, start, start]
        along = products[..., end] - products[..., start] - origin[:, None]
        return np.asarray(along / self.f2[start, end])

    def sources_of_mixture(self, number: int) -> tuple[int, int] | None:
        """The major and minor source, if a population as a whole is a mixture of two others."""
        between, usable = self.between, self.sizes >= _FEWEST_PEOPLE
        usable[number] = False
        own = between[:, number]
        f3 = own[:, number, None, None] - own[:, :, None] - own[:, None, :] + between
        total, error = f3.sum(axis=0), f3.std(axis=0) * np.sqrt(len(f3))
        is_negative = total < -_DEVIATIONS_OF_F3 * error
        candidates = is_negative & (self.fst > _MIXTURE_FST) & usable & usable[:, None]
        # A minor share a gives -a(1 - a), or more after drift of the mixture's own. Noise must not
        # cost a whole population, so this errs high.
        scaled = np.where(candidates, (total + 1.5 * error) / self.f2, 0)
        pair = np.unravel_index(scaled.argmin(), scaled.shape)
        major, minor = sorted(map(int, pair), key=lambda source: self.f2[number, source])
        position = 0.5 + (self.f2[number, major] - self.f2[number, minor]) / self.f2[pair] / 2
        # A population far along the way is forgiven some drift.
        bound = 0.06 if position > 0.18 else ADMIXED_SHARE * (1 - ADMIXED_SHARE)
        return (major, minor) if scaled[pair] < -bound else None

    def foreign_to(self, number: int) -> list[int]:
        """The distant populations, less those on the way to another, who would inflate a share."""
        distant = np.flatnonzero((self.fst[number] > _SOURCE_FST) & (self.sizes >= _FEWEST_PEOPLE))
        direct = self.f2[number, distant]
        detour = direct[:, None] + self.f2[np.ix_(distant, distant)]
        return list(distant[~(detour < _ON_THE_WAY * direct).any(axis=1)])

    def end_of_cline(
        self, number: int, source: int, positions: FloatArray, noise: float
    ) -> float | None:
        """Where an unadmixed member would lie, if members vary in their share of `source`."""
        spread = min(float(robust_spread(positions)), positions.std(ddof=1))
        by_chance = noise * (1.2 + 2 / np.sqrt(len(positions)))
        if len(positions) < _FEWEST_IN_CLINE or spread < max(by_chance, ADMIXED_SHARE / 2):
            return None
        # In recently admixed populations, the median share is about 1.5 deviations from nothing.
        end = max(np.median(positions) - 1.5 * np.sqrt(spread**2 - noise**2), positions.min())
        if self.fst[number, source] * (1 - end) ** 2 < _CLINE_FST:
            return None
        # Two peoples under one label vary too, but neither is a mixture of the other and `source`.
        low, _, high = np.array_split(self.members(number)[positions.argsort()], 3)
        groups = (self.frequencies[people] for people in (high, low, self.members(source)))
        f3, share = _f3_and_position(*groups)
        return float(end) if f3 < -share * (1 - share) / 2 else None

    def estimates(self, number: int, people: IntArray) -> list[Admixture]:
        """One for each possible source of foreign ancestry in a population's `people`."""
        products, counted, found = self.products(people), self.unrelated[people], []

        def add(source: int, share: FloatArray, is_sure: BoolArray | bool = True) -> None:
            admixed = (share > ADMIXED_SHARE) & is_sure
            found.append(Admixture(share.clip(0, 1), np.full(len(share), source), admixed))

        if sources := self.sources_of_mixture(number):
            add(sources[1], self.positions(products, *sources).sum(axis=0))
        for source in self.foreign_to(number):
            by_block = self.positions(products, number, source)
            noise = _LINKAGE * np.sqrt(by_block[:, counted].var(axis=1, ddof=1).sum())
            positions = by_block.sum(axis=0)
            if (end := self.end_of_cline(number, source, positions[counted], noise)) is not None:
                add(source, (positions - end) / (1 - end))
                continue
            middle, spread = np.median(positions[counted]), robust_spread(positions[counted])
            is_sure = positions - middle > _DEVIATIONS_OF_PERSON * max(noise, spread)
            add(source, (positions - middle) / (1 - middle), is_sure)
        return found


def find_admixture(
    frequencies: FloatArray,
    population: IntArray,
    unrelated: BoolArray,
    fst: FloatArray,
    centimorgans: float,
) -> Admixture:
    """Estimate each person's ancestry from a distant population.

    Parameters
    ----------
    frequencies
        Each person's share of ALT alleles less the panel's, shape (people, sites), in map order.
    population
        Each person's population number.
    unrelated
        Who may stand for their population, shape (people,).
    fst
        Between the populations.
    centimorgans
        The length that the sites cover.

    Returns
    -------
    For each person the largest share that is admixture, or failing that the largest. It is 0, with
    a source of -1, where there is no distant population or their own is too small to judge.
    """
    sites = frequencies.shape[1]
    count = int(np.clip(centimorgans / _BLOCK_CM, _FEWEST_BLOCKS, _MOST_BLOCKS))
    blocks = slices(sites, -(-sites // count))
    comparison = _Comparison(frequencies, population, unrelated, fst, blocks)
    found = Admixture(
        np.zeros(len(population)), np.full(len(population), -1), np.zeros(len(population), bool)
    )
    for number in np.flatnonzero(comparison.sizes >= _FEWEST_PEOPLE).tolist():
        people = np.flatnonzero(population == number)
        if estimates := comparison.estimates(number, people):
            share, source, admixed = map(np.array, zip(*estimates, strict=True))
            chosen = (share + admixed).argmax(axis=0), np.arange(len(people))
            for column, values in zip(found, (share, source, admixed), strict=True):
                column[people] = values[chosen]
    return found
