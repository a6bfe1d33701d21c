"""From each group's pair likelihoods to calls, posteriors and credible intervals."""

from typing import NamedTuple

import numpy as np

from laibench.core.arrays import Array, FloatArray, IntArray, normalised
from laibench.core.errors import check_known
from laibench.core.seeds import random_stream
from laibench.methods.arches.ancestry_hmm import (
    States,
    fit,
    haplotype_posteriors,
    pair_states,
    path_lengths,
    sample_paths,
    viterbi,
)
from laibench.methods.arches.intervals import path_intervals
from laibench.methods.arches.settings import ArchesSettings
from laibench.methods.arches.weighting import Weighting
from laibench.methods.protocol import Layout
from laibench.runtime.parallel import parallel_map

# Keeps every emission within float32's range, however long a group is.
_LEAST_LOG_EMISSION = -85
_ABSENT_SHARE = 1e-4
_STARTING_GENERATIONS = 1


class Smoothed(NamedTuple):
    """People on the first axis, shaped as in `Calls`."""

    best: IntArray
    posteriors: FloatArray
    intervals: FloatArray
    taus: FloatArray


def _starting_pi(settings: ArchesSettings, populations: tuple[str, ...]) -> FloatArray:
    """Uniform over pairs, or random mating at the proportions that the user gave."""
    pairs = pair_states(len(populations))[0]
    if not settings.pi:
        return np.full(len(pairs), 1 / len(pairs))
    check_known("population in pi", settings.pi, populations)
    shares = np.array([settings.pi.get(name, _ABSENT_SHARE) for name in populations])
    return normalised(shares[pairs].prod(axis=1) * (1 + (pairs[:, 0] != pairs[:, 1])))


def smooth_people(
    layout: Layout,
    log_likelihoods: FloatArray,
    lengths: Array,
    weighting: Weighting | None,
    settings: ArchesSettings,
    seed: int,
) -> Smoothed:
    """`log_likelihoods` has shape (people, groups, states).

    `lengths` (people, groups) is what each group counts for in a person's proportions.
    """
    populations, windows = layout.hierarchy.populations, layout.windows
    states, opens = States.of(len(populations)), windows.opens_chromosome
    # Either of two haplotypes can change, at one crossover a Morgan in each generation.
    from_map = np.clip(2 * _STARTING_GENERATIONS * windows.mean_cm / 100, 1e-6, 0.5)
    start_pi = _starting_pi(settings, populations)[states.unpadded]
    start_tau = settings.tau or float(from_map)
    # Everybody shares the random numbers, so nobody's interval depends on who else is there.
    uniform = random_stream(seed, "paths").random((len(windows), settings.paths))
    learning = settings.em_steps, settings.learn_pi, settings.learn_tau

    def smooth_person(person: int) -> tuple[IntArray, FloatArray, FloatArray, float]:
        evidence = log_likelihoods[person]
        scores = weighting.scores(evidence) if weighting else evidence.astype(np.float32)
        emission = scores.take(states.unpadded, axis=1)
        # A group without data says nothing, though the weighting has offsets.
        emission *= np.float32(settings.tempering or 1) * (lengths[person, :, None] > 0)
        np.exp(emission.clip(_LEAST_LOG_EMISSION, None, out=emission), out=emission)
        pi, tau, forward, posterior = fit(emission, opens, states, start_pi, start_tau, *learning)
        path = (
            viterbi(emission, opens, states, pi, tau) if settings.viterbi else posterior.argmax(1)
        )
        best = np.ascontiguousarray(states.pairs[path].T, np.int16)
        sampled = sample_paths(forward, opens, states, pi, tau, uniform)
        covered = path_lengths(sampled, states.pairs, lengths[person].astype(float))
        return (
            best,
            haplotype_posteriors(posterior, states.pairs, best),
            path_intervals(covered),
            tau,
        )

    people = parallel_map(smooth_person, range(len(log_likelihoods)))
    return Smoothed(*map(np.array, zip(*people, strict=True)))
