"""Forward-backward of one genotype through a cluster graph (Algorithms 1 to 3), and its uses.

A state is an unordered pair of nodes, and only states that the genotype reaches are stored. Each
SIMD lane hides its own share of the sites, so one pass does sixteen of annotation's draws.
"""

from typing import Any, NamedTuple

import numpy as np

from laibench.core.arrays import Array
from laibench.core.genotypes import MISSING
from laibench.core.jit import inlined, kernel
from laibench.core.simd import LANES, lane_max, lane_sum, lanes, splat

# TRIM tightens where more than this many states would go on from one level.
MOST_STATES = 2000
_NEGLIGIBLE = 1e-6
_TINY = 1e-30


class Workspace(NamedTuple):
    """The states `bounds[d]:bounds[d + 1]` are at level d.

    Lane values have LANES as their last axis. An edge's flow is the forward mass that it carries.
    The backward pass hands each state's posterior back in proportion to the flows into it, which
    gives f·b / P(x) directly and, unlike b itself, cannot overflow.
    """

    bounds: Array
    nodes: Array
    forward: Array
    posterior: Array
    edge_ends: Array
    edge_flows: Array
    slot: Array

    @classmethod
    def for_graph(cls, levels: Array) -> "Workspace":
        """Pages that are never reached are never touched, so the worst case costs nothing."""
        sizes = np.diff(levels)
        edges = int(4 * np.minimum(sizes * (sizes + 1) // 2, MOST_STATES).sum()) + 1
        return cls(
            np.zeros(len(levels), np.uint32),
            np.empty((edges, 2), np.uint32),
            np.empty((edges, LANES), np.float32),
            np.empty((edges, LANES), np.float32),
            np.empty((edges, 2), np.uint32),
            np.empty((edges, LANES), np.float32),
            np.zeros((sizes.max(), sizes.max()), np.uint32),
        )


@inlined
def _fit(first: int, second: int, x: int, y: int) -> Any:
    """Whether alleles x and y on the two haplotypes can show as the genotype."""
    if first == MISSING or second == MISSING:
        seen = max(first, second)
        return np.float32(1 if seen == MISSING else ((x == seen) + (y == seen)) / 2)
    return np.float32(x + y == first + second)


@inlined
def _threshold(forward: Any, first: int, stop: int, scale: Any, trim: float) -> Any:
    """States below this in every lane together hold less than `trim` of any lane's mass."""
    threshold = np.float32(trim / (stop - first) + 1e3 * _TINY)
    while stop - first > MOST_STATES:
        alive = 0
        for state in range(first, stop):
            alive += lane_max(forward[state] * scale) >= threshold
        if alive <= MOST_STATES:
            break
        threshold *= np.float32(2)
    return threshold


@kernel
def forward_backward(
    levels: Array,
    child: Array,
    chance: Array,
    genotype: Array,
    haploid: bool,
    hidden_lanes: Array,
    trim: float,
    work: Workspace,
) -> None:
    """Fill `work` for a `genotype` of shape (2, sites), whose second row a haploid ignores.

    `hidden_lanes` (sites, LANES) is 1 where a lane treats the site as missing.
    """
    bounds, nodes, ends, slot = work.bounds, work.nodes, work.edge_ends, work.slot
    forward, posterior, flows = lanes(work.forward), lanes(work.posterior), lanes(work.edge_flows)
    hidden = lanes(hidden_lanes)
    sites, zero, one = genotype.shape[1], np.float32(0), np.uint32(1)
    nodes[0, 0] = nodes[0, 1] = 0
    forward[0], posterior[0], scale, bounds[1] = splat(1), splat(0), splat(1), 1
    states, edges = one, np.uint32(0)
    for site in range(sites):
        first, second = genotype[0, site], genotype[0 if haploid else 1, site]
        fit00, fit01, fit11 = _fit(first, second, 0, 0), _fit(first, second, 0, 1), _fit(first, second, 1, 1)
        if haploid:
            fit01 = fit11  # The stand-in second haplotype always takes allele 0.
        hides, total = hidden[site], splat(_TINY)
        any_hidden, base, next_first = lane_max(hides) > 0, np.uint32(levels[site]), states
        threshold = _threshold(forward, bounds[site], bounds[site + 1], scale, trim)
        for state in range(bounds[site], bounds[site + 1]):
            mass = forward[state] * scale
            if lane_max(mass) < threshold:
                continue
            u, v = np.uint32(base + nodes[state, 0]), np.uint32(base + nodes[state, 1])
            u_forks = child[u, 0] != child[u, 1]
            v_forks = child[v, 0] != child[v, 1] and not haploid
            for x in range(1 + u_forks):
                # Where both alleles lead to one node they are one edge.
                u0 = chance[u, 0] if x == 0 else zero
                u1 = chance[u, 1] if x == u_forks else zero
                for y in range(1 + v_forks):
                    v0 = np.float32(1) if haploid else chance[v, 0] if y == 0 else zero
                    v1 = chance[v, 1] if y == v_forks and not haploid else zero
                    seen = u0 * (fit00 * v0 + fit01 * v1) + u1 * (fit01 * v0 + fit11 * v1)
                    if seen == 0 and not any_hidden:
                        continue
                    flow = mass * (seen + hides * ((u0 + u1) * (v0 + v1) - seen))
                    a, b = np.uint32(child[u, x]), np.uint32(child[u, x] if haploid else child[v, y])
                    a, b = min(a, b), max(a, b)
                    # A stale slot points outside this level, or at another pair.
                    target = slot[a, b]
                    known = next_first <= target < states
                    if not (known and nodes[target, 0] == a and nodes[target, 1] == b):
                        target = slot[a, b] = states
                        nodes[target, 0], nodes[target, 1] = a, b
                        forward[target], posterior[target] = splat(_TINY), splat(0)
                        states = np.uint32(states + one)
                    forward[target] += flow
                    total += flow
                    ends[edges, 0], ends[edges, 1], flows[edges] = state, target, flow
                    edges = np.uint32(edges + one)
        bounds[site + 2], scale = states, 1 / total
    for state in range(bounds[sites], bounds[sites + 1]):
        posterior[state] = forward[state] * scale
    for edge in range(np.int64(edges) - 1, -1, -1):
        source, target = ends[edge, 0], ends[edge, 1]
        posterior[source] += posterior[target] * (flows[edge] / forward[target])


@kernel
def annotate(
    levels: Array,
    child: Array,
    chance: Array,
    genotypes: Array,
    haploid: Array,
    group: Array,
    draws: int,
    masks: Array,
    picks: Array,
    trim: float,
    work: Workspace,
    visits: Array,
) -> None:
    """Add each genotype's expected haplotypes in each node to its `group`'s row of `visits`.

    `masks` (rows, LANES) holds random flags, and `picks` gives each genotype's seed for choosing
    a row at each site. `visits` has a column for every node after the first.
    """
    sites = genotypes.shape[2]
    hidden, share = np.empty((sites, LANES), np.float32), np.empty((1, LANES), np.float32)
    posteriors = lanes(work.posterior)
    hidden_rows, mask_rows, bounds, nodes = lanes(hidden), lanes(masks), work.bounds, work.nodes
    for person in range(len(genotypes)):
        row, pick = visits[group[person]], picks[person]
        for done in range(0, draws, LANES):
            for site in range(sites):
                pick = pick * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                hidden_rows[site] = mask_rows[(np.int64(pick >> np.uint64(33)) * len(masks)) >> 31]
            for lane in range(LANES):
                share[0, lane] = (done + lane < draws) / draws / (1 + haploid[person])
            weight = lanes(share)[0]
            forward_backward(
                levels, child, chance, genotypes[person], haploid[person], hidden, trim, work
            )
            for level in range(1, sites + 1):
                base = np.uint32(levels[level] - 1)
                for state in range(bounds[level], bounds[level + 1]):
                    posterior = lane_sum(posteriors[state] * weight)
                    row[base + nodes[state, 0]] += posterior
                    row[base + nodes[state, 1]] += posterior


@kernel
def likelihoods(
    levels: Array,
    child: Array,
    chance: Array,
    ratio_lanes: Array,
    genotypes: Array,
    haploid: bool,
    trim: float,
    work: Workspace,
    out_lanes: Array,
) -> None:
    """Equation 2, divided by P(t) and before it is made symmetric.

    `ratio_lanes` (nodes - 1, blocks, LANES) is P(u|p) / P(u). `out_lanes` has shape (genotypes,
    K, blocks, LANES); for haploids it has one row in place of K.
    """
    sites = genotypes.shape[2]
    nothing_hidden = np.zeros((sites, LANES), np.float32)
    ratio, out = lanes(ratio_lanes), lanes(out_lanes)
    flat_ratio = ratio_lanes.reshape(len(ratio_lanes), -1)
    bounds, nodes, posteriors = work.bounds, work.nodes, work.posterior
    for person in range(len(genotypes)):
        forward_backward(
            levels, child, chance, genotypes[person], haploid, nothing_hidden, trim, work
        )
        for level in range(1, sites + 1):
            base = np.uint32(levels[level] - 1)
            for state in range(bounds[level], bounds[level + 1]):
                posterior = posteriors[state, 0]
                if posterior > max(trim, _NEGLIGIBLE) / 16:
                    u, v = base + nodes[state, 0], base + nodes[state, 1]
                    for block in range(ratio.shape[1]):
                        second = ratio[v, block] * (posterior / sites)
                        if haploid:
                            out[person, 0, block] += second
                            continue
                        for p in range(out.shape[1]):
                            out[person, p, block] += second * flat_ratio[u, p]


@kernel
def sample_phase(
    levels: Array,
    child: Array,
    chance: Array,
    genotypes: Array,
    uniform: Array,
    trim: float,
    work: Workspace,
) -> Array:
    """A pair of haplotypes for each genotype, drawn from the posterior with `uniform` numbers."""
    people, _, sites = genotypes.shape
    nothing_hidden = np.zeros((sites, LANES), np.float32)
    haplotypes = np.empty_like(genotypes)
    odds = np.empty(4)
    for person in range(people):
        genotype = genotypes[person]
        forward_backward(levels, child, chance, genotype, np.bool_(False), nothing_hidden, trim, work)
        u = v = 0
        for site in range(sites):
            for both in range(4):
                x, y = both // 2, both % 2
                a, b, future = child[u, x], child[v, y], 1e-300
                for state in range(work.bounds[site + 1], work.bounds[site + 2]):
                    if work.nodes[state, 0] == min(a, b) and work.nodes[state, 1] == max(a, b):
                        future += work.posterior[state, 0] / work.forward[state, 0]
                fit = _fit(genotype[0, site], genotype[1, site], x, y)
                odds[both] = fit * chance[u, x] * chance[v, y] * future + (both and odds[both - 1])
            both = 0
            while odds[both] <= uniform[person, site] * odds[3] and both < 3:
                both += 1
            haplotypes[person, 0, site], haplotypes[person, 1, site] = both // 2, both % 2
            u, v = levels[site + 1] + child[u, both // 2], levels[site + 1] + child[v, both % 2]
    return haplotypes
