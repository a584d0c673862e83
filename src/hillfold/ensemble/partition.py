"""One level's clusters in one region: their centres, and the rows that each one trains on."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.routing import as_tiles, lloyd, padded_count, route
from hillfold.ensemble.table import row_hashes

# By default, centres take one step on this many rows each. More steps gained nothing.
ROWS_PER_CENTRE = 40
PUBLISHED_STEPS = 100


class Points(NamedTuple):
    """A region's distinct rows, in random order, in the space where a level finds its clusters."""

    coordinates: Array  # float32
    weight: Array  # float32
    n_clusters: int  # How many the recipe asks for.


class Cells(NamedTuple):
    """What a partitioner gives: rows go to the clusters that own their nearest centres."""

    centres: Array  # float32 (centres, inputs)
    owners: Array  # int32 cluster numbers


class Partition(NamedTuple):
    """Cluster k has members[starts[k]:starts[k + 1]].

    A member is 2·row if the cluster is that row's nearest, and 2·row + 1 if it is the second.
    """

    centres: Array
    owners: Array
    members: Array
    starts: Array


def k_means(points: Points, as_published: bool, rng: np.random.Generator) -> Cells:
    coordinates, weight, n_clusters = points
    if n_clusters == 1 or not len(weight):
        return Cells(np.zeros((1, coordinates.shape[1]), np.float32), np.zeros(1, np.int32))
    rows = rng.permutation(len(weight))[: None if as_published else ROWS_PER_CENTRE * n_clusters]
    coordinates, weight = coordinates[rows], weight[rows]
    # Rows that differ only in class are one point; spare candidates make up for them.
    candidates = coordinates[: 8 * n_clusters]
    firsts = np.unique(row_hashes(candidates, np.zeros(len(candidates))), return_index=True)[1]
    centres = candidates[np.sort(firsts)[:n_clusters]]
    tiles = as_tiles(centres, slice(len(centres)), int(padded_count(len(centres))))
    lloyd(coordinates, weight, tiles, PUBLISHED_STEPS if as_published else 1)
    centres = tiles.transpose(0, 2, 1).reshape(-1, centres.shape[1])[: len(centres)]
    return Cells(np.ascontiguousarray(centres), np.arange(len(centres), dtype=np.int32))


def assign(view: Array, metric: Array, cells: Cells, overlap: bool) -> Partition:
    centres, owners = cells.centres.astype(np.float32), cells.owners.astype(np.int32)
    n_slots = int(padded_count(len(centres)))
    tiles = as_tiles(centres, slice(len(centres)), n_slots)
    slot_owners = np.full(n_slots, -1, np.int32)
    slot_owners[: len(owners)] = owners
    zeros = np.zeros(len(view) + 1, np.int64)
    bounds = np.array([0, len(tiles)])
    pairs = route(view[None], zeros[1:], zeros[:1], metric[None], tiles, bounds, slot_owners)[0]
    pairs[(pairs[:, 1] == pairs[:, 0]) | (not overlap), 1] = -1
    # Narrow keys let NumPy sort by radix.
    clusters = (pairs.ravel() + 1).astype(np.min_scalar_type(owners.max() + 1))
    ends = np.cumsum(np.bincount(clusters, minlength=owners.max() + 2))
    members = np.argsort(clusters, kind="stable")[ends[0] :].astype(np.int32)
    return Partition(centres, owners, members, ends - ends[0])
