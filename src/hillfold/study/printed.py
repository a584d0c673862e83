"""What Rahman and Verma (2010) print in their Tables II to V. Accuracies are percentages."""

import pandas as pd

from hillfold.datasets import NAMES

LEVELS = (1, 3, 5, 7, 9)  # Odd, for the majority vote.
CLUSTERS = tuple(range(1, 11))
FOLDS = 10
REPEATS = 10
FIGURE_4_SETS = ("breast_cancer", "ionosphere", "sonar")

PRINTED = pd.DataFrame(
    {
        "sd": [0.30, 1.37, 4.75, 2.71, 0.31, 0.83],
        "n_levels": [7, 7, 9, 9, 9, 7],
        "n_clusters": [8, 1, 10, 9, 1, 2],
        "single": [95.44, 83.80, 74.02, 71.88, 86.21, 95.50],
        "bagging": [96.12, 87.60, 89.90, 83.90, 85.95, 97.89],
        "boosting": [95.80, 86.84, 97.67, 82.03, 83.70, 97.20],
        "ensemble": [97.52, 89.35, 98.17, 85.47, 86.95, 99.16],
    },
    index=pd.Index(NAMES, name="dataset"),
)
