"""How rows with any number of columns become positions in a picture."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from hillfold.arrays import Array

# The frame leaves out rows that lie further beyond the clusters than the clusters are wide.
FRAME_REACH = 1.0
FRAME_MARGIN = 0.06
# A picture narrower than this is stretched, as its details would be lost at true proportions.
NARROWEST_SHAPE = 4.0


class View(NamedTuple):
    """`place` maps rows to one or two coordinates, and `names` names those.

    `aspect` is the length of a vertical unit in horizontal units, or None if they are unrelated.
    """

    place: Callable[[Array], Array]
    names: list[str]
    aspect: float | None = None
    is_map: bool = False


def choose_view(rows: Array, names: Sequence[str], metric: str, scale: Array | None) -> View:
    """A view that shows these rows, all finite, as the metric sees them."""
    if metric == "haversine":
        return _map_view(rows, names)
    if len(names) <= 2:
        return View(np.asarray, list(names), 1.0 if scale is None else None)
    standardise = partial(_standardise, scale=scale, unit_length=metric == "cosine")
    points = standardise(rows)
    centre = points.mean(axis=0)
    _, spreads, axes = randomized_svd(points - centre, 2, random_state=0)
    shares = spreads**2 / (np.square(points - centre).sum() or 1.0)
    return View(
        partial(_project, standardise=standardise, centre=centre, axes=axes),
        [f"component {i + 1} ({share:.0%} of the variance)" for i, share in enumerate(shares)],
        1.0,
    )


def choose_frame(clustered: Array, others: Array) -> Array:
    """The lowest and highest coordinates to show, such that far outliers don't shrink the rest."""
    low, high = clustered.min(axis=0), clustered.max(axis=0)
    reach = FRAME_REACH * (high - low)
    near = np.vstack([clustered, others[inside(others, np.array([low - reach, high + reach]))]])
    low, high = near.min(axis=0), near.max(axis=0)
    # Projecting a constant column leaves rounding errors, not a width.
    is_flat = high - low <= 1e-12 * np.abs(near).max()
    margin = np.where(is_flat, np.maximum(0.01 * np.abs(low), 1), FRAME_MARGIN * (high - low))
    return np.array([low - margin, high + margin])


def inside(positions: Array, frame: Array) -> Array:
    return np.asarray(((positions >= frame[0]) & (positions < frame[1])).all(axis=1))


def true_shape(view: View, frame: Array) -> float | None:
    """The frame's height over its width, or None if the picture should fill any shape."""
    if view.aspect is None or len(view.names) == 1:
        return None
    width, height = frame[1] - frame[0]
    shape = float(view.aspect * height / width)
    return shape if 1 / NARROWEST_SHAPE <= shape <= NARROWEST_SHAPE else None


def _map_view(rows: Array, names: Sequence[str]) -> View:
    """Cut the globe in the widest stretch of longitude without rows."""
    longitudes = np.sort((rows[:, 1] + 180) % 360 - 180)
    gaps = np.diff(longitudes, append=longitudes[0] + 360)
    # A familiar map is worth more than a slightly tighter one.
    widest = gaps.argmax() if gaps.max() > gaps[-1] + 90 else -1
    west = longitudes[widest] + gaps[widest] / 2 - 360
    middle = (rows[:, 0].min() + rows[:, 0].max()) / 2
    aspect = 1 / np.cos(np.radians(middle))
    return View(partial(_unroll, west=west), [names[1], names[0]], aspect, is_map=True)


def _unroll(rows: Array, west: float) -> Array:
    return np.column_stack([(rows[:, 1] - west) % 360 + west, rows[:, 0]])


def _standardise(rows: Array, scale: Array | None, unit_length: bool) -> Array:
    rows = rows if scale is None else rows / scale
    return np.asarray(normalize(rows)) if unit_length and len(rows) else rows


def _project(
    rows: Array, standardise: Callable[[Array], Array], centre: Array, axes: Array
) -> Array:
    return np.asarray((standardise(rows) - centre) @ axes.T)
