"""What a method says about a batch of people."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from laibench.core.arrays import Array, Arrays, BoolArray, FloatArray, IntArray, normalised, sum_by
from laibench.core.dates import DateEvidence
from laibench.core.deferred import pd
from laibench.core.gaps import sites_with_data
from laibench.core.hierarchy import UNASSIGNED, Hierarchy
from laibench.core.records import record
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows

INTERVAL_LEVEL = 0.9
# Intervals are calibrated and judged on populations whose true or estimated share is above this.
NOTABLE_SHARE = 0.01


def shares_of(labels: IntArray, weights: Array, populations: int) -> FloatArray:
    """Ancestry proportions (people, populations) from labels (people, 2, windows).

    `weights` broadcast to the labels, and are zero where those are negative.
    """
    person = np.broadcast_to(np.arange(len(labels))[:, None, None], labels.shape)
    weights, shape = np.broadcast_to(weights, labels.shape), (len(labels), populations)
    return _as_shares(sum_by(weights.ravel(), shape, person.ravel(), labels.ravel().clip(0)))


def expected_shares(posteriors: FloatArray, weights: Array) -> FloatArray:
    """As `shares_of`, from posteriors of shape (people, 2, windows, populations)."""
    weights = np.broadcast_to(weights, posteriors.shape[:3])
    return _as_shares(np.einsum("phw,phwk->pk", weights, posteriors, dtype=float))


def _as_shares(lengths: FloatArray) -> FloatArray:
    with np.errstate(invalid="ignore"):  # Somebody without data has no proportions.
        return normalised(lengths)


@record
class Calls:
    """Ancestry by window. Haplotypes line up with the query's, for people who are `phased`.

    best: the called population, shape (people, 2, windows); -1 in a window without data.
    posteriors: shape (people, 2, windows, populations), if the method has them.
    threshold: the posterior that a node of the hierarchy needs to be assigned.
    intervals: 90% bounds on the proportions, shape (people, populations, 2), if any.
    switch_rates: each person's fitted chance of a change between windows, if any.
    expected: shaped as `posteriors`. If given, proportions are its mean, and not the calls'.
    dates: the evidence on when each person's ancestors mixed, if the method has any.

    The check of the cohort adds the rest.

    gaps: where there are no data, as sorted rows of haplotype (2 × person + 0 or 1), first site
        and stop site.
    poor_fit: who fits no population, and so gets no call on the hierarchy.
    flags: each person's reasons for doubt; empty when all is well.
    """

    samples: tuple[str, ...]
    hierarchy: Hierarchy
    windows: Windows
    best: IntArray
    phased: BoolArray
    posteriors: FloatArray | None = None
    threshold: float = 0.5
    intervals: FloatArray | None = None
    switch_rates: FloatArray | None = None
    expected: FloatArray | None = None
    gaps: IntArray | None = None
    poor_fit: BoolArray | None = None
    flags: tuple[str, ...] | None = None
    dates: DateEvidence | None = None

    def with_gaps(self, gaps: IntArray) -> Self:
        """These calls, with none in `gaps`."""
        if not len(gaps):
            return self
        has_data = sites_with_data(self.windows, gaps, len(self.samples)) > 0
        return replace(self, best=np.where(has_data, self.best, -1).astype(np.int16), gaps=gaps)

    def _as_tracts(self, labels: IntArray, names: tuple[str, ...]) -> Tracts:
        return self.windows.tracts(labels, self.samples, names, self.phased, self.gaps)

    @cached_property
    def _best_tracts(self) -> Tracts:
        return self._as_tracts(self.best, self.hierarchy.populations)

    def tracts(self) -> Tracts:
        """The best population wherever there are data."""
        return self._best_tracts

    def assigned_tracts(self) -> Tracts:
        """The lowest node of the hierarchy above the threshold, with gaps where there is none."""
        nodes, withheld = self.best, self.best < 0
        if self.posteriors is not None:
            nodes = self.hierarchy.assign(self.posteriors, self.threshold)
        if self.poor_fit is not None:
            withheld = withheld | self.poor_fit[:, None, None]
        return self._as_tracts(np.where(withheld, UNASSIGNED, nodes), self.hierarchy.nodes)

    def swapped(self) -> BoolArray:
        """Where the haplotypes must trade places to undo switch errors, shape (people, windows).

        Given the calls, a switch is likelier than not exactly where it saves a change of ancestry.
        """
        before, after = self.best[..., :-1], self.best[..., 1:]
        saves = (before == after[:, ::-1]).sum(axis=1) > (before == after).sum(axis=1)
        opens = self.windows.opens_chromosome
        switches = np.cumsum(np.pad(saves, ((0, 0), (1, 0))), axis=1)
        at_opening = switches[:, np.flatnonzero(opens)[np.cumsum(opens) - 1]]
        # A lone haplotype's call has nothing to trade places with.
        return np.asarray(((switches - at_opening) % 2 == 1) & (self.best >= 0).all(axis=1))

    def phase_corrected_tracts(self) -> Tracts:
        best = np.where(self.swapped()[:, None], self.best[:, ::-1], self.best)
        return self._as_tracts(best, self.hierarchy.populations)

    def _shares(self, weights: Array) -> FloatArray:
        if self.expected is None:
            return shares_of(self.best, weights, len(self.hierarchy.populations)).ravel()
        return expected_shares(self.expected, weights).ravel()

    def proportions(self) -> "pd.DataFrame":
        """Columns sample, population and proportion, and low and high if there are intervals.

        With X, proportion_autosomes and proportion_x give the two parts alone.
        Only sites with data count, so somebody without any has NaN.
        """
        return pd.DataFrame(self.proportion_columns)

    @cached_property
    def proportion_columns(self) -> Arrays:
        """Those of `proportions`."""
        populations = self.hierarchy.populations
        weights: Array = self.windows.sizes * (self.best >= 0)
        if self.gaps is not None:
            weights = sites_with_data(self.windows, self.gaps, len(self.samples))
        shares = self._shares(weights)
        columns: Arrays = {
            "sample": np.repeat(self.samples, len(populations)),
            "population": np.tile(populations, len(self.samples)),
            "proportion": shares,
        }
        if self.intervals is not None:
            low, high = self.intervals.reshape(-1, 2).T
            columns["low"], columns["high"] = np.minimum(low, shares), np.maximum(high, shares)
        if (on_x := self.windows.sites.on_x[self.windows.starts]).any():
            columns["proportion_autosomes"] = self._shares(weights * ~on_x)
            columns["proportion_x"] = self._shares(weights * on_x)
        return columns
