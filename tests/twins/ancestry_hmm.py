"""ARCHes's equation 3 as a dense matrix, with every path enumerated."""

from collections import Counter
from itertools import product

import numpy as np


def transition_matrix(pairs, pi, tau):
    one_move = np.array(
        [[(Counter(a.tolist()) & Counter(b.tolist())).total() == 1 for b in pairs] for a in pairs]
    )
    moves = one_move * pi
    return (1 - tau) * np.eye(len(pairs)) + tau * moves / moves.sum(axis=1, keepdims=True)


def path_chances(emission, opens, pairs, pi, tau):
    matrix = transition_matrix(pairs, pi, tau)
    return {
        path: np.prod(
            [
                (pi[s] if opens[w] else matrix[path[w - 1], s]) * emission[w, s]
                for w, s in enumerate(path)
            ]
        )
        for path in product(range(len(pairs)), repeat=len(emission))
    }


def weighted_scores(log_likelihoods, weighting, least=-60, power=0.45):
    """One group's scores, from means over the ordered pairs of each two clusters' populations."""
    count = len(weighting.offsets)
    pairs, table = np.triu_indices(count), np.empty((count, count))
    table[pairs] = table.T[pairs] = np.exp(log_likelihoods.clip(least))
    scores = []
    for p, q in zip(*pairs, strict=True):
        continents, regions = (
            np.log(table[np.ix_(cluster == cluster[p], cluster == cluster[q])].mean())
            for cluster in weighting.clusters
        )
        parts = continents, regions - continents, (table[p, q] / np.exp(regions)) ** power / power
        scores.append(weighting.weights @ parts + weighting.offsets[[p, q]].sum())
    return np.array(scores) - max(scores)
