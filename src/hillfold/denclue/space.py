"""The space in which rows are clustered: the metric, column scales and principal components."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.summary import Summary
from hillfold.errors import InputError

METRICS = ("euclidean", "haversine", "cosine")
EARTH_RADIUS = 6_371_008.8  # The mean radius, in metres.
# Squares of larger values overflow when summed, so they count as infinite.
LARGEST_VALUE = 1e150
# Neighbours say little about density in more dimensions than this.
MOST_COMPONENTS = 10
# Up to this many dimensions are never projected.
PLAIN_DIMENSIONS = 3


class Space(NamedTuple):
    """Rows are embedded by the metric, divided by `scale`, and projected if there are `axes`."""

    metric: str
    scale: Array
    centre: Array
    axes: Array

    @property
    def width(self) -> int:
        return len(self.axes) + 1 if len(self.axes) else len(self.scale)


def usable_rows(features: Array, metric: str) -> Array | None:
    """Which rows have a position, or None if they all do."""
    limit = min(LARGEST_VALUE, float(np.finfo(features.dtype).max))
    if metric != "cosine" and -limit <= features.min(initial=0) <= features.max(initial=0) <= limit:
        return None
    usable = np.asarray((np.abs(features) <= limit).all(axis=1))
    if metric == "cosine":
        usable &= features.any(axis=1)
    return usable


def embed(features: Array, metric: str) -> Array:
    """Usable rows as points whose straight-line distance follows the metric."""
    points: Array = features.astype(np.float64, copy=False)
    if metric == "cosine":
        points = points / np.abs(points).max(axis=1, keepdims=True)
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))
    if metric == "haversine":
        if (outside := np.abs(points) > (90, 360)).any():
            raise InputError(
                "metric='haversine' needs latitude (-90 to 90), then longitude (-360 to 360), in"
                f" degrees; got {points[outside.any(axis=1)][0].tolist()}"
            )
        latitude, longitude = np.radians(points).T
        ring = np.cos(latitude)
        directions = [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        points = EARTH_RADIUS * np.stack(directions, axis=1)
    return points


def place(embedded: Array, space: Space) -> Array:
    """Embedded rows in the space. A projection keeps each row's distance from it as a last axis."""
    points = embedded / space.scale if (space.scale != 1).any() else embedded
    if not len(space.axes):
        return points
    points = points - space.centre
    # Unlike a matrix product, einsum gives a row the same result in a batch of any size.
    along = np.einsum("ij,kj->ik", points, space.axes)
    left_out = np.einsum("ij,ij->i", points, points) - np.einsum("ij,ij->i", along, along)
    return np.column_stack([along, np.sqrt(np.maximum(left_out, 0))])


def to_input(points: Array, space: Space) -> Array:
    """Points of the space in the input's coordinates. Cosine gives vectors of length 1."""
    if len(space.axes):
        points = points[:, :-1] @ space.axes + space.centre
    points = points * space.scale
    if space.metric == "haversine":
        x, y, z = points.T
        points = np.degrees(np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=1))
    if space.metric == "cosine":
        points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), np.finfo(float).tiny)
    return points


def column_spreads(sample: Summary) -> Array:
    """The standard deviation of each column; exactly 0 for a constant one."""
    offsets = sample.points - sample.points[0]
    offsets -= np.average(offsets, axis=0, weights=sample.weights)
    return np.asarray(np.sqrt(np.average(offsets**2, axis=0, weights=sample.weights)))


def fit_space(sample: Summary, metric: str, scale: bool, project: bool) -> Space:
    """The space for a sample of distinct, embedded rows."""
    width = sample.points.shape[1]
    spreads = column_spreads(sample) if scale else np.ones(width)
    divisors = np.where(spreads > 0, spreads, 1.0)
    points = sample.points / divisors
    centre = np.median(points, axis=0)
    axes = np.empty((0, width))
    if project and width > PLAIN_DIMENSIONS and len(points) > PLAIN_DIMENSIONS:
        centre, axes = _principal_axes(points, centre)
    return Space(metric, divisors, centre, axes)


def _principal_axes(points: Array, median: Array) -> tuple[Array, Array]:
    """The leading principal axes, down to where the remaining ones look like even noise."""
    # A far outlier would take an axis for itself and drag the centre away.
    radii = np.linalg.norm(points - median, axis=1)
    points = points[radii <= 10 * np.quantile(radii, 0.95)]
    centre = points.mean(axis=0)
    points = points - centre
    count, width = points.shape
    variances, vectors = np.linalg.eigh(points.T @ points if count >= width else points @ points.T)
    variances, vectors = np.maximum(variances[::-1], 0), vectors[:, ::-1]
    rank = int((variances > 1e-12 * variances[0]).sum())
    kept = min(rank, MOST_COMPONENTS)
    for first in range(2, min(kept, width - 1)):
        # The Marchenko-Pastur law gives the largest variance that even noise would show.
        rest = width - first
        if (
            variances[first]
            < 1.1 * variances[first:].sum() / rest * (1 + (rest / count) ** 0.5) ** 2
        ):
            kept = first
            break
    if kept >= width - 1:
        return centre, np.empty((0, width))
    axes = (vectors[:, :kept] if count >= width else points.T @ vectors[:, :kept]).T
    return centre, np.ascontiguousarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))
