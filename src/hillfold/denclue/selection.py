"""Which basins to merge: a spanning tree of links, each with the strength of the case to cut it."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.groups import Groups, Tree, measure_groups
from hillfold.denclue.links import Links
from hillfold.denclue.merging import (
    best_partition,
    join_by_conductance,
    join_in_order,
)
from hillfold.denclue.terrain import Field, Terrain
from hillfold.denclue.valley import has_valley

# A group's isolation is ln(inner conductance^INNER / outer conductance) plus the terms below.
# They were fitted together on generated and public sets; docs/methods/denclue.md has the method.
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
# One cluster is the answer unless a partition is worth more than this, which chance seldom reaches.
# In a large table, a cloud's core and its halo alone can be worth more.
CHANCE, CROWDED_CHANCE = 1.0, 2.0
# Or unless a minority is this isolated: beside one huge cluster, a small one is worth little.
CLEAR_ISOLATION = 5.5
# Cells of this many rows measure the density well.
CROWDED_CELL = 8
# There, a second peak is clear if it rises this far above its saddle, plus some standard errors.
CLEAR_PROMINENCE, CLEAR_ERRORS = 0.15, 1.6
# And a group with no peak and no step of these sizes is a piece of a slope or a plateau.
LEAST_PROMINENCE, LEAST_STEP = 0.2, 0.4
# A group with this share of the weight is judged as the whole table is.
DOMINANT = 0.9
# Ranges beyond which a measure says no more: a single basin has the highest inner conductance.
INNER_RANGE, LEAST_OUTFLOW, MOST_STEP = (6e-6, 0.37), 3e-4, 2.5
# A cell of a summary is steadier than a row, and counts as up to this many.
CELL_EVIDENCE = 2.5
FEWEST_POINTS = 5

# At one bandwidth, a peak must rise this many standard errors above its saddle, and more when the
# data have room for many chance peaks.
SIGNIFICANCE, PER_LOG_TRIAL = 0.8, 0.7


class Skeleton(NamedTuple):
    """Links that span the basins. Those with a strength above 0 are cut."""

    pairs: Array
    saddles: Array
    strengths: Array


def merge_by_isolation(
    field: Field, terrain: Terrain, basins: Array, tops: Array, links: Links
) -> Skeleton:
    """Join basins by conductance, and keep the groups that are hardest to leave and to split.

    A random walk crosses a cluster long before it leaves it, whatever the cluster's shape. It
    leaves a piece of a cluster about as soon as it crosses it.
    """
    chosen, conductances = join_by_conductance(links.pairs, links.flows, links.volumes)
    _, roots, children = join_in_order(len(tops), links.pairs[chosen])
    peaks = terrain.heights[np.r_[tops, tops[roots[:, 0]]]]
    groups = measure_groups(field, terrain, basins, links, Tree(children, conductances, peaks))
    undone, beats_chance = _choose(children, groups)
    if undone.any() and not beats_chance:
        members = join_in_order(len(tops), links.pairs[chosen[~undone]])[0][basins]
        undone &= has_valley(field, terrain, members)
    # Of the other joins, those with little flow between large groups are the next to undo.
    weakness = conductances / groups.share[children].min(axis=1) + np.finfo(float).tiny
    strengths = np.where(undone, 1 + np.arange(len(undone)), -weakness)
    return Skeleton(links.pairs[chosen], links.saddles[chosen], strengths)


def _choose(children: Array, groups: Groups) -> tuple[Array, bool]:
    """Which joins are best undone, and whether that beats what chance gives one cluster.

    A group is worth its part of the entropy, times its isolation.
    """
    isolation = _isolation(groups)
    values = -groups.share * np.log(groups.share) * isolation
    values[-1] = CROWDED_CHANCE if groups.rows_per_point[-1] > CROWDED_CELL else CHANCE
    beats_chance = (
        best_partition(children, values).any()
        or (isolation[groups.share < 0.5] > CLEAR_ISOLATION).any()
        or _has_second_peak(groups)
    )
    if beats_chance:
        # A dominant cluster adds no entropy, yet must hold together as the whole table would.
        values = np.maximum(values, CHANCE * groups.share * (groups.share > DOMINANT))
    values[-1] = 0
    return best_partition(children, values), bool(beats_chance)


def _has_second_peak(groups: Groups) -> bool:
    clear = CLEAR_PROMINENCE + CLEAR_ERRORS / np.sqrt(groups.rows_per_point)
    measured = (groups.rows_per_point > CROWDED_CELL) & ~groups.has_summit
    return bool((groups.prominence > clear)[measured].any())


def _isolation(groups: Groups) -> Array:
    evidence = groups.points * np.minimum(groups.rows_per_point, CELL_EVIDENCE)
    score = (
        INNER * np.log(np.clip(groups.inner, *INNER_RANGE))
        - np.log(groups.outer + LEAST_OUTFLOW / groups.points)
        + DEPTH * groups.depth
        + STEP * np.minimum(groups.step, MOST_STEP)
        - THINNESS * np.log(groups.flatness)
        - SMALLNESS / np.sqrt(evidence)
        - ELONGATION * np.log(groups.elongation)
        + OFFSET
    )
    is_piece = (groups.prominence < LEAST_PROMINENCE) & (groups.step < LEAST_STEP)
    is_piece &= groups.rows_per_point > CROWDED_CELL
    score = np.where(is_piece | (groups.points < FEWEST_POINTS), 0, np.maximum(score, 0))
    return -MOST_ISOLATION * np.expm1(-score / MOST_ISOLATION)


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
