"""Allele counts, and Hudson's Fst between populations."""

import numpy as np

from laibench.core.arrays import FloatArray, IntArray, UIntArray, slices
from laibench.core.genotypes import unpack
from laibench.core.panel import Panel


def _flags_set(bits: UIntArray, rows: IntArray, span: slice) -> IntArray:
    """How many of these rows have each site's flag."""
    first, columns = span.start // 8, bits[:, span.start // 8 : -(-span.stop // 8)]
    counts = np.zeros(8 * columns.shape[1], np.int32)
    # Eight flags are added at a time, in runs of rows too short to overflow a byte.
    for some in slices(len(rows), 255):
        flags = unpack(columns[rows[some]], slice(0, len(counts)))
        counts += flags.view(np.uint64).sum(axis=0).view(np.uint8)
    return counts[span.start - 8 * first : span.stop - 8 * first]


def allele_counts(panel: Panel, span: slice | None = None) -> tuple[IntArray, IntArray]:
    """ALT alleles and called alleles in `span` or at all sites, each (populations, sites)."""
    if span is None:
        blocks = [allele_counts(panel, block) for block in panel.genotypes.site_blocks()]
        alt, called = np.concatenate(blocks, axis=2)
        return alt, called
    genotypes, population = panel.genotypes, np.repeat(panel.population, 2)
    groups = [np.flatnonzero(population == number) for number in range(len(panel.populations))]
    alt = np.array([_flags_set(genotypes.alt_bits, rows, span) for rows in groups])
    called = np.repeat(2 * panel.sizes[:, None].astype(np.int32), alt.shape[1], axis=1)
    if genotypes.missing_bits is not None:
        called -= [_flags_set(genotypes.missing_bits, rows, span) for rows in groups]
    return alt, called


def allele_frequencies(panel: Panel) -> FloatArray:
    """Of ALT, shape (populations, sites). The panel's mean counts as one more allele of each."""
    alt, called = allele_counts(panel)
    mean = (alt.sum(axis=0) + 0.5) / (called.sum(axis=0) + 1)
    return np.asarray((alt + mean) / (called + 1), np.float32)


def hudson_fst(panel: Panel) -> FloatArray:
    """Fst of every pair, as a ratio of sums over sites (Bhatia et al. 2013)."""
    count = len(panel.populations)
    within, between = np.zeros((count, count)), np.zeros((count, count))
    for span in panel.genotypes.site_blocks():
        alt, called = allele_counts(panel, span)
        usable = (called > 1).astype(float)
        frequency = usable * alt / np.maximum(called, 1)
        half_heterozygosity = frequency * (1 - frequency) * called / np.maximum(called - 1, 1)
        within += half_heterozygosity @ usable.T
        between += frequency @ (usable - frequency).T
    fst = 1 - (within + within.T) / np.maximum(between + between.T, 1e-12)
    np.fill_diagonal(fst, 0)
    return np.asarray(fst)


def fst_clusters(fst: FloatArray, height: float) -> IntArray:
    """Each population's cluster, numbered from zero, by average linkage cut at `height`."""
    # Calling needs no clusters, and so need not wait for these imports.
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    tree = linkage(squareform(fst.clip(0), checks=False), "average")
    return np.asarray(fcluster(tree, height, "distance") - 1)
