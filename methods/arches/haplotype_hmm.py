"""Forward-backward of genotypes through a cluster graph (Algorithms 1 to 3), and its uses.

A state is an unordered pair of nodes, and only states that a genotype reaches are stored. That is
a handful a level, too few for a loop to pay. So a batch of genotypes goes through each level
together, in loops with few branches, though no genotype's result depends on the others.

The uses are here too, because numba's cache does not notice a change to a callee in another file.
"""

import threading
from typing import Any, NamedTuple

import numpy as np

from laibench.core.arrays import Array, FloatArray, IntArray, UIntArray
from laibench.methods.simd import LANES, lanes, prefetch, splat
from laibench.runtime.jit import inlined, kernel

# TRIM tightens where a genotype would reach more than this many states in one level.
MOST_STATES = 3000
_NEGLIGIBLE = 1e-6
_TINY, _LEAST_THRESHOLD = np.float32(1e-30), np.float32(1e-27)
# Batches are sized so that their states stay in the cache.
_MOST_IN_A_BATCH, _STATES_IN_A_BATCH = 64, 8000
# A state's key holds its two nodes, and above them its genotype's number in the batch.
_NODE_BITS = np.uint64(28)
_SLOT_BITS, _SPREAD = 13, np.uint64(0x9E3779B97F4A7C15)
_ZERO, _ONE = np.uint64(0), np.uint64(1)
# The kinds of genotype, by each allele: REF, ALT, or MISSING, which indexes the last. The two
# homozygotes are numbered as their alleles are.
_KIND = np.array([[0, 2, 3], [2, 1, 4], [3, 4, 5]], np.uint8)
_HETEROZYGOUS = 2
# How well 0, 1 and 2 ALT alleles fit each kind.
_FITS = np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0.5, 0], [0, 0.5, 1], [1, 1, 1]], np.float32)


class Workspace(NamedTuple):
    """A batch's states and the edges between them, level after level. Each root comes first.

    An edge's flow is the forward mass that it carries. The backward pass hands each state's
    posterior back in proportion to the flows into it, which gives f·b / P(x) directly and, unlike b
    itself, cannot overflow. It leaves each edge's own posterior in `flows`.
    """

    kinds: UIntArray  # Shape (sites, _MOST_IN_A_BATCH).
    keys: UIntArray
    forward: FloatArray
    posterior: FloatArray
    sources: UIntArray
    targets: UIntArray
    flows: FloatArray
    # By genotype, at the level in hand.
    totals: FloatArray
    scales: FloatArray
    thresholds: FloatArray
    stops: UIntArray
    slots: UIntArray


_of_thread = threading.local()


def workspace(sites: int) -> Workspace:
    """This thread's, with room for any one genotype. Pages that are never reached cost nothing."""
    room = 4 * (sites + 1) * MOST_STATES
    if not hasattr(_of_thread, "work") or len(_of_thread.work.keys) < room:
        _of_thread.work = Workspace(
            kinds=np.empty((sites, _MOST_IN_A_BATCH), np.uint8),
            keys=np.empty(room, np.uint64),
            forward=np.empty(room, np.float32),
            posterior=np.empty(room, np.float32),
            sources=np.empty(room, np.uint32),
            targets=np.empty(room, np.uint64),
            flows=np.empty(room, np.float32),
            totals=np.empty(_MOST_IN_A_BATCH, np.float32),
            scales=np.empty(_MOST_IN_A_BATCH, np.float32),
            thresholds=np.empty(_MOST_IN_A_BATCH, np.float32),
            stops=np.empty(_MOST_IN_A_BATCH, np.uint64),
            slots=np.zeros(2**_SLOT_BITS, np.uint32),
        )
    work: Workspace = _of_thread.work
    return work


@inlined
def _key(owner: Any, u: Any, v: Any) -> Any:
    return (owner << _NODE_BITS | np.uint64(u)) << _NODE_BITS | np.uint64(v)


@inlined
def _owner_and_nodes(key: Any) -> tuple[Any, Any, Any]:
    nodes = (_ONE << _NODE_BITS) - _ONE
    return key >> _NODE_BITS >> _NODE_BITS, key >> _NODE_BITS & nodes, key & nodes


@inlined
def _enter(work: Workspace, owner: int, alleles: IntArray) -> None:
    """Put a diploid (2, sites) or a haploid (1, sites) in the batch."""
    first, second = alleles[0], alleles[-1]
    for site in range(np.uint64(len(first))):
        work.kinds[site, np.uint64(owner)] = _KIND[first[site], second[site]]


@inlined
def _offer(work: Workspace, edge: Any, source: Any, key: Any, flow: Any) -> Any:
    """Write an edge to the state `key`, and return the next free place: this one if none flows."""
    work.sources[edge], work.targets[edge], work.flows[edge] = source, key, flow
    return edge + np.uint64(flow > 0)


@inlined
def _offer_haploid_edges(
    steps: Array, state: Any, kind: Any, edge: Any, work: Workspace
) -> tuple[Any, Any]:
    """Write the edges out of a state. Returns the next free place, and the sum of their flows."""
    (owner, node, _), mass = _owner_and_nodes(work.keys[state]), work.forward[state]
    u = steps[node]
    if kind < _HETEROZYGOUS:
        flow = mass * u.chance[kind]
        return _offer(work, edge, state, _key(owner, u.to[kind], 0), flow), flow
    ref, alt = mass * _FITS[kind, 0], mass * _FITS[kind, 2]
    first, second = ref * u.chance[0] + alt * (u.chance[1] - u.forking), alt * u.forking
    edge = _offer(work, edge, state, _key(owner, u.to[0], 0), first)
    return _offer(work, edge, state, _key(owner, u.to[1], 0), second), first + second


@inlined
def _offer_diploid_edges(
    steps: Array, state: Any, kind: Any, edge: Any, work: Workspace
) -> tuple[Any, Any]:
    (owner, u_node, v_node), mass = _owner_and_nodes(work.keys[state]), work.forward[state]
    u, v = steps[u_node], steps[v_node]
    if kind < _HETEROZYGOUS:
        flow = mass * (u.chance[kind] * v.chance[kind])
        return _offer(work, edge, state, _key(owner, u.to[kind], v.to[kind]), flow), flow
    if kind == _HETEROZYGOUS:
        first, second = mass * (u.chance[0] * v.chance[1]), mass * (u.chance[1] * v.chance[0])
        edge = _offer(work, edge, state, _key(owner, u.to[0], v.to[1]), first)
        return _offer(work, edge, state, _key(owner, u.to[1], v.to[0]), second), first + second
    fit0, fit1, fit2 = mass * _FITS[kind, 0], mass * _FITS[kind, 1], mass * _FITS[kind, 2]
    u_alt, v_alt = u.chance[1] - u.forking, v.chance[1] - v.forking
    # The mass on each of u's edges that fits with REF from v, and with ALT.
    ref0, alt0 = fit0 * u.chance[0] + fit1 * u_alt, fit1 * u.chance[0] + fit2 * u_alt
    ref1, alt1 = fit1 * u.forking, fit2 * u.forking
    flow00, flow01 = ref0 * v.chance[0] + alt0 * v_alt, alt0 * v.forking
    flow10, flow11 = ref1 * v.chance[0] + alt1 * v_alt, alt1 * v.forking
    edge = _offer(work, edge, state, _key(owner, u.to[0], v.to[0]), flow00)
    edge = _offer(work, edge, state, _key(owner, u.to[0], v.to[1]), flow01)
    edge = _offer(work, edge, state, _key(owner, u.to[1], v.to[0]), flow10)
    edge = _offer(work, edge, state, _key(owner, u.to[1], v.to[1]), flow11)
    return edge, (flow00 + flow01) + (flow10 + flow11)


@inlined
def _offer_edges(
    steps: Array, kinds: UIntArray, haploid: bool, states: Any, edge: Any, work: Workspace
) -> Any:
    """Write every edge out of a level's `states`, and note each genotype's total and last edge."""
    for state in range(states[0], states[1]):
        owner = _owner_and_nodes(work.keys[state])[0]
        if haploid:
            edge, flow = _offer_haploid_edges(steps, state, kinds[owner], edge, work)
        else:
            edge, flow = _offer_diploid_edges(steps, state, kinds[owner], edge, work)
        work.totals[owner] += flow
        work.stops[owner] = edge
    return edge


@inlined
def _tightened(work: Workspace, edges: Any, scale: Any, threshold: Any) -> Any:
    """`threshold`, doubled until at most MOST_STATES of the `edges` are above it."""
    flows, above = work.flows, edges[1] - edges[0]
    while above > MOST_STATES:
        above = _ZERO
        for edge in range(edges[0], edges[1]):
            above += np.uint64(flows[edge] * scale > threshold)
        threshold *= np.float32(1 + (above > MOST_STATES))
    return threshold


@inlined
def _set_thresholds(work: Workspace, count: int, edge: Any, trim: float) -> None:
    """Each genotype's scale, and TRIM's cut-off for its edges, which begin at `edge`."""
    totals, scales = work.totals, work.scales
    for owner in range(np.uint64(count)):
        stop, scale = max(work.stops[owner], edge), np.float32(1) / totals[owner]
        equal_part = np.float32(trim) / np.float32(np.int64(stop - edge)) + _LEAST_THRESHOLD
        work.thresholds[owner] = _tightened(work, (edge, stop), scale, equal_part)
        scales[owner] = scale
        totals[owner], edge = _TINY, stop


@inlined
def _gather_states(steps: Array, work: Workspace, edges: Any, first: Any) -> tuple[Any, Any]:
    """Make the states that the offered `edges` reach, bar those that TRIM drops.

    Returns where the edges and the states now stop. A state is found in a hash table that is never
    cleared and resolves no collisions. So it can be listed twice, each time with part of its mass,
    which changes no sum.
    """
    forward, posterior = work.forward, work.posterior
    flows, scales, keys = work.flows, work.scales, work.keys
    kept, states = edges[0], first
    for edge in range(edges[0], edges[1]):
        owner, u, v = _owner_and_nodes(work.targets[edge])
        key = _key(owner, max(u, v), min(u, v))
        prefetch(steps, u)
        prefetch(steps, v)
        flow, slot = flows[edge] * scales[owner], u * v + u + v
        slot = slot * _SPREAD >> np.uint64(64 - _SLOT_BITS)
        known = np.uint64(work.slots[slot])
        work.sources[kept], flows[kept] = work.sources[edge], flow
        if keys[known] == key and first <= known < states:
            forward[known] += flow
            work.targets[kept], kept = known, kept + _ONE
        else:
            keys[states], forward[states], posterior[states] = key, flow, 0
            work.slots[slot] = work.targets[kept] = states
            keeps = np.uint64(flow > work.thresholds[owner])
            kept, states = kept + keeps, states + keeps
    return kept, states


@inlined
def _forward(
    steps: Array, count: int, sites: int, haploid: bool, trim: float, work: Workspace
) -> Any:
    """Returns the last level's states and the number of edges, which is 0 if room ran out."""
    for owner in range(np.uint64(count)):
        work.keys[owner], work.stops[owner] = _key(owner, _ZERO, _ZERO), 0
        work.forward[owner], work.posterior[owner] = 1, 0
        work.totals[owner] = _TINY
    first, stop, edges = _ZERO, np.uint64(count), _ZERO
    for site in range(sites):
        if edges + np.uint64(4) * (stop - first) + _MOST_IN_A_BATCH >= len(work.keys):
            return first, stop, _ZERO
        offered = _offer_edges(steps, work.kinds[site], haploid, (first, stop), edges, work)
        _set_thresholds(work, count, edges, trim)
        first, (edges, stop) = stop, _gather_states(steps, work, (edges, offered), stop)
    return first, stop, edges


@kernel
def graph_forward_backward(
    steps: Array, batch: int, shape: tuple[int, int], trim: float, work: Workspace
) -> tuple[int, Any, Any]:
    """Fill `work` for the `batch` of genotypes in it, or only for the first if room runs out.

    `shape` is their ploidy and sites. A haploid's states are the pairs (u, root). Returns the
    numbers of genotypes, states and edges.
    """
    forward, posterior, flows, totals = work.forward, work.posterior, work.flows, work.totals
    for count in (batch, 1):
        last, states, edges = _forward(steps, count, shape[1], shape[0] == 1, trim, work)
        if edges:
            break
    for state in range(last, states):
        totals[_owner_and_nodes(work.keys[state])[0]] += forward[state]
    for state in range(last, states):
        posterior[state] = forward[state] / totals[_owner_and_nodes(work.keys[state])[0]]
    for from_end in range(edges):
        edge = edges - _ONE - from_end
        target = work.targets[edge]
        flows[edge] = posterior[target] * (flows[edge] / (forward[target] + _TINY))
        posterior[work.sources[edge]] += flows[edge]
    return count, np.int64(states), np.int64(edges)


@inlined
def _next_batch(count: int, states: int) -> int:
    return max(min(count * _STATES_IN_A_BATCH // states, 2 * count, _MOST_IN_A_BATCH), 1)


@kernel
def annotate(
    steps: Array,
    genotypes: IntArray,
    groups: IntArray,
    shares: FloatArray,
    trim: float,
    visits: FloatArray,
    work: Workspace,
) -> None:
    """Add each genotype's expected haplotypes in each chain's nodes to its group's `visits`.

    This is the sum in equation 1. Each genotype is one draw, and counts for its share.
    """
    shape, done, batch = genotypes.shape[1:], 0, 1
    while done < len(genotypes):
        batch = min(batch, len(genotypes) - done)
        for owner in range(batch):
            _enter(work, owner, genotypes[done + owner])
        count, states, _ = graph_forward_backward(steps, batch, shape, trim, work)
        for state in range(np.uint64(states)):
            whose, u, v = _owner_and_nodes(work.keys[state])
            draw = np.uint64(done) + whose
            expected, group = work.posterior[state] * shares[draw], np.uint64(groups[draw])
            visits[group, steps[u].chain] += expected
            if shape[0] == 2:
                visits[group, steps[v].chain] += expected
        done, batch = done + count, _next_batch(count, states)


class Ratios(NamedTuple):
    """An `Annotation`, whose chains are unpacked as they are first reached: many never are.

    starts: where each chain's codes begin.
    row: each chain's place in `rows`, or 0. Its last item counts the places taken.
    """

    visited: UIntArray
    codes: UIntArray
    values: FloatArray
    starts: UIntArray
    row: UIntArray
    rows: FloatArray


@inlined
def _unpack_rows(ratios: Ratios, chains: UIntArray) -> None:
    """Replace each of `chains` by its row."""
    for place in range(np.uint64(len(chains))):
        chain = chains[place]
        if not ratios.row[chain]:
            ratios.row[-1] += 1
            ratios.row[chain] = ratios.row[-1]
            row, at = ratios.rows[ratios.row[chain]], np.uint64(ratios.starts[chain])
            for byte in range(np.uint64(ratios.visited.shape[1])):
                flags, eight = np.uint64(ratios.visited[chain, byte]), row[8 * np.int64(byte) :]
                for bit in range(8):
                    visited = flags >> np.uint64(bit) & _ONE
                    at += visited
                    eight[bit] = ratios.values[ratios.codes[at * visited]]
        chains[place] = ratios.row[chain]
        prefetch(ratios.rows[chains[place]], 0)


@inlined
def _sum_products(
    rows: FloatArray, blocks: Any, ends: UIntArray, weights: FloatArray, count: int, out: Any
) -> None:
    """out[p, q] = Σ weight × row of one end at p × row of the other at q, four p at a time."""
    for block in range(blocks.shape[1]):
        for p in range(_ZERO, np.uint64(len(out)), np.uint64(4)):
            a = b = c = d = splat(0)
            for term in range(np.uint64(count)):
                left = rows[ends[term, 0]]
                right = blocks[ends[term, 1], block] * weights[term]
                a, b = a + right * left[p], b + right * left[p + _ONE]
                c, d = c + right * left[p + np.uint64(2)], d + right * left[p + np.uint64(3)]
            at = np.int64(p)
            out[at, block], out[at + 1, block], out[at + 2, block], out[at + 3, block] = a, b, c, d


@kernel
def likelihoods(
    steps: Array,
    ratios: Ratios,
    populations: int,
    genotypes: IntArray,
    trim: float,
    work: Workspace,
    out: FloatArray,
) -> None:
    """Equation 2 divided by P(t), for each pair p ≤ q or, for haploids, each population."""
    shape, width = genotypes.shape[1:], ratios.rows.shape[1]
    blocks = lanes(ratios.rows.reshape(len(ratios.rows), width // LANES, LANES))
    sums = np.empty((-(-populations // 4) * 4, width), np.float32)
    sum_blocks = lanes(sums.reshape(len(sums), width // LANES, LANES))
    least, per_level = np.float32(max(trim, _NEGLIGIBLE) / 16), np.float32(1 / shape[1])
    # The forward pass's arrays are free again by the time that these are filled.
    ends, weights = work.targets.view(np.uint32).reshape(-1, 2), work.forward
    previous, latest = work.sources, work.stops
    done, batch = 0, 1
    while done < len(genotypes):
        batch = min(batch, len(genotypes) - done)
        for person in range(batch):
            _enter(work, person, genotypes[done + person])
        count, states, _ = graph_forward_backward(steps, batch, shape, trim, work)
        # Each genotype's notable states after its root are linked in a list.
        for person in range(count):
            latest[person] = 0
        state: Any
        for state in range(np.uint64(count), np.uint64(states)):
            owner = _owner_and_nodes(work.keys[state])[0]
            notable = np.uint64(work.posterior[state] > least)
            previous[state] = latest[owner]
            latest[owner] = max(latest[owner], notable * state)
        for person in range(count):
            state, terms = latest[person], 0
            while state:
                _, u, v = _owner_and_nodes(work.keys[state])
                ends[terms, 0], ends[terms, 1] = steps[u].chain, steps[v].chain
                weights[terms] = work.posterior[state] * per_level
                state, terms = np.uint64(previous[state]), terms + 1
            _unpack_rows(ratios, ends.reshape(-1)[: 2 * terms])
            found = out[done + person]
            if shape[0] == 1:
                for block in range(width // LANES):
                    total = splat(0)
                    for term in range(terms):
                        total += blocks[ends[term, 0], block] * weights[term]
                    sum_blocks[0, block] = total
                for p in range(populations):
                    found[p] = sums[0, p]
                continue
            _sum_products(ratios.rows, blocks, ends, weights, terms, sum_blocks)
            pair = 0
            for p in range(populations):
                for q in range(p, populations):
                    found[pair] = (sums[p, q] + sums[q, p]) / 2
                    pair += 1
        done, batch = done + count, _next_batch(count, states)


@kernel
def sample_phase(
    steps: Array, genotypes: IntArray, uniform: FloatArray, trim: float, work: Workspace
) -> IntArray:
    """Haplotypes (people, 2, sites) from the posterior, by `uniform` numbers of that shape.

    One number picks the next state, and the other the alleles by which it is reached.
    """
    haplotypes, odds, shape = np.zeros_like(genotypes), np.empty(4), genotypes.shape[1:]
    # Where each genotype's path has got to, and the posterior to pass before its next edge.
    places = np.empty((4, _MOST_IN_A_BATCH), np.int64)
    state, site, u, v = places[0], places[1], places[2], places[3]
    left = np.empty(_MOST_IN_A_BATCH)
    done, batch = 0, 1
    while done < len(genotypes):
        batch = min(batch, len(genotypes) - done)
        for person in range(batch):
            _enter(work, person, genotypes[done + person])
        count, states, edges = graph_forward_backward(steps, batch, shape, trim, work)
        for owner in range(count):
            state[owner], site[owner], u[owner], v[owner] = owner, 0, 0, 0
            left[owner] = uniform[done + owner, 0, 0] * work.posterior[owner]
        for edge in range(edges):
            target = work.targets[edge]
            whose = _owner_and_nodes(work.keys[target])[0]
            left[whose] -= (work.sources[edge] == state[whose]) * work.flows[edge] * 1.00001
            if left[whose] >= 0:
                continue
            who, at, total = done + np.int64(whose), site[whose], 0.0
            ours, theirs = steps[u[whose]], steps[v[whose]]
            for both in range(4):
                x, y = divmod(both, 2)
                a, b = ours.to[x], theirs.to[y]
                if _key(whose, max(a, b), min(a, b)) == work.keys[target]:
                    fit = _FITS[work.kinds[at, whose], x + y]
                    total += fit * ours.chance[x] * theirs.chance[y]
                odds[both] = total
            both = 0
            while odds[both] <= uniform[who, 1, at] * total and both < 3:
                both += 1
            haplotypes[who, 0, at], haplotypes[who, 1, at] = both // 2, both % 2
            u[whose], v[whose] = ours.to[both // 2], theirs.to[both % 2]
            state[whose], site[whose] = target, at + 1
            left[whose] = uniform[who, 0, (at + 1) % shape[1]] * work.posterior[target]
        done, batch = done + count, _next_batch(count, states)
    return haplotypes
