"""Forward-backward of one genotype through a cluster graph (Algorithms 1 to 3), and its uses.

A state is an unordered pair of nodes, and only states that the genotype reaches are stored. Each
SIMD lane can hold its own genotype, so one pass does sixteen of annotation's draws.
"""

from typing import Any, NamedTuple

import numpy as np

from laibench.core.arrays import Array, FloatArray, IntArray, UIntArray
from laibench.core.genotypes import MISSING
from laibench.methods.simd import LANES, any_above, lane_sum, lanes, splat
from laibench.runtime.jit import inlined, kernel, next_random

# TRIM tightens where more than this many states would go on from one level.
MOST_STATES = 2000
_NEGLIGIBLE = 1e-6
_TINY = 1e-30
# A hash table finds a level's states. It is at most a quarter full, and stays in the cache.
_SLOT_BITS = (16 * MOST_STATES).bit_length()
_SPREAD_A, _SPREAD_B = 0x9E3779B1, 0x85EBCA77


class Workspace(NamedTuple):
    """The states `bounds[d]:bounds[d + 1]` are at level d.

    Lane values have LANES as their last axis. An edge's flow is the forward mass that it carries.
    The backward pass hands each state's posterior back in proportion to the flows into it, which
    gives f·b / P(x) directly and, unlike b itself, cannot overflow.
    """

    bounds: UIntArray
    nodes: UIntArray
    forward: FloatArray
    posterior: FloatArray
    edge_ends: UIntArray
    edge_flows: FloatArray
    slot: UIntArray

    @classmethod
    def for_graph(cls, levels: IntArray) -> "Workspace":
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
            np.zeros(2**_SLOT_BITS, np.uint32),
        )


def _fit_table() -> Array:
    """Whether 0, 1 or 2 ALT alleles can show as each pair of calls; MISSING indexes the last."""
    table = np.ones((3, 3, 3), np.float32)
    table[:2, :2] = np.add.outer([0, 1], [0, 1])[..., None] == np.arange(3)
    table[:2, MISSING] = table[MISSING, :2] = [[1, 0.5, 0], [0, 0.5, 1]]
    return table


_FITS = _fit_table()


@kernel
def _fitting_dosages(genotype: IntArray, haploid: bool, fits: Any) -> None:
    for site in range(len(fits)):
        for dosage in range(3):
            fits[site, dosage] = splat(
                _FITS[genotype[0, site], genotype[1 - haploid, site], dosage]
            )


@inlined
def _trim_threshold(forward: Any, first: int, stop: int, scale: Any, trim: float) -> Any:
    """TRIM's cut-off: the states below it hold less than `trim` of any lane's mass."""
    threshold = np.float32(trim / (stop - first) + 1e3 * _TINY)
    while stop - first > MOST_STATES:
        alive = 0
        for state in range(first, stop):
            alive += any_above(forward[state] * scale, threshold)
        if alive <= MOST_STATES:
            break
        threshold *= np.float32(2)
    return threshold


@inlined
def _find_slot(slot: UIntArray, nodes: UIntArray, a: Any, b: Any, first: Any, stop: Any) -> Any:
    """The slot of the pair (a, b) among the states `first:stop`, or else a free one.

    The table is never cleared: a slot that points outside those states is free.
    """
    at = np.uint32(np.uint32(a * _SPREAD_A + b * _SPREAD_B) >> (32 - _SLOT_BITS))
    while first <= slot[at] < stop and (nodes[slot[at], 0] != a or nodes[slot[at], 1] != b):
        at = np.uint32((at + 1) % 2**_SLOT_BITS)
    return at


@kernel
def graph_forward_backward(
    levels: IntArray,
    child: IntArray,
    chance: FloatArray,
    fits: Any,
    haploid: bool,
    trim: float,
    work: Workspace,
) -> None:
    """Fill `work`. `fits[site, dosage]` says in each lane whether that dosage fits its genotype.

    A haploid is given as a homozygote, and its states are the pairs (u, u).
    """
    bounds, nodes, ends, slot = work.bounds, work.nodes, work.edge_ends, work.slot
    forward, posterior, flows = lanes(work.forward), lanes(work.posterior), lanes(work.edge_flows)
    sites, zero, one = len(fits), np.float32(0), np.uint32(1)
    nodes[0, 0] = nodes[0, 1] = 0
    forward[0], posterior[0], scale, bounds[1] = splat(1), splat(0), splat(1), 1
    states, edges = one, np.uint32(0)
    for site in range(sites):
        fit0, fit1, fit2 = fits[site, 0], fits[site, 2 if haploid else 1], fits[site, 2]
        total, base, next_first = splat(_TINY), np.uint32(levels[site]), states
        threshold = _trim_threshold(forward, bounds[site], bounds[site + 1], scale, trim)
        for state in range(bounds[site], bounds[site + 1]):
            mass = forward[state] * scale
            if not any_above(mass, threshold):
                continue
            u, v = np.uint32(base + nodes[state, 0]), np.uint32(base + nodes[state, 1])
            u_forks = child[u, 0] != child[u, 1]
            v_forks = child[v, 0] != child[v, 1] and not haploid
            for x in range(1 + u_forks):
                # Where both alleles lead to one node they are one edge.
                u0 = chance[u, 0] if x == 0 else zero
                u1 = chance[u, 1] if x == u_forks else zero
                with_ref, with_alt = mass * (fit0 * u0 + fit1 * u1), mass * (fit1 * u0 + fit2 * u1)
                for y in range(1 + v_forks):
                    v0 = chance[v, 0] if y == 0 else zero
                    v1 = chance[v, 1] if y == v_forks else zero
                    flow = with_ref if haploid else with_ref * v0 + with_alt * v1
                    if not any_above(flow, zero):
                        continue
                    a, b = (
                        np.uint32(child[u, x]),
                        np.uint32(child[u, x] if haploid else child[v, y]),
                    )
                    a, b = min(a, b), max(a, b)
                    at = _find_slot(slot, nodes, a, b, next_first, states)
                    target = slot[at]
                    if not next_first <= target < states:
                        target = slot[at] = states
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
    levels: IntArray,
    child: IntArray,
    chance: FloatArray,
    genotypes: IntArray,
    haploid: bool,
    draws: int,
    hidden: float,
    random_state: np.uint64,
    trim: float,
    work: Workspace,
    visits: FloatArray,
) -> None:
    """Add the genotypes' expected haplotypes in each node after the first to `visits`.

    This is the sum in equation 1. Each is drawn `draws` times with a share `hidden` of its sites
    missing. Similar genotypes should be adjacent: lanes that share states cost hardly more.
    """
    sites, rows = genotypes.shape[2], len(genotypes) * draws
    fits, share = np.empty((sites, 3, LANES), np.float32), np.empty((1, LANES), np.float32)
    posteriors, bounds, nodes = lanes(work.posterior), work.bounds, work.nodes
    hide_below = np.uint64(hidden * 2.0**32)
    for done in range(0, rows, LANES):
        for lane in range(LANES):
            genotype = genotypes[min(done + lane, rows - 1) // draws]
            share[0, lane] = (done + lane < rows) / draws / (1 + haploid)
            for site in range(sites):
                random_state = next_random(random_state)
                hide = MISSING if random_state >> np.uint64(32) < hide_below else 0
                first, second = genotype[0, site] | hide, genotype[1 - haploid, site] | hide
                for dosage in range(3):
                    fits[site, dosage, lane] = _FITS[first, second, dosage]
        graph_forward_backward(levels, child, chance, lanes(fits), haploid, trim, work)
        weight = lanes(share)[0]
        for level in range(1, sites + 1):
            base = np.uint32(levels[level] - 1)
            for state in range(bounds[level], bounds[level + 1]):
                posterior = lane_sum(posteriors[state] * weight)
                visits[base + nodes[state, 0]] += posterior
                visits[base + nodes[state, 1]] += posterior


@inlined
def _widen(halves: UIntArray, node: Any, out: FloatArray, row: int) -> None:
    """A node's ratios as float32, from the bits of positive, normal float16 numbers."""
    for p in range(halves.shape[1]):
        bits = np.int32((np.int32(halves[node, p]) << 13) + ((127 - 15) << 23))
        out[row, p] = bits.view(np.float32)


@kernel
def likelihoods(
    levels: IntArray,
    child: IntArray,
    chance: FloatArray,
    ratio_bits: UIntArray,
    genotypes: IntArray,
    haploid: bool,
    trim: float,
    work: Workspace,
    out_lanes: FloatArray,
) -> None:
    """Equation 2, divided by P(t) and before it is made symmetric.

    `ratio_bits` (nodes - 1, K) is P(u|p) / P(u) in float16, viewed as uint16. A query reaches few
    nodes of a large graph, so only their rows are converted. `out_lanes` has shape (genotypes, K,
    blocks, LANES); for haploids it has one row in place of K.
    """
    sites, blocks = genotypes.shape[2], out_lanes.shape[2]
    fits = lanes(np.empty((sites, 3, LANES), np.float32))
    ratios = np.zeros((2, blocks * LANES), np.float32)
    ratio_lanes, out = lanes(ratios.reshape(2, blocks, LANES)), lanes(out_lanes)
    bounds, nodes, posteriors = work.bounds, work.nodes, work.posterior
    for person in range(len(genotypes)):
        _fitting_dosages(genotypes[person], haploid, fits)
        graph_forward_backward(levels, child, chance, fits, haploid, trim, work)
        for level in range(1, sites + 1):
            base = np.uint32(levels[level] - 1)
            for state in range(bounds[level], bounds[level + 1]):
                posterior = posteriors[state, 0]
                if posterior > max(trim, _NEGLIGIBLE) / 16:
                    for side in range(2 - haploid):
                        _widen(ratio_bits, base + nodes[state, side], ratios, side)
                    for block in range(blocks):
                        first = ratio_lanes[0, block] * (posterior / sites)
                        if haploid:
                            out[person, 0, block] += first
                            continue
                        for p in range(out.shape[1]):
                            out[person, p, block] += first * ratios[1, p]


@kernel
def sample_phase(
    levels: IntArray,
    child: IntArray,
    chance: FloatArray,
    genotypes: IntArray,
    uniform: FloatArray,
    trim: float,
    work: Workspace,
) -> IntArray:
    """A pair of haplotypes for each genotype, drawn from the posterior with `uniform` numbers."""
    people, _, sites = genotypes.shape
    fits = lanes(np.empty((sites, 3, LANES), np.float32))
    haplotypes = np.empty_like(genotypes)
    odds = np.empty(4)
    # Not a literal, for which numba would compile the callees again.
    haploid = sites < 0
    for person in range(people):
        genotype = genotypes[person]
        _fitting_dosages(genotype, haploid, fits)
        graph_forward_backward(levels, child, chance, fits, haploid, trim, work)
        u = v = 0
        for site in range(sites):
            for both in range(4):
                x, y = both // 2, both % 2
                a, b, future = child[u, x], child[v, y], 1e-300
                for state in range(work.bounds[site + 1], work.bounds[site + 2]):
                    if work.nodes[state, 0] == min(a, b) and work.nodes[state, 1] == max(a, b):
                        future += work.posterior[state, 0] / work.forward[state, 0]
                fit = _FITS[genotype[0, site], genotype[1, site], x + y]
                odds[both] = fit * chance[u, x] * chance[v, y] * future + (both and odds[both - 1])
            both = 0
            while odds[both] <= uniform[person, site] * odds[3] and both < 3:
                both += 1
            haplotypes[person, 0, site], haplotypes[person, 1, site] = both // 2, both % 2
            u, v = levels[site + 1] + child[u, both // 2], levels[site + 1] + child[v, both % 2]
    return haplotypes
