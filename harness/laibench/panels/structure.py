"""A panel's population structure: principal components, outliers, admixture and a hierarchy."""

import importlib.util
import warnings
from collections import Counter

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import nnls
from scipy.spatial.distance import squareform
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from laibench.core.arrays import Array, normalised
from laibench.core.panel import Panel

COMPONENTS = 10
_MOST_SITES = 20_000
_LEAST_FREQUENCY = 0.05
_OUTLIER_DEVIATIONS = 6
_NEIGHBOURS = 10
# Populations closer than this are one region; it lies between Fst within and between continents.
_REGION_FST = 0.035
ADMIXED_SHARE = 0.1


def standardised_dosages(panel: Panel) -> Array:
    """Evenly spread common sites, shape (people, sites). A missing genotype is the mean."""
    count = len(panel.genotypes.sites)
    alleles = panel.genotypes.take_sites(np.arange(0, count, -(-count // _MOST_SITES))).alleles()
    called = (alleles[::2] >= 0) & (alleles[1::2] >= 0)
    dosage = (alleles[::2] + alleles[1::2]) * called
    frequency = (dosage.sum(axis=0) / (2 * called.sum(axis=0)).clip(1)).astype(np.float32)
    minor = np.minimum(frequency, 1 - frequency)
    common = minor >= min(_LEAST_FREQUENCY, minor.max())
    scale = np.sqrt(2 * frequency * (1 - frequency)).clip(1e-3)
    return np.asarray(((dosage - 2 * frequency) / scale * called)[:, common])


def principal_components(dosages: Array) -> Array:
    count = min(COMPONENTS, *dosages.shape)
    return np.asarray(PCA(count, svd_solver="randomized", random_state=0).fit_transform(dosages))


def pca_outliers(components: Array, population: Array) -> Array:
    """People far from their own population's median, in units of its robust spread."""
    deviations = np.empty_like(components)
    for number in np.unique(population):
        members = population == number
        deviations[members] = np.abs(components[members] - np.median(components[members], axis=0))
    # A small population's own spread is noisy, so the panel's typical spread is its floor.
    floor = np.median(deviations, axis=0)
    outlying = np.zeros(len(population), bool)
    for number in np.unique(population):
        members = population == number
        spread = 1.4826 * np.maximum(np.median(deviations[members], axis=0), floor) + 1e-9
        outlying[members] = (deviations[members] > _OUTLIER_DEVIATIONS * spread).any(axis=1)
    return outlying


def umap_embedding(components: Array) -> Array | None:
    """None without the `umap` extra, or with too few people."""
    if importlib.util.find_spec("umap") is None or len(components) <= 2 * _NEIGHBOURS:
        return None
    with warnings.catch_warnings(action="ignore"):
        import umap

        return np.asarray(umap.UMAP(random_state=0, n_jobs=1).fit_transform(components))


def umap_outliers(embedding: Array, population: Array, fst: Array) -> Array:
    """People whose nearest neighbours are all of populations clearly unlike their own."""
    neighbours = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(embedding).kneighbors()[1]
    return np.asarray((fst[population[:, None], population[neighbours]] > 0.01).all(axis=1))


def _clusters(fst: Array, height: float) -> Array:
    return np.asarray(
        fcluster(linkage(squareform(fst.clip(0), checks=False), "average"), height, "distance")
    )


def suggested_regions(panel: Panel, fst: Array) -> dict[str, str]:
    """Average-linkage clusters on Fst. A cluster keeps the name of a region that it matches."""
    cluster, given = _clusters(fst, _REGION_FST), panel.hierarchy.parents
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


def foreign_shares(dosages: Array, population: Array, fst: Array) -> Array:
    """Each person's ancestry from outside their population's continent.

    Continents are clusters on Fst. Each is represented by the population that lies farthest from
    the other continents, which is the least likely to be admixed itself.
    """
    cluster = _clusters(fst, 2 * _REGION_FST)
    continents = np.unique(cluster)
    if len(continents) < 2:
        return np.zeros(len(population))
    remoteness = (fst * (cluster[:, None] != cluster)).sum(axis=1)
    poles = [np.where(cluster == each, remoteness, -1).argmax() for each in continents]
    centres = np.array([dosages[population == pole].mean(axis=0) for pole in poles], float)
    basis = np.linalg.qr(centres.T)[0]
    weight = 10 * np.linalg.norm(centres, axis=1).max()  # Holds the shares' sum at one.
    design = np.vstack([basis.T @ centres.T, np.full(len(poles), weight)])
    shares = np.array([nnls(design, np.append(person, weight))[0] for person in dosages @ basis])
    own = np.searchsorted(continents, cluster[population])
    return np.asarray(1 - normalised(shares)[np.arange(len(own)), own])
