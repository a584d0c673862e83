"""DENCLUE as the classifier's partitioner."""

import dask
import numpy as np
import pytest
from dask.callbacks import Callback
from sklearn.datasets import make_moons

import hillfold
from hillfold import ClusterEnsembleClassifier
from hillfold.ensemble import basins
from hillfold.ensemble.partition import Points
from hillfold.ensemble.recipe import Recipe
from hillfold.tasks.basins import climb_chunk, find_cells, survey_level


def landscape(points, n_clusters, level=0):
    rows = Points(points.astype(np.float32), np.ones(len(points), np.float32), n_clusters)
    return survey_level(rows, n_clusters, Recipe(), 0, level)


def cells(points, n_clusters, level=0):
    found = landscape(points, n_clusters, level)
    return find_cells(found, [climb_chunk(found, 0, len(points))])


def blobs(sizes, width=2):
    rng = np.random.default_rng(0)
    return np.concatenate([rng.normal(30 * i, 1, (size, width)) for i, size in enumerate(sizes)])


@pytest.mark.parametrize("width", [1, 2, 20])
def test_each_hill_is_a_cluster(width):
    centres, owners = cells(blobs([83, 83, 83], width), 3)
    hills = np.round(centres.mean(axis=1) / 30)
    assert len(set(zip(hills, owners, strict=True))) == len(set(owners)) == 3


def test_noise_gets_no_cluster_but_is_still_classified():
    X = blobs([120, 120, 2])
    centres, owners = cells(X, 3)
    assert centres.max() < 45 and len(set(owners)) == 2
    y = np.repeat([0, 1, 1], [120, 120, 2])
    model = ClusterEnsembleClassifier.paper(3, 3, partitioner="denclue").fit(X, y)
    assert [table.to_numpy().sum() for table in model.cluster_tables_] == [242] * 3
    assert model.score(X, y) == 1


def test_a_basin_too_big_for_one_expert_is_split():
    # Most points are sparse, which makes the bandwidth far wider than the dense spot.
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(0, 0.01, (100, 2)), rng.uniform(-50, 50, (156, 2))])
    centres, owners = cells(points, 32)
    assert np.bincount(owners).max() <= 3 * 256 / 32
    assert len(set(owners[np.abs(centres).max(axis=1) < 0.1])) >= 4


def test_levels_have_different_bandwidths():
    bandwidths = [landscape(blobs([200]), 5, level).field.bandwidth for level in range(12)]
    assert np.diff(np.sort(np.log(bandwidths))).min() > 0.02


@pytest.mark.parametrize("seed", range(30))
def test_clusters_stay_within_what_the_graph_provides(seed):
    rng = np.random.default_rng(seed)
    count, width = rng.choice([0, 1, 2, 3, 40, 300]), rng.choice([1, 3, 50])
    points = np.round(rng.standard_cauchy((count, width)) * rng.choice([0, 1, 100]))
    n_clusters = rng.integers(1, max(count, 1) + 1)
    centres, owners = cells(points, n_clusters, seed)
    assert len(centres) == len(owners) and np.bincount(owners).all()
    assert owners.max() < basins.most_clusters(n_clusters)


def test_climbs_and_trainings_share_one_graph():
    X, y = make_moons(600, noise=0.2, random_state=0)
    graphs = []
    with Callback(start=lambda graph: graphs.append({key[0].split("-")[0] for key in graph})):
        model = ClusterEnsembleClassifier(partitioner="denclue", n_jobs=2).fit(X, y)
    assert any({"climb", "train"} <= stages for stages in graphs)
    assert model.score(*make_moons(1000, noise=0.2, random_state=1)) > 0.95


def test_same_model_for_any_chunks_threads_or_saving(tmp_path, monkeypatch):
    X, y = make_moons(400, noise=0.3, random_state=0)
    model = ClusterEnsembleClassifier(4, partitioner="denclue", n_jobs=1).fit(X, y)
    model.save(tmp_path / "model.zip")
    expected = hillfold.load(tmp_path / "model.zip").predict_proba(X)
    monkeypatch.setattr("hillfold.pipelines.ensemble_partitioners.CHUNK_POINTS", 50)
    with dask.config.set({"hillfold.pack": False}):
        model.set_params(n_jobs=2, store=tmp_path / "store").fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_runs_on_a_cluster(request):
    X, y = make_moons(200, noise=0.3, random_state=0)
    model = ClusterEnsembleClassifier(2, partitioner="denclue")
    local = model.fit(X, y).predict_proba(X)
    request.getfixturevalue("client")
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), local)
