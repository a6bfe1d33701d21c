"""Reading genotypes from PLINK's .bed and .pgen, with Pgenlib."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from laibench.core.arrays import BoolArray, IntArray, slices
from laibench.core.deferred import pd
from laibench.core.errors import InputError
from laibench.core.genotypes import MISSING
from laibench.core.sites import chromosome_key
from laibench.formats.genotype_file import (
    NO_ALT,
    SkipRule,
    Snps,
    Tally,
    reason_to_drop,
    sites_in_a_block,
)
from laibench.formats.plink_tables import Variants, companions, read_people, read_variants

_NO_ALLELE = ("0", NO_ALT)
_MAGIC = b"\x6c\x1b"
_BED_START = _MAGIC + b"\x01"
_FEWEST_TO_JUDGE, _ENOUGH_TO_JUDGE = 256, 1024


def _is_placed(variants: Variants) -> BoolArray:
    """PLINK gives an unknown chromosome or position as 0."""
    known = np.array([chromosome_key(name) != "0" for name in variants.contigs])
    return np.asarray(known[variants.contig] & (variants.position > 0))


def _by_contig(variants: Variants) -> Iterator[tuple[str, IntArray]]:
    """The numbers of each contig's placed records."""
    placed = np.flatnonzero(_is_placed(variants))
    groups: dict[Any, Any] = pd.Series(placed).groupby(variants.contig[placed]).indices
    return ((variants.contigs[number], placed[rows]) for number, rows in groups.items())


def positions_of(variants: Variants) -> dict[str, IntArray]:
    return {name: variants.position[rows] for name, rows in _by_contig(variants)}


def _as_snp(ref: str, alt: str, passes_filters: bool) -> tuple[str, str, bool, str]:
    """REF and ALT, whether they changed places, and why the record is dropped, if it is.

    PLINK writes 0 for an allele that nobody has, in either column.
    """
    swapped = ref in _NO_ALLELE
    ref, alt = (alt, ref) if swapped else (ref, alt)
    alts = [] if alt in _NO_ALLELE else alt.split(",")
    reason = "without genotypes" if ref in _NO_ALLELE else reason_to_drop(ref, alts, passes_filters)
    return ref, alt if alts else NO_ALT, swapped, reason or ""


def _read_calls(reader: Any, records: IntArray, swapped: BoolArray) -> IntArray:
    people, records = reader.get_raw_sample_ct(), records.astype(np.uint32)
    planes = np.zeros((3, len(records), people), np.int8)
    if reader.hardcall_phase_present():
        alleles = np.empty((len(records), 2 * people), np.int32)
        reader.read_alleles_and_phasepresent_list(records, alleles, planes[2].view(np.uint8))
        planes[0], planes[1] = alleles[:, ::2], alleles[:, 1::2]
    else:
        reader.read_list(records, planes[1])
        planes[0] = planes[1] >> 1
        planes[1] -= planes[0]
    planes[:2, swapped] ^= 1
    np.maximum(planes, np.int8(MISSING), out=planes)
    return planes


@dataclass
class PlinkFile:
    """A `GenotypeFile`. A male's X comes as a homozygote, and a .bed has no phase."""

    path: Path

    def _start(self) -> bytes:
        try:
            with self.path.open("rb") as stream:
                return stream.read(len(_BED_START))
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}. Check the path.") from None

    @cached_property
    def _companions(self) -> list[Path]:
        if not self._start().startswith(_MAGIC):
            raise InputError(
                f"{self.path}: this is not PLINK's binary {self.path.suffix} format. Make one with "
                "`plink2 --make-pgen`, or give a VCF."
            )
        for path in (found := companions(self.path)):
            if not path.exists():
                raise InputError(
                    f"{self.path}: it needs {path.name} beside it. Copy or link it there."
                )
        return found

    @cached_property
    def _variants(self) -> Variants:
        return read_variants(self._companions[0])

    @cached_property
    def _people(self) -> tuple[tuple[str, ...], IntArray]:
        return read_people(self._companions[1])

    @property
    def samples(self) -> tuple[str, ...]:
        return self._people[0]

    @property
    def sexes(self) -> IntArray:
        return self._people[1]

    def contig_lengths(self) -> dict[str, int]:
        return dict.fromkeys(self._variants.contigs, 0)

    def positions(self) -> dict[str, IntArray]:
        self._open().close()
        return positions_of(self._variants)

    def _mismatch(self) -> InputError:
        variants, people = (path.name for path in self._companions)
        return InputError(
            f"{self.path}: it does not hold the {len(self._variants.position):,} variants of "
            f"{variants} for the {len(self.samples):,} people of {people}. One of the three files "
            "is truncated or damaged, or comes from another set. Copy them again."
        )

    def _check_last_people(self) -> None:
        """A .bed packs four people a byte, so its size can hide a slip of up to three.

        A person's two bits in the last byte are not always zero, and the padding never varies.
        """
        count, people = len(self._variants.position), len(self.samples)
        rows = np.memmap(self.path, np.uint8, "r", len(_BED_START), (count, -(-people // 4)))
        last = rows[:: -(-count // _ENOUGH_TO_JUDGE), -1] >> 2 * ((people - 1) % 4)
        if np.ptp(last >> 2) or (count >= _FEWEST_TO_JUDGE and not (last & 3).any()):
            raise self._mismatch()

    def _open(self) -> Any:
        import pgenlib

        variants = self._variants
        counts = np.array([2 + allele.count(",") for allele in variants.alleles])[variants.alt]
        offsets = np.append(0, counts.cumsum()).astype(np.uintp) if counts.max() > 2 else None
        try:
            reader = pgenlib.PgenReader(
                os.fsencode(self.path), len(self.samples), len(counts), allele_idx_offsets=offsets
            )
        except RuntimeError:
            raise self._mismatch() from None
        if self._start() == _BED_START:
            self._check_last_people()
        return reader

    def snps(self, reason_to_skip: SkipRule, tally: Tally) -> Iterator[Snps]:
        variants = self._variants
        # Few pairs of alleles occur, so each is judged once.
        kinds = (variants.ref * np.int64(len(variants.alleles)) + variants.alt) * 2
        _, first, kind = np.unique(kinds + variants.passes_filters, True, True)
        pairs = variants.alleles[variants.ref[first]], variants.alleles[variants.alt[first]]
        judged = zip(*map(_as_snp, *pairs, variants.passes_filters[first]), strict=True)
        ref, alt, swapped, reason = (np.array(values, object) for values in judged)
        tally.dropped.update(["without a position"] * int((~_is_placed(variants)).sum()))
        with self._open() as reader:
            for contig, records in _by_contig(variants):
                position = variants.position[records]
                tally.contigs[contig] = int(position.min()), int(position.max())
                if skipped := reason_to_skip(contig):
                    tally.dropped[skipped] += len(records)
                    continue
                reasons = reason[kind[records]]
                tally.dropped.update(filter(None, reasons))
                usable = records[reasons == ""]
                for span in slices(len(usable), sites_in_a_block(len(self.samples))):
                    block, its = usable[span], kind[usable[span]]
                    try:
                        calls = _read_calls(reader, block, swapped[its].astype(bool))
                    except RuntimeError:
                        raise self._mismatch() from None
                    yield Snps.of(contig, variants.position[block], ref[its], alt[its], calls)
