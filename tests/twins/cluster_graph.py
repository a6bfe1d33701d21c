"""BEAGLE's merging on lists of haplotypes, and ARCHes's sums over every pair of haplotypes."""

from itertools import combinations, product

import numpy as np


def distance(a, b, level):
    prefixes = {h[level:stop] for h in a + b for stop in range(level + 1, len(h) + 1)}

    def share(members, prefix):
        return sum(h[level : level + len(prefix)] == prefix for h in members) / len(members)

    return max((abs(share(a, prefix) - share(b, prefix)) for prefix in prefixes), default=0)


def clusters_by_level(haplotypes, scale, shift):
    levels = [[[tuple(haplotype) for haplotype in haplotypes]]]
    for site in range(haplotypes.shape[1]):
        split = [[h for h in node if h[site] == allele] for node in levels[-1] for allele in (0, 1)]
        nodes = [node for node in split if node]
        while candidates := [
            (np.float32(gap), i, j)
            for (i, a), (j, b) in combinations(enumerate(nodes), 2)
            if (gap := distance(a, b, site + 1))
            < scale * np.sqrt(1 / len(a) + 1 / len(b)) + shift - 1e-9
        ]:
            _, i, j = min(candidates)
            nodes[i] = nodes[i] + nodes.pop(j)
        levels.append(nodes)
    return levels


def edge_chances(graph, error):
    """ρ(u, a), with `error` for an allele that no haplotype took."""
    shares = graph.counts / graph.counts.sum(axis=1, keepdims=True)
    return np.where(shares == 0, error, np.where(shares == 1, 1 - error, shares))


def ratios(annotation, populations):
    """Every chain's ratios, shape (chains, populations)."""
    visited = np.unpackbits(annotation.visited, axis=1, count=populations, bitorder="little")
    codes = np.zeros(visited.shape, int)
    codes[visited == 1] = annotation.codes[1:]
    return annotation.values[codes].astype(float)


def walk(graph, chance, haplotype):
    """A haplotype's probability, and its node at each level after the first, counted from 0."""
    node, probability, path = 0, 1.0, []
    for site, allele in enumerate(haplotype):
        probability *= chance[node, allele]
        node = graph.levels[site + 1] + graph.child[node, allele]
        path.append(node - 1)
    return probability, path


def phasings(graph, chance, genotype, haploid=False):
    """Each way to fill in and phase a genotype: its posterior, and its two paths."""
    options = []
    for first, second in genotype.T.tolist():
        seen = sorted(allele for allele in (first, second) if allele >= 0)
        if haploid:
            options.append([((x, x), 1) for x in (0, 1) if first in (x, -1)])
        elif len(seen) == 1:
            pairs = product((0, 1), repeat=2)
            options.append([(pair, pair.count(seen[0]) / 2) for pair in pairs if seen[0] in pair])
        else:
            pairs = product((0, 1), repeat=2)
            options.append([(pair, 1) for pair in pairs if not seen or sorted(pair) == seen])
    found = []
    for choice in product(*options):
        pairs, fits = zip(*choice, strict=True)
        (p, u), (q, v) = (walk(graph, chance, side) for side in zip(*pairs, strict=True))
        found.append((np.prod(fits) * p * (1 if haploid else q), u, v))
    total = sum(weight for weight, _, _ in found)
    return [(weight / total, u, v) for weight, u, v in found]


def visits(graph, chance, genotype, haploid=False):
    expected = np.zeros(len(graph.child) - 1)
    for weight, u, v in phasings(graph, chance, genotype, haploid):
        expected[u] += weight
        expected[v] += 0 if haploid else weight
    return expected


def visits_over_masks(graph, chance, genotype, hidden, haploid=False):
    """What annotation's draws estimate."""
    return sum(
        np.prod(np.where(mask, hidden, 1 - hidden))
        * visits(graph, chance, np.where(mask, -1, genotype), haploid)
        for mask in product((False, True), repeat=genotype.shape[1])
    )


def pair_likelihoods(graph, chance, ratios, genotype):
    """Equation 2 over P(t), shape (K, K)."""
    total = sum(
        weight * np.outer(ratios[a], ratios[b]) / len(u)
        for weight, u, v in phasings(graph, chance, genotype)
        for a, b in zip(u, v, strict=True)
    )
    return (total + total.T) / 2
