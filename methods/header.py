"""The part of a model that is always in memory."""

from typing import Any

from laibench.core.arrays import Arrays, FloatArray
from laibench.core.hierarchy import Hierarchy
from laibench.core.records import stored_as
from laibench.core.windows import Windows
from laibench.methods.screening.profile import PanelProfile


@stored_as(
    "ModelHeader",
    "method settings seed hierarchy windows calibration references preflight profile "
    "foreign_shares",
)
class ModelHeader:
    """Everything but the bulky parameters. `settings` holds every value, not only those given.

    foreign_shares: each reference's on each chromosome, if the panel was cleaned.
    """

    method: str
    settings: dict[str, Any]
    seed: int
    hierarchy: Hierarchy
    windows: tuple[Windows, ...]
    calibration: Arrays
    references: tuple[str, ...]
    preflight: dict[str, Any]
    profile: PanelProfile | None = None
    foreign_shares: tuple[FloatArray, ...] = ()
