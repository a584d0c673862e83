"""Files of format 1, which every later version must open. Never write them again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import zarr

import hillfold
from hillfold.cli import main
from hillfold.denclue.terrain import Climbed
from hillfold.ensemble.expert import Expert
from hillfold.storage.block_array import BlockArray
from hillfold.storage.run_store import read_status
from hillfold.storage.units import load_unit

FOLDER = Path(__file__).with_name("format1")
STORE = FOLDER / "run.zarr"
# The rows behind clusterer.zip and the store: two square lattices, of 36 and 25 points.
CLASSES = np.repeat([0, 1], [36, 25])
ROWS = np.array([*np.ndindex(6, 6), *np.ndindex(5, 5)]) + 20.0 * CLASSES[:, None]


def test_the_classifier_predicts_as_it_did():
    model = hillfold.load(FOLDER / "classifier.zip")
    new = pd.DataFrame({"size": [-1, 0.3, np.nan, 2], "kind": ["a", "b", "a", "new"]})
    expected = [0.80213, 0.60885, 0.80391, 0.33094]
    np.testing.assert_allclose(model.predict_proba(new)[:, 1], expected, atol=1e-4)


def test_the_clusterer_predicts_and_recuts():
    model = hillfold.load(FOLDER / "clusterer.zip")
    np.testing.assert_array_equal(model.predict(ROWS), CLASSES)
    np.testing.assert_array_equal(model.predict(model.attractors_), [0, 1])
    assert model.predict([[99, -99]]) == -1
    assert not model.recut(1, ROWS).labels_.any()


def test_the_store_opens_whole():
    runs = {status["kind"]: status for status in read_status(STORE)}
    assert {kind: runs[kind]["state"] for kind in runs} == dict.fromkeys(runs, "finished")
    assert main(["status", str(STORE)]) == 0
    clustering, training = (STORE / runs[kind]["run"] for kind in ("denclue", "ensemble"))
    root = zarr.open_group(STORE, mode="r")
    np.testing.assert_array_equal(root[runs["denclue"]["data"][0]]["features"][:], ROWS)
    labels = BlockArray(str(clustering / "labels"), CLASSES.shape, np.int32, len(CLASSES))
    np.testing.assert_array_equal(labels.read(0), CLASSES)
    for units, record in [(clustering / "attractors", Climbed), (training / "experts", Expert)]:
        loaded = [load_unit(str(unit), record) for unit in units.iterdir() if unit.is_dir()]
        assert loaded and all(loaded)


def test_a_new_run_can_use_the_store_and_keeps_its_results(tmp_path):
    store = Path(shutil.copytree(STORE, tmp_path / "run.zarr"))
    chunks = {p: p.read_bytes() for p in store.rglob("*") if p.is_file() and p.name != "zarr.json"}
    np.testing.assert_array_equal(hillfold.DENCLUE(store=store).fit_predict(ROWS), CLASSES)
    assert all(path.read_bytes() == content for path, content in chunks.items())
