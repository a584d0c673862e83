"""Kernels that group weighted rows into cells, small where the rows are many."""

import heapq
import math

import numpy as np

from hillfold.arrays import Array
from hillfold.jit import exact_kernel, inline

# An odd multiplier with no pattern in its bits, for hashing: 2^63 over the golden ratio.
_MIXER = 0x4F1BBCDCBFA53E0B


@inline
def _widest_side(points: Array, rows: Array) -> tuple[int, float, float]:
    """The axis along which `rows` spread most, and their range on it."""
    best_axis, best_low, best_high = 0, 0.0, 0.0
    for axis in range(points.shape[1]):
        low = high = points[rows[0], axis]
        for row in rows:
            value = points[row, axis]
            low = value if value < low else low
            high = value if value > high else high
        if high - low > best_high - best_low:
            best_axis, best_low, best_high = axis, low, high
    return best_axis, best_low, best_high


@inline
def _roundest_between(low: float, high: float) -> float:
    """The multiple of the largest power of two in (low, high], so all blocks cut alike."""
    step = 2.0 ** math.ceil(math.log2(high - low))
    cut = np.floor(high / step) * step
    if cut <= low:
        cut = np.floor(high / (step / 2)) * (step / 2)
    return cut if low < cut <= high else high


@exact_kernel
def split_cells(
    points: Array, weights: Array, max_cells: int, min_side: float, max_weight: float
) -> tuple[Array, Array]:
    """Keep halving the cell with the largest weight x side². Cell c is order[ends[c]:ends[c + 1]].

    That is the cell's quantisation error, so dense regions are thinned and sparse ones kept.
    Cells over `max_weight` go first, so that tight groups keep their detail beside wide ones.
    Equal rows always share a cell; with room enough, each distinct row has its own.
    """
    count = len(points)
    order, spare = np.arange(count), np.empty(count, np.int64)
    is_end = np.zeros(count + 1, np.bool_)
    is_end[0] = is_end[count] = True
    axis, low, high = _widest_side(points, order)
    queue = [(-1.0, 0, count, axis, low, high)]
    cells = 1
    while queue and cells < max_cells:
        _, start, stop, axis, low, high = heapq.heappop(queue)
        if high - low <= min_side:
            continue
        cut = _roundest_between(low, high)
        middle, above = start, 0
        for position in range(start, stop):
            row = order[position]
            order[middle] = spare[above] = row
            is_below = points[row, axis] < cut
            middle += is_below
            above += 1 - is_below
        for position in range(above):
            order[middle + position] = spare[position]
        is_end[middle] = True
        cells += 1
        for first, last in ((start, middle), (middle, stop)):
            axis, low, high = _widest_side(points, order[first:last])
            if high - low > min_side:
                weight = 0.0
                for position in range(first, last):
                    weight += weights[order[position]]
                error = np.inf if weight > max_weight else weight * (high - low) ** 2
                heapq.heappush(queue, (-error, first, last, axis, low, high))
    return order, np.flatnonzero(is_end)


@exact_kernel
def pool_on_grid(points: Array, weights: Array, step: float, max_cells: int) -> Array:
    """Pool rows of up to three columns on a grid. Each row of the result is (centroid, weight).

    Gives no rows if more than `max_cells` cells are occupied.
    """
    width, per_step = points.shape[1], 1 / step
    bits = math.ceil(math.log2(2 * max_cells))
    slots = np.full(1 << bits, -1, np.int32)
    cells = np.empty((max_cells, 7))  # Grid position, weight, and weighted offset from position.
    count = 0
    for row in range(len(points)):
        x = points[row, 0] * per_step
        y = points[row, 1] * per_step if width > 1 else 0.0
        z = points[row, 2] * per_step if width > 2 else 0.0
        i, j, k = np.floor(x), np.floor(y), np.floor(z)
        key = (np.int64(i) * _MIXER + np.int64(j)) * _MIXER + np.int64(k)
        slot = ((key ^ (key >> 32)) * _MIXER >> (64 - bits)) & (len(slots) - 1)
        cell = slots[slot]
        while cell >= 0 and not (
            cells[cell, 0] == i and cells[cell, 1] == j and cells[cell, 2] == k
        ):
            slot = (slot + 1) & (len(slots) - 1)
            cell = slots[slot]
        if cell < 0:
            if count == max_cells:
                return np.empty((0, width + 1))
            cell = slots[slot] = count
            cells[cell, 0], cells[cell, 1], cells[cell, 2] = i, j, k
            cells[cell, 3] = cells[cell, 4] = cells[cell, 5] = cells[cell, 6] = 0.0
            count += 1
        weight = weights[row]
        cells[cell, 3] += weight
        cells[cell, 4] += weight * (x - i)
        cells[cell, 5] += weight * (y - j)
        cells[cell, 6] += weight * (z - k)
    pooled = np.empty((count, width + 1))
    for cell in range(count):
        for axis in range(width):
            pooled[cell, axis] = (cells[cell, axis] + cells[cell, 4 + axis] / cells[cell, 3]) * step
        pooled[cell, width] = cells[cell, 3]
    return pooled
