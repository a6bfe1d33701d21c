"""Genotypes from files or from memory, behind one way of fetching them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, Union

import numpy as np

from laibench.core.arrays import Array
from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes
from laibench.core.sites import Sites
from laibench.formats.vcf import VcfCohort

if TYPE_CHECKING:
    import tskit

PathName: TypeAlias = str | PathLike[str]
PathNames: TypeAlias = PathName | Sequence[PathName]
GenotypeSource: TypeAlias = Union[PathNames, Genotypes, "tskit.TreeSequence"]


def as_paths(names: PathNames | None) -> list[Path]:
    return [Path(names)] if isinstance(names, str | PathLike) else [*map(Path, names or ())]


class Cohort(Protocol):
    where: str
    samples: tuple[str, ...]
    sites: Sites
    phased: Array
    dropped: Counter[str]

    def fetch(self, people: slice | None = None, index: Array | None = None) -> Genotypes: ...


class _InMemory:
    def __init__(self, genotypes: Genotypes) -> None:
        self.where = "the genotypes"
        self.samples, self.sites, self.phased = genotypes.samples, genotypes.sites, genotypes.phased
        self.dropped = Counter[str]()
        self._genotypes = genotypes

    def fetch(self, people: slice | None = None, index: Array | None = None) -> Genotypes:
        taken = self._genotypes.take_people(np.arange(len(self.samples))[people or slice(None)])
        return taken if index is None else taken.take_sites(index)


def genotypes_from_arrays(
    alleles: Array,
    positions: Array,
    samples: Sequence[str],
    chromosome: str = "1",
    phased: bool = True,
) -> Genotypes:
    """One chromosome, from alleles of shape (2 × people, sites): 0, 1, or -1 for missing."""
    positions = np.asarray(positions)
    if (np.diff(positions) <= 0).any() or len(set(samples)) < len(samples):
        raise InputError("positions must increase, and samples must have different names.")
    sites = Sites.on_one_chromosome(chromosome, positions, np.zeros(len(positions)))
    return Genotypes.from_alleles(sites, [*map(str, samples)], np.asarray(alleles), phased)


def genotypes_from_trees(trees: "tskit.TreeSequence", chromosome: str = "1") -> Genotypes:
    """The diploid individuals, named tsk_0, tsk_1, ... as tskit does, at the biallelic sites."""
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
def open_cohort(source: GenotypeSource, chromosomes: Sequence[str] = ()) -> Iterator[Cohort]:
    if isinstance(source, str | PathLike | Sequence):
        with VcfCohort(as_paths(source), chromosomes) as cohort:
            yield cohort
    else:
        yield _InMemory(source if isinstance(source, Genotypes) else genotypes_from_trees(source))
