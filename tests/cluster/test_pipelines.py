"""Both pipelines on a real `dask scheduler` with two `dask worker` processes."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score

import hillfold
from hillfold import DENCLUE, ClusterEnsembleClassifier, cli

POINTS, BLOBS = make_blobs(2000, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
WINE = load_wine(as_frame=True)


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("stored", [False, True])
def test_denclue_matches_threads(scheduler_file, tmp_path, stored):
    local = DENCLUE().fit(POINTS)
    assert adjusted_rand_score(BLOBS, local.labels_) > 0.95
    with hillfold.connect("scheduler", scheduler_file=scheduler_file) as client:
        before = tasks_done(client)
        remote = DENCLUE(store=tmp_path / "store" if stored else None)
        remote.fit(da.from_array(POINTS, chunks=(333, 1)))
        assert tasks_done(client) > before
        np.testing.assert_array_equal(remote.labels_.compute(), local.labels_)
    np.testing.assert_array_equal(remote.attractors_, local.attractors_)


@pytest.mark.parametrize("stored", [False, True])
def test_classifier_matches_threads(scheduler_file, tmp_path, stored):
    features, target = WINE.data.to_numpy(), WINE.target.to_numpy()
    local = ClusterEnsembleClassifier().fit(features, target)
    assert local.score(features, target) > 0.95
    with hillfold.connect("scheduler", scheduler_file=scheduler_file) as client:
        before = tasks_done(client)
        remote = ClusterEnsembleClassifier(store=tmp_path / "store" if stored else None)
        remote.fit(features, target)
        assert tasks_done(client) > before
    np.testing.assert_array_equal(remote.predict_proba(features), local.predict_proba(features))


def test_command_line_matches_threads_and_shows_status(
    scheduler_file, tmp_path, monkeypatch, capsys
):
    points, wine = str(tmp_path / "points.csv"), str(tmp_path / "wine.csv")
    pd.DataFrame(POINTS, columns=["x", "y"]).to_csv(points, index=False)
    WINE.frame.to_csv(wine, index=False)
    commands = [
        ["cluster", points, "--out", "labels.csv", "--store", "store"],
        ["train", wine, "--target", "target", "--model", "model.zip", "--store", "store"],
        ["predict", "model.zip", wine, "--out", "predictions.csv"],
    ]

    def outputs(name, *where):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        for command in commands:
            assert cli.main([*command, *where]) == 0
        return [(tmp_path / name / file).read_text() for file in ("labels.csv", "predictions.csv")]

    def work_done():
        with hillfold.connect(address) as client:
            return tasks_done(client)

    address = json.loads(scheduler_file.read_text())["address"]
    on_threads, before = outputs("threads"), work_done()
    assert outputs("address", "--scheduler", address) == on_threads
    assert work_done() > before
    assert outputs("file", "--scheduler-file", str(scheduler_file)) == on_threads
    (tmp_path / "site.yaml").write_text(f"scheduler:\n  address: {address}\n")
    assert outputs("profile", "--cluster-config", str(tmp_path / "site.yaml")) == on_threads

    capsys.readouterr()
    assert cli.main(["status", "store"]) == 0
    assert capsys.readouterr().out.count("finished") == 2
