"""Section 2.2 of the Ancestry Composition paper, with every path enumerated."""

from itertools import product

import numpy as np


def emission(drawn, reset, x_before, x, y_before, y):
    if y_before != y:
        return drawn[y, x]
    return reset[y, x_before] * drawn[y, x] + (1 - reset[y, x_before]) * (x == x_before)


def enumerate_paths(calls, opens, drawn, reset, mu, theta, sigma):
    """The likelihood, pair posteriors, expected switches, and expected recombinations out of and
    into each population."""
    windows, count = len(calls), len(mu)
    stationary = mu / theta / (mu / theta).sum()
    total, switches = 0.0, 0.0
    posterior, leaves, enters = np.zeros((windows, count, count)), np.zeros(count), np.zeros(count)
    pairs = list(product(range(count), repeat=2))
    choices = [(0,) if opening else (0, 1) for opening in opens]
    for path, flips in product(product(pairs, repeat=windows), product(*choices)):
        chance, recombinations = 1.0, []
        for w, h in product(range(windows), range(2)):
            y, x = path[w][h], calls[w][h]
            if opens[w]:
                chance *= stationary[y] * drawn[y, x]
                continue
            y_before, x_before = path[w - 1][h ^ flips[w]], calls[w - 1][h ^ flips[w]]
            move = theta[y_before] * mu[y] + (1 - theta[y_before]) * (y_before == y)
            recombinations.append((y_before, y, theta[y_before] * mu[y] / move))
            chance *= move * emission(drawn, reset, x_before, x, y_before, y)
            chance *= (sigma if flips[w] else 1 - sigma) if h == 0 else 1
        total += chance
        switches += chance * sum(flips)
        for w, pair in enumerate(path):
            posterior[w][pair] += chance
        for y_before, y, share in recombinations:
            leaves[y_before] += chance * share
            enters[y] += chance * share
    return total, posterior / total, switches / total, leaves / total, enters / total


def draw_person(rng, windows, drawn, reset, mu, theta, sigma):
    """True states and calls, each of shape (windows, 2)."""

    def pick(chances):
        return np.searchsorted(np.cumsum(chances), rng.random() * chances.sum())

    truth, calls = np.zeros((2, windows, 2), int)
    for w in range(windows):
        flip = rng.random() < sigma
        for h in range(2):
            y_before, x_before = truth[w - 1, h ^ flip], calls[w - 1, h ^ flip]
            y = pick(mu) if rng.random() < theta[y_before] else y_before
            y = truth[w, h] = pick(mu / theta) if w == 0 else y
            resets = w == 0 or y != y_before or rng.random() < reset[y, x_before]
            calls[w, h] = pick(drawn[y]) if resets else x_before
    return truth, calls
