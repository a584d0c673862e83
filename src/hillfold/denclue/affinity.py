"""Kernel values between neighbours, with each point's kernel stretched along the data."""

import numpy as np

from hillfold.arrays import Array
from hillfold.jit import kernel

# The shape of the data around a point is that of this many neighbours.
SHAPE_NEIGHBOURS = 10
# A kernel keeps this share of its width even across a perfect line.
LEAST_WIDTH = 0.05
# The kernel is floored at this many widths, so that any neighbour has some flow.
FARTHEST = 7.5


@kernel
def stretched_affinities(
    points: Array, neighbours: Array, distances: Array, bandwidths: Array, most_used: int
) -> Array:
    """exp(-d² / 2w²) for each edge, with w = min(h_i, h_j) x (LEAST_WIDTH + (s_i + s_j) / 2).

    s = uᵀCu tr(C) / tr(C²), for the edge's direction u and the local covariance C, is 1 along the
    data and 0 across it. So a chance gap in a thin curve is bridged, and the next curve is not
    reached. The narrower bandwidth decides, so that a sparse region cannot reach into a dense one.
    """
    count, width = points.shape
    used = min(SHAPE_NEIGHBOURS, most_used)
    shapes, offset = np.zeros((count, width, width)), np.empty(width)
    for point in range(count):
        for a in range(width):
            total = 0.0
            for rank in range(used):
                total += points[neighbours[point, rank], a] - points[point, a]
            offset[a] = points[point, a] + total / (used + 1)
        per_length = 1 / distances[point, used - 1]
        trace = squares = 0.0
        for a in range(width):
            for b in range(width):
                entry = 0.0
                for rank in range(used):
                    other = neighbours[point, rank]
                    entry += (points[other, a] - offset[a]) * (points[other, b] - offset[b])
                entry = shapes[point, a, b] = entry * per_length * per_length
                trace += entry if a == b else 0.0
                squares += entry * entry
        for a in range(width):
            for b in range(width):
                shapes[point, a, b] *= trace / (squares + 1e-300)
    affinities = np.empty(neighbours.shape)
    for point in range(count):
        for rank in range(neighbours.shape[1]):
            other, distance = neighbours[point, rank], distances[point, rank]
            along = 0.0
            for a in range(width):
                for b in range(width):
                    shape = shapes[point, a, b] + shapes[other, a, b]
                    along += (
                        shape
                        * (points[other, a] - points[point, a])
                        * (points[other, b] - points[point, b])
                    )
            stretch = LEAST_WIDTH + along / (2 * distance * distance)
            widths = distance / (stretch * min(bandwidths[point], bandwidths[other]))
            affinities[point, rank] = np.exp(-0.5 * min(widths, FARTHEST) ** 2)
    return affinities
