"""Self-contained HTML pages that show a result."""

from hillfold.report.classification import classifier_report, evaluation_report
from hillfold.report.clustering import clustering_report
from hillfold.report.page import Report

__all__ = ["Report", "classifier_report", "clustering_report", "evaluation_report"]
