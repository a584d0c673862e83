"""Pictures of a classifier and of its cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.report.style import ACCENT, INK, MUTED, SHADES, name_ticks, prepare

if TYPE_CHECKING:
    from hillfold.classifier import ClusterEnsembleClassifier
    from hillfold.evaluation import Evaluation

CALIBRATION_BINS = 10
# A share of fewer rows can be off by over 10 points by chance, so the line skips it.
FEWEST_STEADY_ROWS = 25
# With more rows or columns than these, a cell is too small for its number, or too small to see.
MOST_NUMBERED_CELLS, MOST_CELLS = 16, 300


def scores(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw each fold's accuracy and balanced accuracy as a dot, and their means as bars."""
    ax = prepare(ax)
    values = evaluation.folds[["accuracy", "balanced_accuracy"]].to_numpy().T
    offsets = np.linspace(-0.2, 0.2, values.shape[1] + 2)[1:-1]
    for position, folds in enumerate(values):
        ax.scatter(folds, position + offsets, color=ACCENT, alpha=0.6, linewidths=0)
        ax.vlines(folds.mean(), position - 0.3, position + 0.3, INK)
    ax.set_yticks([0, 1], ["accuracy", "balanced\naccuracy"])
    ax.set_ylim(1.5, -0.5)
    ax.set_xlim(*_around(values))
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def confusion(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix, shaded by each cell's share of its actual class."""
    ax, table = prepare(ax), evaluation.confusion
    counts = table.to_numpy()
    sizes = counts.sum(axis=1)
    shown = _largest(sizes)
    counts = counts[np.ix_(shown, shown)]
    _draw_counts(ax, counts, sizes[shown, None])
    name_ticks(ax.xaxis, table.columns[shown])
    name_ticks(ax.yaxis, table.index[shown])
    ax.set(xlabel="predicted", ylabel=f"actual{_cut_note(shown, sizes)}")
    return ax


def calibration(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw how often predictions are right against the probability that they claim."""
    ax, bins = prepare(ax), calibration_bins(evaluation)
    areas = 12 + 400 * bins["rows"] / bins["rows"].sum()
    ax.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=1)
    steady = bins[bins["rows"] >= FEWEST_STEADY_ROWS]
    ax.plot(steady["claimed"], steady["right"], color=ACCENT, linewidth=1)
    ax.scatter(bins["claimed"], bins["right"], areas, ACCENT, alpha=0.8, zorder=3, clip_on=False)
    ax.set(xlabel="probability of the predicted class", ylabel="share predicted right")
    ax.set(xlim=(0, 1.04), ylim=(0, 1.04))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def accuracy_by_levels(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Draw the accuracy of the first n levels, with a band of one deviation over the folds."""
    ax, table = prepare(ax), evaluation.accuracy_by_levels
    levels, mean, spread = table.columns, table.mean(), table.std().fillna(0)
    band = np.clip([mean - spread, mean + spread], 0, 1)
    ax.fill_between(levels, band[0], band[1], color=ACCENT, alpha=0.15, linewidth=0)
    ax.plot(levels, mean, "o-", color=ACCENT, markersize=min(5, 120 / len(levels)))
    ax.set(xlabel="levels", ylabel="accuracy", ylim=_around(band))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def class_by_cluster(
    model: ClusterEnsembleClassifier | Evaluation, level: int = 0, *, ax: Axes | None = None
) -> Axes:
    """Draw a level's training rows by class and cluster. An evaluation gives its first fold's."""
    from hillfold.evaluation import Evaluation  # A clustering's page needs no classifier.

    tables = model.cluster_tables if isinstance(model, Evaluation) else model.cluster_tables_
    if level not in range(len(tables)):
        raise InputError(f"level must be from 0 to {len(tables) - 1}; got {level!r}")
    return draw_cluster_table(tables[level], prepare(ax))


def draw_cluster_table(table: pd.DataFrame, ax: Axes) -> Axes:
    counts = table.to_numpy().T
    class_sizes, cluster_sizes = counts.sum(axis=1), counts.sum(axis=0)
    classes, clusters = _largest(class_sizes), _largest(cluster_sizes)
    # Clusters with the same main class stand together.
    clusters = clusters[np.argsort(counts[:, clusters].argmax(axis=0), kind="stable")]
    _draw_counts(ax, counts[np.ix_(classes, clusters)], cluster_sizes[clusters])
    name_ticks(ax.xaxis, table.index[clusters] if len(clusters) <= MOST_NUMBERED_CELLS else [])
    name_ticks(ax.yaxis, table.columns[classes])
    ax.set_xlabel(f"cluster{_cut_note(clusters, cluster_sizes)}")
    ax.set_ylabel(f"class{_cut_note(classes, class_sizes)}")
    return ax


def calibration_bins(evaluation: Evaluation) -> pd.DataFrame:
    """For equal ranges of the top probability: the `rows`, its mean, and the share `right`."""
    predictions = evaluation.predictions
    claimed = evaluation.probabilities.to_numpy().max(axis=1).astype(float)
    right = (predictions["actual"] == predictions["predicted"]).to_numpy()
    bins = np.minimum((claimed * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    groups = pd.DataFrame({"claimed": claimed, "right": right}).groupby(bins)
    return groups.mean().assign(rows=groups.size())


def _draw_counts(ax: Axes, counts: Array, totals: Array) -> None:
    shares = counts / np.where(totals > 0, totals, 1)
    shares /= shares.max() or 1
    # The square root keeps rare mistakes visible.
    ax.imshow(shares, SHADES, PowerNorm(0.5, 0, 1), aspect="auto", interpolation="nearest")
    ax.spines[:].set(visible=True, color=MUTED, linewidth=0.5)
    ax.tick_params(length=0)
    if max(counts.shape) > MOST_NUMBERED_CELLS:
        return
    characters = counts.shape[1] * (len(f"{counts.max():,.0f}") + 1)
    size = min(11, 130 / max(counts.shape), 480 / characters)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.45 else INK
        text = f"{counts[row, column]:,.0f}"
        ax.text(column, row, text, color=colour, fontsize=size, ha="center", va="center")


def _largest(sizes: Array) -> Array:
    return np.sort(np.argsort(-sizes, kind="stable")[:MOST_CELLS])


def _cut_note(shown: Array, sizes: Array) -> str:
    return f" (the largest {len(shown)} of {len(sizes):,})" if len(shown) < len(sizes) else ""


def _around(shares: Array) -> tuple[float, float]:
    """Limits for an axis of shares, which don't run far past 100% if all are equal."""
    margin = max(0.1 * np.ptp(shares), 0.002)
    return shares.min() - margin, shares.max() + margin
