"""Calls and haplotype posteriors from one window's posterior over ordered pairs."""

from itertools import product

import numpy as np


def best_pair(posterior):
    ordered = list(product(range(len(posterior)), repeat=2))

    def either_order(pair):
        return sum(posterior[each] for each in ordered if sorted(each) == sorted(pair))

    return max(ordered, key=lambda pair: (round(either_order(pair), 6), posterior[pair]))


def aligned_posterior(posterior, call):
    """Each pair counts in whichever order agrees more with the call, or else as it stands."""
    by_haplotype = np.zeros((2, len(posterior)))
    for pair in product(range(len(posterior)), repeat=2):
        first, second = max(pair, pair[::-1], key=lambda order: np.equal(order, call).sum())
        by_haplotype[0, first] += posterior[pair]
        by_haplotype[1, second] += posterior[pair]
    return by_haplotype
