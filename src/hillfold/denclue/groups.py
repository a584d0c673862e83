"""Measures of each group of basins: how hard it is to leave, how deep its border, and its shape."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.links import Links, emphasis
from hillfold.denclue.merging import borders, sum_upwards
from hillfold.denclue.terrain import Field, Terrain

# A border this far below the inside, in log density, is as good as a void.
MOST_DEPTH = 3.0
# A tail's log density changes by about this along an edge, per dimension. A rise counts as a step
# only as far as the border is steeper. Edges between cells are longer than those between rows.
SLOPE, CELL_SLOPE = 0.2, 0.4
# A group's surroundings are those of its first ancestor that is this many times as large.
CLEARLY_LARGER = 1.4


class Tree(NamedTuple):
    """Basins are the leaves. Each join's two nodes and conductance, and each node's peak."""

    children: Array
    conductances: Array
    peaks: Array


class Groups(NamedTuple):
    """A value for each node of the tree.

    `inner` is the weakest conductance within the group, and `outer` its conductance to the rest.
    In log density, `depth` is the border's mean drop below the inside, and `step` the rise to the
    surroundings, both per dimension; `prominence` is the peak's rise above the highest way out.
    """

    share: Array
    points: Array
    rows_per_point: Array
    inner: Array
    outer: Array
    depth: Array
    prominence: Array
    has_summit: Array
    step: Array
    flatness: Array
    elongation: Array


def measure_groups(
    field: Field, terrain: Terrain, basins: Array, links: Links, tree: Tree
) -> Groups:
    children, joins, peaks = tree

    def totals(*columns: Array) -> Array:
        leaves = np.stack([np.bincount(basins, column) for column in columns], axis=1)
        return sum_upwards(children, leaves).T

    weights, points = emphasis(terrain), field.points - field.points[terrain.ranks.argmax()]
    points /= np.abs(points).max() or 1
    mass, count, flatness, weight, height = totals(
        field.weights, np.ones(len(basins)), terrain.flatness, weights, weights * terrain.heights
    )
    means = totals(*(weights * points.T)) / weight
    products = totals(*(weights * a * b for a in points.T for b in points.T)) / weight
    covariances = products.reshape(len(means), *means.shape) - means[:, None] * means
    elongation = (covariances**2).sum(axis=(0, 1)) / (covariances.trace() ** 2 + 1e-300)

    crossings = links.flows[:, None] * np.c_[np.ones(len(links.flows)), links.levels, links.jumps]
    inner, outward, exits = borders(children, joins, links.pairs, crossings, links.saddles)
    outflow, (level, jump) = outward[:, 0], outward[:, 1:].T / (outward[:, 0] + 1e-300)
    volume = sum_upwards(children, links.volumes[:, None].copy())[:, 0]
    height, dimension = height / weight, max(terrain.dimension, 2)
    depth = np.minimum(height - level, MOST_DEPTH) / dimension
    rise = (height[_surroundings(children, count)] - height) / dimension
    step = np.clip(rise, 0, (jump / dimension / (CELL_SLOPE if field.pooled else SLOPE)) ** 2)
    # Rounding, as on a lattice, can suggest more dimensions than there are.
    flatness = np.maximum(flatness / count, 0.5 / len(means))
    elongation = np.clip(elongation, 1 / len(means), 1)
    # Repeats of one row are no further evidence.
    rows = np.maximum(mass / field.unit / count, 1) if field.pooled else np.ones(len(count))
    return Groups(
        share=mass / mass[-1],
        points=count,
        rows_per_point=rows,
        inner=inner,
        outer=outflow / volume,
        depth=depth,
        prominence=peaks - exits,
        has_summit=peaks == peaks[-1],
        step=step,
        flatness=flatness,
        elongation=elongation,
    )


def _surroundings(children: Array, counts: Array) -> Array:
    """For each node, the first ancestor that is clearly larger than the node below it."""
    parents = np.full(len(counts), len(counts) - 1)
    parents[children] = np.arange(len(children) + 1, len(counts))[:, None]
    above, settled = parents, counts[parents] >= CLEARLY_LARGER * counts
    while not np.array_equal(further := np.where(settled, above, above[above]), above):
        above, settled = further, settled | settled[above]
    return above
