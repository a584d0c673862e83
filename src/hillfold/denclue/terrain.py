"""The density at each point of a summary, the graph of neighbours, and the climb to basins.

A bandwidth of 0 stands for one bandwidth per point.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.affinity import FARTHEST, stretched_affinities
from hillfold.denclue.density import (
    PRECISE,
    ROUGH,
    Density,
    climb_to_attractors,
    climb_to_denser,
    log_density,
    make_density,
)
from hillfold.denclue.kdtree import KDTree, build_tree, nearest
from hillfold.denclue.summary import Summary

# Each point has this many neighbours. With fewer, chance gaps cut thin curves.
GRAPH_NEIGHBOURS = 24
# A point's own bandwidth is this share of the RMS distance to its neighbours.
BANDWIDTH_SHARE = 0.565
# The nearest of them tell the local dimension.
DIMENSION_NEIGHBOURS = 12
# A step of the climb goes to one of the very nearest points, so that it cannot cross a valley.
STEP_NEIGHBOURS = 4
# Exact climbs that end within this many bandwidths of each other share an attractor.
SAME_ATTRACTOR = 0.05


class Field(NamedTuple):
    """Distinct weighted points, ready for searching. `density` is set for a given bandwidth.

    `unit` is the weight of one observation, and `pooled` says that points stand for differing rows.
    """

    points: Array
    weights: Array
    tree: KDTree
    bandwidth: float
    density: Density | None
    exact: bool
    unit: float
    pooled: bool


class Patch(NamedTuple):
    """For a range of points: their neighbours, and their log density at a given bandwidth."""

    neighbours: Array
    distances: Array
    heights: Array


class Terrain(NamedTuple):
    """`heights` are log densities, up to a constant, and `ranks` order them without ties.

    `affinities` are the kernel's values between each point and its `neighbours`. A point's
    `flatness` is 1 over the number of dimensions in which its neighbours spread.
    """

    neighbours: Array
    distances: Array
    affinities: Array
    bandwidths: Array
    flatness: Array
    dimension: float
    heights: Array
    ranks: Array


class Climbed(NamedTuple):
    """For a range of points: the point whose basin each joins, and where its climb stopped."""

    targets: Array
    positions: Array


def make_field(
    summary: Summary, bandwidth: float, exact: bool = False, unit: float = 1.0, pooled: bool = False
) -> Field:
    tree = build_tree(summary.points)
    bandwidths = np.full(len(summary.points), bandwidth)
    density = make_density(tree, summary.weights, bandwidths) if bandwidth else None
    return Field(*summary, tree, bandwidth, density, exact, unit, pooled)


def measure(field: Field, start: int, stop: int) -> Patch:
    points = field.points[start:stop]
    found, distances = nearest(field.tree, points, min(GRAPH_NEIGHBOURS + 1, len(field.points)))
    heights = np.empty(0)
    if field.density is not None:
        heights = log_density(field.density, points, PRECISE if field.exact else ROUGH)
    # The nearest is the point itself, which a lone point keeps as its only neighbour.
    others = slice(1 if found.shape[1] > 1 else 0, None)
    return Patch(found[:, others].astype(np.int32), distances[:, others], heights)


def make_terrain(field: Field, patches: Sequence[Patch]) -> Terrain:
    neighbours, distances, heights = (np.concatenate(part) for part in zip(*patches, strict=True))
    # A lone point has no scale of its own.
    distances = np.maximum(distances, 1e-150) if len(distances) > 1 else np.ones((1, 1))
    # In a small table, that many neighbours would reach into other clusters.
    near = distances[:, : max(math.isqrt(len(distances)), 2)]
    logs = np.log(near[:, :DIMENSION_NEIGHBOURS])
    flatness = (logs[:, -1:] - logs).sum(axis=1) / max(logs.shape[1] - 1, 1)
    dimension = 1 / float(np.clip(flatness.mean(), 1 / field.points.shape[1], 1))
    if field.bandwidth:
        bandwidths = np.full(len(distances), field.bandwidth)
        affinities = np.exp(-0.5 * np.minimum(distances / field.bandwidth, FARTHEST) ** 2)
    else:
        bandwidths = BANDWIDTH_SHARE * np.sqrt(np.einsum("ij,ij->i", near, near) / near.shape[1])
        affinities = stretched_affinities(
            field.points, neighbours, distances, bandwidths, near.shape[1]
        )
        mass = field.weights + np.einsum("ij,ij->i", affinities, field.weights.take(neighbours))
        heights = np.log(mass / (1 + affinities.sum(axis=1))) - dimension * np.log(bandwidths)
    ranks = np.empty(len(heights), np.int64)
    # Rounding lets position, and not the last bits, settle ties on a lattice.
    ranks[np.argsort(np.round(heights - heights.max(), 7), kind="stable")] = np.arange(len(ranks))
    return Terrain(
        neighbours, distances, affinities, bandwidths, flatness, dimension, heights, ranks
    )


def climb(field: Field, terrain: Terrain, start: int, stop: int) -> Climbed:
    starts = np.arange(start, min(stop, len(field.points)))
    if field.density is None:
        targets = _step_to_denser(terrain, starts)
    elif field.exact:
        ends = climb_to_attractors(
            field.density, field.points[starts], terrain.bandwidths[starts], PRECISE
        )
        return Climbed(starts, ends)
    else:
        targets = climb_to_denser(
            field.density, terrain.ranks, field.points, starts, field.bandwidth
        )
    return Climbed(targets, field.points[targets])


def _step_to_denser(terrain: Terrain, starts: Array) -> Array:
    options = terrain.neighbours[starts, :STEP_NEIGHBOURS]
    affinities = terrain.affinities[starts, :STEP_NEIGHBOURS]
    allowed = affinities > 0.5 * affinities.max(axis=1, keepdims=True)
    allowed[:, 0] = True
    allowed &= terrain.ranks[options] > terrain.ranks[starts, None]
    chosen = options[np.arange(len(starts)), allowed.argmax(axis=1)]
    return np.where(allowed.any(axis=1), chosen, starts)


def find_basins(field: Field, terrain: Terrain, climbs: Sequence[Climbed]) -> tuple[Array, Array]:
    """Each point's basin, and each basin's highest point. Basins are numbered from the highest."""
    targets, positions = (np.concatenate(part) for part in zip(*climbs, strict=True))
    if field.exact and field.bandwidth:
        targets = _group_ends(positions, terrain.ranks, SAME_ATTRACTOR * field.bandwidth)
    while not np.array_equal(further := targets[targets], targets):
        targets = further
    tops = np.flatnonzero(targets == np.arange(len(targets)))
    tops = tops[np.argsort(-terrain.ranks[tops])]
    numbers = np.empty(len(targets), np.int64)
    numbers[tops] = np.arange(len(tops))
    return numbers[targets], tops


def _group_ends(positions: Array, ranks: Array, radius: float) -> Array:
    """For each climb, the highest start among those that ended within `radius` of it."""
    from scipy.spatial import KDTree as BallSearch

    search, targets = BallSearch(positions), np.full(len(positions), -1)
    for point in np.argsort(-ranks):
        if targets[point] < 0:
            near = np.array(search.query_ball_point(positions[point], radius))
            targets[near[targets[near] < 0]] = point
    return targets
