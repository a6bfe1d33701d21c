"""One window's annotated graph: how it is trained, and what it says about a genotype."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, slices
from laibench.methods.arches.annotation import Annotation
from laibench.methods.arches.detours import annotate_by_detours
from laibench.methods.arches.draws import Draws
from laibench.methods.arches.graph import Graph, Steps
from laibench.methods.arches.haplotype_hmm import (
    Ratios,
    annotate,
    likelihoods,
    sample_phase,
    workspace,
)
from laibench.methods.arches.merging import build_graph
from laibench.methods.arches.references import References
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.simd import padded

_PHASING_ROUNDS = 6
_DRAWS_AT_ONCE = 2**17


@dataclass(frozen=True)
class WindowModel:
    graph: Graph
    settings: ArchesSettings

    @cached_property
    def steps(self) -> Steps:
        return self.graph.steps(self.settings.edge_error)

    def visits(
        self, annotators: Iterable[References], groups: int, rng: np.random.Generator
    ) -> FloatArray:
        """Each group's expected haplotypes in each chain, shape (groups, chains)."""
        settings, visits = self.settings, np.zeros((groups, len(self.steps.lengths)))
        each, trim = settings.draws if settings.hidden else 1, settings.annotation_trim
        for alleles, group in annotators:
            for some in slices(len(group), max(_DRAWS_AT_ONCE // each, 1)):
                nodes, people, theirs = self.steps.nodes, alleles[some], group[some]
                draws = Draws.of(people, each, settings.hidden, rng)
                if alleles.shape[1] == 1:
                    annotate_by_detours(nodes, people, theirs, draws, trim, visits)
                whose, drawn, shares = draws.left(people)
                if len(whose):
                    work = workspace(alleles.shape[2])
                    annotate(nodes, drawn, theirs[whose], shares, trim, visits, work)
        return np.divide(visits, self.steps.lengths, dtype=np.float32)

    def annotation(self, visits: FloatArray) -> Annotation:
        """P(u|p) / P(u) from each population's `visits`: equation 1, shrunk toward P(u)."""
        haplotypes = visits[:, :1]
        kept = np.float32(1 - self.settings.shrinkage) * (haplotypes > 0)
        shares = visits * (kept / np.maximum(haplotypes, 1e-9))
        return Annotation.of((shares / self.steps.frequencies.astype(np.float32) + (1 - kept)).T)

    def sampled_phase(self, genotypes: IntArray, rng: np.random.Generator) -> IntArray:
        uniform, work = rng.random(genotypes.shape), workspace(genotypes.shape[2])
        return sample_phase(self.steps.nodes, genotypes, uniform, self.settings.trim, work)


@dataclass(frozen=True)
class AnnotatedWindow:
    """For one thread at a time."""

    model: WindowModel
    annotation: Annotation
    populations: int

    @cached_property
    def _ratios(self) -> Ratios:
        visited, codes, _ = self.annotation
        before = np.zeros(visited.size + 1, np.uint32)
        np.cumsum(np.bitwise_count(visited), dtype=np.uint32, out=before[1:])
        return Ratios(
            visited,
            codes,
            self.annotation.values,
            before[:: visited.shape[1]].copy(),
            np.zeros(len(visited) + 1, np.uint32),
            np.empty((len(visited) + 1, padded(self.populations)), np.float32),
        )

    def _log_likelihoods(self, alleles: IntArray) -> FloatArray:
        """Of haploids (rows, 1, sites) or diploids (rows, 2, sites). Without data they are 0."""
        count, called = self.populations, alleles.max(axis=(1, 2)) >= 0
        columns = count if alleles.shape[1] == 1 else count * (count + 1) // 2
        found, work = np.empty((called.sum(), columns), np.float32), workspace(alleles.shape[2])
        steps, trim = self.model.steps.nodes, self.model.settings.trim
        likelihoods(steps, self._ratios, count, alleles[called], trim, work, found)
        everybody = np.zeros((len(alleles), columns), np.float32)
        everybody[called] = np.log(found + 1e-30)
        return everybody

    def pair_log_likelihoods(self, genotypes: IntArray) -> FloatArray:
        """log P(t|p,q) / P(t) of genotypes (people, 2, sites), for each pair with p ≤ q."""
        return self._log_likelihoods(genotypes)

    def haplotype_log_likelihoods(self, genotypes: IntArray) -> FloatArray:
        """log P(h|p) / P(h) of each haplotype of phased genotypes, shape (people, 2, K)."""
        haplotypes = genotypes.reshape(2 * len(genotypes), 1, -1)
        return self._log_likelihoods(haplotypes).reshape(len(genotypes), 2, -1)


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
