"""The people whom a chromosome's SVMs call without having seen them, to learn how they err."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from laibench.core.arrays import Arrays, IntArray, UIntArray, ranks_within
from laibench.core.genotypes import Genotypes, haplotypes_of
from laibench.core.panel import Panel
from laibench.core.windows import Windows
from laibench.methods.composition.emissions import masked
from laibench.methods.fold_breeding import BredFromFold, breed_from_fold, thinned
from laibench.methods.folds import FOLDS, panel_folds
from laibench.methods.imputation import called_shares, completed, completed_from
from laibench.runtime.parallel import parallel_map

# Couples, since people are thinned to two shares in turn.
_BRED_COUPLES, _ANCIENT_PEOPLE = 80, 35
# Each held-out fold costs a set of SVMs, which up to this many references is too little to save.
_SMALL_PANEL = 1000
# This many people show a population's errors, and no more than this many are held out in all,
# unless one fold has more.
_ENOUGH_OF_A_POPULATION, _MOST_IN_ALL = 40, 3000


def folds_needed(panel: Panel) -> int:
    """The fewest folds that hold out enough people of the smallest population."""
    if len(panel.population) <= _SMALL_PANEL:
        return FOLDS
    enough = math.ceil(FOLDS * _ENOUGH_OF_A_POPULATION / panel.sizes.min())
    return min(enough, max(FOLDS * _MOST_IN_ALL // len(panel.population), 1), FOLDS)


@dataclass(frozen=True)
class Rehearsal:
    """For each held-out fold: some references, people bred from the fold, and those thinned.

    fold_of: each reference's fold. The first folds are the ones held out.
    tested: the references who are called, in the order of their folds.
    haplotypes: for each held-out fold, those of all three kinds of people, packed and complete.
    """

    panel: Panel
    fold_of: IntArray
    tested: list[IntArray]
    bred: list[BredFromFold]
    haplotypes: list[UIntArray]

    @classmethod
    def of(cls, panel: Panel, complete_bits: UIntArray, folds: int, seed: int) -> Self:
        """From one chromosome of a panel that is sorted by population."""
        fold_of = panel_folds(panel, seed)
        if folds < FOLDS:  # Each chromosome takes other people, and the genome sees them all.
            fold_of = (fold_of + sum(panel.genotypes.sites.chromosomes[0].encode())) % FOLDS
        # Every chromosome must call as many people, though the folds' sizes differ by one.
        wanted = panel.sizes if folds == FOLDS else folds * (panel.sizes // FOLDS)
        by_fold = np.lexsort((fold_of, panel.population))
        chosen = by_fold[ranks_within(panel.sizes) < wanted[panel.population]]
        tested = [chosen[fold_of[chosen] == fold] for fold in range(folds)]
        people, ancient = 2 * (_BRED_COUPLES // folds), _ANCIENT_PEOPLE // folds
        bred = [breed_from_fold(panel, fold_of, n, people, seed, ancient) for n in range(folds)]

        def haplotypes_in(fold: int) -> UIntArray:
            genotypes = bred[fold].genotypes
            # As queries with missing genotypes would be filled in.
            donors = complete_bits[fold_of.repeat(2) != fold]
            filled = completed_from(thinned(genotypes, seed + fold), donors)
            kinds = complete_bits[haplotypes_of(tested[fold])], completed(genotypes).alt_bits
            return np.concatenate([*kinds, filled.alt_bits])

        return cls(panel, fold_of, tested, bred, parallel_map(haplotypes_in, range(folds)))

    def seen(self) -> list[IntArray]:
        """The reference haplotypes that each held-out fold's SVMs are trained on."""
        return [np.flatnonzero(self.fold_of.repeat(2) != fold) for fold in range(len(self.bred))]

    def held_out(self, calls: list[IntArray], windows: Windows) -> Arrays:
        """A model's entries, from each fold's calls of `haplotypes` as (people, windows, 2)."""
        split = [
            np.split(each, np.cumsum([len(references), len(bred.genotypes)]))
            for each, references, bred in zip(calls, self.tested, self.bred, strict=True)
        ]
        of_references, of_bred, of_thinned = map(np.concatenate, zip(*split, strict=True))
        tested = self.panel.take_people(np.concatenate(self.tested))
        truth = tested.population[:, None, None].astype(np.int16)
        bred = Genotypes.join_people([each.genotypes for each in self.bred])
        return {
            "reference_calls": masked(of_references, called_shares(tested.genotypes, windows)),
            "reference_truth": np.zeros_like(of_references) + truth,
            "rehearsal_calls": masked(of_bred, called_shares(bred, windows)),
            "thinned_calls": of_thinned,
            "rehearsal_truth": np.concatenate([each.truth(windows) for each in self.bred]),
            "generations": np.concatenate([each.generations for each in self.bred])[:, None],
        }
