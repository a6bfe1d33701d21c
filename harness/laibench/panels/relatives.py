"""Relatives and duplicates in a panel, and whom to drop."""

import numpy as np
import pandas as pd

from laibench.core.arrays import Array
from laibench.core.kinship import related_pairs
from laibench.core.panel import Panel

_DUPLICATE_DISCORDANCE = 0.1


def _discordance(panel: Panel, pair: Array) -> float:
    """Differing genotypes, as a share of the sites at which either person is heterozygous."""
    alleles = panel.genotypes.take_people(pair).alleles()
    dosage = alleles[:, (alleles >= 0).all(axis=0)].reshape(2, 2, -1).sum(axis=1)
    return float((dosage[0] != dosage[1]).sum() / max((dosage == 1).any(axis=0).sum(), 1))


def find_relatives(panel: Panel) -> pd.DataFrame:
    """Pairs over the threshold: columns first, second, shared_cm and duplicate."""
    samples = panel.genotypes.samples
    rows = [
        (
            samples[first],
            samples[second],
            shared,
            bool(share > 0.5)
            and _discordance(panel, np.array([first, second])) < _DUPLICATE_DISCORDANCE,
        )
        for first, second, shared, share in related_pairs(panel, across_populations=True)
    ]
    return pd.DataFrame(rows, columns=["first", "second", "shared_cm", "duplicate"])


def people_to_drop(relatives: pd.DataFrame) -> list[str]:
    """Whoever has the most relatives left goes, until no pair remains."""
    kin: dict[str, set[str]] = {}
    for first, second in zip(relatives["first"], relatives["second"], strict=True):
        kin.setdefault(first, set()).add(second)
        kin.setdefault(second, set()).add(first)
    dropped = []
    while kin := {person: others for person, others in kin.items() if others}:
        dropped.append(max(kin, key=lambda person: (len(kin[person]), person)))
        for other in kin.pop(dropped[-1]):
            kin[other].remove(dropped[-1])
    return dropped
