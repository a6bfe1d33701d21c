"""The check of a cohort that a method is to learn from."""

from collections.abc import Iterable

import numpy as np

from laibench.core.errors import InputError, first_few
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.methods.screening.faults import FAULTS
from laibench.methods.screening.flags import NO_DATA
from laibench.methods.screening.profile import frequency_profile
from laibench.methods.screening.screener import Screener, refuse_faulty
from laibench.runtime.progress import log


def unsound_people(batches: Iterable[Genotypes], panel: Panel, where: str) -> list[str]:
    """The people whose genotypes are faulty or absent.

    Raises InputError if that is most of them.
    """
    screener = Screener(frequency_profile(panel), seeks_kin=False)
    screenings = [*map(screener.screen, batches)]
    refuse_faulty(screenings, where)
    unsound = np.concatenate([each.has(*FAULTS, NO_DATA) for each in screenings])
    if unsound.all():
        raise InputError(f"{where}: nobody in it has genotypes at the references' sites.")
    names = sorted(np.concatenate([each.samples for each in screenings])[unsound].tolist())
    if names:
        log.warning("%s: left out, for faulty or absent genotypes: %s.", where, first_few(names))
    return names
