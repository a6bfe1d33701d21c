"""Scoring a batch of a study's calls, or two whole files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray, normalised, slices
from laibench.core.calls import Calls
from laibench.core.errors import first_few
from laibench.core.hierarchy import LEAF_LEVEL, Hierarchy
from laibench.core.posteriors import Posteriors
from laibench.core.records import record
from laibench.core.seeds import random_stream
from laibench.core.sites import Sites
from laibench.core.tracts import Tracts
from laibench.core.windows import Windows
from laibench.evaluate.baseline import TruePairs
from laibench.evaluate.confidence import coverage, truth_at
from laibench.evaluate.global_estimates import proportion_errors
from laibench.evaluate.length_scale import LengthScale
from laibench.evaluate.matching import matched
from laibench.evaluate.metrics import Agreement
from laibench.evaluate.overlay import overlay
from laibench.evaluate.posterior_metrics import posterior_statistics
from laibench.evaluate.statistics import Statistic, join_people, ratio
from laibench.runtime.parallel import parallel_map
from laibench.runtime.progress import log

_ROWS_AT_ONCE = 200_000
_SITES_JUDGED_IN_A_WINDOW = 9
_CHANCE_WINDOW = 100


@record
class Tallies:
    """`confusion` has shape (groups of people, names, names + 1); the last column is no call.

    `log_tract_cm` is the same, with each stretch multiplied by the log of its true tract's length.
    """

    statistics: tuple[Statistic, ...]
    names: tuple[str, ...]
    confusion: FloatArray
    log_tract_cm: FloatArray | None = None


def score_tracts(
    truth: Tracts,
    calls: Tracts,
    length_scale: LengthScale,
    where: str,
    posteriors: Iterable[Posteriors] | None = None,
) -> Tallies:
    """Every metric that two files allow, a few people at a time."""
    spelling = {name.casefold(): name for name in truth.populations}

    def as_in_truth(name: str) -> str:
        return name if name in truth.populations else spelling.get(name.casefold(), name)

    calls = matched(truth, calls, where).renamed(as_in_truth)
    if not set(truth.populations) & set(calls.populations):
        log.warning(
            "No population of %s (%s) is in the truth (%s), so every call is wrong.",
            *(where, first_few(calls.populations), first_few(truth.populations)),
        )
    names = tuple(sorted({*truth.populations, *calls.populations}))

    def score_batch(batch: slice) -> tuple[list[Statistic], FloatArray]:
        people = np.arange(batch.start, batch.stop)
        agreement = Agreement(
            overlay(truth.take_people(people), calls.take_people(people), length_scale, names)
        )
        haploid = agreement.haploid_accuracy(truth.phased[batch] & calls.phased[batch])
        statistics = [*agreement.everything(), agreement.unassigned(), haploid]
        statistics += agreement.called_dosage_r2() if posteriors is None else []
        return statistics, agreement.confusion(np.zeros(len(people), int), 1)

    size = _ROWS_AT_ONCE * len(truth.samples) // (len(truth) + len(calls)) + 1
    statistics, confusions = zip(
        *parallel_map(score_batch, slices(len(truth.samples), size), "Scoring"), strict=True
    )
    joined = join_people(statistics)
    if posteriors is not None:
        everybody = Agreement(overlay(truth, calls, length_scale, names))
        joined += posterior_statistics(everybody, truth, length_scale, posteriors, as_in_truth)
    return Tallies(tuple(joined), names, np.sum(confusions, axis=0))


def scored_hierarchy(source: Hierarchy, scored_as: Mapping[str, str]) -> Hierarchy:
    """The hierarchy over merged populations."""
    # A population keeps its place when others are scored as it. A region may become one.
    moved = {scored_as[child]: up for child, up in source.parents.items() if child in scored_as}
    parents = {name: up for name, up in moved.items() if name not in source.nodes} | source.parents
    return Hierarchy.over((scored_as.get(name, name) for name in source.populations), parents)


def _by_chromosome(calls: Calls) -> Iterator[Posteriors]:
    if calls.posteriors is None:
        return
    chromosome, first_bp, last_bp = calls.windows.extents()
    for number, name in enumerate(calls.windows.sites.chromosomes):
        span = slice(*np.searchsorted(chromosome, [number, number + 1]))
        on_it = first_bp[span], last_bp[span], calls.posteriors[:, :, span]
        yield Posteriors(calls.samples, calls.hierarchy.populations, name, *on_it)


@dataclass(frozen=True)
class BatchScorer:
    """Holds the truth of a batch of people, and scores calls against it.

    `scored_as` merges populations many to one before anything is compared.
    """

    truth: Tracts
    truth_as_phased: Tracts
    sites: Sites
    source_hierarchy: Hierarchy
    scored_as: Mapping[str, str]

    def _scored(self, name: str) -> str:
        return self.scored_as.get(name, name)

    def _agreements(self, tracts: Tracts, truth: Tracts | None = None) -> list[Agreement]:
        """One for each level of the hierarchy, the leaves first."""
        truth = (truth or self.truth).renamed(self._scored)
        calls = matched(truth, tracts.renamed(self._scored))
        names = sorted({*truth.populations, *calls.populations})
        levels = scored_hierarchy(self.source_hierarchy, self.scored_as).levels()
        laid = overlay(truth, calls, LengthScale.of(self.sites), names)
        return [Agreement(laid.relabelled(new), level) for level, new in levels.items()]

    def _bound_statistics(self, prefix: str, tracts: Tracts) -> list[Statistic]:
        return [
            replace(statistic, metric=f"{prefix}_{statistic.metric}")
            for agreement in self._agreements(tracts)
            for statistic in (*agreement.concordances(), *agreement.precision_and_recall())
        ]

    def true_pairs(self) -> list[TruePairs]:
        """One for each level of the hierarchy, the leaves first."""
        return [TruePairs.of(each.overlay, each.level) for each in self._agreements(self.truth)]

    def chance(self, populations: tuple[str, ...]) -> list[Statistic]:
        """The scores of calls drawn at random from `populations`."""
        windows, samples = Windows.of_size(self.sites, _CHANCE_WINDOW), self.truth.samples
        guesses = random_stream(0, samples[0]).integers(
            len(populations), size=(len(samples), 2, len(windows))
        )
        return self._bound_statistics("chance", windows.tracts(guesses, samples, populations, True))

    def _ceiling(self, calls: Calls) -> list[Statistic]:
        """The scores of calling each window's commonest true pair."""
        windows, count = calls.windows, len(self.truth.populations)
        steps = (np.arange(_SITES_JUDGED_IN_A_WINDOW) + 0.5) / _SITES_JUDGED_IN_A_WINDOW
        judged = (windows.starts[:, None] + windows.sizes[:, None] * steps).astype(int)
        true = truth_at(self.truth, calls, judged.ravel()).astype(np.int32)
        pair = (true.min(axis=1) * count + true.max(axis=1)).reshape(len(true), *judged.shape)
        commonest, is_mixed = pair[..., 0].copy(), (pair != pair[..., :1]).any(axis=-1)
        mixed = pair[is_mixed]
        votes = (mixed[:, :, None] == mixed[:, None]).sum(axis=-1, dtype=np.int8)
        commonest[is_mixed] = mixed[np.arange(len(mixed)), votes.argmax(axis=-1)]
        labels = np.stack(np.divmod(commonest, count), axis=1)
        return self._bound_statistics(
            "ceiling", windows.tracts(labels, calls.samples, self.truth.populations, False)
        )

    def _to_truth(self, calls: Calls, names: tuple[str, ...]) -> BoolArray:
        """Which of the method's populations count as which of `names`."""
        called = calls.hierarchy.populations
        return np.array([[self._scored(name) == scored for scored in names] for name in called])

    def _proportions(self, answer: Calls | Tracts, leaves: Agreement) -> list[Statistic]:
        """Of the method's own proportions, or else of those in its tracts."""
        names, estimated = leaves.overlay.names, leaves.called[:, :-1]
        if isinstance(answer, Calls):
            own = answer.proportion_columns["proportion"].reshape(len(estimated), -1)
            estimated = own @ self._to_truth(answer, names)
        with np.errstate(invalid="ignore"):  # Somebody without calls has no proportions.
            return proportion_errors(normalised(estimated), normalised(leaves.true), names)

    def _confidence(self, calls: Calls, leaves: Agreement) -> list[Statistic]:
        statistics = []
        to_truth = self._to_truth(calls, leaves.overlay.names)
        if calls.posteriors is not None:
            for agreement in self._agreements(calls.assigned_tracts()):
                statistics += [
                    *agreement.precision_and_recall("threshold_"),
                    agreement.unassigned(),
                ]
        if calls.intervals is not None:
            # A merged population's share says nothing of its parts'.
            alone = to_truth @ to_truth.sum(axis=0) == 1
            true, estimated = (
                lengths / leaves.length[:, None] @ to_truth.T
                for lengths in (leaves.true, leaves.called[:, :-1])
            )
            statistics += coverage(calls, true, estimated, alone)
        if calls.switch_rates is not None:
            per_morgan = calls.switch_rates / max(calls.windows.mean_cm, 1e-9) * 100
            statistics.append(ratio("fitted_switches_per_morgan", per_morgan, 1))
        return statistics

    def score(self, answer: Calls | Tracts, group: IntArray, groups: int) -> Tallies:
        """Every metric. `group` sorts the people for the confusion matrices."""
        tracts = answer.tracts() if isinstance(answer, Calls) else matched(self.truth, answer)
        leaves, *regions = self._agreements(tracts)
        assert leaves.level == LEAF_LEVEL
        statistics = [*leaves.everything(), *self._proportions(answer, leaves)]
        if blocks := list(
            _by_chromosome(answer) if isinstance(answer, Calls) else answer.posteriors
        ):
            scale = LengthScale.of(self.sites)
            statistics += posterior_statistics(leaves, self.truth, scale, blocks, self._scored)
        else:
            statistics += leaves.called_dosage_r2()
        for agreement in regions:
            statistics += agreement.concordances()
            statistics += [*agreement.precision_and_recall(), *agreement.shares()]
        as_phased = self._agreements(tracts, self.truth_as_phased)[0]
        statistics.append(as_phased.haploid_accuracy(tracts.phased))
        if isinstance(answer, Calls):
            statistics += [*self._ceiling(answer), *self._confidence(answer, leaves)]
        return Tallies(
            tuple(statistics),
            leaves.overlay.names,
            leaves.confusion(group, groups),
            leaves.confusion(group, groups, np.log(leaves.overlay.tract_cm.clip(1e-3))),
        )
