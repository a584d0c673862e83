"""Links between neighbouring basins: the flow across each border, and its saddle."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.density import ROUGH, log_density
from hillfold.denclue.merging import join_in_order
from hillfold.denclue.terrain import Field, Terrain

# At a given bandwidth, the density is probed at these shares of the way across a border.
PROBES = np.array([0.25, 0.5, 0.75])
# With a bandwidth per point, an edge dips below its ends once its affinity is under this, by this
# share of the log affinity. A Gaussian gives 1/4 at the midpoint.
FIRM_AFFINITY, DIP_SHARE = 0.2, 0.3
# How far below both peaks, in log density, a saddle lies where no neighbours cross.
CHASM = 10.0


class Links(NamedTuple):
    """Pairs of basins that connect all of them. `volumes` is each basin's total flow.

    A border's saddle is its highest log density. Its level is the mean log density, and its jump
    the mean change in that from one side to the other, both weighted by flow.
    """

    pairs: Array
    flows: Array
    saddles: Array
    levels: Array
    jumps: Array
    volumes: Array


def emphasis(terrain: Terrain) -> Array:
    """Density, as if in two dimensions. Weighting flows by it makes valleys harder to cross."""
    drops = (terrain.heights - terrain.heights.max()) * 2 / max(terrain.dimension, 2)
    return np.asarray(np.exp(np.maximum(drops, -200)))


def link_basins(field: Field, terrain: Terrain, basins: Array, tops: Array) -> Links:
    count, weights, heights = len(tops), emphasis(terrain), terrain.heights
    flows = terrain.affinities * np.minimum(weights[:, None], weights.take(terrain.neighbours))
    reached = basins.take(terrain.neighbours)
    volumes = np.bincount(basins, flows.sum(axis=1), count)
    volumes += np.bincount(reached.ravel(), flows.ravel(), count)

    edges = np.flatnonzero(reached != basins[:, None])
    near, far = edges // reached.shape[1], terrain.neighbours.take(edges)
    dips = np.minimum(np.log(terrain.affinities.take(edges) / FIRM_AFFINITY), 0)
    lower_ends = np.minimum(heights[near], heights[far])
    passes = lower_ends + DIP_SHARE * dips
    sides = basins[near], basins[far]
    keys, link = np.unique(np.minimum(*sides) * count + np.maximum(*sides), return_inverse=True)
    pairs = np.stack(np.divmod(keys, count), axis=1)
    saddles, crossing = np.full(len(keys), -np.inf), np.zeros(len(keys), np.int64)
    np.maximum.at(saddles, link, passes)
    highest = np.flatnonzero(passes == saddles[link])
    np.maximum.at(crossing, link[highest], highest)

    bridges, lengths = _bridges(field.points[tops], join_in_order(count, pairs)[0])
    if field.density is None:
        saddles = np.concatenate([saddles, heights[tops[bridges]].min(axis=1) - CHASM])
    else:
        ends = np.concatenate([np.stack([near, far], axis=1)[crossing], tops[bridges]])
        saddles = _lowest_between(field, heights, ends)
    # Far weaker than any real flow, and weaker with distance, so the nearest groups join first.
    trickles = 1e-9 * flows.min() * (lengths.min(initial=np.inf) / lengths) ** 8
    totals = np.bincount(link, flows.take(edges), len(keys))
    levels, jumps = (
        np.bincount(link, flows.take(edges) * values, len(keys)) / totals
        for values in (lower_ends, np.abs(heights[near] - heights[far]))
    )
    totals, levels = np.append(totals, trickles), np.append(levels, saddles[len(keys) :])
    jumps = np.append(jumps, np.zeros(len(bridges)))
    return Links(np.concatenate([pairs, bridges]), totals, saddles, levels, jumps, volumes)


def _bridges(peaks: Array, roots: Array) -> tuple[Array, Array]:
    """A shortest spanning tree over the highest basins of groups that share no neighbours."""
    outside = np.unique(roots)[1:]
    gaps, sources = np.full(len(outside), np.inf), np.zeros(len(outside), np.int64)
    bridges, lengths, newest = np.empty((len(outside), 2), np.int64), np.empty(len(outside)), 0
    for index in range(len(outside)):
        distances = np.linalg.norm(peaks[outside] - peaks[newest], axis=1)
        sources, gaps = np.where(distances < gaps, newest, sources), np.minimum(distances, gaps)
        best = gaps.argmin()
        newest = outside[best]
        bridges[index], lengths[index] = (sources[best], newest), gaps[best]
        outside, gaps, sources = (np.delete(array, best) for array in (outside, gaps, sources))
    return bridges, lengths


def _lowest_between(field: Field, heights: Array, ends: Array) -> Array:
    assert field.density is not None
    first, second = field.points[ends[:, 0]], field.points[ends[:, 1]]
    between = [log_density(field.density, first + t * (second - first), ROUGH) for t in PROBES]
    return np.asarray(np.min([*between, *heights[ends.T]], axis=0))
