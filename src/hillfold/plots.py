"""The reports' plots. Each draws on the Matplotlib `ax` given, or on a new one, and returns it."""

from hillfold.report.cluster_map import clusters
from hillfold.report.tree_plot import merge_tree

__all__ = ["clusters", "merge_tree"]
