"""A grid of labels, which spares most rows of a large table the search for their nearest point."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.jit import exact_kernel

UNSETTLED = -2
# About one cell for this many rows repays the search at its corners; more would not fit the cache.
ROWS_PER_CELL, MOST_CELLS = 32, 2**18
# The grid leaves out this share of the weight at each end, so that outliers don't stretch it.
TAIL = 1e-3


class Raster(NamedTuple):
    """Cells of equal `steps` from `origin`, with as many along each axis. It may have none."""

    origin: Array
    steps: Array
    cells: Array


def no_raster(width: int) -> Raster:
    return Raster(np.zeros(width), np.ones(width), np.empty((0,) * min(width, 3), np.int32))


def make_raster(
    points: Array, weights: Array, labels: Array, search: Callable[[Array], Array], n_rows: int
) -> Raster:
    """A cell is settled if its corners, and the points in it, all have one label."""
    width = points.shape[1]
    side = int(min(n_rows / ROWS_PER_CELL, MOST_CELLS) ** (1 / width))
    spread = np.broadcast_to(weights[:, None], points.shape)
    low, high = np.quantile(points, [TAIL, 1 - TAIL], 0, weights=spread, method="inverted_cdf")
    steps = np.where(high > low, high - low, 1.0) / side
    grid = np.indices((side + 1,) * width).reshape(width, -1).T
    corners = search(np.ascontiguousarray(low + grid * steps)).reshape((side + 1,) * width)
    first, *others = (
        corners[part] for part in itertools.product([slice(-1), slice(1, None)], repeat=width)
    )
    cells = np.where((first == others).all(axis=0), first, UNSETTLED).astype(np.int32)
    places = np.floor((points - low) / steps)
    inside = ((places >= 0) & (places < side)).all(axis=1)
    flat = np.ravel_multi_index(tuple(places[inside].astype(np.int64).T), cells.shape)
    cells.put(flat[cells.take(flat) != labels[inside]], UNSETTLED)
    return Raster(low, steps, cells)


def look_up(raster: Raster, points: Array) -> Array:
    """Each point's label, or UNSETTLED."""
    return _look_up(
        points, raster.origin, 1 / raster.steps, raster.cells.ravel(), len(raster.cells)
    )


@exact_kernel
def _look_up(points: Array, origin: Array, per_step: Array, cells: Array, side: int) -> Array:
    labels = np.empty(len(points), np.int32)
    for row in range(len(points)):
        cell, inside = 0, True
        for axis in range(points.shape[1]):
            place = (points[row, axis] - origin[axis]) * per_step[axis]
            inside &= 0 <= place < side
            cell = cell * side + (int(place) if inside else 0)
        labels[row] = cells[cell] if inside else UNSETTLED
    return labels
