"""The reports' plots. Each draws on the Matplotlib `ax` given, or on a new one, and returns it."""

from hillfold.report.class_plots import (
    accuracy_by_levels,
    calibration,
    class_by_cluster,
    confusion,
    scores,
)
from hillfold.report.cluster_map import clusters
from hillfold.report.tree_plot import merge_tree

__all__ = [
    "accuracy_by_levels",
    "calibration",
    "class_by_cluster",
    "clusters",
    "confusion",
    "merge_tree",
    "scores",
]
