"""The picture of a clustering: rows coloured by cluster, and the attractors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from sklearn.utils.validation import check_is_fitted

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.report.scans import LabelledRows, Sample
from hillfold.report.style import INK, LITERAL, MOST_NUMBERED, cluster_colours, label, prepare
from hillfold.report.views import View, choose_frame, choose_view, inside, true_shape

if TYPE_CHECKING:
    from hillfold.clusterer import DENCLUE

# About one bin for each pixel of a picture on a screen.
MOST_BINS_PER_SIDE = 640
MOST_BARS = 200
# A bin with a single row stays visible.
FAINTEST_BIN = 0.45


class ClusterMap(NamedTuple):
    """All that the picture needs. `bins` is None if the sample is drawn dot by dot."""

    names: list[str]
    attractors: Array
    colours: Array
    sample: Sample
    view: View
    frame: Array
    bins: Array | None

    @property
    def n_shown(self) -> int:
        if self.bins is not None:
            return int(self.bins[..., 3].sum())
        return int(inside(self.view.place(self.sample.rows), self.frame).sum())


def clusters(model: DENCLUE, X: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the rows of X coloured by cluster, and the attractors. Noise is grey.

    `labels` defaults to `model.labels_`; for other rows, pass `model.predict(X)`.
    """
    return draw_map(map_clusters(model, X, labels), prepare(ax))


def map_clusters(model: DENCLUE, X: Any, labels: Any) -> ClusterMap:
    check_is_fitted(model, "attractors_", msg="this %(name)s is not a fitted DENCLUE")
    if labels is None:
        labels = model.labels_ if hasattr(model, "labels_") else model.predict(X)
    source, attractors = model._new_rows(X), model.attractors_
    rows = LabelledRows(source, labels, len(attractors), model.n_jobs)
    sample = rows.sample()
    clustered = np.vstack([attractors, sample.rows[sample.labels >= 0]])
    clustered = clustered if len(clustered) else sample.rows
    if not len(clustered):
        raise InputError("there is nothing to draw: no cluster, and no row without missing values")
    unnamed = ["latitude", "longitude"] if model.metric == "haversine" else None
    names = source.schema.names or unnamed or [f"column {i}" for i in range(attractors.shape[1])]
    view = choose_view(clustered, names, model.metric, model.scale_ if model.scale else None)
    frame = choose_frame(view.place(clustered), view.place(sample.rows))
    colours = cluster_colours(attractors)
    bins = None
    if len(names) == 1 or not sample.is_whole:
        bins = rows.binned(view, frame, _bin_counts(view, frame, source.n_rows), colours)
    return ClusterMap(names, attractors, colours, sample, view, frame, bins)


def draw_map(picture: ClusterMap, ax: Axes) -> Axes:
    view, frame = picture.view, picture.frame
    peaks = view.place(picture.attractors)
    ax.set_xlim(*frame[:, 0])
    ax.set_xlabel(label(view.names[0], 60), **LITERAL)
    if picture.bins is not None and len(view.names) == 1:
        _draw_peaks(ax, _draw_bars(ax, picture.bins, frame, peaks))
        return ax
    if picture.bins is None:
        _draw_dots(ax, picture)
    else:
        _draw_bins(ax, picture.bins, frame)
    _draw_peaks(ax, peaks)
    ax.set_ylim(*frame[:, 1])
    ax.set_ylabel(label(view.names[1], 60), **LITERAL)
    ax.set_aspect(view.aspect if view.aspect and true_shape(view, frame) else "auto")
    if view.is_map:
        ax.xaxis.set_major_formatter(lambda x, _: f"{round(180 - (180 - x) % 360, 8):z.10g}°")
        ax.yaxis.set_major_formatter(lambda y, _: f"{round(y, 8):z.10g}°")
    return ax


def _bin_counts(view: View, frame: Array, n_rows: int) -> tuple[int, ...]:
    if len(view.names) == 1:
        return (int(np.clip(2 * np.sqrt(n_rows), 10, MOST_BARS)),)
    longest = min(1.5 * np.sqrt(n_rows) + 100, MOST_BINS_PER_SIDE)
    shape = true_shape(view, frame) or 1.0
    return int(longest / max(shape, 1)), int(longest * min(shape, 1))


def _draw_dots(ax: Axes, picture: ClusterMap) -> None:
    rows, labels = picture.sample.rows, picture.sample.labels
    noise_first = np.argsort(labels >= 0, kind="stable")
    x, y = picture.view.place(rows[noise_first]).T
    area = np.clip(20_000 / max(len(rows), 1), 2.5, 26)
    colours = picture.colours[labels[noise_first]]
    ax.scatter(x, y, area, colours, alpha=0.8, linewidths=0, rasterized=True)


def _draw_bins(ax: Axes, bins: Array, frame: Array) -> None:
    """Each bin has its rows' mean colour, and is the more opaque the more rows it has."""
    counts = bins[..., 3]
    if not counts.any():
        return
    full = np.quantile(counts[counts > 0], 0.95)
    depth = np.minimum(np.log(np.maximum(counts, 1)) / np.log(full), 1) if full > 1 else 1.0
    opacity = (counts > 0) * (FAINTEST_BIN + (1 - FAINTEST_BIN) * depth)
    image = np.dstack([_mean_colours(bins), opacity]).transpose(1, 0, 2)
    ax.imshow(image, origin="lower", extent=tuple(frame.T.ravel()), interpolation="auto")


def _draw_bars(ax: Axes, bins: Array, frame: Array, peaks: Array) -> Array:
    """Draw a histogram, and return the tops of the bars that hold the peaks."""
    edges = np.linspace(frame[0, 0], frame[1, 0], len(bins) + 1)
    ax.bar(edges[:-1], bins[:, 3], np.diff(edges), align="edge", color=_mean_colours(bins))
    ax.set_ylabel("rows")
    ax.margins(y=0.1)
    return np.column_stack([peaks, bins[np.digitize(peaks[:, 0], edges[1:-1]), 3]])


def _mean_colours(bins: Array) -> Array:
    return np.asarray(bins[..., :3] / np.maximum(bins[..., 3:], 1))


def _draw_peaks(ax: Axes, peaks: Array) -> None:
    is_numbered = len(peaks) <= MOST_NUMBERED
    area, rim = (42, 1.1) if is_numbered else (10, 0.5)
    x, y = peaks.T
    ax.scatter(x, y, area, INK, marker="^", edgecolors="white", linewidths=rim, zorder=3)
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for cluster, peak in enumerate(peaks if is_numbered else ()):
        ax.annotate(
            str(cluster),
            peak,
            (5, 4),
            textcoords="offset points",
            color=INK,
            fontweight="bold",
            path_effects=halo,
        )
