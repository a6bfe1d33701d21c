"""One window's annotated graph: how it is trained, and what it says about a genotype."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray
from laibench.methods.arches.graph import Graph, build_graph
from laibench.methods.arches.haplotype_hmm import Workspace, annotate, likelihoods, sample_phase
from laibench.methods.arches.references import References
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.simd import LANES, padded

_PHASING_ROUNDS = 6
_LARGEST_RATIO = np.finfo(np.float16).max


@dataclass(frozen=True)
class WindowModel:
    graph: Graph
    settings: ArchesSettings

    @cached_property
    def _hmm(self) -> tuple[IntArray, IntArray, FloatArray]:
        return (
            self.graph.levels,
            self.graph.child,
            self.graph.edge_chances(self.settings.edge_error),
        )

    @cached_property
    def _work(self) -> Workspace:
        return Workspace.for_graph(self.graph.levels)

    def visits(self, references: References, groups: int, rng: np.random.Generator) -> FloatArray:
        """Each group's expected haplotypes in each node, shape (groups, nodes - 1)."""
        settings, genotypes = self.settings, references.genotypes
        visits = np.zeros((groups, len(self.graph.child) - 1))
        draws = settings.draws if settings.hidden else 1
        as_bytes = (
            genotypes.reshape(-1, 2 * genotypes.shape[2]).view(f"S{2 * genotypes.shape[2]}").ravel()
        )
        order, kind = np.argsort(as_bytes), 2 * references.group + references.haploid
        for each in np.unique(kind).tolist():
            rows, state = order[kind[order] == each], rng.integers(2**63, dtype=np.uint64)
            annotate(
                *self._hmm,
                genotypes[rows],
                each % 2 == 1,
                draws,
                settings.hidden,
                state,
                settings.annotation_trim,
                self._work,
                visits[each // 2],
            )
        return visits

    def ratios(self, visits: FloatArray) -> FloatArray:
        """P(u|p) / P(u), shape (nodes - 1, K): equation 1, shrunk toward the graph's own P(u)."""
        haplotypes = visits[:, : self.graph.levels[2] - 1].sum(axis=1, keepdims=True)
        annotation = visits / np.maximum(haplotypes, 1e-9) / self.graph.frequencies()
        kept = (1 - self.settings.shrinkage) * (haplotypes > 0)
        return np.asarray(
            (kept * annotation + 1 - kept).clip(0, _LARGEST_RATIO).T, np.float16, order="C"
        )

    def _likelihoods(self, ratios: FloatArray, genotypes: IntArray, haploid: bool) -> FloatArray:
        count = ratios.shape[1]
        called = (genotypes[:, : 1 if haploid else 2] >= 0).any(axis=(1, 2))
        found = np.zeros((called.sum(), 1 if haploid else count, padded(count)), np.float32)
        likelihoods(
            *self._hmm,
            ratios.view(np.uint16),
            genotypes[called],
            haploid,
            self.settings.trim,
            self._work,
            found.reshape(*found.shape[:2], padded(count) // LANES, LANES),
        )
        everybody = np.ones((len(genotypes), found.shape[1], count), np.float32)
        everybody[called] = found[..., :count] + 1e-30
        return everybody

    def pair_log_likelihoods(self, ratios: FloatArray, genotypes: IntArray) -> FloatArray:
        """log P(t|p,q) / P(t) of genotypes (people, 2, sites), for each pair with p ≤ q."""
        ordered = self._likelihoods(ratios, genotypes, False)
        p, q = np.triu_indices(ordered.shape[1])
        return np.asarray(np.log((ordered[:, p, q] + ordered[:, q, p]) / 2))

    def haplotype_log_likelihoods(self, ratios: FloatArray, genotypes: IntArray) -> FloatArray:
        """log P(h|p) / P(h) of each haplotype of phased genotypes, shape (people, 2, K)."""
        haplotypes = genotypes.reshape(2 * len(genotypes), 1, -1)
        return np.log(self._likelihoods(ratios, haplotypes, True)).reshape(len(genotypes), 2, -1)

    def sampled_phase(self, genotypes: IntArray, rng: np.random.Generator) -> IntArray:
        uniform = rng.random(genotypes[:, 0].shape)
        return sample_phase(*self._hmm, genotypes, uniform, self.settings.trim, self._work)


def fit_window_model(
    genotypes: IntArray, phased: BoolArray, settings: ArchesSettings, rng: np.random.Generator
) -> WindowModel:
    """The graph of complete genotypes (people, 2, sites).

    Unphased people are phased as BEAGLE does it: start at random, then in turn build a graph and
    draw their haplotypes from it, changing direction each round.
    """

    def model_of(haplotypes: IntArray) -> WindowModel:
        rows = haplotypes.reshape(2 * len(haplotypes), -1)
        return WindowModel(build_graph(rows, settings.merge_scale, settings.merge_shift), settings)

    if not phased.all():
        genotypes = genotypes.copy()
        genotypes[~phased] = rng.permuted(genotypes[~phased], axis=1)
        for _ in range(_PHASING_ROUNDS):
            genotypes[~phased] = model_of(genotypes).sampled_phase(genotypes[~phased], rng)
            genotypes = np.ascontiguousarray(genotypes[..., ::-1])
    return model_of(genotypes)
