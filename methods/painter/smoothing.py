"""Fitting the pair HMM to each person, once as recently admixed and once as admixed long ago.

The two fits use their own scorers and priors. The posterior is their mean, weighted by how well
each explains the person.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from laibench.core.arrays import Array, Arrays, BoolArray, FloatArray, IntArray, normalised, slices
from laibench.core.special import digamma, expit
from laibench.methods.dating import rate_log_likelihoods
from laibench.methods.painter.long_tracts import fit_for_long_tracts
from laibench.methods.painter.scorer import SLOW, Scorer, emissions, features_of
from laibench.methods.painter.settings import PainterSettings
from laibench.methods.painter.short_tracts import BredBatch, fit_for_short_tracts
from laibench.methods.pair_hmm import LEAST_PRIOR, Smoother, Transitions, in_batches
from laibench.methods.pair_hmm_kernels import ENTERS, LEAVES, STARTS, STAYS
from laibench.methods.posteriors import decode
from laibench.methods.simd import LANES
from laibench.runtime.parallel import parallel_map

_START_SWITCH, _SWITCH_BOUNDS, _MOST_LEAVE = 0.1, (1e-3, 0.5), 0.6
# EM creeps, so all its steps but the last are lengthened by these factors on a log scale.
_STRIDE, _SWITCH_STRIDE = 1.7, 2.5
# What both haplotypes show may be a quirk of the family, so their difference weighs more.
_CONTRAST = 1.1
# The fits are compared on tempered scores.
_COMPARISON_TEMPERING, _SLOPE = 0.8, 0.4


@dataclass(frozen=True)
class History:
    """A prior: redraws of ancestry a Morgan, and the Dirichlet parameter of the shares."""

    first_rate: float
    rate_bounds: tuple[float, float]
    dirichlet: float


# Few recently admixed people descend from every population; old admixture has many minor sources.
_RECENT, _OLD = History(1, (0.5, 2.5), 0.3), History(14, (6, 300), 0.8)


def bred_batches(held_out: Arrays) -> list[BredBatch]:
    """The paintings of bred people, who come in whole multiples of LANES."""
    truth, opens = held_out["truth"], held_out["opens"][0]
    return parallel_map(
        lambda some: BredBatch.of(features_of(held_out, some, opens), truth[some], opens),
        slices(len(truth), LANES),
    )


def smoother_of(scores: FloatArray, tempering: float, opens: BoolArray, people: slice) -> Smoother:
    """The pair HMM on the `Scorer.scores` of these people."""
    by_person = np.moveaxis(emissions(scores, tempering), -1, 0)
    return Smoother(opens, by_person[: people.stop - people.start])


@dataclass(frozen=True)
class Scorers:
    """One scorer for each kind of history."""

    recent: Scorer
    old: Scorer

    @classmethod
    def fit(cls, held_out: Arrays, window_cm: float, settings: PainterSettings) -> Self:
        """From the paintings of bred people."""
        batches = bred_batches(held_out)
        used = (np.arange(len(batches[0].features)) != SLOW) | settings.neighbours
        return cls(
            fit_for_long_tracts(batches, used, settings.cross_terms, window_cm),
            fit_for_short_tracts(batches, used, settings.cross_terms),
        )

    def stored(self) -> Arrays:
        """As entries of a model's calibration."""
        return self.recent.stored("recent") | self.old.stored("old")

    @classmethod
    def restored(cls, calibration: Arrays) -> Self:
        """The reverse of `stored`."""
        return cls(Scorer.restored(calibration, "recent"), Scorer.restored(calibration, "old"))


def fitted_transitions(
    smoother: Smoother, history: History, morgans: float, steps: int, sparse: bool
) -> Transitions:
    """Each person's transitions between windows that are `morgans` apart."""
    first, *bounds = (np.array([history.first_rate, *history.rate_bounds]) * morgans).clip(
        1e-5, _MOST_LEAVE
    )
    now = Transitions.uniform(smoother.people, smoother.populations, first, _START_SWITCH)
    for step in range(steps):
        expected = smoother.expect(now)
        starts, stays, leaves, enters = (
            expected.counts[:, at] for at in (STARTS, STAYS, LEAVES, ENTERS)
        )
        stride, switch_stride = (_STRIDE, _SWITCH_STRIDE) if step < steps - 1 else (1, 1)
        tracts = starts + enters + history.dirichlet
        if sparse:  # Variational Bayes, which all but drops a source with under half a tract.
            prior = np.exp(digamma(tracts))
        else:
            prior = now.prior * (normalised(tracts) / now.prior) ** stride
        # Redraws of the same ancestry cannot be seen, and counting them would slow EM down.
        changes = (leaves - stays * now.leave * now.prior / (1 - now.leave)).sum(axis=1).clip(0)
        leave = (changes + 1e-3) / (((stays + leaves) * (1 - now.prior)).sum(axis=1) + 1e-3)
        switch = expected.switches.clip(0) / np.maximum(expected.steps, 1)
        now = Transitions(
            normalised(normalised(prior).clip(LEAST_PRIOR)),
            (now.leave * (leave[:, None] / now.leave) ** stride).clip(*bounds),
            (now.switch * (switch / now.switch) ** switch_stride).clip(*_SWITCH_BOUNDS),
        )
    return now


def _blend(old: Transitions, recent: Transitions, weight: FloatArray) -> Transitions:
    by_row = weight[:, None]
    return Transitions(
        old.prior + by_row * (recent.prior - old.prior),
        old.leave + by_row * (recent.leave - old.leave),
        old.switch + weight * (recent.switch - old.switch),
    )


def smooth_people(
    scorers: Scorers,
    evidence: Arrays,
    opens: BoolArray,
    window_cm: float,
    settings: PainterSettings,
) -> tuple[Array, ...]:
    """What `phased_calls` takes as `smoothed`."""
    morgans = window_cm / 100

    def smooth_batch(people: slice) -> tuple[IntArray | FloatArray, ...]:
        features, called = features_of(evidence, people, opens), evidence["called"][people]
        long = scorers.recent.scores(features, called, _CONTRAST)
        short = scorers.old.scores(features, called)
        recent = smoother_of(long, settings.recent_tempering, opens, people)
        old = smoother_of(short, settings.old_tempering, opens, people)
        as_recent = fitted_transitions(recent, _RECENT, morgans, settings.em_steps, settings.sparse)
        as_old = fitted_transitions(old, _OLD, morgans, settings.em_steps, False)
        judge = smoother_of(short, _COMPARISON_TEMPERING, opens, people)
        lead = (judge.log_likelihoods(as_recent) - judge.log_likelihoods(as_old)).sum(axis=1)
        weight = expit(_SLOPE * lead)
        old.smooth(as_old)
        recent.smooth(as_recent)
        # In place, since for a whole genome each can take a gigabyte.
        recent.pairs[...] -= old.pairs
        recent.pairs[...] *= weight.astype(np.float32)[:, None, None, None]
        old.pairs[...] += recent.pairs
        blend = _blend(as_old, as_recent, weight)
        return (
            *decode(old.pairs, by_pair=True),
            blend.change_rates,
            rate_log_likelihoods(old, blend),
        )

    return in_batches(smooth_batch, len(evidence["called"]))
