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
    points: Array, weights: Array, max_cells: int, min_side: float
) -> tuple[Array, Array]:
    """Keep halving the cell with the largest weight x side². Cell c is order[ends[c]:ends[c + 1]].

    That is the cell's quantisation error, so dense regions are thinned and sparse ones kept. The
    side is judged by the number of cuts so far, so a tight group in a void keeps its detail.
    Equal rows always share a cell; with room enough, each distinct row has its own.
    """
    shrink = 0.25 ** (1 / points.shape[1])
    count = len(points)
    order, spare = np.arange(count), np.empty(count, np.int64)
    is_end = np.zeros(count + 1, np.bool_)
    is_end[0] = is_end[count] = True
    axis, low, high = _widest_side(points, order)
    queue = [(-1.0, 0, count, axis, low, high, 1.0)]
    cells = 1
    while queue and cells < max_cells:
        _, start, stop, axis, low, high, area = heapq.heappop(queue)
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
                cell = (-weight * area, first, last, axis, low, high, area * shrink)
                heapq.heappush(queue, cell)
    return order, np.flatnonzero(is_end)


@exact_kernel
def pool_on_grid(points: Array, weights: Array, step: float, max_cells: int) -> tuple[Array, Array]:
    """Pool rows of up to three columns on a grid. Gives each row's cell, and the cells' sums.

    A cell's row holds its position (3), and its sums of weight, of weight x offset (3) and of
    weight x offset², all in steps. There are none if more than `max_cells` are occupied.
    """
    width, per_step = points.shape[1], 1 / step
    bits = math.ceil(math.log2(2 * max_cells))
    slots, homes = np.full(1 << bits, -1, np.int32), np.empty(len(points), np.int32)
    cells, count = np.empty((max_cells, 8)), 0
    for row in range(len(points)):
        x = points[row, 0] * per_step
        y = points[row, 1] * per_step if width > 1 else 0.0
        z = points[row, 2] * per_step if width > 2 else 0.0
        i, j, k = np.floor(x), np.floor(y), np.floor(z)
        key = (np.int64(i) * _MIXER + np.int64(j)) * _MIXER + np.int64(k)
        slot = ((key ^ (key >> 32)) * _MIXER >> (64 - bits)) & (len(slots) - 1)
        cell = slots[slot]
        while cell >= 0 and (cells[cell, 0] != i or cells[cell, 1] != j or cells[cell, 2] != k):
            slot = (slot + 1) & (len(slots) - 1)
            cell = slots[slot]
        if cell < 0:
            if count == max_cells:
                return homes, cells[:0]
            cell = slots[slot] = count
            cells[cell, 0], cells[cell, 1], cells[cell, 2] = i, j, k
            for column in range(3, 8):
                cells[cell, column] = 0.0
            count += 1
        x, y, z, weight, homes[row] = x - i, y - j, z - k, weights[row], cell
        cells[cell, 3] += weight
        cells[cell, 4] += weight * x
        cells[cell, 5] += weight * y
        cells[cell, 6] += weight * z
        cells[cell, 7] += weight * (x * x + y * y + z * z)
    return homes, cells[:count]
