"""The check of a cohort that a method is to learn from."""

import numpy as np

from laibench.core.arrays import slices
from laibench.core.errors import InputError, first_few
from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.methods.screening.faults import FAULTS
from laibench.methods.screening.flags import NO_DATA
from laibench.methods.screening.profile import frequency_profile
from laibench.methods.screening.screener import Screener, refuse_faulty
from laibench.runtime.progress import log

_PEOPLE_AT_ONCE = 512


def sound_people(cohort: Genotypes, panel: Panel, where: str) -> Genotypes:
    """The cohort without those whose genotypes are faulty or absent.

    Raises InputError if that is most of them.
    """
    screener = Screener(frequency_profile(panel), seeks_kin=False)
    everybody = np.arange(len(cohort))
    batches = slices(len(cohort), _PEOPLE_AT_ONCE)
    screenings = [screener.screen(cohort.take_people(everybody[batch])) for batch in batches]
    refuse_faulty(screenings, where)
    unsound = np.concatenate([each.has(*FAULTS, NO_DATA) for each in screenings])
    if unsound.all():
        raise InputError(f"{where}: nobody in it has genotypes at the references' sites.")
    if not unsound.any():
        return cohort
    names = first_few(np.array(cohort.samples)[unsound])
    log.warning("%s: left out, for faulty or absent genotypes: %s.", where, names)
    return cohort.take_people(everybody[~unsound])
