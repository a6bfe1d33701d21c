"""A cohort from genotype files of any format.

The files list sites, while the methods take people in batches. So they are read once into a
temporary file of bits, from which any batch of people can be fetched.
"""

import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, Self

import numpy as np

from laibench.core.arrays import Array, BoolArray, IntArray, UIntArray, ranks_within, run_starts
from laibench.core.errors import InputError, first_few
from laibench.core.genotypes import Genotypes, pack, take_bits
from laibench.core.sites import (
    HEMIZYGOUS_BP,
    PSEUDOAUTOSOMAL_KEYS,
    SEX_CODES,
    X_KEYS,
    Contigs,
    Sites,
    chromosome_key,
    has_many_autosomes,
    is_autosome,
    natural_order,
)
from laibench.formats.genotype_file import CODED_ALLELES, GenotypeFile, Snps, Tally, widen
from laibench.formats.genotype_formats import genotype_files
from laibench.runtime.parallel import parallel_map
from laibench.runtime.progress import log

_NO_AUTOSOME = "not on an autosome"
# A fetch reads every block, so a haplotype has at least this many bytes in one.
_LEAST_BLOCK_WIDTH = 64


class _SiteRun(NamedTuple):
    """The sites of one `Snps`, whose bits fill whole bytes of the spool."""

    contig: str
    position: IntArray
    ref: Array
    alt: Array


@dataclass
class _File(Tally):
    """What one file held. A block is (bytes a haplotype, offset of ALT bits, of missing bits)."""

    sites: list[_SiteRun] = field(default_factory=list)
    blocks: list[tuple[int, int, int | None]] = field(default_factory=list)


def _join_contigs(files: list[_File]) -> Contigs:
    contigs: Contigs = {}
    for file in files:
        for name, extent in file.contigs.items():
            widen(contigs, name, *extent)
    return contigs


class FileCohort:
    """The biallelic SNPs on the autosomes and X of one or more files that hold the same people.

    X comes as the files have it: `panels.sexes` makes men haploid.

    Parameters
    ----------
    paths
        Genotype files.
    chromosomes
        The only chromosomes to read, if any are named.
    autosomes
        The chromosomes of a model or panel, which settle whether 23 to 26 are autosomes.
    why_no_x
        If X is not wanted, the reason under which its records are counted.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        chromosomes: Sequence[str] = (),
        autosomes: Sequence[str] = (),
        why_no_x: str = "",
    ) -> None:
        sources = genotype_files(paths)
        self.paths, self.where = paths, first_few(paths, 3)
        self.samples = sources[0].samples
        self.stated_sexes = np.zeros(len(self.samples), np.int8)
        self._unphased = np.zeros((3, len(self.samples)), bool)
        self._in_phase_sets = np.zeros(len(self.samples), bool)
        self._wanted = {chromosome_key(name) for name in chromosomes}
        self._why_no_x = why_no_x
        self._lock = threading.Lock()
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115  __exit__ closes it.
        try:
            files = self._read_files(sources, autosomes)
            self.contigs = _join_contigs(files)
            self._blocks = [block for file in files for block in file.blocks]
            self._block_ends = np.cumsum([width for width, *_ in self._blocks])
            self.dropped = sum((file.dropped for file in files), Counter[str]())
            self.sites, self._columns = self._index_sites(files)
        except BaseException:
            self._spool.close()
            raise
        on_x = self._unphased[1:] & self.sites.on_x.any()
        self.phased, self.phased_if_male = ~(self._unphased[0] | self._in_phase_sets | on_x)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._spool.close()

    def _read_files(self, sources: list[GenotypeFile], autosomes: Sequence[str]) -> list[_File]:
        """23 to 26 are PLINK's codes, until the model, headers or records show autosomes."""
        lengths: dict[str, int] = {}
        for source in sources:
            lengths |= {chromosome_key(name): bp for name, bp in source.contig_lengths().items()}
        self._sex_codes = SEX_CODES - {chromosome_key(name) for name in autosomes}
        if has_many_autosomes(lengths, haploid=True):
            self._sex_codes = frozenset()
        files = parallel_map(self._read_file, sources, "Reading genotypes")
        ends = {chromosome_key(name): last for name, (_, last) in _join_contigs(files).items()}
        if doubtful := sorted(ends.keys() & self._sex_codes):
            lengths |= {key: max(last, lengths.get(key, 0)) for key, last in ends.items()}
            if has_many_autosomes(lengths, any(file.haploid_on_sex_codes for file in files)):
                self._sex_codes = frozenset()
                again = [
                    at
                    for at, file in enumerate(files)
                    if SEX_CODES & {chromosome_key(name) for name in file.contigs}
                ]
                reread = parallel_map(
                    self._read_file, [sources[at] for at in again], "Reading again"
                )
                for at, file in zip(again, reread, strict=True):
                    files[at] = file
            else:
                log.info(
                    "%s: contig %s is no autosome, as PLINK numbers human X, Y, XY and MT 23 to "
                    "26. For a species with more autosomes, add ##contig=<ID=X> to the header.",
                    *(self.where, first_few(doubtful)),
                )
        if self._in_phase_sets.any():
            log.warning(
                "%s: the calls of %s lie in several phase sets (PS) on one chromosome, so they "
                "count as unphased.",
                *(self.where, first_few(np.array(self.samples)[self._in_phase_sets])),
            )
        return files

    def _is_autosome(self, key: str) -> bool:
        return is_autosome(key) and key not in self._sex_codes

    def _is_part_of_x(self, key: str) -> bool:
        return key in X_KEYS | PSEUDOAUTOSOMAL_KEYS and not self._is_autosome(key)

    def _reason_to_skip(self, chromosome: str) -> str | None:
        key = chromosome_key(chromosome)
        on_x = self._is_part_of_x(key)
        names = {"x", *X_KEYS & self._sex_codes} if on_x else {key}
        if self._wanted and not self._wanted & names:
            return "on other chromosomes"
        if on_x:
            return self._why_no_x or None
        return None if self._is_autosome(key) else _NO_AUTOSOME

    def _read_file(self, source: GenotypeFile) -> _File:
        column = {sample: index for index, sample in enumerate(source.samples)}
        if column.keys() != set(self.samples):
            raise InputError(
                f"{source.path}: its samples differ from the first file's "
                f"({first_few(sorted(column.keys() ^ set(self.samples)))}). Repeat the option for "
                "other chromosomes of the same people; join other people with `bcftools merge`."
            )
        order = np.array([column[sample] for sample in self.samples])
        file, waiting = _File(), list[Snps]()
        for snps in source.snps(self._reason_to_skip, file):
            file.sites.append(_SiteRun(snps.contig, snps.position, snps.ref, snps.alt))
            self._note_phase(snps, order)
            if chromosome_key(snps.contig) in self._sex_codes and snps.missing_bits is not None:
                haploid = ~snps.missing_bits[:, 0] & snps.missing_bits[:, 1]
                file.haploid_on_sex_codes |= bool(haploid.any())
            waiting.append(snps)
            if sum(each.alt_bits.shape[2] for each in waiting) >= _LEAST_BLOCK_WIDTH:
                file.blocks.append(self._store(waiting, order))
                waiting = []
        if waiting:
            file.blocks.append(self._store(waiting, order))
        sexes = source.sexes[order]
        with self._lock:
            self._in_phase_sets |= np.isin(order, file.in_phase_sets)
            if (differs := self.stated_sexes * sexes == 2).any():
                raise InputError(
                    f"{self.where}: the files differ on the sex of "
                    f"{first_few(np.array(self.samples)[differs])}. Make them agree."
                )
            self.stated_sexes |= sexes
        return file

    def _note_phase(self, snps: Snps, order: IntArray) -> None:
        if (unordered := snps.unordered_bits) is None:
            return
        # Whom these calls leave unphased, if on an autosome; on X; and on the X of a man.
        unphased = np.zeros((3, len(order)), bool)
        if self._is_part_of_x(chromosome_key(snps.contig)):
            at = snps.position
            stray = np.any([(a <= at) & (at <= b) for a, b in HEMIZYGOUS_BP.values()], axis=0)
            unphased[1:] = unordered.any(axis=1), (unordered & pack(~stray[None])).any(axis=1)
        else:
            unphased[0] = unordered.any(axis=1)
        with self._lock:
            self._unphased |= unphased[:, order]

    def _store(self, parts: list[Snps], order: IntArray) -> tuple[int, int, int | None]:
        def joined(bits: list[UIntArray]) -> bytes:
            return np.concatenate(bits, axis=2)[order].tobytes()

        alt, missing = joined([part.alt_bits for part in parts]), b""
        if any(part.missing_bits is not None for part in parts):
            missing = joined(
                [0 * p.alt_bits if p.missing_bits is None else p.missing_bits for p in parts]
            )
        with self._lock:
            offset = self._spool.tell()
            self._spool.write(alt + missing)
        return len(alt) // (2 * len(order)), offset, offset + len(alt) if missing else None

    def _joined_x(self, runs: list[_SiteRun], position: IntArray) -> tuple[Array, BoolArray, str]:
        """The runs' contigs with the parts of X under one name, the sites kept, and that name.

        A pseudoautosomal contig's sites are kept where they lie beyond the rest of X.
        """
        names, sizes = np.array([run.contig for run in runs]), [len(run.position) for run in runs]
        keys = {name: chromosome_key(name) for name in self.contigs}
        parts = [name for name, key in keys.items() if self._is_part_of_x(key)]
        is_part = np.isin(names, parts)
        is_inner = np.isin(names, [name for name in parts if keys[name] in X_KEYS])
        on_x, inner = is_part.repeat(sizes), is_inner.repeat(sizes)
        if not inner.any():
            return names, ~on_x, ""
        name = str(names[is_inner.argmax()])
        beyond = (position < position[inner].min()) | (position > position[inner].max())
        return np.where(is_part, name, names), ~on_x | inner | beyond, name

    def _index_sites(self, files: list[_File]) -> tuple[Sites, IntArray]:
        """The sites in genome order, and the column of the spool that holds each."""
        runs = [run for file in files for run in file.sites]
        if not runs:
            raise self._nothing_usable()
        position, ref, alt = map(np.concatenate, [*zip(*runs, strict=True)][1:])
        position, sizes = position.astype(np.int64), np.array([len(run.position) for run in runs])
        padded = -(-sizes // 8) * 8
        columns = (np.cumsum(padded) - padded).repeat(sizes) + ranks_within(sizes)
        names, kept, x = self._joined_x(runs, position)
        spellings, spelling = np.unique(names, return_inverse=True)
        by_key = {chromosome_key(name): name for name in spellings.tolist()}
        chromosomes = natural_order(by_key.values())
        rank = {chromosome_key(name): number for number, name in enumerate(chromosomes)}
        chromosome = np.array([rank[chromosome_key(name)] for name in spellings])[spelling]
        chromosome = chromosome.repeat(sizes)
        order = np.lexsort((position, chromosome))
        starts = run_starts(chromosome[order], position[order])
        alone = np.flatnonzero(starts & np.roll(starts, -1) & kept[order])
        count = int(kept.sum())
        self.dropped += Counter(
            {"at a repeated position": count - len(alone), _NO_AUTOSOME: len(order) - count}
        )
        if not len(alone):
            raise self._nothing_usable()
        sites = Sites(
            tuple(chromosomes),
            np.concatenate([[0], np.cumsum(np.bincount(chromosome))]),
            position[order],
            np.zeros(len(order)),
            ref[order],
            alt[order],
        )
        sites = sites.with_x(x) if x else sites
        return sites.take(alone), columns[order[alone]]

    def _nothing_usable(self) -> InputError:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())
        remedy = (
            " REF and ALT must be bases, so that alleles can be matched between files. Restore "
            "them, or write A and G for the two codes in every file."
        )
        return InputError(
            f"{self.where}: no genotypes at biallelic SNPs "
            f"({'records: ' + reasons if reasons else 'the file has no records'})."
            + (remedy if self.dropped[CODED_ALLELES] else "")
        )

    def fetch(self, people: slice | None = None, index: IntArray | None = None) -> Genotypes:
        """Consecutive people at the sites `index` picks. Genetic positions are zero."""
        people = people or slice(0, len(self.samples))
        index = np.arange(len(self.sites)) if index is None else index
        columns = self._columns[index]
        rows = 2 * (people.stop - people.start)
        ends = self._block_ends
        first, last = np.searchsorted(ends, [columns.min() // 8, columns.max() // 8], side="right")
        blocks = self._blocks[first : last + 1]
        columns = columns - 8 * (ends[first] - blocks[0][0])

        def read(width: int, offset: int | None) -> UIntArray:
            if offset is None:
                return np.zeros((rows, width), np.uint8)
            with self._lock:
                self._spool.seek(offset + 2 * people.start * width)
                return np.frombuffer(self._spool.read(rows * width), np.uint8).reshape(rows, width)

        alt = take_bits(np.hstack([read(width, at) for width, at, _ in blocks]), columns)
        missing = None
        if any(at is not None for *_, at in blocks):
            missing = take_bits(np.hstack([read(width, at) for width, _, at in blocks]), columns)
        return Genotypes(
            self.sites.take(index),
            self.samples[people],
            self.phased[people],
            alt,
            missing if missing is not None and missing.any() else None,
        )


def read_vcf(*paths: str | Path) -> Genotypes:
    """Read everybody at every biallelic SNP of the autosomes and X that passes its filters.

    Parameters
    ----------
    *paths
        VCF or BCF files of the same people, such as one a chromosome.

    Returns
    -------
    The genotypes in genome order, with genetic positions of zero, and X as the files write it.

    Raises
    ------
    InputError
        If a file is damaged, has other people than the first, or holds no usable site.
    """
    with FileCohort([*map(Path, paths)]) as cohort:
        return cohort.fetch()
