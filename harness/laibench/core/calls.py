"""What a method says about a batch of people."""

import numpy as np
import pandas as pd

from laibench.core.arrays import Array, sum_by
from laibench.core.hierarchy import Hierarchy
from laibench.core.records import record
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows

INTERVAL_LEVEL = 0.9
# Intervals are calibrated and judged on populations whose true or estimated share is above this.
NOTABLE_SHARE = 0.01


def shares_of(labels: Array, weights: Array, populations: int) -> Array:
    """Ancestry proportions (people, populations) from labels (people, 2, windows)."""
    person = np.broadcast_to(np.arange(len(labels))[:, None, None], labels.shape)
    weights = np.broadcast_to(weights / (2 * weights.sum()), labels.shape)
    return sum_by(weights.ravel(), (len(labels), populations), person.ravel(), labels.ravel())


@record
class Calls:
    """Ancestry by window. Haplotypes line up with the query's, for people who are `phased`.

    best: the called population, shape (people, 2, windows).
    posteriors: shape (people, 2, windows, populations), if the method has them.
    threshold: the posterior that a node of the hierarchy needs to be assigned.
    intervals: 90% bounds on the proportions, shape (people, populations, 2), if any.
    switch_rates: each person's fitted chance of a change between windows, if any.
    """

    samples: tuple[str, ...]
    hierarchy: Hierarchy
    windows: Windows
    best: Array
    phased: Array
    posteriors: Array | None = None
    threshold: float = 0.5
    intervals: Array | None = None
    switch_rates: Array | None = None

    def tracts(self) -> Tracts:
        """The best population everywhere."""
        return self.windows.tracts(self.best, self.samples, self.hierarchy.populations, self.phased)

    def assigned_tracts(self) -> Tracts:
        """The lowest node of the hierarchy above the threshold, with gaps where there is none."""
        if self.posteriors is None:
            return self.tracts()
        nodes = self.hierarchy.assign(self.posteriors, self.threshold)
        return self.windows.tracts(nodes, self.samples, self.hierarchy.nodes, self.phased)

    def swapped(self) -> Array:
        """Where the haplotypes must trade places to undo switch errors, shape (people, windows).

        Given the calls, a switch is likelier than not exactly where it saves a change of ancestry.
        """
        before, after = self.best[..., :-1], self.best[..., 1:]
        saves = (before == after[:, ::-1]).sum(axis=1) > (before == after).sum(axis=1)
        opens = self.windows.opens_chromosome
        switches = np.cumsum(np.pad(saves, ((0, 0), (1, 0))), axis=1)
        at_opening = switches[:, np.flatnonzero(opens)[np.cumsum(opens) - 1]]
        return np.asarray((switches - at_opening) % 2 == 1)

    def phase_corrected_tracts(self) -> Tracts:
        best = np.where(self.swapped()[:, None], self.best[:, ::-1], self.best)
        return self.windows.tracts(best, self.samples, self.hierarchy.populations, self.phased)

    def proportions(self) -> pd.DataFrame:
        """Columns sample, population and proportion, and low and high if there are intervals."""
        populations = self.hierarchy.populations
        frame = pd.DataFrame(
            {
                "sample": np.repeat(self.samples, len(populations)),
                "population": np.tile(populations, len(self.samples)),
                "proportion": shares_of(self.best, self.windows.sizes, len(populations)).ravel(),
            }
        )
        if self.intervals is not None:
            frame[["low", "high"]] = self.intervals.reshape(-1, 2)
        return frame
