"""A balanced k-d tree in flat arrays, and the search for nearest points."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.jit import exact_kernel, inline

LEAF_POINTS = 12
# A search holds at most one node for each level, and no tree is this deep.
STACK_DEPTH = 64


class KDTree(NamedTuple):
    """Node v has children 2v and 2v + 1, and the root is 1.

    `points` are the given points in the order `order`. Leaf l is node len(boxes) / 2 + l, and
    holds points[ends[l]:ends[l + 1]]. boxes[v] is the node's lowest and highest corner.
    """

    points: Array
    order: Array
    ends: Array
    boxes: Array


def build_tree(points: Array) -> KDTree:
    order, ends = np.arange(len(points)), np.array([0, len(points)])
    boxes = [np.zeros((1, 2, points.shape[1]))]
    while True:
        low, high = (bound.reduceat(points, ends[:-1]) for bound in (np.minimum, np.maximum))
        boxes.append(np.stack([low, high], axis=1))
        sizes = np.diff(ends)
        if sizes.max() <= LEAF_POINTS:
            return KDTree(points, order, ends, np.concatenate(boxes))
        node = np.repeat(np.arange(len(sizes)), sizes)
        axis = (high - low).argmax(axis=1)
        start, side = (corner[np.arange(len(sizes)), axis] for corner in (low, high - low))
        along = points[np.arange(len(points)), axis[node]] - start[node]
        shuffle = np.argsort(2 * node + along / np.where(side > 0, side, 1)[node], kind="stable")
        points, order = points.take(shuffle, axis=0), order[shuffle]
        ends = np.sort(np.concatenate([ends, ends[:-1] + sizes // 2]))


def node_maxima(tree: KDTree, values: Array) -> Array:
    """The largest of the points' values in each node."""
    levels = [np.maximum.reduceat(values[tree.order], tree.ends[:-1])]
    while len(levels[0]) > 1:
        levels.insert(0, levels[0].reshape(-1, 2).max(axis=1))
    return np.concatenate([[0.0], *levels])


@inline
def _to_box(boxes: Array, node: int, queries: Array, row: int) -> float:
    total = 0.0
    for axis in range(queries.shape[1]):
        value = queries[row, axis]
        gap = max(boxes[node, 0, axis] - value, value - boxes[node, 1, axis], 0.0)
        total += gap * gap
    return total


@inline
def _to_point(points: Array, point: int, queries: Array, row: int) -> float:
    total = 0.0
    for axis in range(queries.shape[1]):
        total += (points[point, axis] - queries[row, axis]) ** 2
    return total


@exact_kernel
def nearest(tree: KDTree, queries: Array, count: int) -> tuple[Array, Array]:
    """The `count` nearest points to each query and their distances, nearest first."""
    points, order, ends, boxes = tree
    first_leaf = len(boxes) // 2
    found = np.zeros((len(queries), count), np.int64)
    squares = np.full((len(queries), count), np.inf)
    nodes, gaps = np.empty(STACK_DEPTH, np.int64), np.empty(STACK_DEPTH)
    for row in range(len(queries)):
        nodes[0], gaps[0], depth, worst = 1, 0.0, 1, np.inf
        while depth:
            depth -= 1
            node, gap = nodes[depth], gaps[depth]
            while node < first_leaf and gap < worst:
                left = _to_box(boxes, 2 * node, queries, row)
                right = _to_box(boxes, 2 * node + 1, queries, row)
                node, gap = 2 * node + (right < left), min(left, right)
                nodes[depth], gaps[depth] = node ^ 1, max(left, right)
                depth += 1
            if gap >= worst:
                continue
            for point in range(ends[node - first_leaf], ends[node - first_leaf + 1]):
                square = _to_point(points, point, queries, row)
                if square < worst:
                    rank = count - 1
                    while rank and squares[row, rank - 1] > square:
                        squares[row, rank] = squares[row, rank - 1]
                        found[row, rank] = found[row, rank - 1]
                        rank -= 1
                    squares[row, rank], found[row, rank] = square, order[point]
                    worst = squares[row, count - 1]
    return found, np.sqrt(squares)


@exact_kernel
def kernel_sums(
    tree: KDTree,
    bumps: Array,
    node_bumps: Array,
    values: Array,
    shifts: Array,
    queries: Array,
    cutoff: float,
) -> tuple[Array, Array]:
    """ln Σ t_j and Σ t_j values_j / Σ t_j for each query, with t_j = exp(a_j - d_j² / v_j).

    bumps[j] is (a_j, v_j), in the tree's order like `values`; node_bumps holds their maxima.
    values[j] is summed into the columns from shifts[j] on, so a one-hot row needs no zeros.
    Terms more than exp(cutoff) times smaller than the largest are left out.
    """
    points, _, ends, boxes = tree
    first_leaf = len(boxes) // 2
    log_sums = np.empty(len(queries))
    means = np.zeros((len(queries), shifts.max() + values.shape[1]))
    nodes = np.empty(STACK_DEPTH, np.int64)
    kept, exponents = np.empty(len(points), np.int64), np.empty(len(points))
    for row in range(len(queries)):
        nodes[0], depth, count, largest = 1, 1, 0, -np.inf
        while depth:
            depth -= 1
            node = nodes[depth]
            bound = node_bumps[node, 0] - _to_box(boxes, node, queries, row) / node_bumps[node, 1]
            if bound < largest - cutoff:
                continue
            if node < first_leaf:
                left = _to_box(boxes, 2 * node, queries, row)
                nearer = 2 * node + (_to_box(boxes, 2 * node + 1, queries, row) < left)
                nodes[depth], nodes[depth + 1] = nearer ^ 1, nearer
                depth += 2
                continue
            for point in range(ends[node - first_leaf], ends[node - first_leaf + 1]):
                exponent = (
                    bumps[point, 0] - _to_point(points, point, queries, row) / bumps[point, 1]
                )
                exponent = max(exponent, -1e300)
                kept[count], exponents[count] = point, exponent
                count += exponent >= largest - cutoff
                largest = max(largest, exponent)
        total = 0.0
        for index in range(count):
            point, term = kept[index], np.exp(exponents[index] - largest)
            total += term
            for column in range(values.shape[1]):
                means[row, shifts[point] + column] += term * values[point, column]
        log_sums[row] = largest + np.log(total)
        for column in range(means.shape[1]):
            means[row, column] /= total
    return log_sums, means
