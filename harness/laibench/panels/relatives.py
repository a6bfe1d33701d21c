"""Relatives and duplicates in a panel, and whom to drop."""

import pandas as pd

from laibench.core.panel import Panel
from laibench.genetics.kinship import duplicate_pairs, related_pairs


def find_relatives(panel: Panel) -> pd.DataFrame:
    """Pairs over the threshold, and duplicates: columns first, second, shared_cm and duplicate."""
    samples = panel.genotypes.samples
    found = [*related_pairs(panel, across_populations=True), *duplicate_pairs(panel)]
    pairs = sorted({(kin.first, kin.second): kin for kin in found}.values())
    rows = [
        (samples[kin.first], samples[kin.second], kin.shared_cm, kin.duplicate) for kin in pairs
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
