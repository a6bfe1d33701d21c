"""Choosing a reader by a genotype file's name."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from laibench.core.arrays import IntArray
from laibench.core.errors import InputError
from laibench.core.sites import PSEUDOAUTOSOMAL_KEYS, chromosome_key, key_of_x
from laibench.formats.genotype_file import GenotypeFile
from laibench.formats.plink import PlinkFile, positions_of
from laibench.formats.plink_tables import VARIANT_SUFFIXES, read_variants
from laibench.formats.trees import TreesFile, chromosome_in_name
from laibench.formats.vcf import VcfFile

_PLINK_SUFFIXES = (".bed", ".pgen")


def _genotype_file(path: Path) -> GenotypeFile:
    if path.suffix in _PLINK_SUFFIXES:
        return PlinkFile(path)
    if path.suffix in (".trees", ".ts", ".tsz"):
        return TreesFile(path)
    if path.name.endswith((*VARIANT_SUFFIXES, ".fam", ".psam")):
        raise InputError(f"{path}: this file holds no genotypes. Give the .bed or .pgen beside it.")
    for suffix in _PLINK_SUFFIXES:
        if not path.exists() and Path(f"{path}{suffix}").exists():
            raise InputError(f"{path}: give the file's whole name, {path}{suffix}.")
    return VcfFile(path)


def genotype_files(paths: Sequence[Path]) -> list[GenotypeFile]:
    if not paths:
        raise InputError("no genotype file was given.")
    files = [*map(_genotype_file, paths)]
    for file in files:
        if len(files) > 1 and isinstance(file, TreesFile) and not chromosome_in_name(file.path):
            raise InputError(
                f"{file.path}: a tree sequence does not name its chromosome, so among several "
                "files its name must, as in sim.chr22.trees. Rename it."
            )
    return files


def read_positions(paths: Sequence[Path]) -> dict[str, IntArray]:
    """The distinct positions of all records, by chromosome key. A .bim or .pvar will do."""
    tables = [path for path in paths if path.name.endswith(VARIANT_SUFFIXES)]
    others = [path for path in paths if path not in tables]
    parts = [positions_of(read_variants(path)) for path in tables]
    parts += [file.positions() for file in genotype_files(others)] if others else []
    positions: dict[str, IntArray] = {}
    for part in parts:
        for name, listed in part.items():
            key = chromosome_key(name)
            positions[key] = np.union1d(positions.get(key, listed), listed)
    ends = {key: int(listed.max(initial=0)) for key, listed in positions.items()}
    x = key_of_x(ends)
    for key in PSEUDOAUTOSOMAL_KEYS & positions.keys() if x in positions else ():
        if key != "25" or x == "23":
            positions[x] = np.union1d(positions[x], positions.pop(key))
    return positions
