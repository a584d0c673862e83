"""The Gaussian kernel density of weighted points, and DENCLUE's climb on it."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.kdtree import KDTree, kernel_sums, nearest, node_maxima


class Tolerance(NamedTuple):
    """Terms `cutoff` e-folds below the largest are dropped. A climb has arrived when a step is
    shorter than `arrived` bandwidths."""

    cutoff: float
    arrived: float


# The first is ample to order densities and steer a climb; the second leaves errors near 1e-8.
ROUGH, PRECISE = Tolerance(7.0, 3e-3), Tolerance(20.0, 1e-4)
# On a plateau, steps shrink very slowly; the merge over saddles joins what stops there.
MOST_STEPS = 1_000


class Density(NamedTuple):
    """f(x) = Σ_j w_j N(x; p_j, h_j² I) / Σ_j w_j."""

    tree: KDTree
    bumps: Array
    node_bumps: Array


def make_density(tree: KDTree, weights: Array, bandwidths: Array) -> Density:
    width = tree.points.shape[1]
    heights = np.log(weights / weights.sum()) - width * np.log(np.sqrt(2 * np.pi) * bandwidths)
    bumps = np.stack([heights, 2 * bandwidths**2], axis=1)
    node_bumps = np.stack([node_maxima(tree, column) for column in bumps.T], axis=1)
    return Density(tree, bumps[tree.order], node_bumps)


def log_density(density: Density, queries: Array, tolerance: Tolerance) -> Array:
    nothing, unshifted = np.empty((len(density.bumps), 0)), np.zeros(len(density.bumps), np.int64)
    return kernel_sums(*density, nothing, unshifted, queries, tolerance.cutoff)[0]


def group_shares(density: Density, groups: Array, queries: Array) -> Array:
    """Each group's share of the density at each query, given the group of each point."""
    ones = np.ones((len(groups), 1))
    return kernel_sums(*density, ones, groups[density.tree.order], queries, ROUGH.cutoff)[1]


def _local_means(density: Density, queries: Array, tolerance: Tolerance) -> Array:
    points, unshifted = density.tree.points, np.zeros(len(density.bumps), np.int64)
    return kernel_sums(*density, points, unshifted, queries, tolerance.cutoff)[1]


def climb_to_attractors(
    density: Density, starts: Array, bandwidths: Array, tolerance: Tolerance
) -> Array:
    """Move each start to the kernel-weighted mean of the points around it until it stops."""
    positions, moving = starts.copy(), np.arange(len(starts))
    for _ in range(MOST_STEPS):
        moved = _local_means(density, positions[moving], tolerance)
        steps = np.linalg.norm(moved - positions[moving], axis=1)
        positions[moving] = moved
        moving = moving[steps > tolerance.arrived * bandwidths[moving]]
        if not len(moving):
            break
    return positions


def climb_to_denser(
    density: Density, ranks: Array, points: Array, starts: Array, bandwidth: float
) -> Array:
    """Climb from points[starts] only until the nearest point ranks higher, and name that point.

    Its own climb covers the rest of the way. A start that finds none names itself.
    """
    targets, moving, positions = starts.copy(), np.arange(len(starts)), points[starts]
    for _ in range(MOST_STEPS):
        moved = _local_means(density, positions, ROUGH)
        closest = nearest(density.tree, moved, 1)[0][:, 0]
        higher = ranks[closest] > ranks[starts[moving]]
        targets[moving[higher]] = closest[higher]
        going = ~higher & (np.linalg.norm(moved - positions, axis=1) > ROUGH.arrived * bandwidth)
        moving, positions = moving[going], moved[going]
        if not len(moving):
            break
    return targets
