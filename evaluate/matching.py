"""Matching calls to the truth by the names of people and chromosomes, never by their order."""

from dataclasses import replace

import numpy as np

from laibench.core.errors import InputError, first_few
from laibench.core.genetic_map import UNNAMED_CHROMOSOME
from laibench.core.sites import match_chromosomes
from laibench.core.tracts import Tracts


def matched(truth: Tracts, calls: Tracts, where: str = "the calls") -> Tracts:
    """The calls for the truth's people and chromosomes, numbered as there."""
    row = {sample: number for number, sample in enumerate(calls.samples)}
    if absent := [sample for sample in truth.samples if sample not in row]:
        raise InputError(
            f"{where}: there are no calls for {len(absent):,} of the truth's people "
            f"({first_few(absent)}). Call them too, or remove them from the truth."
        )
    if UNNAMED_CHROMOSOME in (*truth.chromosomes, *calls.chromosomes):
        if len(truth.chromosomes) > 1 or len(calls.chromosomes) > 1:
            raise InputError(
                f"{where}: a Recomb-Mix file holds one chromosome and does not name it. "
                "Score it against a file with that chromosome alone."
            )
        calls = replace(calls, chromosomes=truth.chromosomes)
    called = match_chromosomes(truth.chromosomes, calls.chromosomes) >= 0
    if not called.all():
        raise InputError(
            f"{where}: there are no calls on chromosome "
            f"{first_few(np.array(truth.chromosomes)[~called])}"
            " of the truth. Call it too, or remove it from the truth."
        )
    if calls.samples != truth.samples:
        calls = calls.take_people(np.array([row[sample] for sample in truth.samples]))
    if calls.chromosomes != truth.chromosomes:
        number = match_chromosomes(calls.chromosomes, truth.chromosomes).astype(np.int32)
        calls = replace(calls, chromosomes=truth.chromosomes, chromosome=number[calls.chromosome])
        calls = calls.take_rows(calls.chromosome >= 0).in_order()
    return calls
