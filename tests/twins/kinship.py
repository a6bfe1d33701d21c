"""The length that two people share, site by site, on one chromosome with nothing missing."""

import numpy as np


def shared_cm(first, second, frequency, cm, word=64):
    """From two people's dosages. Conflicts are opposite homozygotes."""
    stretches, last_conflict = [[]], 0
    for number, start in enumerate(range(0, len(cm), word)):
        conflicts = sum(
            abs(a - b) == 2
            for a, b in zip(*(x[start : start + word] for x in (first, second)), strict=False)
        )
        is_error = conflicts == 1 and number - last_conflict > 4
        if conflicts == 0 or is_error:
            stretches[-1].append(start)
        else:
            stretches.append([])
        last_conflict = number if conflicts else last_conflict
    total = 0
    for starts in stretches:
        length = sum(min(cm[min(start + word, len(cm) - 1)] - cm[start], 5) for start in starts)
        p = np.concatenate([[], *(frequency[start : start + word] for start in starts)])
        if length >= 7 and (2 * (p * (1 - p)) ** 2).sum() >= 30:
            total += length
    return total
