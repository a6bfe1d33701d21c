"""FLARE (Browning, Waples and Browning 2023)."""

from pathlib import Path

from pydantic import Field

from laibench.core.parallel import current_jobs
from laibench.core.programs import run_program
from laibench.core.tracts import Tracts
from laibench.formats.flare import read_flare
from laibench.methods.external.tool import Tool, ToolSettings, coded_labels

_USUAL_EM_HAPLOTYPES = 100


class FlareSettings(ToolSettings):
    """`program` may also be the path of flare.jar. `model` is a fitted .model file."""

    program: str = "flare"
    array: bool = True
    generations: int = Field(10, ge=1)
    em: bool = True
    em_haplotypes: int | None = Field(None, ge=1)
    min_maf: float = Field(0.005, ge=0, lt=0.5)
    model: str = ""


class Flare(Tool[FlareSettings]):
    settings_type = FlareSettings

    def programs(self, settings: FlareSettings) -> list[str]:
        return ["java" if settings.program.endswith(".jar") else settings.program]

    def files(self, settings: FlareSettings) -> list[Path]:
        named = [Path(name) for name in (settings.program, settings.model) if Path(name).is_file()]
        return super().files(settings) + named

    def for_mixed_cohort(self, settings: FlareSettings, people: int) -> FlareSettings:
        # EM loses for good a population that its sample of haplotypes misses, so it gets them all.
        if settings.em and not settings.em_haplotypes and 2 * people > _USUAL_EM_HAPLOTYPES:
            return settings.model_copy(update={"em_haplotypes": 2 * people})
        return settings

    def call(
        self, folder: Path, chromosomes: tuple[str, ...], settings: FlareSettings, seed: int
    ) -> Tracts:
        labels, names = coded_labels(folder)
        options = {
            "ref": folder / "reference.vcf.gz",
            "ref-panel": labels,
            "gt": folder / "query.vcf.gz",
            "map": folder / "plink.map",
            "out": folder / "flare",
            "array": str(settings.array).lower(),
            "em": str(settings.em).lower(),
            "gen": settings.generations,
            "min-maf": settings.min_maf,
            "seed": seed,
            "nthreads": current_jobs(),
        } | ({"model": settings.model} if settings.model else {})
        if settings.em_haplotypes:
            options["em-haps"] = settings.em_haplotypes
        launcher = ["java", "-jar"] if settings.program.endswith(".jar") else []
        arguments = [*launcher, settings.program, *(f"{k}={v}" for k, v in options.items())]
        run_program(arguments, settings.time_limit_hours, folder / "flare.anc.vcf.gz")
        return read_flare(folder / "flare.anc.vcf.gz").renamed(names.__getitem__)
