"""What must not change a result, checked on tables of random size and shape."""

import time

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone

import hillfold
from hillfold import DENCLUE, ClusterEnsembleClassifier

pytestmark = pytest.mark.parametrize("estimator", [DENCLUE(), ClusterEnsembleClassifier()], ids=str)
seeds = pytest.mark.parametrize("seed", range(4))


def draw(seed, n_rows=None):
    rng = np.random.default_rng(seed)
    n_rows, width = n_rows or rng.integers(60, 900), rng.integers(1, 7)
    y = rng.integers(rng.integers(2, 6), size=n_rows)
    return rng, rng.normal(0, 9, (6, width))[y] + rng.normal(size=(n_rows, width)), y


def answers(model, X):
    return np.column_stack([model.predict(X), model.predict_proba(X)])


@seeds
def test_chunks_and_threads(estimator, seed):
    rng, X, y = draw(seed)
    lazy = da.from_array(X, chunks=(int(rng.integers(20, len(X))), int(rng.integers(1, 4))))
    chunked = clone(estimator).set_params(n_jobs=int(rng.integers(2, 5))).fit(lazy, y)
    plain = clone(estimator).set_params(n_jobs=1).fit(X, y)
    np.testing.assert_array_equal(answers(chunked, X), answers(plain, X))


@seeds
def test_shift_and_scale(estimator, seed):
    rng, X, y = draw(seed)
    moved = (X + rng.uniform(-1e4, 1e4, X.shape[1])) * 10 ** rng.uniform(-6, 6)
    labels = (clone(estimator).fit(rows, y).predict(rows) for rows in (X, moved))
    # Rounding may move a row that lies on a border.
    assert np.equal(*labels).mean() > 0.98


@seeds
def test_weights_are_repeats_in_any_order(estimator, seed):
    rng, X, y = draw(seed)
    weights = rng.integers(4, size=len(X))
    copies = rng.permutation(np.repeat(np.arange(len(X)), weights))
    weighted = clone(estimator).fit(X, y, sample_weight=weights)
    repeated = clone(estimator).fit(X[copies], y[copies])
    np.testing.assert_allclose(answers(weighted, X), answers(repeated, X), atol=1e-9)


@seeds
def test_saving_and_loading(estimator, seed, tmp_path):
    rng, X, y = draw(seed)
    model = clone(estimator).fit(X, y)
    model.save(tmp_path / "model.zip")
    new = X + rng.normal(0, 2, X.shape)
    loaded = hillfold.load(tmp_path / "model.zip")
    np.testing.assert_array_equal(answers(loaded, new), answers(model, new))


def test_one_job_uses_one_core(estimator):
    _, X, y = draw(0, 4_000)
    X, model = np.tile(X, 40)[:, :40], clone(estimator).set_params(n_jobs=1)
    model.fit(X, y)  # Other threads may still be spinning from an earlier test.
    own, everyone = time.thread_time(), time.process_time()
    model.fit(X, y).predict_proba(X)
    own, everyone = time.thread_time() - own, time.process_time() - everyone
    assert everyone < 1.25 * own


def test_a_large_array_travels_to_a_cluster_once(estimator, client, monkeypatch):
    _, X, y = draw(0, 6_000)
    X, scheduler, sent = np.tile(X, 8), client.cluster.scheduler, []
    update_graph = scheduler.stream_handlers["update-graph"]

    async def count(expr_ser, **others):
        sent.append(sum(memoryview(frame).nbytes for frame in expr_ser.frames))
        await update_graph(expr_ser=expr_ser, **others)

    monkeypatch.setitem(scheduler.stream_handlers, "update-graph", count)
    clone(estimator).fit(X, y)
    # DENCLUE also sends its summary, which here is as large as the table.
    assert X.nbytes <= sum(sent) < 6 * X.nbytes
