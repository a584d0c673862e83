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

FEWEST_POINTS = 5
SIGNIFICANCE, PER_LOG_TRIAL = 0.8, 0.3


class Skeleton(NamedTuple):
    """Links that span the basins. Those with a strength above 0 are cut."""

    pairs: Array
    saddles: Array
    strengths: Array


def merge_by_isolation(field: Field, terrain: Terrain, basins: Array, links: Links) -> Skeleton:
    chosen, conductances = join_by_conductance(links.pairs, links.flows, links.volumes)
    children = join_in_order(len(links.volumes), links.pairs[chosen])[2]
    outflows, passes, bottlenecks = borders(children, conductances, *links[:3])
    weights, heights, w = emphasis(terrain), terrain.heights, terrain.affinities
    smooth = heights
    for _ in range(2):
        smooth = (smooth + (w * smooth[terrain.neighbours]).sum(axis=1)) / (1 + w.sum(axis=1))
    columns = [
        field.weights,
        np.ones(len(basins)),
        terrain.flatness,
        weights,
        weights * heights,
        (heights - smooth) ** 2,
    ]
    leaves = np.stack([links.volumes, *(np.bincount(basins, c) for c in columns)], axis=1)
    volume, mass, count, flatness, weight, height, rough = sum_upwards(children, leaves).T
    share = mass / mass[-1]
    depth = np.clip(height / weight - passes, -1, 3) / max(terrain.dimension, 2)
    inner = np.clip(np.log(bottlenecks + 1e-12), -12, -1.3)
    s = -np.log(outflows / volume + 0.015 / count) + 1.3 * (inner + 3) + 2.5 * (depth - 0.4) - 3.7
    s += (
        -1.7 * np.log(2 * flatness / count + 1e-3)
        - 10 * (count**-0.5 - 0.1)
        - 0.4 * (np.log(rough / count + 1e-4) + 4)
    )
    values = (
        share * -np.log(share) * 6 * (1 - np.exp(-np.maximum(s, 0) / 6)) * (count >= FEWEST_POINTS)
    )
    values[-1] = 0.9
    undone = best_partition(children, values)
    doubt = np.log(conductances + 1e-300) - np.log(share[children].min(axis=1))
    strengths = np.where(undone, 1 + np.arange(len(undone)), -np.logaddexp(0, doubt) - 1e-9)
    return Skeleton(links.pairs[chosen], links.saddles[chosen], strengths)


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
    trials = (counts / np.exp(terrain.heights + to_sum)).sum()
    threshold = SIGNIFICANCE + PER_LOG_TRIAL * np.log(max(trials, 1))
    return Skeleton(links.pairs[chosen], links.saddles[chosen], 2 * (peak - saddle) - threshold)
