"""What counts as noise: outliers, a background that fills the space, and rows far from both."""

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.terrain import Field, Terrain

NOISE = -1
# A row this many bandwidths from the nearest point has nothing to do with it.
REACH = 12.0
GIVEN_REACH = 5.0


def reaches(terrain: Terrain) -> Array:
    """How far from each point a row still takes its label."""
    return np.asarray(REACH * np.maximum(terrain.bandwidths, terrain.distances[:, 0] / 4))


def outliers(field: Field, terrain: Terrain) -> Array:
    """Points far more thinly spread than most of their neighbours."""
    if field.bandwidth:
        return (
            (terrain.distances[:, 0] > GIVEN_REACH * field.bandwidth)
            & (field.weights < 2 * field.unit)
            & (len(field.points) > 1)
        )
    thinner = terrain.bandwidths[:, None] > REACH * terrain.bandwidths[terrain.neighbours]
    return np.asarray(thinner.mean(axis=1) > 0.5)


def background(heights: Array, weights: Array, bandwidths: Array, members: Array) -> Array:
    return np.zeros(len(heights), bool)
