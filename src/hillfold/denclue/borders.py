"""Straighten the ragged borders that single steps to a denser neighbour leave between clusters."""

import numpy as np
from scipy import sparse

from hillfold.arrays import Array
from hillfold.denclue.links import emphasis
from hillfold.denclue.terrain import Terrain

# Memberships spread for this many steps, from points with at least this affinity.
STEPS, LEAST_AFFINITY = 6, 1e-2


def settle_borders(terrain: Terrain, basins: Array, tops: Array, groups: Array) -> Array:
    """Move each point near a border to a basin of the group that a random climb mostly reaches."""
    members = groups[basins]
    differs = members.take(terrain.neighbours) != members[:, None]
    movable = (differs & (terrain.affinities > LEAST_AFFINITY)).any(axis=1)
    movable[tops] = False
    border = np.flatnonzero(movable)
    if not len(border):
        return basins
    neighbours, weights = terrain.neighbours[border], emphasis(terrain)
    chances = np.sqrt(terrain.affinities[border]) * weights[neighbours]
    chances /= chances.sum(axis=1, keepdims=True)
    starts = np.arange(0, chances.size + 1, chances.shape[1])
    step = sparse.csr_array(
        (chances.ravel(), neighbours.ravel(), starts), (len(border), len(basins))
    )
    own = sparse.eye_array(len(groups), format="csr")[members]
    within, shares = step[:, border], own[border]
    from_outside = step @ own - within @ shares
    for _ in range(STEPS):
        shares = from_outside + within @ shares
    rows = np.repeat(np.arange(len(border)), np.diff(shares.indptr))
    winners = shares.indices[np.lexsort((shares.data, rows))[shares.indptr[1:] - 1]]
    agrees = members[neighbours] == winners[:, None]
    # A basin's top must stay its highest point.
    agrees &= terrain.ranks[tops[basins[neighbours]]] > terrain.ranks[border, None]
    moves = np.flatnonzero((winners != members[border]) & agrees.any(axis=1))
    settled = basins.copy()
    settled[border[moves]] = basins[neighbours[moves, agrees[moves].argmax(axis=1)]]
    return settled
