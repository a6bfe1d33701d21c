"""The check of a study's queries against its references, which all its methods share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from laibench.core.genotypes import Genotypes
from laibench.methods.screening.profile import PanelProfile, profile_panel
from laibench.methods.screening.screener import Screener, Screening


def profile_references(cohorts: Sequence[dict[str, Any]]) -> PanelProfile:
    panels = [cohort["panel"] for cohort in cohorts]
    genotypes = Genotypes.join_chromosomes([panel.genotypes for panel in panels])
    return profile_panel(replace(panels[0], genotypes=genotypes))


def screen_queries(profile: PanelProfile, chromosomes: Sequence[Genotypes]) -> Screening:
    screener = Screener(profile)
    return screener.judge(
        chromosomes[0].samples, [screener.summarise(each) for each in chromosomes]
    )
