"""The unit of each metric."""

from laibench.evaluate.metrics import TRACT_LENGTHS

_GENETIC_UNITS = {
    "true_switches_per_morgan": "/M",
    "called_switches_per_morgan": "/M",
    "fitted_switches_per_morgan": "/M",
    "breakpoint_error_cm": "cM",
}
# Any other metric is a share, from 0 to 1.
UNITS = _GENETIC_UNITS | {"calling_seconds": "s", "calling_megabytes": "MB"}
NEEDS_MAP = {*_GENETIC_UNITS, *(f"recall_tracts_{band}" for band in TRACT_LENGTHS)}
