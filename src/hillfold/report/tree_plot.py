"""The picture of a merge tree."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from hillfold.arrays import Array
from hillfold.report.style import INK, MOST_NUMBERED, NOISE, cluster_colours, prepare

if TYPE_CHECKING:
    from hillfold.clusterer import DENCLUE
    from hillfold.denclue.model import MergeTree

# Besides each cluster's peak, the picture has room for this many of the heaviest hills.
HEAVIEST_HILLS = 50
# Saddles more powers of ten than this below the lowest peak are all but empty space.
DEEPEST_SADDLE = 3.0


def merge_tree(model: DENCLUE, *, ax: Axes | None = None) -> Axes:
    """Draw a stem from each main peak of the density down to where it joins a higher one."""
    check_is_fitted(model, "merge_tree_", msg="this %(name)s is not a fitted DENCLUE")
    ax, tree = prepare(ax), model.merge_tree_
    clusters, tops = np.unique(tree.label, return_index=True)
    clusters, tops = clusters[clusters >= 0], tops[clusters >= 0]
    shown = _left_to_right(tree, _worth_showing(tree, tops))
    x = np.zeros(len(tree.peak))
    x[shown] = np.arange(len(shown))

    peaks, saddles = tree.peak / np.log(10), np.minimum(tree.saddle, tree.peak) / np.log(10)
    joined = shown[1:]
    floor = max(saddles[joined].min(initial=-0.5), peaks[shown].min() - DEEPEST_SADDLE)
    pad = -0.06 * floor
    saddles = np.maximum(saddles, floor)
    saddles[0] = floor - pad

    colours = cluster_colours(model.attractors_)[tree.label]
    parents = tree.parent[joined]
    is_within = tree.label[joined] == tree.label[parents]
    bridges = [colours[b] if within else NOISE for b, within in zip(joined, is_within, strict=True)]
    width = float(np.clip(150 / len(shown), 0.5, 2))
    ax.hlines(saddles[joined], x[parents], x[joined], bridges, linewidth=width / 1.5)
    ax.vlines(x[shown], saddles[shown], peaks[shown], list(colours[shown]), linewidth=width)
    ax.scatter(x[shown], peaks[shown], 3 * width**2, colours[shown], linewidths=0, zorder=3)
    if len(tops) <= MOST_NUMBERED:
        ax.scatter(x[tops], peaks[tops], 50, colours[tops], marker="^", zorder=4)
        for cluster, top in zip(clusters, tops, strict=True):
            ax.text(x[top], peaks[top] + pad / 1.5, str(cluster), ha="center", color=INK)
    ax.set(xticks=[], xlim=(-1, len(shown)), ylim=(floor - pad, 2 * pad))
    ax.set_ylabel("log₁₀ density below the highest peak")
    ax.spines["bottom"].set_visible(False)
    return ax


def _worth_showing(tree: MergeTree, tops: Array) -> Array:
    """The clusters' peaks, the heaviest hills, and all that these hang from."""
    masses = tree.mass.astype(float)
    upwards = range(len(masses) - 1, 0, -1)
    for basin in upwards:
        masses[tree.parent[basin]] += masses[basin]
    is_shown = np.zeros(len(masses), bool)
    is_shown[tops] = is_shown[np.argsort(-masses, kind="stable")[:HEAVIEST_HILLS]] = True
    for basin in upwards:
        is_shown[tree.parent[basin]] |= is_shown[basin]
    return np.flatnonzero(is_shown)


def _left_to_right(tree: MergeTree, basins: Array) -> Array:
    """An order in which no lines cross: each hill is followed by those that join it, high first."""
    children: dict[int, list[int]] = {basin: [] for basin in basins}
    for basin in sorted(basins[1:], key=lambda basin: (tree.saddle[basin], -basin)):
        children[tree.parent[basin]].append(basin)
    order, waiting = [], [0]
    while waiting:
        order.append(waiting.pop())
        waiting.extend(children[order[-1]])
    return np.array(order)
