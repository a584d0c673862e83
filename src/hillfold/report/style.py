"""Colours, labels and axes that every plot shares."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from sklearn.utils.extmath import randomized_svd

from hillfold.arrays import Array

PALETTE = to_rgba_array(
    [
        *("#2f6fd0", "#f08a24", "#1fa187", "#d9435f", "#8a5cd0", "#d8b510"),
        *("#2bb3e0", "#e377c2", "#74b42c", "#9c5a33", "#1d3f7a", "#8c1d5b"),
    ]
)[:, :3]
ACCENT, INK, MUTED, NOISE = "#2f6fd0", "#1c2430", "#66707f", "#8f97a3"
SHADES = LinearSegmentedColormap.from_list("hillfold", ["#ffffff", "#8fb6ee", "#173f85"])

# Matplotlib reads text between dollar signs as a formula, and with usetex hands it to LaTeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# Longer labels would squeeze the plot out of its figure.
LONGEST_LABEL = 24
# More names than this would overlap along an axis.
MOST_NAMED_TICKS = 40
# Past this, the numbers would cover the clusters.
MOST_NUMBERED = 40


def prepare(ax: Axes | None) -> Axes:
    """The axes to draw on, without a box. Only a caller who gives none needs pyplot."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(value: object, longest: int = LONGEST_LABEL) -> str:
    """A user's value as one short line. Draw it with `LITERAL`."""
    text = str(value)
    if len(text) > longest:
        # Long names often differ only at the end.
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return "".join(character if character.isprintable() else " " for character in text)


def name_ticks(axis: Any, names: Iterable[object]) -> None:
    """Name positions 0, 1, ... on an axis, or evenly spaced ones if there are too many."""
    labels = [label(name) for name in names]
    step = max(-(-len(labels) // MOST_NAMED_TICKS), 1)
    shown = labels[::step]
    options: dict[str, Any] = {"fontsize": "medium" if len(shown) <= 16 else "x-small", **LITERAL}
    if axis.axis_name == "x" and len(shown) * max(map(len, shown), default=0) > 40:
        options.update(rotation=60, ha="right", rotation_mode="anchor")
    axis.set_ticks(range(0, len(labels), step), shown, **options)


def cluster_colours(attractors: Array) -> Array:
    """RGB for each cluster, then for noise, so that labels index it.

    Once the palette is used up, each cluster takes the colour whose nearest user is farthest.
    """
    if len(attractors) > len(PALETTE) and attractors.shape[1] > 2:
        # Clusters that are far apart can still be neighbours in the picture.
        axes = randomized_svd(attractors - attractors.mean(axis=0), 2, random_state=0)[2]
        attractors = attractors @ axes.T
    chosen = np.zeros(len(attractors), int)
    for cluster, attractor in enumerate(attractors):
        nearest = np.full(len(PALETTE), np.inf)
        distances = np.square(attractors[:cluster] - attractor).sum(axis=1)
        np.minimum.at(nearest, chosen[:cluster], distances)
        chosen[cluster] = nearest.argmax()
    return np.vstack([PALETTE[chosen], to_rgba_array(NOISE)[:, :3]])
