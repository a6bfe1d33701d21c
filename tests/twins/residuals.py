"""One person's squared distance from the pair of populations that suits each block best."""

from itertools import combinations_with_replacement


def least_residual(dosage, frequencies, weights, blocks):
    total = 0
    for block in blocks:
        called = [site for site in range(block.start, block.stop) if dosage[site] >= 0]
        total += min(
            sum(weights[site] * (dosage[site] - a[site] - b[site]) ** 2 for site in called)
            for a, b in combinations_with_replacement(frequencies, 2)
        )
    return total
