"""Find the centres nearest to each row. Training and prediction share these kernels.

Centres come in tiles of 32, one to a lane: (tiles, inputs, 32).
"""

from typing import Any

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.lanes import WIDTH, full, if_above, least, load, numbered
from hillfold.jit import inline, kernel

# Unused lanes hold a centre that is farther than any real one, yet has a finite distance.
NOWHERE = 1e16
_LARGEST = 3e38
_SMALLEST = 1e-30  # Keeps a distance of zero, once numbered, from being a slow subnormal.


def padded_count(n_centres: Array | int) -> Array:
    return np.asarray(-(-n_centres // WIDTH) * WIDTH)


def as_tiles(centres: Array, slots: Array | slice, n_slots: int) -> Array:
    padded = np.full((n_slots, centres.shape[1]), NOWHERE, np.float32)
    padded[slots] = centres
    return np.ascontiguousarray(padded.reshape(-1, WIDTH, centres.shape[1]).transpose(0, 2, 1))


@inline
def _nearest_two(points: Array, i: int, tiles: Array, first: int, last: int) -> tuple[Any, Any]:
    """The slots of the two nearest centres. Each distance carries its slot in its lowest bits."""
    mask = WIDTH - 1
    while mask < (last - first) * WIDTH - 1:
        mask = 2 * mask + 1
    n_inputs = points.shape[1]
    best = second = full(_LARGEST)
    for tile in range(first, last):
        distance = full(_SMALLEST)
        for j in range(n_inputs):
            difference = load(tiles, tile * n_inputs + j) - points[i, j]
            distance = distance + difference * difference
        distance = numbered(distance, (tile - first) * WIDTH, mask)
        worse = if_above(distance, best, distance, best)
        second = if_above(second, worse, worse, second)
        best = if_above(distance, best, best, distance)
    nearest = np.float32(least(best))
    runner_up = np.float32(least(if_above(best, nearest, best, second)))
    start = first * WIDTH
    return start + (nearest.view(np.int32) & mask), start + (runner_up.view(np.int32) & mask)


@kernel
def route(
    seen: Array, regions: Array, level_views: Array, metrics: Array, tiles: Array,
    tile_starts: Array, owners: Array,
) -> Array:  # fmt: skip
    """The owners of each row's two nearest centres at each level: (levels, rows, 2).

    The tiles of (region, level) start at tile_starts[region·levels + level].
    """
    n_levels, n_inputs = metrics.shape
    pairs = np.empty((n_levels, len(regions), 2), np.int32)
    point = np.empty((1, n_inputs), np.float32)
    for level in range(n_levels):
        view = level_views[level]
        for i in range(len(regions)):
            for j in range(n_inputs):
                point[0, j] = seen[view, i, j] * metrics[level, j]
            at = regions[i] * n_levels + level
            a, b = _nearest_two(point, 0, tiles, tile_starts[at], tile_starts[at + 1])
            pairs[level, i, 0], pairs[level, i, 1] = owners[a], owners[b]
    return pairs


@kernel
def lloyd(points: Array, weight: Array, tiles: Array, steps: int) -> None:
    """Move each centre to the mean of its points, `steps` times or until no point changes."""
    n_slots, n_inputs = len(tiles) * WIDTH, points.shape[1]
    nearest = np.zeros(len(points), np.int64)
    for step in range(steps):
        sums = np.zeros((n_slots, n_inputs + 1))
        changed = step == 0
        for i in range(len(points)):
            slot = _nearest_two(points, i, tiles, 0, len(tiles))[0]
            changed |= slot != nearest[i]
            nearest[i] = slot
            for j in range(n_inputs):
                sums[slot, j] += weight[i] * points[i, j]
            sums[slot, n_inputs] += weight[i]
        if not changed:
            return
        for slot in range(n_slots):
            if sums[slot, n_inputs] > 0:
                for j in range(n_inputs):
                    tiles[slot // WIDTH, j, slot % WIDTH] = sums[slot, j] / sums[slot, n_inputs]
