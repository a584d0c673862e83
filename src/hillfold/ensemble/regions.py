"""Cut a large table into regions of equal size, each small enough for one task to hold.

A binary tree splits the rows along their principal direction. Unlike k-means, it gives equal parts
whatever the data, and routes a row in time logarithmic in their number.
"""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.jit import exact_kernel

# A region's three views take at most 100 MB, and usually 15.
MOST_REGION_ROWS, FEWEST_REGION_ROWS, REGION_VALUES = 2**16, 2**11, 2**23
POWER_ITERATIONS = 8


class Tree(NamedTuple):
    """Node i < regions - 1 sends x to node 2i + 2 if x·direction > threshold, else to 2i + 1."""

    directions: Array
    thresholds: Array


def region_rows(n_inputs: int) -> int:
    return min(MOST_REGION_ROWS, max(REGION_VALUES // n_inputs, FEWEST_REGION_ROWS))


def fit_tree(points: Array, n_regions: int, rng: np.random.Generator) -> Tree:
    n_splits = n_regions - 1
    tree = Tree(np.zeros((n_splits, points.shape[1])), np.full(n_splits, np.inf))
    leaves = np.ones(n_splits + n_regions, int)
    for node in reversed(range(n_splits)):
        leaves[node] = leaves[2 * node + 1] + leaves[2 * node + 2]
    waiting = {0: points}
    for node in range(n_splits):
        rows = waiting.pop(node)
        if len(rows) > 1:
            tree.directions[node] = _principal_direction(rows, rng)
            share = leaves[2 * node + 1] / leaves[node]
            tree.thresholds[node] = _cut(rows @ tree.directions[node], share)
        goes_right = rows @ tree.directions[node] > tree.thresholds[node]
        waiting[2 * node + 1], waiting[2 * node + 2] = rows[~goes_right], rows[goes_right]
    return tree


def _principal_direction(points: Array, rng: np.random.Generator) -> Array:
    centred = points - points.mean(axis=0, dtype=np.float64)
    direction = rng.normal(size=points.shape[1])
    for _ in range(POWER_ITERATIONS):
        direction = (centred @ direction) @ centred
        direction /= np.linalg.norm(direction) or 1
    return np.asarray(direction)


def _cut(values: Array, share: float) -> float:
    """The middle of the clear gap nearest the quantile, so that neither side is empty."""
    values = np.sort(values)
    gaps = np.flatnonzero(np.diff(values) > 1e-9 * (1 + np.abs(values[1:])))
    if not len(gaps):
        return np.inf
    gap = gaps[np.argmin(np.abs(gaps + 1 - share * len(values)))]
    return float(values[gap] + values[gap + 1]) / 2


def find_regions(points: Array, tree: Tree) -> Array:
    regions = np.zeros(len(points), np.int64)
    if len(tree.thresholds):
        _descend(points, tree.directions, tree.thresholds, regions)
    return regions


@exact_kernel
def _descend(points: Array, directions: Array, thresholds: Array, regions: Array) -> None:
    for i in range(len(points)):
        node = 0
        while node < len(thresholds):
            height = 0.0
            for j in range(points.shape[1]):
                height += points[i, j] * directions[node, j]
            node = 2 * node + 1 + (height > thresholds[node])
        regions[i] = node - len(thresholds)
