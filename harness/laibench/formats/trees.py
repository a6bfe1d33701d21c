"""Reading genotypes from a tskit .trees file, as `tskit vcf` would write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from laibench.core.arrays import IntArray
from laibench.core.errors import InputError
from laibench.core.genotypes import MISSING
from laibench.formats.genotype_file import BASES, NO_ALT, SkipRule, Snps, Tally, sites_in_a_block

if TYPE_CHECKING:
    import tskit

_CHROMOSOME = re.compile(r"(?<![a-z])chr(?:om|omosome)?_?([0-9]+[a-z]?|[xyzw])(?![a-z0-9])", re.I)


def chromosome_in_name(path: Path) -> str | None:
    """A tree sequence does not name its chromosome, but `sim.chr22.trees` does."""
    found = _CHROMOSOME.search(path.stem)
    return found[1] if found else None


def _bases(alleles: list[str]) -> tuple[str, str] | None:
    """REF and ALT, or None for an indel. States such as 0 and 1, or SLiM's, become A and G."""
    ref, alt = (allele.upper() for allele in [*alleles, NO_ALT][:2])
    if ref in BASES and (alt in BASES or len(alleles) == 1):
        return ref, alt
    return None if set(ref) & BASES else ("A", "G" if len(alleles) > 1 else NO_ALT)


@dataclass
class TreesFile:
    """A `GenotypeFile` of the individuals that are samples, named tsk_0, tsk_1 and so on."""

    path: Path

    @property
    def _contig(self) -> str:
        return chromosome_in_name(self.path) or "1"

    def _load(self) -> "tskit.TreeSequence":
        """Not kept, so that a genome's files are never in memory together."""
        import tskit

        try:
            return tskit.load(self.path)
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}. Check the path.") from None
        except (tskit.TskitException, tskit.FileFormatError, EOFError):
            raise InputError(
                f"{self.path}: this is not a tree sequence, or it is truncated. Copy it again; "
                "unpack a .tsz file with `tsunzip`."
            ) from None

    @cached_property
    def _nodes(self) -> dict[str, list[int]]:
        trees, nodes = self._load(), dict[int, list[int]]()
        owners = trees.nodes_individual[trees.samples()]
        for node, owner in zip(trees.samples().tolist(), owners.tolist(), strict=True):
            nodes.setdefault(owner, []).append(node)
        if not nodes or min(nodes) < 0 or max(map(len, nodes.values())) != 2:
            raise InputError(
                f"{self.path}: its samples must belong to diploid individuals, as those of "
                "`msprime.sim_ancestry` do by default."
            )
        return {f"tsk_{owner}": nodes[owner] for owner in sorted(nodes)}

    @property
    def samples(self) -> tuple[str, ...]:
        return tuple(self._nodes)

    @property
    def sexes(self) -> IntArray:
        return np.zeros(len(self._nodes), np.int8)

    def contig_lengths(self) -> dict[str, int]:
        return {self._contig: 0}

    def positions(self) -> dict[str, IntArray]:
        position = self._load().sites_position.round().astype(np.int64)
        return {self._contig: position} if len(position) else {}

    def snps(self, reason_to_skip: SkipRule, tally: Tally) -> Iterator[Snps]:
        trees, people = self._load(), list(self._nodes.values())
        position = trees.sites_position.round().astype(np.int64).tolist()
        if not position:
            raise InputError(
                f"{self.path}: it has no mutations. Add some with `msprime.sim_mutations`."
            )
        tally.contigs[self._contig] = position[0], position[-1]
        if skipped := reason_to_skip(self._contig):
            tally.dropped[skipped] += len(position)
            return
        calls = np.full((3, sites_in_a_block(len(people)), len(people)), MISSING, np.int8)
        calls[2] = 1
        owner, copy = np.nonzero([[True, len(nodes) == 2] for nodes in people])
        sites: list[tuple[int, str, str]] = []

        def block() -> Snps:
            position, ref, alt = map(np.array, zip(*sites, strict=True))
            return Snps.of(self._contig, position, ref, alt, calls[:, : len(sites)])

        variants = trees.variants(samples=np.concatenate(people), copy=False)
        for at, variant in zip(position, variants, strict=True):
            alleles = [allele for allele in variant.alleles if allele is not None]
            if len(alleles) > 2 or (bases := _bases(alleles)) is None:
                tally.dropped["multi-allelic" if len(alleles) > 2 else "not a SNP"] += 1
                continue
            calls[copy, len(sites), owner] = variant.genotypes
            sites.append((at, *bases))
            if len(sites) == calls.shape[1]:
                yield block()
                sites = []
        if sites:
            yield block()
