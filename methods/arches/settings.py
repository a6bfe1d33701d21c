"""ARCHes's settings. docs/arches.md explains each one. None means fitted to the panel."""

from typing import Self

from pydantic import PositiveFloat, model_validator

from laibench.core.settings import Axis
from laibench.methods.settings import HmmSettings, Stage, setting

_ON_TAU = (
    "τ is per group of windows, so one τ means fewer switches per Morgan (/M) in longer groups."
)


class ArchesSettings(HmmSettings):
    window: int | None = setting(None, Stage.TRAIN, paper=80, ge=2, le=2000)
    overlap: int = setting(5, Stage.TRAIN, ge=0, lt=2000)
    tie: int | None = setting(None, Stage.TRAIN, paper=4, ge=1, le=1000)
    merge_scale: float = setting(0.75, Stage.TRAIN, paper=1.0, ge=0.3, le=100)
    merge_shift: float = setting(0.0, Stage.TRAIN, ge=0, le=1)
    draws: int = setting(4, Stage.TRAIN, paper=100, ge=1, le=10_000)
    hidden: float = setting(0.1, Stage.TRAIN, paper=0.2, ge=0, lt=1)
    use_phase: bool = setting(True, Stage.TRAIN, paper=False)
    trim: float = setting(1e-3, Stage.TRAIN, paper=1e-6, ge=0, le=0.5)
    annotation_trim: float = setting(0.01, Stage.TRAIN, paper=1e-4, ge=0, le=0.5)
    edge_error: float = setting(0.002, Stage.TRAIN, ge=1e-6, lt=0.5)
    shrinkage: float = setting(0.1, Stage.TRAIN, paper=0.02, ge=1e-4, le=1)
    tau: float | None = setting(None, Stage.CALIBRATE, paper=0.01, ge=1e-9, lt=1)
    learn_tau: bool = setting(True, Stage.CALIBRATE)
    learn_pi: bool = setting(True, Stage.CALIBRATE)
    pi: dict[str, PositiveFloat] = setting({}, Stage.CALIBRATE)
    em_steps: int = setting(5, Stage.CALIBRATE, paper=10, ge=0, le=1000)
    tempering: float | None = setting(None, Stage.CALIBRATE, paper=1.0, gt=0, le=10)
    viterbi: bool = setting(False, Stage.CALIBRATE, paper=True)
    paths: int = setting(100, Stage.CALIBRATE, ge=2, le=100_000)
    recalibrate: bool = setting(True, Stage.TRAIN, paper=False)

    def axis(self, key: str) -> Axis | None:
        use = "where EM starts" if self.learn_tau and self.em_steps else "held fixed"
        axes = {
            "window": Axis("length", "window in SNPs, and one call's length"),
            "tie": Axis("length", "windows in a group, and its length"),
            "tau": Axis("pair_change", f"τ per group of windows ({use})", _ON_TAU),
        }
        return axes.get(key) or super().axis(key)

    @model_validator(mode="after")
    def _windows_advance(self) -> Self:
        if self.window is not None and self.overlap >= self.window:
            raise ValueError(f"overlap ({self.overlap}) must be less than window ({self.window})")
        return self
