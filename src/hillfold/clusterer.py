"""The DENCLUE estimator."""

import os
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from hillfold.arrays import Array
from hillfold.denclue.kdtree import build_tree
from hillfold.denclue.model import Clusters, Hills, Rules, cut, merge_tree
from hillfold.denclue.predictor import (
    Predictor,
    fit_predictor,
    make_predictor,
    predict_labels,
    predict_log_density,
    predict_memberships,
)
from hillfold.denclue.saving import from_arrays, to_arrays
from hillfold.denclue.space import METRICS, to_input
from hillfold.errors import InputError
from hillfold.estimator import Estimator
from hillfold.inputs import training_source
from hillfold.pipelines.denclue import cluster_rows, clustering_job
from hillfold.pipelines.execute import Job, execute
from hillfold.tasks.denclue import Settings

BANDWIDTH_RULES = ("auto", "sgd", "paper")
# Squares of bandwidths outside this range underflow or overflow.
SMALLEST_NUMBER, LARGEST_NUMBER = 1e-150, 1e150


class DENCLUE(ClusterMixin, Estimator):  # type: ignore[misc]
    """Clusters of any shape and number, found by climbing a kernel density.

    Parameters
    ----------
    bandwidth : "auto", "sgd", "paper" or float
        "auto" gives each point its own. The others use one for all: learnt by gradient descent,
        by the paper's rule as printed, or given (in metres for "haversine").
    metric : "euclidean", "haversine" or "cosine"
        "haversine" takes latitude and longitude in degrees.
    scale : bool
        Divide each column by its standard deviation, for columns in different units.
    min_cluster_size : float, optional
        A group with less weight joins a cluster that it touches, or else is noise.
    min_density : float
        Rows that climb to a peak below this fraction of the highest are noise.
    noise : bool
        With False, every row that has a position gets a cluster.
    exact : bool
        Climb from every distinct row, and not from a summary.
    learning_rate : float
        The step size of `bandwidth="paper"`.
    store : path or URL, optional
        A Zarr store for the run, from which it can resume.
    n_jobs : int, optional
        Threads to use when no Dask client is active; by default, one for each core.
    random_state : int
        Seeds the sample that sets scales, projections and learnt bandwidths.
    verbose : bool
        Show progress.

    Attributes
    ----------
    labels_ : each row's cluster, from 0 for the largest; -1 is noise. Lazy for lazy input.
    n_clusters_ : the number of clusters.
    classes_ : the cluster of each column of `predict_proba`.
    attractors_ : each cluster's highest peak, in the input's coordinates.
    cluster_sizes_ : each cluster's weight; an estimate if the rows were summarised.
    bandwidth_ : the bandwidth, or the median one for "auto".
    merge_tree_ : the basins' peaks, saddles, parents, masses and labels.
    scale_ : what each column was divided by.
    variance_shares_ : each column's share of the squared distances between rows.
    n_missing_ : how many rows were noise for having NaN or infinity.
    timings_ : seconds spent in each stage.
    """

    _model_name = "DENCLUE"

    def __init__(
        self,
        bandwidth: str | float = "auto",
        *,
        metric: str = "euclidean",
        scale: bool = False,
        min_cluster_size: float | None = None,
        min_density: float = 0.0,
        noise: bool = True,
        exact: bool = False,
        learning_rate: float = 0.003,
        store: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.metric = metric
        self.scale = scale
        self.min_cluster_size = min_cluster_size
        self.min_density = min_density
        self.noise = noise
        self.exact = exact
        self.learning_rate = learning_rate
        self.store = store
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. A weight of 3 counts as three copies of a row; `y` is ignored."""
        job = self._job(X, y, sample_weight)
        pipeline = partial(cluster_rows, settings=job.settings[0], rules=job.settings[1])
        fitted = execute(job, self._options(), pipeline)
        self._adopt(job.sources[0].schema)
        self._n_rows, self.n_missing_ = fitted.setup.n_rows, fitted.setup.n_missing
        self.variance_shares_ = fitted.setup.variance_shares
        self._describe(fitted.hills, fitted.clusters, fitted.predictor)
        self.labels_, self.timings_ = fitted.labels, fitted.timings
        return self

    def predict(self, X: Any) -> Any:
        """Each row's cluster, or -1 for noise."""
        return self._map_rows(predict_labels, self._new_rows(X), self._predictor, np.int32)

    def predict_proba(self, X: Any) -> Any:
        """A column for each cluster, with its share of the density at each row.

        Shares sum to 1, and the largest is the row's label unless that is noise.
        """
        rows = self._new_rows(X)
        return self._map_rows(predict_memberships, rows, self._predictor, float, self.n_clusters_)

    def score_samples(self, X: Any) -> Any:
        """The log density at each row."""
        return self._map_rows(predict_log_density, self._new_rows(X), self._predictor, float)

    def recut(self, n_clusters: int | None, X: Any = None) -> Self:
        """Cut the merge tree into `n_clusters`, or as `fit` does for None, without climbing again.

        The model keeps no rows, so `labels_` is set for X if that is given, and removed if not.
        """
        check_is_fitted(self, "n_clusters_")
        if n_clusters is not None and not (isinstance(n_clusters, Integral) and n_clusters > 0):
            raise InputError(f"n_clusters must be a positive integer; got {n_clusters!r}")
        rows = None if X is None else self._new_rows(X)
        hills, space, tree = self._hills, self._predictor.space, self._predictor.density.tree
        clusters = cut(hills, tree, self._rules(), n_clusters)
        predictor = fit_predictor(space, hills, tree, clusters, self.noise, self._n_rows)
        self._describe(hills, clusters, predictor)
        self.__dict__.pop("labels_", None)
        if rows is not None:
            self.labels_ = self._map_rows(predict_labels, rows, predictor, np.int32)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _describe(self, hills: Hills, clusters: Clusters, predictor: Predictor) -> None:
        self._hills, self._clusters, self._predictor = hills, clusters, predictor
        space = predictor.space
        self.n_clusters_ = predictor.n_clusters
        self.classes_ = np.arange(self.n_clusters_)
        self.attractors_ = to_input(clusters.attractors, space)
        self.cluster_sizes_ = np.bincount(clusters.labels + 1, hills.weights)[1:]
        self.bandwidth_ = float(np.median(hills.bandwidths))
        self.merge_tree_ = merge_tree(hills, clusters.labels)
        self.scale_ = space.scale[: self.n_features_in_]

    def _job(self, X: Any, y: Any, sample_weight: Any) -> Job:
        settings, rules = self._settings(), self._rules()
        source = training_source(X, None, sample_weight, text=False, n_jobs=self.n_jobs)
        if self.metric == "haversine" and source.schema.n_columns != 2:
            raise InputError(
                "metric='haversine' needs two columns, latitude and longitude;"
                f" X has {source.schema.n_columns}"
            )
        return clustering_job(source, settings, rules)

    def _settings(self) -> Settings:
        bandwidth = self.bandwidth
        if not (isinstance(bandwidth, str) and bandwidth in BANDWIDTH_RULES):
            bandwidth = _number(
                bandwidth, "bandwidth", "'auto', 'sgd', 'paper' or a number above 0"
            )
        if not (isinstance(self.metric, str) and self.metric in METRICS):
            raise InputError(f"metric must be one of {', '.join(METRICS)}; got {self.metric!r}")
        scale, exact = _flag(self.scale, "scale"), _flag(self.exact, "exact")
        if scale and self.metric != "euclidean":
            raise InputError(f"scale would distort metric={self.metric!r}; use one or the other")
        rate = _number(self.learning_rate, "learning_rate", "a number above 0")
        return Settings(bandwidth, self.metric, scale, exact, rate, self._seed())

    def _rules(self) -> Rules:
        size = 0 if self.min_cluster_size is None else self.min_cluster_size
        return Rules(
            _number(size, "min_cluster_size", "None or a number from 0", low=0),
            _number(self.min_density, "min_density", "between 0 and 1", low=0, high=1),
            _flag(self.noise, "noise"),
        )

    def _export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        predictor = self._predictor
        arrays = to_arrays(predictor.space, self._hills, self._clusters, predictor.raster)
        # Parameters can be set after a fit, so the fit's own go here.
        state = {"metric": predictor.space.metric, "noise": bool(predictor.reaches[0] < np.inf)}
        counts = {"n_rows": self._n_rows, "n_missing": self.n_missing_}
        return state | counts, arrays | {"variance_shares": self.variance_shares_}

    def _restore(self, state: dict[str, Any], arrays: dict[str, Array]) -> None:
        space, hills, clusters, raster = from_arrays(arrays, state["metric"], self.n_features_in_)
        self._n_rows, self.n_missing_ = int(state["n_rows"]), int(state["n_missing"])
        self.variance_shares_ = arrays["variance_shares"]
        tree = build_tree(hills.points)
        predictor = make_predictor(space, hills, tree, clusters, state["noise"], raster)
        self._describe(hills, clusters, predictor)


def _number(
    value: Any, name: str, wanted: str, low: float = SMALLEST_NUMBER, high: float = LARGEST_NUMBER
) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be {wanted}; got {value!r}")
    return float(value)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}")
    return bool(value)
