"""The paper's rivals: scikit-learn's bagging and boosting of the paper's own network."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from hillfold.arrays import Array
from hillfold.ensemble.paper_trainers import train_lm

METHODS = {"bagging": BaggingClassifier, "boosting": AdaBoostClassifier}
MEMBERS = 10  # The paper gives no number; this is the default of WEKA, which it used.


class PaperNetwork(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One network, as a meta-estimator's member. It has no probabilities, so members vote."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        # Boosting's weights sum to 1, but the damping schedule expects about 1 per row.
        weight = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        drawn = weight > 0
        self.classes_, target = np.unique(y, return_inverse=True)
        rng = np.random.default_rng(self.random_state)
        self.network_ = train_lm(X[drawn], target[drawn], weight[drawn], len(self.classes_), rng)
        return self

    def predict(self, X: Array) -> Any:
        hidden, output = self.network_
        scores = np.tanh(X @ hidden[:-1] + hidden[-1]) @ output[:-1] + output[-1]
        return self.classes_[scores.argmax(axis=1)]


def make_baseline(method: str, seed: int) -> Any:
    """One of `METHODS`, behind the imputing and scaling that the ensemble gets."""
    ensemble = METHODS[method](PaperNetwork(), n_estimators=MEMBERS, random_state=seed)
    return make_pipeline(SimpleImputer(keep_empty_features=True), MinMaxScaler((-1, 1)), ensemble)
