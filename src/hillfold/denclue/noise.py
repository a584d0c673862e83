"""What counts as noise: outliers, a background that fills the space, and rows far from both."""

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.kdtree import build_tree, nearest
from hillfold.denclue.summary import GRID_DIMENSIONS
from hillfold.denclue.terrain import Field, Terrain

NOISE = -1
# A row this many bandwidths from the nearest point has nothing to do with it.
REACH = 6.0
# Noise is judged on this few neighbours, to place the edges of clusters sharply.
NEIGHBOURS = 6
# A point this far below its cluster's median log density is an outlier.
OUTLIER = 6.0
# Clusters are flat if their depths span less than this between quartiles; a Gaussian's span 1.1.
FLAT_SPAN = 0.97
# Flat clusters have no tails to mistake for noise, so around them it may begin at these depths.
DEPTHS = np.arange(1.5, OUTLIER, 0.25)
# Past any depth, a Gaussian has at most 1.54 times the weight of the shoulder before it.
# A tail is noise if it has more than this ratio.
SHOULDER, HEAVY_TAIL = 0.5, 1.7
# By this many standard errors. Chance gaps in a line look deep, so it needs more.
SIGNIFICANCE, LINE_SIGNIFICANCE = 0.6, 2.8
FEW_CLUSTERS = 4
# The background is probed at this many places, and measured at the emptier share of them.
PROBES, EMPTIER = 600, 0.4
# A probe is in a void if the ball up to its nearest point is over half of that up to its last
# neighbour. In an even scatter 3% of probes are, and beyond the tails of clusters most are.
VOID, MOST_VOIDS = 0.5, 0.3
# An even scatter's log density varies less than this between probes, and a tail's more.
MOST_UNEVENNESS = 1.3
# A scatter is background if a cluster is this far above it, in log density; less for flat clusters.
ABOVE_BACKGROUND, FLAT_ABOVE_BACKGROUND = 3.0, 1.9
# Points within this of the background are part of it, if they are as far below their cluster.
AT_BACKGROUND = 1.0
# Of a Gaussian's weight below any log density, 0.37 is over 1 below it. A background adds to that.
MORE_THAN_TAILS = 0.45
# An axis along which the data spread less than this, relative to the widest, is ignored.
FLAT = 0.02
# Points that stand for this many rows each lie on a lattice, which shows in a sharp estimate.
CROWDED = 4
# Data of a lower dimension than this lie on a line.
LINE = 1.15


def reaches(terrain: Terrain) -> Array:
    """How far from each point a row still takes its label."""
    return np.asarray(REACH * np.maximum(terrain.bandwidths, terrain.distances[:, 0] / 2))


def find_noise(field: Field, terrain: Terrain, members: Array) -> Array:
    """Which points are outliers or background, given the group of each."""
    if len(members) <= NEIGHBOURS:
        return np.zeros(len(members), bool)
    neighbours, near = terrain.neighbours[:, :NEIGHBOURS], terrain.distances[:, :NEIGHBOURS]
    # Scaled as if in two dimensions, where a Gaussian's tail is heaviest. Curves count as two, for
    # the sake of the scatter around them.
    dimension = max(terrain.dimension, 2) if terrain.dimension > LINE else 1
    # A row that is often repeated does not make its neighbours noise.
    weights = field.weights / field.unit if field.pooled else np.ones(len(members))
    if weights.mean() < CROWDED:
        heights = _log_density(weights, neighbours, near, dimension)
    else:
        heights = _smooth_log_density(weights, terrain, dimension)
    depths = (_group_medians(heights, weights, members) - heights) * min(2 / dimension, 1)
    low, high = np.quantile(depths, [0.25, 0.75], weights=weights, method="inverted_cdf")
    is_flat = bool(high - low < FLAT_SPAN)
    is_noise = depths > (_noise_depth(depths, weights, members, dimension) if is_flat else OUTLIER)
    if members.any():
        is_noise |= _is_background(field, terrain, members, depths, is_flat)
    if not field.pooled:
        is_noise &= field.weights < np.median(field.weights) + CROWDED * field.unit
    if field.bandwidth:
        is_noise |= (near[:, 0] > REACH * field.bandwidth) & (field.weights < 2 * field.unit)
    return np.asarray(is_noise)


def _is_background(
    field: Field, terrain: Terrain, members: Array, depths: Array, is_flat: bool
) -> Array:
    if (background := _background(field, depths > OUTLIER)) is None:
        return np.zeros(len(members), bool)
    level, width = background
    neighbours, near = terrain.neighbours[:, :NEIGHBOURS], terrain.distances[:, :NEIGHBOURS]
    heights = _log_density(field.weights, neighbours, near, width) - level
    typical = _group_medians(heights, field.weights, members)
    contrast = typical.max()
    strays = (heights < AT_BACKGROUND) & (depths > AT_BACKGROUND)
    if is_flat:
        strays &= contrast > FLAT_ABOVE_BACKGROUND
    else:
        below, shoulder = (field.weights @ (heights < AT_BACKGROUND + rise) for rise in (0, 1))
        strays &= contrast > ABOVE_BACKGROUND and below > MORE_THAN_TAILS * shoulder
    return np.asarray(strays | (typical < AT_BACKGROUND) & (contrast > ABOVE_BACKGROUND))


def _noise_depth(depths: Array, weights: Array, members: Array, dimension: float) -> float:
    """The first depth past which there is more than the tails of clusters can explain."""
    needed = SIGNIFICANCE if dimension > 1 else LINE_SIGNIFICANCE
    deep = depths > DEPTHS[0] - SHOULDER
    depths, weights, members = depths[deep], weights[deep], members[deep]
    is_past = depths > DEPTHS[:, None]
    terms = np.where(is_past, 1, -HEAVY_TAIL * (depths > DEPTHS[:, None] - SHOULDER)) * weights
    by_group = np.array([np.bincount(members, row, 1) for row in terms])
    # A background surrounds many clusters, so one odd cluster among them is no evidence.
    odd = by_group.max(axis=1).clip(0) if len(np.unique(members)) > FEW_CLUSTERS else 0
    heavy = by_group.sum(axis=1) - odd / 2 > needed * np.sqrt((terms**2).sum(axis=1))
    return float(DEPTHS[heavy.argmax()] if heavy.any() else OUTLIER)


def _background(field: Field, is_outlier: Array) -> tuple[float, int] | None:
    """The log density and dimension of an even scatter that fills the data's box, if any does."""
    points, weights = field.points[~is_outlier], field.weights[~is_outlier]
    if len(points) <= NEIGHBOURS:
        return None
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    spread_out = variances > FLAT**2 * variances[-1]
    if not spread_out.all():
        points = centred @ axes[:, spread_out]
    width = points.shape[1]
    if not 0 < width <= GRID_DIMENSIONS:
        return None
    tree = field.tree if points.shape == field.points.shape else build_tree(points)
    low, high = points.min(axis=0), points.max(axis=0)
    probes = low + (high - low) * np.random.default_rng(0).uniform(0.05, 0.95, (PROBES, width))
    found, distances = nearest(tree, probes, NEIGHBOURS)
    heights = _log_density(weights, found, distances, width)
    emptier = np.argsort(heights)[: int(EMPTIER * PROBES)]
    voids = (distances[emptier, 0] / distances[emptier, -1]) ** width > VOID
    low, level, high = np.quantile(heights[emptier], [0.125, 0.5, 0.875])
    is_even = voids.mean() < MOST_VOIDS and high - low < MOST_UNEVENNESS
    return (float(level), width) if is_even else None


def _log_density(weights: Array, neighbours: Array, distances: Array, width: float) -> Array:
    log_weights = np.log(weights.take(neighbours).mean(axis=1))
    return np.asarray(log_weights - width / 2 * np.log((distances**2).mean(axis=1)))


def _smooth_log_density(weights: Array, terrain: Terrain, dimension: float) -> Array:
    widths = terrain.distances[:, -1:] / 3
    kernels = np.exp(-0.5 * (terrain.distances / widths) ** 2)
    sums = weights + np.einsum("ij,ij->i", kernels, weights.take(terrain.neighbours))
    return np.asarray(np.log(sums) - dimension * np.log(widths[:, 0]))


def _group_medians(values: Array, weights: Array, members: Array) -> Array:
    """For each point, the weighted median of the values in its group."""
    order = np.lexsort((values, members))
    totals = np.bincount(members, weights)
    middles = np.searchsorted(np.cumsum(weights[order]), np.cumsum(totals) - totals / 2)
    return np.asarray(values[order[np.minimum(middles, len(order) - 1)]][members])
