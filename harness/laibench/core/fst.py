"""Allele counts, and Hudson's Fst between populations."""

import numpy as np

from laibench.core.arrays import FloatArray, IntArray
from laibench.core.panel import Panel


def allele_counts(panel: Panel, span: slice | None = None) -> tuple[IntArray, IntArray]:
    """ALT alleles and called alleles in `span` or at all sites, each (populations, sites)."""
    if span is None:
        blocks = [allele_counts(panel, block) for block in panel.genotypes.site_blocks()]
        alt, called = np.concatenate(blocks, axis=2)
        return alt, called
    alleles = panel.genotypes.alleles(span)
    population = np.repeat(panel.population, 2)
    groups = [alleles[population == number] for number in range(len(panel.populations))]
    return (
        np.array([(group > 0).sum(axis=0, dtype=np.int32) for group in groups]),
        np.array([(group >= 0).sum(axis=0, dtype=np.int32) for group in groups]),
    )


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
