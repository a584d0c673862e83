"""The estimator's interface: prediction, controls, metrics, saving and schedulers."""

import dask.array as da
import numpy as np
import pytest
import zarr
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import hillfold
from hillfold import DENCLUE, InputError
from hillfold.storage.model_file import read_model, write_model

CENTRES = np.array([[0, 0], [8, 0], [40, 0], [48, 0.0]])
X, TRUTH = make_blobs([400, 300, 200, 100], centers=CENTRES, random_state=0)
LARGE = make_blobs(300_000, centers=CENTRES, random_state=0)[0].astype(np.float32)


@parametrize_with_checks([DENCLUE(), DENCLUE(0.4)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("bandwidth", ["auto", 0.6])
@pytest.mark.parametrize("rows", [np.repeat(X, 2, axis=0), LARGE, np.hstack([X, X, X, X**2 / 99])])
def test_predictions_agree_with_labels_and_survive_saving(rows, bandwidth, tmp_path):
    model = DENCLUE(bandwidth).fit(rows)
    model.save(tmp_path / "model.zip")
    loaded, some = hillfold.load(tmp_path / "model.zip"), rows[:2_000]
    np.testing.assert_array_equal(loaded.predict(rows), model.labels_)
    np.testing.assert_array_equal(loaded.score_samples(some), model.score_samples(some))
    assert model.predict(rows[:1]) == model.labels_[0]
    assert model.predict(rows[:1] + 1e4 * (np.arange(rows.shape[1]) == 1)) == -1
    shares, labels = loaded.predict_proba(some), model.labels_[:2_000]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_array_equal(shares.argmax(axis=1)[labels >= 0], labels[labels >= 0])


@pytest.mark.parametrize("name", ["labels", "pairs", "basins", "weights", "cells"])
def test_a_tampered_model_is_refused(name, tmp_path):
    DENCLUE().fit(LARGE).save(path := tmp_path / "model.zip")
    description, arrays = read_model(path)
    write_model(path, description, arrays | {name: arrays[name] - 10**6})
    with pytest.raises(InputError, match=name):
        hillfold.load(path)


def test_attributes_describe_the_clusters():
    model = DENCLUE().fit(X)
    np.testing.assert_allclose(model.attractors_, CENTRES, atol=0.9)
    np.testing.assert_array_equal(model.cluster_sizes_, np.bincount(model.labels_ + 1)[1:])
    tree = model.merge_tree_
    assert tree.mass.sum() == len(X)
    assert (tree.parent < np.arange(len(tree.parent))).all()
    assert (tree.saddle <= tree.peak).all()


@pytest.mark.parametrize("bandwidth", ["auto", 0.4])
def test_recut_moves_up_and_down_the_tree(bandwidth):
    model = DENCLUE(bandwidth).fit(X)
    first = model.labels_
    assert adjusted_rand_score(TRUTH // 2, model.recut(2, X).labels_) > 0.97
    assert model.recut(5).n_clusters_ == len(model.attractors_) == 5
    assert not hasattr(model, "labels_")
    np.testing.assert_array_equal(model.recut(None, X).labels_, first)
    with pytest.raises(InputError, match="too few peaks"):
        model.recut(5_000)


def test_size_and_density_limits():
    rows, truth = make_blobs(
        [900, 40], centers=[[0, 0], [60, 0]], cluster_std=[1, 3], random_state=0
    )
    assert DENCLUE().fit(rows).n_clusters_ == 2
    for settings in ({"min_cluster_size": 50}, {"min_density": 0.05}):
        labels = DENCLUE(**settings).fit_predict(rows)
        assert (labels[truth == 1] == -1).all()
        assert (labels[truth == 0] == 0).mean() > 0.9
    assert DENCLUE(min_cluster_size=1e4).fit(rows).predict_proba(rows).shape == (940, 0)


@pytest.mark.parametrize("bandwidth", ["auto", 1_000])
def test_haversine_joins_across_the_date_line_and_the_pole(bandwidth):
    rng = np.random.default_rng(0)
    on_line = rng.normal([10, 180], 0.01, (300, 2))
    on_line[:, 1] = (on_line[:, 1] + 180) % 360 - 180
    on_pole = np.c_[90 - rng.rayleigh(0.01, 200), rng.uniform(-180, 180, 200)]
    model = DENCLUE(bandwidth, metric="haversine").fit(np.vstack([on_line, on_pole]))
    assert adjusted_rand_score(np.arange(500) >= 300, model.labels_) > 0.95
    np.testing.assert_allclose(np.abs(model.attractors_.ravel()[:3]), [10, 180, 90], atol=0.015)
    assert 50 < model.bandwidth_ <= 1_000


def test_cosine_ignores_length():
    rng = np.random.default_rng(0)
    rows, truth = make_blobs(600, 40, centers=3, random_state=0)
    rows = np.vstack([rows * 10 ** rng.uniform(-3, 3, (600, 1)), np.zeros(40)])
    labels = DENCLUE(metric="cosine").fit_predict(rows)
    assert adjusted_rand_score(truth, labels[:-1]) > 0.97
    assert labels[-1] == -1


def test_scale_evens_out_units():
    rows, truth = make_blobs(600, centers=[[0, 0], [0, 9]], random_state=0)
    rows *= [1e4, 1]
    assert DENCLUE().fit(rows).variance_shares_[0] > 0.99
    model = DENCLUE(scale=True).fit(rows)
    assert adjusted_rand_score(truth, model.labels_) > 0.95
    np.testing.assert_allclose(np.sort(model.attractors_[:, 1]), [0, 9], atol=1)


@pytest.mark.parametrize(
    ("settings", "rows", "cause"),
    [
        ({"bandwidth": 0}, X, "bandwidth"),
        ({"bandwidth": "scott"}, X, "bandwidth"),
        ({"bandwidth": np.nan}, X, "bandwidth"),
        ({"metric": "manhattan"}, X, "metric"),
        ({"min_density": 2}, X, "min_density"),
        ({"noise": "no"}, X, "noise"),
        ({"metric": "haversine"}, X * 9, "latitude"),
        ({"metric": "haversine"}, X[:, :1], "two columns"),
        ({"exact": True}, LARGE, "at most"),
        ({}, X * np.nan, "no row"),
    ],
)
def test_bad_input_names_its_cause(settings, rows, cause):
    with pytest.raises(InputError, match=cause):
        DENCLUE(**settings).fit(rows)


def test_threads_chunks_and_a_resume_give_the_same_labels(tmp_path):
    expected = DENCLUE(n_jobs=1).fit_predict(LARGE)
    np.testing.assert_array_equal(DENCLUE(n_jobs=3).fit_predict(LARGE), expected)
    for chunk in (70_001, 11_111):
        labels = DENCLUE(store=tmp_path).fit_predict(da.from_array(LARGE, chunks=(chunk, 1)))
        np.testing.assert_array_equal(labels.compute(), expected)
    (run,) = tmp_path.glob("denclue-*")
    assert {"attractors", "labels"} <= set(zarr.open_group(run, mode="r"))


@pytest.mark.parametrize("settings", [{}, {"bandwidth": 0.6, "exact": True}])
def test_a_client_gives_the_same_labels(settings, request):
    rows = X if settings else LARGE
    expected = DENCLUE(**settings).fit_predict(rows)
    request.getfixturevalue("client")
    np.testing.assert_array_equal(DENCLUE(**settings).fit_predict(rows), expected)
