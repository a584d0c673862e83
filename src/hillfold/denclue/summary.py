"""A bounded, mergeable summary of any number of rows: centroids with their real weights."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.cells import pool_on_grid, split_cells
from hillfold.denclue.kdtree import KDTree, nearest

# Enough for a few hundred clusters, and clustered in a few hundredths of a second.
USUAL_CELLS = 6_500
# Tables of millions of rows earn more cells, as reading them takes longer than clustering those.
ROWS_PER_CELL, MOST_CELLS = 256, 16_384
# If the clusters turn out to have fewer cells than this, the summary is made finer.
ISLAND_CELLS, FINEST_CELLS = 24, 40_000
# Partial summaries are finer than the final one, so that few of their cells straddle its cells.
PARTIAL_FACTOR = 4
# Cutting takes longer than carrying up to this many times as many points to the next merge.
SLACK = 2
# Rows are pooled only where a tile of this many steps has that many occupied cells. Elsewhere they
# may be a small, tight cluster, which needs its detail.
TILE_STEPS, CROWDED_TILE = 16.0, 16
# In more dimensions, rows seldom share a cell of a grid.
GRID_DIMENSIONS = 3
# Centroids of cells this many bandwidths wide change the density by about 1%.
CELL_BANDWIDTHS = 0.5
# So few distinct rows are quick to climb as they are.
FEW_POINTS = 2_048
# Sorting by more columns is slow. Ties keep the order of the cells, which ignores that of the rows.
SORTED_COLUMNS = 16


class Summary(NamedTuple):
    points: Array
    weights: Array


class Resolution(NamedTuple):
    """At most `cells` cells, none cut below `min_side`. A `step` above 0 is a grid to pool on."""

    cells: int
    min_side: float = 0.0
    step: float = 0.0


def cell_budget(n_rows: int) -> int:
    return min(max(USUAL_CELLS, n_rows // ROWS_PER_CELL), MOST_CELLS)


def choose_resolution(sample: Summary, n_rows: int, bandwidth: float) -> Resolution:
    """How finely to summarise, from a sample of the rows. A bandwidth of 0 is adaptive."""
    cells, width = cell_budget(n_rows), sample.points.shape[1]
    if width > GRID_DIMENSIONS or len(sample.points) <= FEW_POINTS:
        return Resolution(cells)
    if bandwidth:
        side = _power_of_two_below(CELL_BANDWIDTHS * bandwidth)
        return Resolution(2 * MOST_CELLS, side, side)
    # The sample is too small to show the finest cells, so scale down those of a coarser summary.
    coarse = max(len(sample.points) // 16, 1)
    order, ends = split_cells(*sample, coarse, 0.0)
    ordered = sample.points[order]
    sides = np.maximum.reduceat(ordered, ends[:-1]) - np.minimum.reduceat(ordered, ends[:-1])
    sides = sides.max(axis=1)
    if not sides.any():
        return Resolution(cells)
    finest = np.quantile(sides[sides > 0], 0.1) * (coarse / cells) ** (1 / width)
    return Resolution(cells, step=_power_of_two_below(2 * finest))


def _power_of_two_below(value: float) -> float:
    return float(2.0 ** math.floor(math.log2(value)))


def join(parts: Sequence[Summary]) -> Summary:
    return Summary(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def partial_summary(rows: Summary, resolution: Resolution) -> Summary:
    """A summary that will be merged with others."""
    room = PARTIAL_FACTOR * resolution.cells
    if len(rows.points) > room:
        rows = _pool(rows, resolution)
    if len(rows.points) > SLACK * room:
        rows = _centroids(rows, resolution._replace(cells=room))
    return rows


def final_summary(rows: Summary, resolution: Resolution) -> Summary:
    """Distinct points, sorted so that nothing later depends on the order of the rows."""
    if len(rows.points) > PARTIAL_FACTOR * resolution.cells:
        rows = _pool(rows, resolution)
    points, weights = _centroids(rows, resolution)
    order = np.lexsort(points.T[:SORTED_COLUMNS][::-1])
    return Summary(points[order], weights[order])


def distinct_rows(rows: Summary) -> Summary:
    return final_summary(rows, Resolution(len(rows.points)))


def observation_weight(summary: Summary, n_rows: int) -> float:
    """The weight of one observation. Repeating every row adds no evidence, so it raises this."""
    if (summary.weights % 1 == 0).all():
        return float(np.gcd.reduce(np.minimum(summary.weights, 2.0**53).astype(np.int64)))
    return float(summary.weights.sum() / n_rows)


def finer_resolution(tree: KDTree, resolution: Resolution, n_rows: int) -> Resolution | None:
    """A finer resolution, if many cells lie in groups too small to be told from the next."""
    if not len(tree.points) == resolution.cells < n_rows or resolution.min_side:
        return None
    probes = tree.points[:: len(tree.points) // 256 + 1].copy()
    distances = nearest(tree, probes, ISLAND_CELLS)[1]
    if (np.diff(distances).max(axis=1) > 2 * distances[:, 2]).mean() < 0.25:
        return None
    return Resolution(FINEST_CELLS, step=resolution.step / 4)


def _pool(rows: Summary, resolution: Resolution) -> Summary:
    """A shortcut for the many rows that no later cut would part."""
    if not resolution.step:
        return rows
    room = min(len(rows.points), 4 * PARTIAL_FACTOR * resolution.cells)
    homes, cells = pool_on_grid(rows.points, rows.weights, resolution.step, room)
    if not len(cells):
        return rows
    width, weights = rows.points.shape[1], cells[:, 3]
    offsets = cells[:, 4 : 4 + width] / weights[:, None]
    variances = cells[:, 7] / weights - np.einsum("ij,ij->i", offsets, offsets)
    corners = np.ascontiguousarray(cells[:, :width])
    tile, tiles = pool_on_grid(corners, np.ones(len(cells)), TILE_STEPS, len(cells))
    crowded = tiles[tile, 3] >= min(CROWDED_TILE, TILE_STEPS**width / 2)
    tight = ~crowded & (variances > 1e-12) & (not resolution.min_side)
    pooled = Summary((corners + offsets) * resolution.step, weights)
    return join([_take(pooled, ~tight), _take(rows, tight.take(homes))])


def _take(rows: Summary, wanted: Array) -> Summary:
    chosen = np.flatnonzero(wanted)
    return Summary(rows.points.take(chosen, axis=0), rows.weights.take(chosen))


def _centroids(rows: Summary, resolution: Resolution) -> Summary:
    order, ends = split_cells(*rows, resolution.cells, resolution.min_side)
    points, weights, starts = rows.points.take(order, axis=0), rows.weights[order], ends[:-1]
    totals = np.add.reduceat(weights, starts)
    # Measured from a cell's first row, so that equal rows give exactly that row.
    offsets = (points - np.repeat(points[starts], np.diff(ends), axis=0)) * weights[:, None]
    return Summary(points[starts] + np.add.reduceat(offsets, starts) / totals[:, None], totals)
