"""Consecutive records of a VCF or BCF, and which of them are usable."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from laibench.core.arrays import IntArray
from laibench.core.errors import InputError
from laibench.core.sites import SEX_CODES, chromosome_key
from laibench.formats.genotype_file import NO_ALT, SkipRule, Snps, Tally, reason_to_drop

# As htslib writes the second allele of a haploid call.
ABSENT = -2


class RecordKind(NamedTuple):
    """What many records have in common, so that it is judged once."""

    contig: str
    ref: str
    alts: tuple[str, ...]
    passes_filters: bool
    has_phase_sets: bool


@dataclass(frozen=True)
class RecordBatch:
    """Records are on the first axis of each array but `calls`.

    kind: an index into `kinds`.
    ploidy: the most alleles in any call, or 0 without genotypes.
    calls: as `Snps.of` takes them.
    phase_sets: a number for each person's PS, where the kind has them.
    """

    kinds: list[RecordKind]
    kind: IntArray
    position: IntArray
    ploidy: IntArray
    calls: IntArray
    phase_sets: IntArray


def _phase_set_range(batch: RecordBatch, rows: IntArray) -> IntArray:
    """Each person's least and greatest PS among their phased heterozygous calls."""
    first, second, is_phased = batch.calls[:, rows]
    counted, limits = (first + second == 1) & (is_phased > 0), np.iinfo(np.int64)
    sets = batch.phase_sets[rows]
    least = sets.min(axis=0, where=counted, initial=limits.max)
    return np.array([least, sets.max(axis=0, where=counted, initial=limits.min)])


def usable_snps(
    path: Path, batch: RecordBatch, reason_to_skip: SkipRule
) -> tuple[list[Snps], Tally]:
    """The batch's SNPs on each of its contigs, and what else it held."""
    kinds, kind, tally, found = batch.kinds, batch.kind, Tally(), []
    names, contig = np.unique([each.contig for each in kinds], return_inverse=True)
    skipped = [reason_to_skip(name) for name in names.tolist()]
    reasons = [
        skipped[number] or reason_to_drop(each.ref.upper(), [*each.alts], each.passes_filters) or ""
        for number, each in zip(contig, kinds, strict=True)
    ]
    reason = np.array(reasons, object)[kind]
    usable = np.array([not why for why in reasons])[kind]
    for odd, why in ((batch.ploidy == 0, "without genotypes"), (batch.ploidy > 2, "polyploid")):
        reason[usable & odd] = why
        usable &= ~odd
    tally.dropped.update(reason[~usable])
    ref = np.array([each.ref.upper().encode() for each in kinds], "S1")
    alt = np.array([(*each.alts, NO_ALT)[0].upper().encode() for each in kinds], "S1")
    with_sets = usable & np.array([each.has_phase_sets for each in kinds])[kind]
    contig = contig[kind]
    for first in np.sort(np.unique(contig, return_index=True)[1]):
        name, here = kinds[kind[first]].contig, contig == contig[first]
        tally.contigs[name] = int(batch.position[here].min()), int(batch.position[here].max())
        if skipped[contig[first]] and chromosome_key(name) in SEX_CODES:
            alleles = batch.calls[:2, here & (batch.ploidy > 0)]
            tally.haploid_on_sex_codes |= bool(((alleles[0] >= 0) & (alleles[1] == ABSENT)).any())
        if len(rows := np.flatnonzero(here & with_sets)):
            tally.phase_sets[name] = _phase_set_range(batch, rows)
        if len(rows := np.flatnonzero(here & usable)):
            calls = batch.calls if len(rows) == len(kind) else batch.calls.take(rows, axis=1)
            if calls[:2].max() > 1:
                raise InputError(
                    f"{path}: a genotype names an allele that its record does not list."
                )
            found.append(
                Snps.of(name, batch.position[rows], ref[kind[rows]], alt[kind[rows]], calls)
            )
    return found, tally
