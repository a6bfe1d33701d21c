"""Fewer sites, for searches that need only long tracts."""

import numpy as np

from laibench.core.arrays import FloatArray, IntArray
from laibench.core.sites import Sites
from laibench.core.windows import Windows


def best_sites(sites: Sites, merit: FloatArray, per_cm: float) -> IntArray:
    """Of one chromosome, the best site in each of runs just long enough to leave `per_cm`."""
    run = int(np.ceil(len(sites) / (per_cm * max(sites.lengths_cm[0], 1))))
    in_runs = np.pad(merit, (0, -len(sites) % run)).reshape(-1, run)
    return np.asarray(in_runs.argmax(axis=1) + np.arange(0, len(sites), run))


def on_all_sites(windows: Windows, kept: IntArray, sites: Sites) -> Windows:
    """Windows of the `kept` sites, as windows of all."""
    return Windows(sites, np.append(0, kept[windows.starts[1:]]))
