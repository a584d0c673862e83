"""Both estimators inside scikit-learn's and dask-ml's meta-estimators."""

import subprocess
import sys

import dask.array as da
import dask_ml.model_selection
import numpy as np
import pytest
import sklearn.model_selection
from dask_ml.wrappers import ParallelPostFit
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hillfold import DENCLUE, ClusterEnsembleClassifier

X, Y = make_blobs(450, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
ESTIMATORS = [DENCLUE(), ClusterEnsembleClassifier(n_levels=3)]
# The first value of each grid is the poor one.
SEARCHES = [
    (DENCLUE(), "bandwidth", [50.0, 1.0]),
    (ClusterEnsembleClassifier(n_levels=3), "class_weight", [{0: 1e-9, 1: 1e-9, 2: 1}, None]),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_pipeline(estimator):
    stretched = X * [1, 1000]
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(stretched, Y)
    assert adjusted_rand_score(Y, pipeline.predict(stretched)) > 0.95


@pytest.mark.parametrize("library", [sklearn, dask_ml], ids=["sklearn", "dask_ml"])
@pytest.mark.parametrize(("estimator", "name", "values"), SEARCHES, ids=["denclue", "ensemble"])
def test_grid_search_with_one_store(library, estimator, name, values, tmp_path):
    def scores(store):
        search = library.model_selection.GridSearchCV(
            clone(estimator).set_params(store=store),
            {name: values},
            scoring="adjusted_rand_score",
            cv=2,
        )
        return search.fit(X, Y).cv_results_["mean_test_score"]

    poor, good = scores(tmp_path)
    assert poor < good
    assert good > 0.95
    np.testing.assert_array_equal(scores(None), [poor, good])


def test_grid_search_on_a_client_does_not_starve_its_workers(client):
    search = dask_ml.model_selection.GridSearchCV(ESTIMATORS[1], {"n_levels": [1, 2]}, cv=2)
    assert search.fit(X, Y).best_score_ > 0.95


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_parallel_post_fit(estimator):
    wrapped = ParallelPostFit(clone(estimator)).fit(X, Y)
    lazy = da.from_array(X, chunks=(100, 2))
    for method in ("predict", "predict_proba"):
        np.testing.assert_array_equal(
            getattr(wrapped, method)(lazy).compute(), getattr(wrapped.estimator, method)(X)
        )


def test_a_fit_in_memory_needs_no_dask_ml_distributed_or_zarr():
    program = """
import sys
sys.modules["dask_ml"] = None  # As if a scikit-learn release had broken it.
import numpy as np
import hillfold
X = np.random.default_rng(0).normal(size=(60, 2))
hillfold.DENCLUE().fit(X).predict(X)
hillfold.ClusterEnsembleClassifier().fit(X, X[:, 0] > 0).predict(X)
assert not {"distributed", "zarr"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
