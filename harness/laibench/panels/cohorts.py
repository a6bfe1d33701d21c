"""Genotypes from files or from memory, behind one way of fetching them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, Union

import numpy as np

from laibench.core.arrays import Array, IntArray
from laibench.core.errors import InputError
from laibench.core.genotypes import MISSING, Genotypes
from laibench.core.sites import Contigs, Sites, chromosome_key
from laibench.formats.file_cohort import FileCohort
from laibench.formats.genotype_formats import read_positions

if TYPE_CHECKING:
    import tskit

PathName: TypeAlias = str | PathLike[str]
PathNames: TypeAlias = PathName | Sequence[PathName]
GenotypeSource: TypeAlias = Union[PathNames, Genotypes, "tskit.TreeSequence"]


def as_paths(names: PathNames | None) -> list[Path]:
    return [Path(names)] if isinstance(names, str | PathLike) else [*map(Path, names or ())]


def as_names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [*map(str, names or ())]


class Cohort(Protocol):
    """`contigs` holds the first and last position of all records, used or not, in file order.

    `stated_sexes` are in PLINK's codes. `phased_if_male` overlooks calls that no man can have.
    """

    where: str
    paths: Sequence[Path]
    samples: tuple[str, ...]
    sites: Sites
    phased: Array
    phased_if_male: Array
    stated_sexes: Array
    dropped: Counter[str]
    contigs: Contigs

    def fetch(self, people: slice | None = None, index: Array | None = None) -> Genotypes: ...


class _InMemory:
    def __init__(self, genotypes: Genotypes) -> None:
        self.where = "the genotypes"
        self.paths: Sequence[Path] = ()
        self.samples, self.sites, self.phased = genotypes.samples, genotypes.sites, genotypes.phased
        if "x" in map(chromosome_key, self.sites.chromosomes):
            self.sites = self.sites.with_x("X")
        self.phased_if_male, self.stated_sexes = self.phased, np.zeros(len(genotypes), np.int8)
        self.dropped = Counter[str]()
        self.contigs = self.sites.extents()
        self._genotypes = genotypes

    def fetch(self, people: slice | None = None, index: IntArray | None = None) -> Genotypes:
        whole, people = self._genotypes, people or slice(0, len(self.samples))
        # Views, since `infer` fetches once for every chromosome of every batch.
        rows = slice(2 * people.start, 2 * people.stop)
        missing = None if whole.missing_bits is None else whole.missing_bits[rows]
        taken = Genotypes(
            self.sites, self.samples[people], self.phased[people], whole.alt_bits[rows], missing
        )
        return taken if index is None else taken.take_sites(index)


def genotypes_from_arrays(
    alleles: IntArray,
    positions: IntArray,
    samples: Sequence[str],
    chromosome: str = "1",
    phased: bool = True,
) -> Genotypes:
    """Genotypes on one chromosome, from arrays.

    Parameters
    ----------
    alleles
        Shape (2 × people, sites): 0 for REF, 1 for ALT, and -1, NaN or a masked cell for missing.
    positions
        Increasing base-pair positions, shape (sites,).
    samples
        One name a person.
    chromosome
        The chromosome's name.
    phased
        Whether each row is a haplotype.

    Returns
    -------
    The genotypes, in which REF is A and ALT is G.

    Raises
    ------
    InputError
        For any other allele, such as a dosage of 0.5, or shapes that do not agree.
    """
    samples, positions = [*map(str, samples)], np.asarray(positions)
    alleles = np.ma.asarray(alleles)
    if alleles.dtype.kind not in "biuf" or positions.dtype.kind not in "iuf":
        raise InputError("alleles and positions must be arrays of numbers.")
    if positions.ndim != 1 or not alleles.size or not np.all(positions % 1 == 0):
        raise InputError("positions must be whole numbers, one a site, and alleles not empty.")
    if (np.diff(positions.astype(np.int64), prepend=-1) <= 0).any():
        raise InputError("positions must increase, from 0 or above.")
    if len(set(samples)) < len(samples):
        raise InputError("samples must have different names.")
    missing = np.ma.getmaskarray(alleles) | np.isnan(alleles.data) | (alleles.data == MISSING)
    alt = alleles.data == 1
    if (other := ~missing & ~alt & (alleles.data != 0)).any():
        raise InputError(
            f"alleles must be 0, 1, or -1 or NaN for missing, not {alleles.data[other][0]}. "
            "Give one row a haplotype, not dosages."
        )
    sites = Sites.on_one_chromosome(str(chromosome), positions, np.zeros(len(positions)))
    return Genotypes.from_alleles(sites, samples, np.where(missing, np.int8(MISSING), alt), phased)


def genotypes_from_trees(trees: "tskit.TreeSequence", chromosome: str = "1") -> Genotypes:
    """A tree sequence's diploid individuals, at its biallelic sites.

    Parameters
    ----------
    trees
        With sample individuals and mutations.
    chromosome
        The chromosome's name.

    Returns
    -------
    Phased genotypes of people named tsk_0, tsk_1, ... as tskit does. REF is A and ALT is G.
    """
    people = [
        p for p in trees.individuals() if len(p.nodes) == 2 and trees.node(p.nodes[0]).is_sample()
    ]
    if not people or not trees.num_sites:
        raise InputError("the tree sequence needs diploid individuals and mutations.")
    alleles = trees.genotype_matrix(samples=np.concatenate([person.nodes for person in people]))
    positions = trees.sites_position.astype(np.int64) + 1
    kept = (alleles.max(axis=1) <= 1) & (np.diff(positions, prepend=0) > 0)
    samples = [f"tsk_{person.id}" for person in people]
    return genotypes_from_arrays(alleles[kept].T, positions[kept], samples, chromosome)


@contextmanager
def open_cohort(
    source: GenotypeSource,
    chromosomes: Sequence[str] = (),
    autosomes: Sequence[str] = (),
    why_no_x: str = "",
) -> Iterator[Cohort]:
    """The arguments are those of `FileCohort`. X is read only if any `autosomes` include it."""
    if autosomes and "x" not in map(chromosome_key, autosomes):
        why_no_x = "on X, which the references lack"
    if isinstance(source, str | PathLike | Sequence):
        with FileCohort(as_paths(source), chromosomes, autosomes, why_no_x) as cohort:
            yield cohort
    else:
        yield _InMemory(source if isinstance(source, Genotypes) else genotypes_from_trees(source))


def positions_in(source: GenotypeSource) -> dict[str, IntArray]:
    """The distinct positions of all records, usable or not, by chromosome key."""
    if isinstance(source, str | PathLike | Sequence):
        return read_positions(as_paths(source))
    with open_cohort(source) as cohort:
        sites = cohort.sites
    keys = map(chromosome_key, sites.chromosomes)
    return {key: sites.position[sites.span(number)] for number, key in enumerate(keys)}
