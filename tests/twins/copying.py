"""The copying filter with dense matrices, and imputation by plain search."""

import numpy as np


def shares_after_each_block(query, donors, population, swap, jump):
    """`query` (2, sites), with -1 for missing; `donors` (donors, sites). Gives (blocks, 2, K)."""
    sizes = np.bincount(population)
    prior = 1 / len(sizes) / sizes[population]
    state, shares = np.stack([prior, prior]), []
    for block, (traded, jumped) in enumerate(zip(swap, jump, strict=True)):
        sites = slice(8 * block, 8 * block + 8)
        differ = (query[:, None, sites] != donors[:, sites]) & (query[:, None, sites] >= 0)
        sides = np.array([[1 - traded, traded], [traded, 1 - traded]])
        moves = (1 - jumped) * np.eye(len(prior)) + jumped * prior
        state = sides @ state @ moves * (1 / 256) ** differ.sum(axis=2)
        state /= state.sum(axis=1, keepdims=True)
        shares.append([np.bincount(population, side) for side in state])
    return np.array(shares)


def filled_from_nearest(haplotype, donors):
    word, filled = np.arange(len(haplotype)) // 32, haplotype.copy()
    for site in np.flatnonzero(haplotype < 0):
        weight = np.select([word == word[site], abs(word - word[site]) == 1], [3, 1])
        distances = ((donors != haplotype) & (haplotype >= 0)) @ weight
        filled[site] = donors[distances.argmin(), site]
    return filled
