"""A test for a valley between two overlapping blobs, which a neighbourhood is too small to see."""

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.terrain import Field, Terrain

# Pieces of a curve are all longer than this, in Σλ² / (Σλ)² of their covariance. A line has 1.
MOST_ELONGATION = 0.62
# The kernel's width, and the places where the density is measured, as shares of the way across.
WIDTH, PLACES = 0.12, np.array([0, 0.3, 0.4, 0.5, 0.6, 0.7, 1])
# The valley must be lower than this share of both ends, by this many standard errors.
HIGHEST_VALLEY, ERRORS = 0.9, 2.0


def has_valley(field: Field, terrain: Terrain, members: Array) -> bool:
    """Whether the two largest groups are blobs, and the table's projection dips between them.

    Every projection of one convex cloud has one peak. Projecting pools the whole border, so the
    dip shows with far fewer rows than it would in the full space.
    """
    largest = np.argsort(-np.bincount(members, field.weights))[:2]
    # Repeats of one row are no further evidence.
    weights = field.weights / field.unit if field.pooled else np.ones(len(members))
    blobs = [_blob(field.points, weights, terrain, members == group) for group in largest]
    if blobs[0] is None or blobs[1] is None:
        return False
    (start, first), (end, second) = blobs[0], blobs[1]
    elongation = min(((shape / shape.trace()) ** 2).sum() for shape in (first, second))
    if len(start) > 1 and elongation > MOST_ELONGATION:
        return False
    direction = np.linalg.lstsq(first + second, end - start, rcond=1e-9)[0]
    if (length := direction @ (end - start)) <= 0:
        return False
    direction /= length
    along = (field.points - start) @ direction
    # A narrower kernel would dip between the layers of a lattice.
    spacing = np.median(terrain.distances[:, 0]) * np.linalg.norm(direction)
    terms = weights * np.exp(-0.5 * ((along - PLACES[:, None]) / max(WIDTH, spacing / 2)) ** 2)
    sums, variances = terms.sum(axis=1), (terms**2).sum(axis=1)
    ends, lowest = [0, -1], 1 + sums[1:-1].argmin()
    errors = np.sqrt(variances[ends] + variances[lowest])
    return bool((HIGHEST_VALLEY * sums[ends] - sums[lowest] > ERRORS * errors).all())


def _blob(
    points: Array, weights: Array, terrain: Terrain, chosen: Array
) -> tuple[Array, Array] | None:
    """The group's mean and covariance, unless it is hollow like a bend."""
    points, shares = points[chosen], weights[chosen] / weights[chosen].sum()
    mean = shares @ points
    offsets = points - mean
    covariance = (shares * offsets.T) @ offsets
    is_solid = (np.linalg.norm(offsets, axis=1) < 2 * terrain.bandwidths[chosen]).any()
    return (mean, covariance) if is_solid and covariance.trace() > 0 else None
