"""The scale of a paper's experiment and of a study, and where the second falls short."""

from dataclasses import dataclass
from typing import Literal

from laibench.core.settings import Settings

# The autosomes, on the bundled GRCh37 map.
GENOME_CM = 3546
# A count is the paper's from this share of it. A density or a length must be within this factor.
_ENOUGH, TOLERANCE = 0.9, 1.25

Need = Literal["references", "unlabelled", "genome", "chromosomes", "density", "window", "draws"]


class Paper(Settings):
    """A paper's experiment. `sites` and `windows` are those of a genome."""

    name: str
    citation: str
    references: int
    populations: int
    sites: int
    windows: int
    unlabelled: int = 0
    draws: int = 0
    departures: tuple[str, ...] = ()

    @property
    def sites_per_cm(self) -> float:
        return self.sites / GENOME_CM

    @property
    def window_cm(self) -> float:
        return GENOME_CM / self.windows


@dataclass(frozen=True)
class Scale:
    """A study's size. `references` and `unlabelled` have one entry for each condition.

    `centimorgans` and `sites` are those of one pass. `founders` is the fewest test founders in a
    population, and `draws` is 0 without ARCHes. `conditions` says the rest in words.
    """

    paper: str
    references: list[dict[str, int]]
    unlabelled: list[int]
    centimorgans: float
    sites: int
    passes: int
    tool_passes: dict[str, int]
    founders: int
    draws: int
    replicates: int
    conditions: list[str]

    @property
    def sites_per_cm(self) -> float:
        return self.sites / self.centimorgans

    def shortfalls(self, paper: Paper, window_cm: float) -> dict[Need, str]:
        """In words, each way in which the study at its largest is not the paper's."""
        references = max(self.references, key=lambda sizes: sum(sizes.values()))
        people, populations = sum(references.values()), len(references)
        # A pass that repeats a founder adds nothing to a person's genome.
        genome_cm, unlabelled = (
            self.centimorgans * min(self.passes, self.founders),
            max(self.unlabelled),
        )

        def is_near(ours: float, theirs: float) -> bool:
            return 1 / TOLERANCE <= ours / theirs <= TOLERANCE

        checks: dict[Need, tuple[bool, str]] = {
            "references": (
                people >= _ENOUGH * paper.references and populations >= _ENOUGH * paper.populations,
                f"{people:,} references in {populations} populations, against "
                f"{paper.references:,} in {paper.populations}",
            ),
            "unlabelled": (
                unlabelled >= _ENOUGH * paper.unlabelled,
                f"{unlabelled:,} unlabelled people, against {paper.unlabelled:,}",
            ),
            "genome": (
                genome_cm >= _ENOUGH * GENOME_CM,
                f"a genome of {genome_cm:,.0f} cM, against {GENOME_CM:,}",
            ),
            "chromosomes": (
                self.centimorgans >= _ENOUGH * GENOME_CM,
                f"training on {self.centimorgans:,.0f} cM, against {GENOME_CM:,}",
            ),
            "density": (
                is_near(self.sites_per_cm, paper.sites_per_cm),
                f"{self.sites_per_cm:.0f} sites a cM, against {paper.sites_per_cm:.0f}",
            ),
            "window": (
                is_near(window_cm, paper.window_cm),
                f"windows of {window_cm:.1f} cM, against {paper.window_cm:.1f}",
            ),
            "draws": (
                self.draws >= paper.draws,
                f"{self.draws} draws of each reference, against {paper.draws}",
            ),
        }
        return {need: words for need, (is_met, words) in checks.items() if not is_met}
