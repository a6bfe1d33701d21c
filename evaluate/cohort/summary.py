"""A cohort's proportions and dates, gathered a batch of people at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray
from laibench.core.calls import INTERVAL_LEVEL, NOTABLE_SHARE, Calls
from laibench.core.dates import DateEvidence
from laibench.core.hierarchy import Hierarchy
from laibench.core.windows import Windows
from laibench.evaluate.cohort.bred import BredAccuracy
from laibench.evaluate.cohort.genome import GenomeTallies
from laibench.evaluate.cohort.pulse import excess_variance, founder_sharing
from laibench.evaluate.uncertainty import mean_and_margin

DATE_COLUMNS = ("generations", "generations_low", "generations_high")
_SHARE_KEYS = ("proportions", "proportions_low", "proportions_high")
# The columns of proportions that are kept: over everything, the autosomes and X.
_PARTS = ("proportion", "proportion_autosomes", "proportion_x")
# Somebody with calls on less of the autosomes varies more, whatever their history.
_NEARLY_COMPLETE = 0.9
_FEWEST_TO_TEST, _LEVEL = 20, 0.01
_NO_CLOCK = (
    "this model gives no dates here. Those of painter and composition do, from the autosomes, "
    "unless they were trained by an earlier release"
)


@dataclass(frozen=True)
class CohortDate:
    """`generations` holds the date and its interval. Without them, `reason` says why."""

    generations: FloatArray | None
    reason: str = ""
    excess_variance: float | None = None
    one_pulse_fits: bool | None = None

    @property
    def notes(self) -> list[str]:
        """The caveats that go with the date."""
        notes = [f"There is no reliable date: {self.reason}."] if self.generations is None else []
        if self.one_pulse_fits is False:
            notes.append(
                f"One pulse does not fit: people's proportions have {self.excess_variance:.1f} "
                "times the variance that it gives. There were several pulses or lasting migration, "
                "or the cohort holds groups with different histories. Any date is an average."
            )
        return notes


class CohortSummary:
    """Keeps a few numbers for each person, and none for each of their windows."""

    hierarchy: Hierarchy
    windows: Windows
    genome: GenomeTallies

    def __init__(self, size: int, bred: BredAccuracy | None) -> None:
        self._size, self.bred = size, bred
        self.samples: list[str] = []
        self._shares: list[FloatArray] = []
        # The method's own intervals on the first person's shares, shape (populations, 2).
        self._first_bounds: FloatArray | None = None
        self._complete: list[BoolArray] = []
        self._evidence: list[DateEvidence] = []
        self._dates: list[FloatArray] = []

    def gathering(self, batches: Iterable[Calls]) -> Iterator[Calls]:
        """Pass the batches on, and take in each as it goes by."""
        for calls in batches:
            self._add(calls)
            yield calls

    def _add(self, calls: Calls) -> None:
        table, people = calls.proportion_columns, len(calls.samples)
        count = len(calls.hierarchy.populations)
        if not self.samples:
            self.hierarchy, self.windows = calls.hierarchy, calls.windows
            self.genome = GenomeTallies(calls.windows, count, self._size)
            if "low" in table:
                self._first_bounds = np.column_stack([table["low"], table["high"]])[:count]
        columns = np.stack(
            [table[name] for name in _PARTS if name in table], axis=1, dtype=np.float32
        )
        self.samples += calls.samples
        self._shares.append(columns.reshape(people, count, -1))
        self.genome.add(calls)
        autosomal = self.windows.sites.autosomes_or_all()[self.windows.starts]
        self._complete.append(
            (calls.best >= 0).mean(axis=(1, 2), where=autosomal) > _NEARLY_COMPLETE
        )
        if calls.dates is None:
            self._dates.append(np.full((people, len(DATE_COLUMNS)), np.nan))
        else:
            self._evidence.append(calls.dates)
            self._dates.append(calls.dates.of_people())

    @cached_property
    def _parts(self) -> FloatArray:
        return np.concatenate(self._shares)

    @property
    def shares(self) -> FloatArray:
        """Shape (people, populations); NaN for somebody without calls."""
        return self._parts[..., 0]

    @property
    def autosomes_and_x(self) -> tuple[FloatArray, FloatArray] | None:
        """The `shares` of each, if X was called."""
        return (self._parts[..., 1], self._parts[..., 2]) if self._parts.shape[-1] > 1 else None

    @cached_property
    def has_calls(self) -> BoolArray:
        return np.asarray(np.isfinite(self.shares).all(axis=1))

    @cached_property
    def mean(self) -> FloatArray:
        """Each population's mean share, over the people who have calls."""
        return np.asarray(self.shares[self.has_calls].mean(axis=0, dtype=float))

    @cached_property
    def node_shares(self) -> FloatArray:
        """Shape (people who have calls, nodes of the hierarchy)."""
        return self.shares[self.has_calls] @ self.hierarchy.membership.astype(np.float32)

    @cached_property
    def dates(self) -> FloatArray:
        """Each person's `DATE_COLUMNS`."""
        return np.concatenate(self._dates).round(1)

    @cached_property
    def date(self) -> CohortDate:
        if not self._evidence:
            return CohortDate(None, _NO_CLOCK)
        generations, reason = DateEvidence.join(self._evidence).of_cohort()
        if generations is None:
            return CohortDate(None, reason)
        date = CohortDate(None if reason else generations.round(1), reason)
        shares = (self.autosomes_and_x or [self.shares])[0][np.concatenate(self._complete)]
        if len(shares) < _FEWEST_TO_TEST:
            return date
        errors: FloatArray = np.zeros((1, len(self.mean)))
        if self.bred is not None:
            errors = self.bred.most_like(self.mean, generations[0]).errors
        sites = self.windows.sites
        sharing = founder_sharing(sites.take(np.flatnonzero(~sites.on_x)), generations[1])
        # Miscalls between neighbours can hide what their region shows plainly.
        nodes = np.unique(self.hierarchy.membership, axis=1)
        nodes = nodes[:, self.mean @ nodes >= NOTABLE_SHARE]
        chance, excess = excess_variance(shares @ nodes, errors @ nodes, sharing)
        return replace(date, excess_variance=round(excess, 2), one_pulse_fits=chance > _LEVEL)

    @cached_property
    def best_date(self) -> FloatArray | None:
        """The cohort's date and interval, or a lone person's own."""
        own = self.dates[np.isfinite(self.dates).all(axis=1)]
        return own[0] if len(self.samples) == len(own) == 1 else self.date.generations

    @cached_property
    def alike(self) -> BredAccuracy | None:
        """The model's bred people who are most like the cohort."""
        date = None if self.best_date is None else self.best_date[0]
        return self.bred and self.bred.most_like(self.mean, date)

    @property
    def own_bounds(self) -> FloatArray | None:
        """The method's own intervals, if the first person alone has calls."""
        return self._first_bounds if self.has_calls[0] and len(self.node_shares) == 1 else None

    @cached_property
    def means(self) -> FloatArray:
        """Each node's mean share and its bounds, shape (3, nodes). Unknown bounds are NaN."""
        mean, margin = mean_and_margin(self.node_shares)
        if (bounds := self.own_bounds) is not None:
            regions = (0, len(mean) - len(bounds)), (0, 0)
            return np.vstack([mean, np.pad(bounds, regions, constant_values=np.nan).T])
        if self.alike is not None:
            errors = np.abs(self.alike.errors @ self.hierarchy.membership)
            # People share their miscalls, so no number of them averages those away.
            margin = np.hypot(margin, 2 * np.sqrt(np.square(errors).mean(axis=0)))
            if len(self.node_shares) == 1:
                margin = np.quantile(errors, INTERVAL_LEVEL, axis=0)
        return np.array([mean, mean - margin, mean + margin]).clip(0, 1)

    def as_dict(self) -> dict[str, Any]:
        """The content of cohort.json."""
        date, names = self.date, self.hierarchy.populations
        values = [None] * 3 if date.generations is None else date.generations.tolist()
        shares = [[None if np.isnan(x) else x for x in row] for row in self.means.round(6).tolist()]
        return dict(zip(DATE_COLUMNS, values, strict=True)) | {
            "reliable": date.generations is not None,
            "one_pulse_fits": date.one_pulse_fits,
            "excess_variance": date.excess_variance,
            "note": " ".join(date.notes),
            "people": int(self.has_calls.sum()),
            **{
                key: dict(zip(names, row, strict=False))
                for key, row in zip(_SHARE_KEYS, shares, strict=True)
            },
        }
