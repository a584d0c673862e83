"""One model, whatever the input type, scheduler or store, with one region or several."""

import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.datasets import make_moons

import hillfold
from hillfold import ClusterEnsembleClassifier as Classifier
from hillfold.ensemble import committee, lbfgs, regions, routing, training, views
from hillfold.ensemble import table as table_module
from hillfold.pipelines import ensemble, ensemble_scaling, ingest
from hillfold.tasks import ensemble as tasks

X, Y = make_moons(2000, noise=0.2, random_state=0)
X = np.c_[X, np.arange(2000) % 4, np.full(2000, 0.1)] + 1000
X[::50, 0] = np.nan


@pytest.fixture(params=[1, 3], ids=["one-region", "three-regions"])
def n_regions(request, monkeypatch):
    monkeypatch.setattr(ensemble, "region_rows", lambda _: 2001 // request.param)
    monkeypatch.setattr(ensemble, "WAVE_REGIONS", 2)
    monkeypatch.setattr(ingest, "FEWEST_BLOCK_VALUES", 2048)
    return request.param


@pytest.fixture
def expected(n_regions):
    model = Classifier(8, n_jobs=1).fit(X, Y)
    assert len(model._model.committee.sharpness) == n_regions
    assert model.score(X, Y) > 0.95
    assert model.cluster_tables_[0].sum().tolist() == [1000, 1000]
    return model.predict_proba(X)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        pd.DataFrame,
        zarr.array,
        lambda values: da.from_array(values, (333, 3)),
        lambda values: dd.from_pandas(pd.DataFrame(values), npartitions=3),
    ],
    ids=["fortran", "pandas", "zarr", "dask-array", "dask-frame"],
)
def test_input_type_and_threads_change_nothing(expected, convert):
    model = Classifier(8, n_jobs=3).fit(convert(X), Y)
    np.testing.assert_array_equal(np.asarray(model.predict_proba(convert(X))), expected)


def test_a_cluster_and_a_store_change_nothing(expected, client, tmp_path):
    model = Classifier(8, store=tmp_path / "run").fit(da.from_array(X, 700), da.from_array(Y, 900))
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    predicted = model.predict(da.from_array(X, 700))
    assert isinstance(predicted, da.Array)
    np.testing.assert_array_equal(predicted.compute(), expected.argmax(axis=1))


def test_a_rerun_trains_only_what_the_store_has_lost(expected, tmp_path, monkeypatch):
    store = tmp_path / "run"
    Classifier(8, store=store).fit(X, Y)
    (run,) = store.glob("ensemble-*")
    assert {"partitions", "experts"} <= set(zarr.open_group(run, mode="r"))
    calls, train = [], tasks.train_default
    monkeypatch.setattr(tasks, "train_default", lambda *a: calls.append(1) or train(*a))

    Classifier(8, store=store).fit(X, Y)
    assert not calls
    chunks = [path for path in run.glob("experts/*/hidden/**/*") if path.name.endswith("0")]
    next(path for path in chunks if path.is_file()).write_bytes(b"?")
    model = Classifier(8, store=store).fit(X, Y)
    assert 0 < len(calls) < model.levels_.clusters.sum()
    np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_an_interrupted_fit_leaves_no_model(monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(tasks, "train_default", interrupt)
    model = Classifier()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    with pytest.raises(ValueError, match="not fitted"):
        model.save(tmp_path / "model.zip")


def test_regions_survive_saving_and_batching(expected, tmp_path, monkeypatch):
    Classifier(8).fit(X, Y).save(tmp_path / "model.zip")
    monkeypatch.setattr("hillfold.ensemble.model.BATCH_ROWS", 100)
    np.testing.assert_array_equal(hillfold.load(tmp_path / "model.zip").predict_proba(X), expected)


def test_a_long_table_of_few_distinct_rows_leaves_regions_empty(n_regions):
    features = np.tile([[0.0], [1.0]], (1000, 1))
    model = Classifier().fit(features, features[:, 0])
    assert model.predict([[-5.0], [0.0], [1.0], [5.0]]).tolist() == [0, 0, 1, 1]


def test_evaluate_works_by_region(n_regions):
    assert hillfold.evaluate(Classifier(4), X, Y, cv=2).folds.accuracy.min() > 0.93


def test_dask_ml_supplies_the_scale_of_dask_input(monkeypatch):
    def scale():
        return Classifier(1).fit(da.from_array(X[:, 1:2]), Y)._model.front.encoding.scale[0]

    assert scale() == pytest.approx(1 / X[:, 1].std(), rel=1e-3)
    moments = ensemble_scaling.Moments
    monkeypatch.setattr(ensemble_scaling, "Moments", lambda mean, var: moments(mean, 4 * var))
    assert scale() == pytest.approx(0.5 / X[:, 1].std(), rel=1e-3)


def test_a_fit_in_memory_imports_no_cluster_libraries():
    script = (
        "import sys, hillfold;"
        "hillfold.ClusterEnsembleClassifier().fit([[0], [1]], [0, 1]).predict([[0]]);"
        "assert not {'dask_ml', 'distributed', 'zarr'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_kernel_has_one_signature(n_regions):
    """Workers that race to cache two signatures of a kernel can corrupt its cache."""
    for table in (X, X[:, :1].astype(np.float32), np.asfortranarray(X[:, :2])):
        for model in (Classifier(8), Classifier.paper(1, 1)):
            model.fit(table[::2], Y[::2]).level_votes(table[:1])
    for module in (committee, lbfgs, regions, routing, table_module, training, views):
        for name, value in vars(module).items():
            if getattr(value, "targetoptions", {}).get("forceinline"):
                continue  # Helpers are compiled into their callers, and never cached.
            assert len(getattr(value, "signatures", ())) <= 1, name
