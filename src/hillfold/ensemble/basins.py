"""A level's clusters from DENCLUE: the basins of a sample's density, made fit for experts.

Sizes are in shares. One share is the sample divided by the number of clusters wanted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.kdtree import build_tree, nearest
from hillfold.denclue.summary import Summary
from hillfold.denclue.terrain import (
    Climbed,
    Field,
    Terrain,
    find_basins,
    make_field,
    make_terrain,
    measure,
)
from hillfold.ensemble.partition import Cells, Points

# Every sampled point becomes a centre that routes rows, so more would slow prediction.
POINTS_PER_SHARE, FEWEST_POINTS = 8, 256
MOST_POINTS = 8192  # As many centres as routing can number.
# In more dimensions, a density goes from one hill to a hill per point with little in between.
COMPONENTS = 5
# A kernel's RMS radius, over the radius that holds a share. Narrower kernels turn most points into
# noise, and wider ones leave a single hill.
NARROWEST, WIDEST = 0.6, 1.2
# A smaller basin is noise, too few rows to learn from. A larger one is too big for one expert.
SMALLEST_SHARE, LARGEST_SHARE = 0.25, 3.0
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Landscape(NamedTuple):
    """Sampled points, and the density of their leading principal components."""

    points: Array
    field: Field
    terrain: Terrain
    n_clusters: int


def sample_size(n_points: int, n_clusters: int) -> int:
    return min(n_points, max(POINTS_PER_SHARE * n_clusters, FEWEST_POINTS), MOST_POINTS)


def most_clusters(n_clusters: int) -> int:
    return int(n_clusters / SMALLEST_SHARE)


def level_factor(level: int) -> float:
    """Kernel widths that never repeat, and spread evenly over however many levels there are."""
    return float(NARROWEST * (WIDEST / NARROWEST) ** ((0.5 + level * GOLDEN_RATIO) % 1))


def make_landscape(rows: Points, level: int, rng: np.random.Generator) -> Landscape:
    points, weights, n_clusters = rows
    weights = np.maximum(weights, np.finfo(weights.dtype).tiny)  # The density takes logarithms.
    chosen = rng.choice(len(points), sample_size(len(points), n_clusters), replace=False)
    projected = _principal_components(points[chosen], COMPONENTS)
    distinct, first, copies = np.unique(projected, axis=0, return_index=True, return_inverse=True)
    summary = Summary(np.ascontiguousarray(distinct), np.bincount(copies.ravel(), weights[chosen]))
    field = make_field(summary, level_factor(level) * _bandwidth(summary, n_clusters))
    terrain = make_terrain(field, [measure(field, 0, len(distinct))])
    return Landscape(points[chosen[first]], field, terrain, n_clusters)


def basin_cells(landscape: Landscape, climbs: Sequence[Climbed]) -> Cells:
    """Noise gets no centre, so its rows join the nearest basin."""
    points, field, terrain, n_clusters = landscape
    basins, _ = find_basins(field, terrain, climbs)
    sizes, share = np.bincount(basins), max(len(basins) / n_clusters, 1)
    # Where every basin is small, the largest ones serve.
    n_kept = np.count_nonzero(sizes >= SMALLEST_SHARE * share) or n_clusters
    clusters = [
        part
        for basin in np.argsort(-sizes, kind="stable")[:n_kept]
        for part in _halve(points, np.flatnonzero(basins == basin), LARGEST_SHARE * share)
    ]
    owners = np.repeat(np.arange(len(clusters), dtype=np.int32), list(map(len, clusters)))
    return Cells(points[np.concatenate(clusters)], owners)


def _bandwidth(summary: Summary, n_clusters: int) -> float:
    count, width = summary.points.shape
    neighbours = min(max(count // n_clusters, 2), count)
    radii = nearest(build_tree(summary.points), summary.points, neighbours)[1][:, -1]
    return float((np.median(radii) or 1.0) / np.sqrt(width))


def _halve(points: Array, members: Array, limit: float) -> list[Array]:
    """Cut at the median of the widest direction until no part has more than `limit` members."""
    if len(members) <= limit:
        return [members]
    order = np.argsort(_principal_components(points[members], 1)[:, 0], kind="stable")
    halves = np.array_split(members[order], 2)
    return [part for half in halves for part in _halve(points, half, limit)]


def _principal_components(points: Array, count: int) -> Array:
    centred = points - points.mean(axis=0, dtype=np.float64)
    axes = np.linalg.svd(centred, full_matrices=False)[2][:count]
    # Unlike a matrix product, einsum gives equal rows equal results.
    return np.asarray(np.einsum("ij,kj->ik", centred, axes))
