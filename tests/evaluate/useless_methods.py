"""Methods that a report must expose, as studies name them."""

from dataclasses import replace

import numpy as np

from laibench.methods.composition.method import Composition


class AllEast(Composition):
    def smooth(self, *arguments, **options):
        calls = super().smooth(*arguments, **options)
        return replace(calls, best=np.zeros_like(calls.best))


class Gappy(Composition):
    """Has no data for the first person, and for the others on the second chromosome."""

    def smooth(self, *arguments, **options):
        calls = super().smooth(*arguments, **options)
        best = calls.best.copy()
        best[0] = best[..., calls.windows.extents()[0] == 1] = -1
        return replace(calls, best=best)
