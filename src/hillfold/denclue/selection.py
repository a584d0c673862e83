"""Which basins to merge: a spanning tree of links, each with the strength of the case to cut it."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.links import Links, emphasis
from hillfold.denclue.merging import (
    best_partition,
    borders,
    join_by_conductance,
    join_in_order,
    sum_upwards,
)
from hillfold.denclue.terrain import Field, Terrain

# A group's isolation is ln(inner conductance^INNER / outer conductance) plus the terms below. Their
# weights were fitted together on generated and public sets; docs/methods/denclue.md has the method.
INNER = 1.45
# For the depth of its border below its inside, per dimension.
DEPTH = 2.7
# A sparse cluster beside a dense one has no valley, only a step up at its border.
STEP = 2.5
# Chance gaps are wider in fewer dimensions, and chance clumps are small.
THINNESS, SMALLNESS = 0.9, 13.3
# A piece of a band is long, and a blob is round.
ELONGATION = 0.65
OFFSET = -0.7
# Isolation saturates at this, so that a very wide gap cannot hide the structure beside it.
MOST_ISOLATION = 15.0
# Clusters must be worth more than this in all, or the answer is one cluster.
ONE_CLUSTER = 1.0
# Unless a minority is this isolated: beside one huge cluster, a small one is worth little.
CLEAR_ISOLATION = 5.5
# A group with this share of the weight is judged as the whole table is.
DOMINANT = 0.9
# Ranges beyond which a measure says no more: a single basin has the highest inner conductance.
INNER_RANGE, MOST_DEPTH, LEAST_OUTFLOW = (6e-6, 0.37), 3.0, 3e-4
# A cell of a summary is steadier than a row, and counts as up to this many.
CELL_EVIDENCE = 2.5
FEWEST_POINTS, CLEARLY_LARGER = 5, 1.4

# At one bandwidth, a peak must rise this many standard errors above its saddle, and more when the
# data have room for many chance peaks.
SIGNIFICANCE, PER_LOG_TRIAL = 0.8, 0.7


class Skeleton(NamedTuple):
    """Links that span the basins. Those with a strength above 0 are cut."""

    pairs: Array
    saddles: Array
    strengths: Array


class Groups(NamedTuple):
    """Measures of each node of the tree of basins."""

    share: Array
    points: Array
    evidence: Array
    inner: Array
    outer: Array
    depth: Array
    step: Array
    flatness: Array
    elongation: Array


def merge_by_isolation(field: Field, terrain: Terrain, basins: Array, links: Links) -> Skeleton:
    """Join basins by conductance, and keep the groups that are hardest to leave and to split.

    A random walk crosses a cluster long before it leaves it, whatever the cluster's shape. It
    leaves a piece of a cluster about as soon as it crosses it.
    """
    chosen, conductances = join_by_conductance(links.pairs, links.flows, links.volumes)
    children = join_in_order(len(links.volumes), links.pairs[chosen])[2]
    groups = _measure_groups(field, terrain, basins, links, children, conductances)
    undone = _choose(children, groups)
    # Of the other joins, those with little flow between large groups are the next to undo.
    weakness = conductances / groups.share[children].min(axis=1) + np.finfo(float).tiny
    strengths = np.where(undone, 1 + np.arange(len(undone)), -weakness)
    return Skeleton(links.pairs[chosen], links.saddles[chosen], strengths)


def _choose(children: Array, groups: Groups) -> Array:
    """Which joins to undo. A group is worth its part of the entropy, times its isolation."""
    isolation = _isolation(groups)
    values = -groups.share * np.log(groups.share) * isolation
    values[-1] = ONE_CLUSTER
    has_clear_minority = (isolation[groups.share < 0.5] > CLEAR_ISOLATION).any()
    if not (has_clear_minority or best_partition(children, values).any()):
        return np.zeros(len(children), bool)
    # A dominant cluster adds no entropy, yet must hold together as the whole table would.
    firmness = np.where(groups.share > DOMINANT, 1, np.minimum(isolation / CLEAR_ISOLATION, 1))
    values = np.maximum(values, ONE_CLUSTER * groups.share * firmness)
    values[-1] = 0
    return best_partition(children, values)


def _isolation(groups: Groups) -> Array:
    score = (
        INNER * np.log(np.clip(groups.inner, *INNER_RANGE))
        - np.log(groups.outer + LEAST_OUTFLOW / groups.points)
        + DEPTH * groups.depth
        + STEP * groups.step
        - THINNESS * np.log(groups.flatness)
        - SMALLNESS / np.sqrt(groups.evidence)
        - ELONGATION * np.log(groups.elongation)
        + OFFSET
    )
    score = np.where(groups.points >= FEWEST_POINTS, np.maximum(score, 0), 0)
    return -MOST_ISOLATION * np.expm1(-score / MOST_ISOLATION)


def _measure_groups(
    field: Field, terrain: Terrain, basins: Array, links: Links, children: Array, joins: Array
) -> Groups:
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

    crossings = np.stack([links.flows, links.flows * links.levels], axis=1)
    outward, inner = borders(children, joins, links.pairs, crossings)
    outflow, level = outward[:, 0], outward[:, 1] / (outward[:, 0] + 1e-300)
    volume = sum_upwards(children, links.volumes[:, None].copy())[:, 0]
    height, dimension = height / weight, max(terrain.dimension, 2)
    depth = np.minimum(height - level, MOST_DEPTH) / dimension
    step = np.maximum(height[_surroundings(children, count)] - height, 0) / dimension
    # Rounding, as on a lattice, can suggest more dimensions than there are.
    flatness = np.maximum(flatness / count, 0.5 / len(means))
    elongation = np.clip(elongation, 1 / len(means), 1)
    evidence = np.clip(mass / field.unit, count, CELL_EVIDENCE * count) if field.pooled else count
    share, outer = mass / mass[-1], outflow / volume
    return Groups(share, count, evidence, inner, outer, depth, step, flatness, elongation)


def _surroundings(children: Array, counts: Array) -> Array:
    """For each node, the first ancestor that is clearly larger than the node below it."""
    parents = np.full(len(counts), len(counts) - 1)
    parents[children] = np.arange(len(children) + 1, len(counts))[:, None]
    above, settled = parents, counts[parents] >= CLEARLY_LARGER * counts
    while not np.array_equal(further := np.where(settled, above, above[above]), above):
        above, settled = further, settled | settled[above]
    return above


def merge_by_significance(field: Field, terrain: Terrain, tops: Array, links: Links) -> Skeleton:
    """Merge from high saddles to low, and cut where chance cannot explain a peak's rise.

    A kernel sum S counts rows, so √S has about the same noise at every height.
    """
    order = np.argsort(-links.saddles, kind="stable")
    roots = join_in_order(len(tops), links.pairs[order])[1]
    joins = roots[:, 0] != roots[:, 1]
    chosen, lower_peaks = order[joins], terrain.heights[tops[roots[joins, 1]]]
    counts = field.weights / field.unit
    to_sum = np.log(counts.sum()) + field.points.shape[1] * np.log(
        np.sqrt(2 * np.pi) * field.bandwidth
    )
    peak, saddle = (np.exp((level + to_sum) / 2) for level in (lower_peaks, links.saddles[chosen]))
    # How many kernels fit in the data; it takes two to make a saddle.
    trials = (counts / np.exp(terrain.heights + to_sum)).sum()
    threshold = max(SIGNIFICANCE, PER_LOG_TRIAL * np.log(trials / 2))
    excess = 2 * (peak - saddle) - threshold
    strengths = np.where(excess > 0, 1 + np.arange(len(excess)), excess)
    return Skeleton(links.pairs[chosen], links.saddles[chosen], strengths)
