"""Self-contained HTML pages that show a result."""

from hillfold.report.clustering import clustering_report
from hillfold.report.page import Report

__all__ = ["Report", "clustering_report"]
