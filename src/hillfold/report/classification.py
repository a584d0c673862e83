"""The pages for a fitted classifier and for its cross-validation."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import dask
import numpy as np
import pandas as pd

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.pipelines.schedulers import compute_collections
from hillfold.report import class_plots
from hillfold.report.page import (
    HALF,
    WIDE,
    Card,
    Report,
    figure_card,
    run_details,
    share_cell,
    table_card,
)

if TYPE_CHECKING:
    from hillfold.classifier import ClusterEnsembleClassifier
    from hillfold.evaluation import Evaluation

LEVELS_DRAWN = 3
COMMONEST_MISTAKES = 12
# Each score's column, name and format.
SCORES = [
    ("accuracy", "Accuracy", ".2%"),
    ("balanced_accuracy", "Balanced accuracy", ".2%"),
    ("log_loss", "Log-loss", "z.3f"),
    ("diversity", "Diversity", ".2%"),
]


def evaluation_report(
    evaluation: Evaluation, *, title: str | None = None, facts: Mapping[str, object] | None = None
) -> Report:
    """Scores, mistakes, calibration and levels from `evaluate`. `facts` join the settings."""
    if not hasattr(evaluation, "folds"):
        raise InputError(f"pass the result of hillfold.evaluate, not a {type(evaluation).__name__}")
    folds, confusion = evaluation.folds, evaluation.confusion
    headlines = {name: _with_spread(folds[column], form) for column, name, form in SCORES[:3]}
    headlines["Folds"] = f"{len(folds):,}"
    headlines["Rows tested"] = f"{evaluation.predictions['row'].nunique():,}"
    cards = [
        _score_table(folds, confusion),
        figure_card(
            "Scores by fold",
            "A dot for each fold, and a bar for their mean.",
            lambda ax: class_plots.scores(evaluation, ax=ax),
            (HALF[0], 2.4),
        ),
        figure_card(
            "Confusion matrix",
            "Tests over all folds. Shading is the share of the actual class.",
            lambda ax: class_plots.confusion(evaluation, ax=ax),
            HALF if len(confusion) <= class_plots.MOST_NUMBERED_CELLS else (WIDE[0], 8.0),
        ),
        _class_table(confusion),
        *_mistake_table(confusion),
        _calibration_card(evaluation),
        figure_card(
            "Accuracy by levels",
            "The first levels voting alone. The band is one standard deviation over the folds.",
            lambda ax: class_plots.accuracy_by_levels(evaluation, ax=ax),
        ),
        *_level_cards(evaluation.levels, evaluation.cluster_tables, "The first fold's levels."),
    ]
    details = run_details(evaluation.estimator, evaluation.timings, facts)
    return Report("Cross-validation", title, headlines, cards, details)


def classifier_report(
    model: ClusterEnsembleClassifier,
    predictions: Any = None,
    *,
    title: str | None = None,
    facts: Mapping[str, object] | None = None,
) -> Report:
    """A fitted model's levels, and the classes among its `predictions`, if those are given."""
    levels = model.levels_
    headlines = {
        "Classes": f"{len(model.classes_):,}",
        "Columns": f"{model.n_features_in_:,}",
        "Levels": f"{len(levels):,}",
        "Clusters": f"{levels['clusters'].sum():,}",
    }
    caption = "This page has no scores, as those need held-out rows: hillfold evaluate gives them."
    cards = _level_cards(levels, model.cluster_tables_, caption)
    if predictions is not None:
        counts = _count_predictions(predictions, model)
        headlines = {"Rows predicted": f"{counts.sum():,}"} | headlines
        shares = counts / max(counts.sum(), 1)
        rows = [
            (model.classes_[c], f"{counts[c]:,}", share_cell(shares[c], of=shares.max()))
            for c in np.argsort(-counts, kind="stable")
        ]
        header = ["Class", "Rows", "Share"]
        cards.insert(0, table_card("Predicted classes", "", header, rows))
    kind = "Classifier" if predictions is None else "Predictions"
    return Report(kind, title, headlines, cards, run_details(model, model.timings_, facts))


def _with_spread(values: pd.Series, form: str) -> str:
    spread = f" ± {values.std():{form}}".removesuffix("%") if len(values) > 1 else ""
    return f"{values.mean():{form}}{spread}"


def _score_table(folds: pd.DataFrame, confusion: pd.DataFrame) -> Card:
    sizes = confusion.to_numpy().sum(axis=1)
    caption = (
        f"Always guessing the largest class would be right {sizes.max() / sizes.sum():.1%} of the"
        " time. Balanced accuracy counts each class equally. Lower log-loss is better. Diversity"
        " is the chance that two levels disagree on a row."
    )
    rows = [
        [name, *("" if np.isnan(value) else f"{value:{form}}" for value in statistics)]
        for column, name, form in SCORES
        for statistics in [folds[column].agg(["mean", "std", "min", "max"])]
    ]
    return table_card("Scores", caption, ["Score", "Mean", "SD", "Lowest", "Highest"], rows)


def _class_table(confusion: pd.DataFrame) -> Card:
    counts = confusion.to_numpy()
    right, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    rows = [
        [
            confusion.index[c],
            f"{actual[c]:,}",
            *(share_cell(right[c] / total) if total else "" for total in (actual[c], predicted[c])),
        ]
        for c in np.lexsort([right / np.maximum(actual, 1), actual == 0])
    ]
    caption = (
        "Hardest first. Recall is the share of a class that was found; precision is the share of"
        " its predictions that were right."
    )
    return table_card("Classes", caption, ["Class", "Tests", "Recall", "Precision"], rows)


def _mistake_table(confusion: pd.DataFrame) -> list[Card]:
    """Takes the place of the numbers that a large matrix has no room for."""
    if len(confusion) <= class_plots.MOST_NUMBERED_CELLS:
        return []
    counts, classes = confusion.to_numpy(), confusion.index
    cells = [cell for cell in zip(*counts.nonzero(), strict=True) if cell[0] != cell[1]]
    cells.sort(key=lambda cell: -counts[cell])
    rows = [(classes[a], classes[p], f"{counts[a, p]:,}") for a, p in cells[:COMMONEST_MISTAKES]]
    header = ["Actual", "Predicted", "Tests"]
    return [table_card("Commonest mistakes", "" if rows else "None.", header, rows, n_text=2)]


def _calibration_card(evaluation: Evaluation) -> Card:
    bins = class_plots.calibration_bins(evaluation)
    error = np.average(np.abs(bins["claimed"] - bins["right"]), weights=bins["rows"])
    caption = (
        "Dots below the diagonal are overconfident, and larger dots hold more rows."
        f" The mean gap is {100 * error:.1f} points."
    )
    return figure_card(
        "Calibration", caption, lambda ax: class_plots.calibration(evaluation, ax=ax)
    )


def _level_cards(levels: pd.DataFrame, tables: list[pd.DataFrame], caption: str) -> list[Card]:
    """A table of all levels, then a few of them drawn, from the fewest clusters to the most."""
    sizes = levels["clusters"].to_numpy()
    # A level with one cluster has nothing to show, unless all are so.
    by_size = np.argsort(sizes, kind="stable")[min((sizes == 1).sum(), len(sizes) - 1) :]
    drawn = by_size[np.unique(np.linspace(0, len(by_size) - 1, LEVELS_DRAWN).round().astype(int))]
    rows = [
        (level, f"{row.clusters:,.0f}", share_cell(row.atomic_share))
        for level, row in levels.iterrows()
    ]
    caption += (
        " Each level clusters the training rows anew. An atomic cluster holds one class, and"
        " needs no network."
    )
    height = min(2.2 + 0.3 * tables[0].shape[1], 5.0)
    figures = [
        figure_card(
            f"Class by cluster at level {level}",
            "Training rows. Shading is the share of the cluster.",
            partial(class_plots.draw_cluster_table, tables[level]),
            (HALF[0], height),
        )
        for level in drawn
    ]
    return [
        table_card("Levels", caption, ["Level", "Clusters", "Atomic"], rows),
        *figures,
    ]


def _count_predictions(predictions: Any, model: ClusterEnsembleClassifier) -> Array:
    if not dask.is_dask_collection(predictions):
        return _count_classes(predictions, model.classes_)
    count = dask.delayed(_count_classes)
    parts = [count(part, model.classes_) for part in predictions.to_delayed()]
    return np.asarray(sum(compute_collections(parts, model.n_jobs)))


def _count_classes(labels: Any, classes: Array) -> Array:
    labels = np.asarray(labels)
    if labels.ndim != 1 or ((codes := pd.Index(classes).get_indexer(labels)) < 0).any():
        raise InputError("predictions must be the model's classes, as predict gives them")
    return np.bincount(codes, minlength=len(classes))
