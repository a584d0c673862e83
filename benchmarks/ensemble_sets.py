"""The data sets, folds, peers and scores that the classifier's benchmarks share."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hillfold.arrays import Array

# No setting of the classifier was chosen on these.
HELD_BACK = ("breast_cancer", "vowel", "satimage", "segment", "optdigits")
PEERS = (
    "ExtraTrees",
    "RandomForest",
    "HistGradientBoosting",
    "XGBoost",
    "LightGBM",
    "CatBoost",
    "SVC",
    "MLP",
)


def find_sets(data: Path, *folders: str) -> dict[str, Path]:
    paths = [path for folder in folders for path in sorted((data / folder).glob("*.csv*"))]
    return {path.name.split(".")[0]: path for path in paths}


def read_set(path: Path) -> tuple[Array, Array]:
    table = pd.read_csv(path)
    target = np.unique(table.pop("class"), return_inverse=True)[1]
    return np.ascontiguousarray(table.to_numpy(np.float64)), target


def folds(target: Array) -> list[tuple[Array, Array]]:
    return list(StratifiedKFold(3, shuffle=True, random_state=0).split(target, target))


def scores(target: Array, probabilities: Array) -> tuple[float, float]:
    """Accuracy in percent, and log-loss."""
    probabilities = probabilities / probabilities.sum(axis=1, keepdims=True, dtype=np.float64)
    loss = log_loss(target, probabilities, labels=range(probabilities.shape[1]))
    return 100 * float(np.mean(probabilities.argmax(axis=1) == target)), float(loss)


def make_model(name: str, threads: int) -> Any:
    """A model at its defaults, with imputation and scaling where it needs them."""
    from sklearn import ensemble, neural_network, svm

    match name:
        case "hillfold":
            from hillfold import ClusterEnsembleClassifier

            return ClusterEnsembleClassifier(n_jobs=threads)
        case "ExtraTrees":
            return ensemble.ExtraTreesClassifier(n_jobs=threads, random_state=0)
        case "RandomForest":
            return ensemble.RandomForestClassifier(n_jobs=threads, random_state=0)
        case "HistGradientBoosting":
            return ensemble.HistGradientBoostingClassifier(random_state=0)
        case "XGBoost":
            from xgboost import XGBClassifier

            return XGBClassifier(n_jobs=threads)
        case "LightGBM":
            from lightgbm import LGBMClassifier

            return LGBMClassifier(n_jobs=threads, verbose=-1)
        case "CatBoost":
            from catboost import CatBoostClassifier

            return CatBoostClassifier(thread_count=threads, verbose=0, allow_writing_files=False)
        case "SVC":
            last = svm.SVC(probability=True, random_state=0)
        case _:
            last = neural_network.MLPClassifier(random_state=0)
    return make_pipeline(SimpleImputer(), StandardScaler(), last)
