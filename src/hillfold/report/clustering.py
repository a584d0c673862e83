"""The page for a clustering."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_hex

from hillfold.arrays import Array
from hillfold.report.cluster_map import ClusterMap, draw_map, map_clusters
from hillfold.report.page import (
    MOST_TABLE_ROWS,
    WIDE,
    Card,
    Cell,
    Report,
    figure_card,
    run_details,
    share_cell,
    table_card,
)
from hillfold.report.style import label, prepare
from hillfold.report.tree_plot import merge_tree
from hillfold.report.views import true_shape

if TYPE_CHECKING:
    from hillfold.clusterer import DENCLUE

# With more columns than this, the table names only the few that set each cluster apart.
MOST_LISTED_COLUMNS, TELLING_COLUMNS = 8, 3


def clustering_report(
    model: DENCLUE,
    X: Any,
    labels: Any = None,
    *,
    title: str | None = None,
    facts: Mapping[str, object] | None = None,
) -> Report:
    """The clusters of X, their merge tree and a table of them. `facts` join the settings.

    `labels` defaults to `model.labels_`; for other rows, pass `model.predict(X)`.
    """
    picture = map_clusters(model, X, labels)
    sizes = picture.sample.sizes
    headlines = {
        "Clusters": f"{model.n_clusters_:,}",
        "Rows": f"{sizes.sum():,}",
        "Columns": f"{model.n_features_in_:,}",
        "Noise": share_cell(sizes[-1] / sizes.sum()).text,
        "Bandwidth": _number(model.bandwidth_, 3) + (" m" if picture.view.is_map else ""),
    }
    tree = figure_card(
        "Merge tree",
        "Each stem falls from a peak of the density to the saddle where it joins a higher peak."
        " The longer it is, the better the hill is separated. Colours are clusters.",
        lambda ax: merge_tree(model, ax=ax),
        (WIDE[0], 3.4),
    )
    cards = [_map_card(picture), tree, _cluster_table(picture)]
    details = run_details(model, getattr(model, "timings_", None), facts)
    return Report("Clustering", title, headlines, cards, details)


def _map_card(picture: ClusterMap) -> Card:
    caption = "Triangles mark the attractors, where each cluster is densest. Noise is grey."
    if len(picture.names) > 2:
        caption += (
            f" The {len(picture.names):,} columns are projected onto two principal components,"
            " so separate clusters can overlap here."
        )
    if picture.bins is not None and len(picture.names) > 1:
        caption += " Rows are binned; stronger colour means more rows."
    if hidden := picture.sample.sizes.sum() - picture.n_shown:
        caption += (
            f" Rows not drawn, as they lie outside the frame or have missing values: {hidden:,}."
        )
    shape = true_shape(picture.view, picture.frame) or 0.4
    size = (WIDE[0], min(WIDE[0] * shape + 0.3, 6.4))
    return figure_card("Rows by cluster", caption, lambda ax: draw_map(picture, prepare(ax)), size)


def _cluster_table(picture: ClusterMap) -> Card:
    sizes, attractors = picture.sample.sizes, picture.attractors
    if len(picture.names) <= MOST_LISTED_COLUMNS:
        caption = "Each cluster's size, and the position of its attractor."
        header, places = picture.names, _positions(picture)
    else:
        caption = (
            "Each cluster's size, and the columns in which its attractor is furthest above (↑)"
            " or below (↓) the mean of all clusters, in standard deviations."
        )
        header, places = ["Stands out by"], _telling_columns(picture)
    shares = sizes / sizes.sum()
    # The noise comes first if the end of the table will be cut off.
    order = list(range(len(attractors)))
    order.insert(len(order) if len(order) < MOST_TABLE_ROWS else 0, -1)
    rows = [
        [
            Cell(str(cluster) if cluster >= 0 else "noise", to_hex(picture.colours[cluster])),
            f"{sizes[cluster]:,}",
            share_cell(shares[cluster], of=shares.max()),
            *(places[cluster] if cluster >= 0 else [""] * len(header)),
        ]
        for cluster in order
        if cluster >= 0 or sizes[cluster] or not len(attractors)
    ]
    return table_card("Clusters", caption, ["Cluster", "Rows", "Share", *header], rows, wide=True)


def _positions(picture: ClusterMap) -> list[list[str]]:
    """Each column has the decimals that show a thousandth of its spread."""
    spreads = _mean_and_spread(picture)[1]
    decimals = np.maximum(3 - np.floor(np.log10(spreads)), 0).astype(int)
    return [
        [f"{value:z,.{places}f}" for value, places in zip(row, decimals, strict=True)]
        for row in picture.attractors
    ]


def _telling_columns(picture: ClusterMap) -> list[list[str]]:
    means, spreads = _mean_and_spread(picture)
    return [
        [
            ", ".join(
                f"{label(picture.names[c])} {'↑' if scores[c] > 0 else '↓'}{abs(scores[c]):.1f}"
                for c in np.argsort(-np.abs(scores), kind="stable")[:TELLING_COLUMNS]
            )
        ]
        for scores in (picture.attractors - means) / spreads
    ]


def _mean_and_spread(picture: ClusterMap) -> tuple[Array, Array]:
    """Of the clustered rows, as one outlier would set the spread."""
    rows = np.vstack([picture.sample.rows[picture.sample.labels >= 0], picture.attractors])
    rows = rows if len(rows) else picture.sample.rows
    spreads = rows.std(axis=0)
    return rows.mean(axis=0), np.where(spreads > 1e-12 * np.abs(rows).max(axis=0), spreads, 1.0)


def _number(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10**digits <= value < 1e9 else f"{value:.{digits}g}"
