"""A fitted clustering as flat arrays, and cutting its merge tree into clusters."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.borders import settle_borders
from hillfold.denclue.density import ROUGH, climb_to_attractors, make_density
from hillfold.denclue.kdtree import KDTree
from hillfold.denclue.links import link_basins
from hillfold.denclue.merging import join_in_order
from hillfold.denclue.noise import NOISE, find_noise, reaches
from hillfold.denclue.selection import merge_by_isolation, merge_by_significance
from hillfold.denclue.terrain import Field, Terrain
from hillfold.errors import InputError

# A group whose saddle is this far below its peak, in log density, touches nothing.
DETACHED = 5.0


class Hills(NamedTuple):
    """What climbing and linking found; enough to cut clusters again.

    The first seven have a row per point, and the last three are the `Skeleton` over the basins.
    """

    points: Array
    weights: Array
    bandwidths: Array
    reaches: Array
    heights: Array
    basins: Array
    is_noise: Array
    pairs: Array
    saddles: Array
    strengths: Array


class Rules(NamedTuple):
    min_cluster_size: float
    min_density: float
    noise: bool


class Clusters(NamedTuple):
    """Each point's cluster (-1 for noise), and each cluster's peak."""

    labels: Array
    attractors: Array


class MergeTree(NamedTuple):
    """A row for each basin, from the highest peak down. Heights are log densities below the top.

    A basin joins the higher basin `parent` at the height `saddle`; the first has -1 and -inf.
    `mass` is the weight of its rows, and `label` the cluster of its peak.
    """

    peak: Array
    saddle: Array
    parent: Array
    mass: Array
    label: Array


def make_hills(field: Field, terrain: Terrain, basins: Array, tops: Array) -> Hills:
    links = link_basins(field, terrain, basins, tops)
    if field.bandwidth:
        skeleton = merge_by_significance(field, terrain, tops, links)
    else:
        skeleton = merge_by_isolation(field, terrain, basins, tops, links)
    groups = join_in_order(len(tops), skeleton.pairs[skeleton.strengths <= 0])[0]
    if not field.bandwidth:
        basins = settle_borders(terrain, basins, tops, groups)
    per_point = terrain.bandwidths, reaches(terrain), terrain.heights, basins
    is_noise = find_noise(field, terrain, groups[basins])
    return Hills(field.points, field.weights, *per_point, is_noise, *skeleton)


def cut(hills: Hills, tree: KDTree, rules: Rules, n_clusters: int | None = None) -> Clusters:
    """Clusters numbered by falling size: as many as the tree suggests, or `n_clusters`."""
    if n_clusters is None:
        members, is_noise = _partition(hills, hills.strengths > 0, rules)
    else:
        members, is_noise = _partition_into(hills, rules, n_clusters)
    sizes = np.bincount(members, hills.weights * ~is_noise)
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    numbers = np.full(len(sizes), NOISE)
    numbers[ranked] = np.arange(len(ranked))
    members = numbers[members]
    labels = np.where(is_noise, NOISE, members)
    by_height = np.argsort(-hills.heights, kind="stable")
    found, first = np.unique(labels[by_height], return_index=True)
    tops = by_height[first[found != NOISE]]
    density = make_density(tree, hills.weights, hills.bandwidths)
    attractors = climb_to_attractors(density, hills.points[tops], hills.bandwidths[tops], ROUGH)
    return Clusters(labels, attractors)


def _partition_into(hills: Hills, rules: Rules, n_clusters: int) -> tuple[Array, Array]:
    is_cut, strongest = np.zeros(len(hills.pairs), bool), iter(np.argsort(-hills.strengths))
    found = 1
    while True:
        # A cut adds at most one cluster, and none if it only takes off noise.
        for _ in range(n_clusters - found):
            if (link := next(strongest, None)) is None:
                raise InputError(f"the density has too few peaks for {n_clusters} clusters")
            is_cut[link] = True
        members, is_noise = _partition(hills, is_cut, rules)
        found = len(np.unique(members[~is_noise]))
        if found >= n_clusters:
            return members, is_noise


def _partition(hills: Hills, is_cut: Array, rules: Rules) -> tuple[Array, Array]:
    """Each point's group, named by its highest basin, and whether the point is noise."""
    peaks = _peaks(hills)
    groups = join_in_order(len(peaks), hills.pairs[~is_cut])[0]
    sizes = np.bincount(groups[hills.basins], hills.weights, len(peaks))
    for link in np.flatnonzero(is_cut)[np.argsort(hills.strengths[is_cut], kind="stable")]:
        high, low = np.sort(groups[hills.pairs[link]])
        touches = peaks[low] - hills.saddles[link] < DETACHED
        if min(sizes[high], sizes[low]) < rules.min_cluster_size and (touches or not rules.noise):
            groups[groups == low] = high
            sizes[high] += sizes[low]
    members = groups[hills.basins]
    if not rules.noise:
        return members, np.zeros(len(members), bool)
    is_noise = hills.is_noise | (sizes[members] < rules.min_cluster_size)
    is_noise |= np.exp(peaks - peaks[0])[hills.basins] < rules.min_density
    return members, is_noise


def _peaks(hills: Hills) -> Array:
    """Each basin's highest point."""
    peaks = np.full(len(hills.pairs) + 1, -np.inf)
    np.maximum.at(peaks, hills.basins, hills.heights)
    return peaks


def merge_tree(hills: Hills, labels: Array) -> MergeTree:
    peaks, order = _peaks(hills), np.argsort(-hills.saddles, kind="stable")
    higher, lower = join_in_order(len(peaks), hills.pairs[order])[1].T
    parents, saddles = np.full(len(peaks), -1), np.full(len(peaks), -np.inf)
    parents[lower], saddles[lower] = higher, hills.saddles[order]
    tops = hills.heights == peaks[hills.basins]
    top_labels = np.full(len(peaks), NOISE)
    top_labels[hills.basins[tops]] = labels[tops]
    masses = np.bincount(hills.basins, hills.weights)
    return MergeTree(peaks - peaks[0], saddles - peaks[0], parents, masses, top_labels)
