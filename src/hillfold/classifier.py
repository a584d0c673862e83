"""The cluster ensemble classifier, as a scikit-learn estimator."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from hillfold.arrays import Array
from hillfold.ensemble import model as predictor
from hillfold.ensemble.model import Model
from hillfold.ensemble.recipe import DEFAULT_LEVELS, Recipe
from hillfold.ensemble.saving import from_arrays, to_arrays
from hillfold.errors import InputError
from hillfold.estimator import Estimator
from hillfold.inputs import training_source
from hillfold.pipelines.ensemble import Fit, fit_job, fit_model
from hillfold.pipelines.ensemble_partitioners import PARTITIONERS
from hillfold.pipelines.ensemble_scaling import dask_moments
from hillfold.pipelines.execute import Job, execute
from hillfold.pipelines.ingest import Rows, Source
from hillfold.pipelines.run import Run
from hillfold.tasks.ensemble import apply_checked, check_finite, cluster_tables, count_categories

MAX_LEVELS = 1000
MAX_CLUSTERS = 8192  # Routing keeps a centre's number in the low bits of its distance.
TRAINERS = ("lbfgs", "lm", "backprop")


class ClusterEnsembleClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Clusters the rows at several levels, trains a small network per cluster, and fuses votes.

    Parameters
    ----------
    n_levels : int
        How many times the rows are clustered.
    n_clusters : int or None
        Clusters per level. None varies it from level to level and grows it with the data.
    partitioner : "kmeans" or "denclue"
        What finds the clusters.
    trainer : "lbfgs", "lm" or "backprop"
        The last two select the whole method as published; see `paper`.
    class_weight : None, "balanced" or a dict from label to weight
    store : path, URL or None
        A Zarr store that keeps the run's work, so that a rerun resumes.
    n_jobs : int or None
        Local threads, when there is no Dask client. None is every core.
    random_state : int, RandomState or None
    verbose : bool
        Show progress.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    timings_ : dict
        Seconds spent in each stage, summed over workers.
    """

    _model_name = "ClusterEnsembleClassifier"

    def __init__(
        self,
        n_levels: int = DEFAULT_LEVELS,
        n_clusters: int | None = None,
        *,
        partitioner: str = "kmeans",
        trainer: str = "lbfgs",
        class_weight: str | Mapping[Any, float] | None = None,
        store: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_levels = n_levels
        self.n_clusters = n_clusters
        self.partitioner = partitioner
        self.trainer = trainer
        self.class_weight = class_weight
        self.store = store
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def paper(cls, n_levels: int, n_clusters: int, trainer: str = "lm", **parameters: Any) -> Self:
        """The method as published: disjoint clusters, 5 tanh units, 25 epochs, majority vote."""
        _check_choice("the paper's trainer", trainer, TRAINERS[1:])
        return cls(n_levels, n_clusters, trainer=trainer, **parameters)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on a NumPy, pandas, Dask or Zarr table, which may have gaps and text columns."""
        source = self._source(X, y, sample_weight)
        recipe = self._recipe(source)

        def pipeline(run: Run, rows: Rows) -> tuple[Model, dict[str, float]]:
            moments = dask_moments(source, run.scheduler)
            return fit_model(run, Fit((0,), rows, recipe, moments=moments)), run.timings()

        self._model, self.timings_ = execute(fit_job(source, recipe), self._options(), pipeline)
        self._adopt(source.schema, source.classes)
        return self

    def predict_proba(self, X: Any) -> Any:
        """One column for each of `classes_`. Dask or Zarr input gives a Dask array."""
        rows = self._new_rows(X)
        return self._apply(predictor.probabilities, rows, np.float64, len(self.classes_))

    def predict(self, X: Any) -> Any:
        """The most probable class; of tied classes, the first."""
        return self._labels(self._apply(predictor.best_classes, self._new_rows(X), np.intp))

    def level_votes(self, X: Any) -> Any:
        """The class that each level favours: one row per row, one column per level."""
        rows = self._new_rows(X)
        votes = self._apply(predictor.level_classes, rows, np.intp, self._model.n_levels)
        return self._labels(votes)

    @property
    def cluster_tables_(self) -> list[pd.DataFrame]:
        """For each level, the training rows of each cluster (down) and class (across)."""
        check_is_fitted(self)
        return label_tables(cluster_tables(self._model), self.classes_)

    @property
    def levels_(self) -> pd.DataFrame:
        """For each level: its clusters, the share with one class only, and its vote's weight."""
        tables = self.cluster_tables_
        return describe_levels(tables).assign(weight=self._model.committee.level_weights.mean(0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _apply(
        self, function: Callable[..., Array], rows: Source, dtype: Any, width: int | None = None
    ) -> Any:
        if isinstance(rows.features, np.ndarray):
            check_finite(rows.features, 0, self._schema)
        else:
            function = partial(apply_checked, function, self._schema)
        return self._map_rows(function, rows, self._model, dtype, width)

    def _labels(self, codes: Any) -> Any:
        if isinstance(codes, np.ndarray):
            return self.classes_[codes]
        meta = np.empty((0,) * codes.ndim, self.classes_.dtype)
        return codes.map_blocks(partial(np.take, self.classes_), meta=meta)

    def _source(self, X: Any, y: Any, sample_weight: Any) -> Source:
        if y is None:
            raise InputError("the classifier requires y to be passed, but the target y is None")
        return training_source(X, y, sample_weight, text=True, n_jobs=self.n_jobs)

    def _recipe(self, source: Source) -> Recipe:
        assert source.classes is not None
        n_clusters = self.n_clusters
        return Recipe(
            _check_count("n_levels", self.n_levels, MAX_LEVELS),
            None if n_clusters is None else _check_count("n_clusters", n_clusters, MAX_CLUSTERS),
            _check_choice("partitioner", self.partitioner, tuple(PARTITIONERS)),
            _check_choice("trainer", self.trainer, TRAINERS),
            self._seed(),
            _class_weight(self.class_weight, source.classes),
        )

    def _job(self, X: Any, y: Any, sample_weight: Any) -> Job:
        source = self._source(X, y, sample_weight)
        return fit_job(source, self._recipe(source))

    def _export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {}, to_arrays(self._model)

    def _restore(self, state: dict[str, Any], arrays: dict[str, Array]) -> None:
        categories = count_categories(self._schema)
        self._model = from_arrays(arrays, self._schema.n_columns, categories, len(self.classes_))
        self.timings_ = {}


def label_tables(tables: list[Array], classes: Array) -> list[pd.DataFrame]:
    columns = pd.Index(classes, name="class")
    return [pd.DataFrame(table, columns=columns).rename_axis("cluster") for table in tables]


def describe_levels(tables: list[pd.DataFrame]) -> pd.DataFrame:
    shares = [float(((table > 0).sum(axis=1) == 1).mean()) for table in tables]
    columns = {"clusters": [len(table) for table in tables], "atomic_share": shares}
    return pd.DataFrame(columns).rename_axis("level")


def _check_count(name: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}; got {value!r}")
    return int(value)


def _check_choice(name: str, value: Any, choices: tuple[str, ...]) -> Any:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return str(value)


def _class_weight(setting: Any, classes: Array) -> Any:
    if setting is None or (isinstance(setting, str) and setting == "balanced"):
        return setting
    if not isinstance(setting, Mapping):
        raise InputError(f'class_weight must be None, "balanced" or a dict; got {setting!r}')
    labels = classes.tolist()
    # A fold may lack a class. But if a class lacks a weight too, the label was likely misspelt.
    unknown = [label for label in setting if label not in labels]
    if unknown and not all(label in setting for label in labels):
        raise InputError(f"class_weight names {unknown[0]!r}, which is not a class of y")
    if not all(isinstance(w, Real) and 0 <= float(w) < np.inf for w in setting.values()):
        raise InputError(f"class weights must be finite and not negative; got {setting!r}")
    return tuple(float(setting.get(label, 1)) for label in labels)
