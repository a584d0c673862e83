"""Kernels that join basins into trees and forests."""

import numpy as np

from hillfold.arrays import Array
from hillfold.jit import exact_kernel, inline


@inline
def _root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@exact_kernel
def join_in_order(count: int, pairs: Array) -> tuple[Array, Array, Array]:
    """Join pairs one by one. The root of a group is its lowest member.

    Gives each member's final root, and each pair's two roots (lower first; equal if they were
    joined already) and tree nodes when its turn came. Join m makes node count + m.
    """
    parents, nodes = np.arange(count), np.arange(count)
    roots, children = np.empty_like(pairs), np.empty_like(pairs)
    joins = 0
    for index in range(len(pairs)):
        first, second = _root(parents, pairs[index, 0]), _root(parents, pairs[index, 1])
        low, high = min(first, second), max(first, second)
        roots[index, 0], roots[index, 1] = low, high
        children[index, 0], children[index, 1] = nodes[low], nodes[high]
        if low != high:
            parents[high], nodes[low] = low, count + joins
            joins += 1
    for member in range(count):
        parents[member] = parents[parents[member]]
    return parents, roots, children


@exact_kernel
def join_by_conductance(pairs: Array, flows: Array, volumes: Array) -> tuple[Array, Array]:
    """Keep joining the two groups with the largest conductance, flow x (1/volume + 1/volume).

    Gives, for each join, the pair that carries most of its flow, and its conductance.
    """
    count, live = len(volumes), len(pairs)
    ends, totals, volumes = pairs.copy(), flows.copy(), volumes.copy()
    carriers, slots = np.arange(live), np.full(count, -1)
    chosen, conductances = np.empty(count - 1, np.int64), np.empty(count - 1)
    inverse = 1 / volumes
    for join in range(count - 1):
        best, highest = 0, -1.0
        for link in range(live):
            conductance = totals[link] * (inverse[ends[link, 0]] + inverse[ends[link, 1]])
            if conductance > highest:
                best, highest = link, conductance
        kept, gone = ends[best, 0], ends[best, 1]
        chosen[join], conductances[join] = carriers[best], highest
        volumes[kept] += volumes[gone]
        inverse[kept] = 1 / volumes[kept]
        slots[:] = -1
        link = 0
        while link < live:
            first, second = ends[link, 0], ends[link, 1]
            first_inside, second_inside = first in (kept, gone), second in (kept, gone)
            if not (first_inside or second_inside):
                link += 1
                continue
            if first_inside != second_inside:
                other = second if first_inside else first
                twin = slots[other]
                if twin < 0:
                    slots[other], ends[link, 0], ends[link, 1] = link, kept, other
                    link += 1
                    continue
                totals[twin] += totals[link]
                if flows[carriers[link]] > flows[carriers[twin]]:
                    carriers[twin] = carriers[link]
            live -= 1
            ends[link, 0], ends[link, 1] = ends[live, 0], ends[live, 1]
            totals[link], carriers[link] = totals[live], carriers[live]
    return chosen, conductances


@exact_kernel
def sum_upwards(children: Array, leaves: Array) -> Array:
    """Each node's sum of its leaves' rows."""
    count = len(leaves)
    sums = np.empty((2 * count - 1, leaves.shape[1]))
    for node in range(len(sums)):
        for column in range(leaves.shape[1]):
            if node < count:
                sums[node, column] = leaves[node, column]
            else:
                left, right = children[node - count, 0], children[node - count, 1]
                sums[node, column] = sums[left, column] + sums[right, column]
    return sums


@exact_kernel
def borders(
    children: Array, conductances: Array, pairs: Array, crossings: Array, saddles: Array
) -> tuple[Array, Array, Array]:
    """For each node: its weakest inner join, and over the pairs that leave it, the sum of
    `crossings` and the highest saddle."""
    count = len(children) + 1
    parents, bottlenecks = np.full(2 * count - 1, -1), np.full(2 * count - 1, np.inf)
    for join in range(count - 1):
        left, right = children[join, 0], children[join, 1]
        parents[left] = parents[right] = count + join
        bottlenecks[count + join] = min(conductances[join], bottlenecks[left], bottlenecks[right])
    outward, exits = np.zeros((len(parents), crossings.shape[1])), np.full(len(parents), -np.inf)
    for link in range(len(pairs)):
        node, other = pairs[link, 0], pairs[link, 1]
        while node != other:
            node, other = min(node, other), max(node, other)
            for column in range(crossings.shape[1]):
                outward[node, column] += crossings[link, column]
            exits[node] = max(exits[node], saddles[link])
            node = parents[node]
    return bottlenecks, outward, exits


@exact_kernel
def best_partition(children: Array, values: Array) -> Array:
    """Which joins to undo, so as to keep the disjoint nodes with the largest total value."""
    count = len(children) + 1
    best, undone = values.copy(), np.zeros(count - 1, np.bool_)
    is_open = np.zeros(len(values), np.bool_)
    for join in range(count - 1):
        apart = best[children[join, 0]] + best[children[join, 1]]
        best[count + join] = max(apart, values[count + join])
    is_open[-1] = True
    for join in range(count - 2, -1, -1):
        left, right = children[join, 0], children[join, 1]
        if is_open[count + join] and best[count + join] > values[count + join]:
            is_open[left] = is_open[right] = True
            undone[join] = best[left] > 0 and best[right] > 0
    return undone
