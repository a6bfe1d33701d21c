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
