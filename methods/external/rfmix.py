"""RFMix 2 (Maples et al. 2013)."""

from pathlib import Path

from pydantic import Field

from laibench.core.parallel import current_jobs
from laibench.core.programs import run_program
from laibench.core.tracts import Tracts
from laibench.formats.msp import read_msp
from laibench.methods.external.tool import Tool, ToolSettings, coded_labels


class RfmixSettings(ToolSettings):
    """`window` sets both -s and -c: under 1 it is cM, otherwise SNPs.

    Without a `crf_weight` RFMix searches for one, which may never end with many populations.
    """

    program: str = "rfmix"
    window: float = Field(0.2, gt=0)
    generations: float = Field(8, gt=0)
    crf_weight: float | None = Field(None, gt=0)
    em_steps: int = Field(0, ge=0)
    trees: int = Field(100, ge=1)


class Rfmix(Tool[RfmixSettings]):
    settings_type = RfmixSettings

    def programs(self, settings: RfmixSettings) -> list[str]:
        return [settings.program, "bcftools"]

    def call(
        self, folder: Path, chromosomes: tuple[str, ...], settings: RfmixSettings, seed: int
    ) -> Tracts:
        labels, names = coded_labels(folder)
        parts = []
        for number, chromosome in enumerate(chromosomes):
            calls = folder / f"rfmix{number}.msp.tsv"
            arguments = [
                *(
                    settings.program,
                    "-f",
                    folder / "query.vcf.gz",
                    "-r",
                    folder / "reference.vcf.gz",
                ),
                *("-m", labels, "-g", folder / "map.tsv", "-o", folder / f"rfmix{number}"),
                *("-s", settings.window, "-c", settings.window, "-G", settings.generations),
                *("-e", settings.em_steps, "-t", settings.trees),
                *(("-w", settings.crf_weight) if settings.crf_weight else ()),
                *(f"--chromosome={chromosome}", f"--n-threads={current_jobs()}"),
                f"--random-seed={seed}",
            ]
            run_program(arguments, settings.time_limit_hours, calls)
            parts.append(read_msp(calls))
        return Tracts.join(parts).renamed(names.__getitem__)
