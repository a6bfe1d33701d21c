"""A panel's population structure: principal components, outliers and a hierarchy."""

import warnings
from collections import Counter

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from laibench.core.arrays import BoolArray, FloatArray, IntArray
from laibench.core.fst import allele_counts, fst_clusters
from laibench.core.panel import Panel
from laibench.panels.admixture import robust_spread

COMPONENTS = 10
_MOST_GENOTYPES, _FEWEST_SITES = 30_000_000, 20_000
_LEAST_FREQUENCY = 0.05
_OUTLIER_DEVIATIONS = 6
# An outlier strays by at least this share of the range of the populations' medians.
_LEAST_STRAYING = 0.25
# A larger share of a population is not outliers, but a second people under its label.
_MOST_OUTLIERS = 0.25
# A component that parts no populations needs this many times the variance of the later ones.
_ABOVE_NOISE = 1.5
_NEIGHBOURS = 10
# Populations closer than this are one region; it lies between Fst within and between continents.
_REGION_FST = 0.035


def common_frequencies(panel: Panel) -> tuple[FloatArray, FloatArray]:
    """Genotypes at evenly spread common sites.

    A missing genotype is its population's mean: the panel's would make a person look admixed.

    Returns
    -------
    Each person's share of ALT alleles less the panel's, shape (people, sites), and the panel's.
    """
    genotypes = panel.genotypes
    alt, called = np.sum(allele_counts(panel), axis=1)
    minor = np.minimum(alt, called - alt) / called.clip(1)
    common = np.flatnonzero(minor >= min(_LEAST_FREQUENCY, minor.max()))
    most = max(_MOST_GENOTYPES // len(genotypes), _FEWEST_SITES)
    common = common[:: -(-len(common) // most)]
    overall = (alt / called.clip(1))[common].astype(np.float32)
    alleles = genotypes.take_sites(common).alleles()
    known = (alleles[::2] >= 0) & (alleles[1::2] >= 0)
    frequencies = ((alleles[::2] + alleles[1::2]) * np.float32(0.5) - overall) * known
    for number in range(len(panel.populations)):
        members = panel.population == number
        mean = frequencies[members].sum(axis=0) / known[members].sum(axis=0).clip(1)
        frequencies[members] += ~known[members] * mean
    return frequencies, overall


def principal_components(
    frequencies: FloatArray, overall: FloatArray, unrelated: BoolArray
) -> FloatArray:
    """Everybody on the components of the `unrelated`. A family would take one for itself."""
    standardised = frequencies / np.sqrt(overall * (1 - overall) / 2).clip(1e-3)
    fitted = standardised[unrelated]
    pca = PCA(min(COMPONENTS, *fitted.shape), svd_solver="randomized", random_state=0, copy=False)
    return np.asarray(pca.fit(fitted).transform(standardised))


def pca_outliers(components: FloatArray, population: IntArray) -> BoolArray:
    """People far from their own population's median, on a component that is more than noise."""
    numbers, population = np.unique(population, return_inverse=True)
    members = np.arange(len(numbers))[:, None] == population
    medians = np.array([np.median(components[each], axis=0) for each in members])
    deviations = components - medians[population]
    typical, span = robust_spread(deviations), np.ptp(medians, axis=0)
    variances = components.var(axis=0)
    shows_structure = (span > _OUTLIER_DEVIATIONS * typical) | (
        variances > _ABOVE_NOISE * np.median(variances[len(variances) // 2 :])
    )
    # A small population's own spread is noisy, so the panel's typical spread is its floor.
    spreads = np.maximum([robust_spread(components[m]) for m in members], typical)
    limits = np.maximum(_OUTLIER_DEVIATIONS * spreads, _LEAST_STRAYING * span)
    is_far = np.abs(deviations) > limits[population] + 1e-9
    are_few = np.array([is_far[each].mean(axis=0) <= _MOST_OUTLIERS for each in members])
    return np.asarray((is_far & are_few[population] & shows_structure).any(axis=1))


def umap_embedding(components: FloatArray) -> FloatArray | None:
    """None with too few people. It needs the `umap` extra, which compiles for a while each run."""
    if len(components) <= 2 * _NEIGHBOURS:
        return None
    with warnings.catch_warnings(action="ignore"):
        import umap

        return np.asarray(umap.UMAP(random_state=0, n_jobs=1).fit_transform(components))


def umap_outliers(embedding: FloatArray, population: IntArray, fst: FloatArray) -> BoolArray:
    """People whose nearest neighbours are all of populations clearly unlike their own."""
    neighbours = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(embedding).kneighbors()[1]
    is_apart = (fst[population[:, None], population[neighbours]] > 0.01).all(axis=1)
    return np.asarray(is_apart & (np.bincount(population)[population] > 1))


def suggested_regions(panel: Panel, fst: FloatArray) -> dict[str, str]:
    """Average-linkage clusters on Fst. A cluster keeps the name of a region that it matches."""
    cluster, given = fst_clusters(fst, _REGION_FST), panel.hierarchy.parents
    region_sizes = Counter(given.values())
    parents: dict[str, str] = {}
    for number in np.unique(cluster):
        members = [
            name for name, at in zip(panel.populations, cluster, strict=True) if at == number
        ]
        region = given.get(members[0], "")
        matches = (
            region_sizes[region] == len(members) == sum(given.get(m) == region for m in members)
        )
        if len(members) > 1:
            parents |= dict.fromkeys(members, region if matches else f"{members[0]} group")
    return parents
