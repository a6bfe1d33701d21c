"""Putting a cohort on a model's sites and alleles."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from laibench.core.arrays import Array, BoolArray, IntArray
from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes, pack, take_bits
from laibench.core.sex import with_one_x
from laibench.core.sites import Sites, match_chromosomes
from laibench.formats.genotype_file import NO_ALT
from laibench.panels.cohorts import Cohort
from laibench.panels.sexes import Sexes, read_sexes
from laibench.runtime.progress import log

LEAST_OVERLAP = 0.5
_ABSENT = -1
_COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGT", b"TGCA"), "S1")


def _complement(bases: Array) -> Array:
    return np.asarray(_COMPLEMENT[bases.view(np.uint8)])


def _same_places(model: Sites, cohort: Sites) -> tuple[IntArray, IntArray]:
    number = match_chromosomes(cohort.chromosomes, model.chromosomes)[cohort.chromosome]
    places = model.chromosome * 2**40 + model.position, number * 2**40 + cohort.position
    _, in_model, in_cohort = np.intersect1d(*places, return_indices=True)
    return in_model, in_cohort


def _training_command(method: str, cohort: Cohort) -> str:
    options = [word for path in cohort.paths or [Path("FILE")] for word in ("--sites", str(path))]
    return f"`{shlex.join(['laibench', 'train', method, *options])} ...`"


@dataclass(frozen=True)
class Alignment:
    """For each of the model's `sites`: the cohort's site or -1, and whether REF and ALT swap.

    `chromosomes` numbers the model's chromosomes that the cohort has.
    """

    cohort: Cohort
    sites: Sites
    source: IntArray
    swapped: BoolArray
    chromosomes: list[int]
    counts: dict[str, int]

    @classmethod
    def of(cls, cohort: Cohort, sites: Sites, method: str = "METHOD") -> "Alignment":
        """Refuses a cohort that has under half of the sites on the chromosomes that it shares.

        The refusal gives the command that trains `method` on the cohort's sites.
        """
        ours, theirs = _same_places(sites, cohort.sites)
        ref, alt = cohort.sites.ref[theirs], cohort.sites.alt[theirs]

        def reads_as(first: Array, second: Array) -> BoolArray:
            return np.asarray((ref == first) & ((alt == second) | (alt == NO_ALT.encode())))

        alleles = sites.ref[ours], sites.alt[ours]
        other_strand = _complement(alleles[0]), _complement(alleles[1])
        forward = reads_as(*alleles) | reads_as(*alleles[::-1])
        flipped = ~forward & (reads_as(*other_strand) | reads_as(*other_strand[::-1]))
        swapped = np.where(flipped, reads_as(*other_strand[::-1]), reads_as(*alleles[::-1]))
        # An A/T or C/G site reads the same on both strands, so any flip elsewhere puts it in doubt.
        doubtful = forward & (alleles[0] == other_strand[1]) & flipped.any()
        usable = (forward | flipped) & ~doubtful

        source, swaps = np.full(len(sites), _ABSENT), np.zeros(len(sites), bool)
        source[ours[usable]], swaps[ours[usable]] = theirs[usable], swapped[usable]
        shared = np.flatnonzero(match_chromosomes(sites.chromosomes, cohort.sites.chromosomes) >= 0)
        # Arrays differ most on X, which must not cost a cohort its autosomes.
        on_x = sites.on_x[sites.bounds[shared]]
        if not on_x.all() and on_x.any() and (source[sites.on_x] >= 0).mean() < LEAST_OVERLAP:
            log.warning(
                "%s: X is left out, for having under half of the model's sites there.", cohort.where
            )
            shared, source[sites.on_x] = shared[~on_x], _ABSENT
            usable &= ~sites.on_x[ours]
        wanted = int(np.diff(sites.bounds)[shared].sum()) or len(sites)
        if usable.sum() < LEAST_OVERLAP * wanted:
            raise InputError(
                f"{cohort.where}: it shares only {usable.sum():,} of the model's {wanted:,} sites "
                f"({usable.sum() / wanted:.1%} overlap; {len(ours):,} positions match), and "
                f"{LEAST_OVERLAP:.0%} are needed. Check that both use one genome build and "
                "allele coding. If they do, train on the shared sites with the options that you "
                f"used before: {_training_command(method, cohort)}"
            )
        for number in shared.tolist():
            if (source[sites.span(number)] >= 0).mean() < LEAST_OVERLAP / 5:
                raise InputError(
                    f"{cohort.where}: it shares almost none of the model's sites on chromosome "
                    f"{sites.chromosomes[number]}. Check that file's build, or leave it out."
                )
        counts = {
            "shared": usable.sum(),
            "with REF and ALT swapped": (swapped & usable).sum(),
            "on the other strand": flipped.sum(),
            "absent, and treated as missing": wanted
            - np.isin(sites.chromosome[ours], shared).sum(),
            "dropped for other alleles": (~forward & ~flipped).sum(),
            "dropped as A/T or C/G with the strand in doubt": doubtful.sum(),
            "not in the model": len(cohort.sites) - len(ours),
        }
        counts = {name: int(count) for name, count in counts.items() if count}
        return cls(cohort, sites, source, swaps, shared.tolist(), counts)

    @cached_property
    def sexes(self) -> Sexes | None:
        """Everybody's, if X is among the shared chromosomes."""
        shares_x = self.sites.on_x[self.sites.bounds[self.chromosomes]].any()
        return read_sexes(self.cohort) if shares_x and self.cohort.sites.on_x.any() else None

    @property
    def phased(self) -> BoolArray:
        return self.sexes.phased if self.sexes else self.cohort.phased

    def fetch(self, people: slice | None = None, span: slice | IntArray | None = None) -> Genotypes:
        """People on some of the model's sites, at least one of which they must have."""
        span = slice(0, len(self.sites)) if span is None else span
        source = self.source[span]
        index, column = np.unique(np.where(source < 0, source.max(), source), return_inverse=True)
        found = self.cohort.fetch(people, index)
        alt = take_bits(found.alt_bits, column) ^ pack(self.swapped[None, span])
        missing = None
        if found.missing_bits is not None or (source < 0).any():
            missing = take_bits(found.missing_or_zeros(), column) | pack(source[None] < 0)
            alt &= ~missing
        people = people or slice(None)
        aligned = Genotypes(self.sites.take(span), found.samples, self.phased[people], alt, missing)
        return with_one_x(aligned, self.sexes.male[people]) if self.sexes else aligned
