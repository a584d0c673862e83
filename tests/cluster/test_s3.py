"""Inputs and stores on an S3-compatible server on loopback, which has no rename."""

import os

import fsspec
import numpy as np
import pandas as pd
import pytest
import zarr
from moto.server import ThreadedMotoServer
from sklearn.datasets import load_wine, make_blobs

import hillfold
from hillfold import DENCLUE, ClusterEnsembleClassifier, cli

POINTS, _ = make_blobs(1000, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)


@pytest.fixture(scope="module")
def s3():
    """The server's file system. The environment leads this process and its children to it alone."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "FSSPEC_S3_ENDPOINT_URL": endpoint,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
        filesystem = fsspec.filesystem("s3")
        filesystem.mkdir("bucket")
        yield filesystem
    server.stop()


def chunks(s3, prefix):
    s3.invalidate_cache()
    return [path for path in s3.find(prefix) if not path.endswith("zarr.json")]


def test_workers_read_zarr_and_write_the_store(s3, start_cluster, tmp_path):
    points = zarr.create_array("s3://bucket/points.zarr", data=POINTS, chunks=(400, 2))
    with (
        start_cluster(tmp_path, 1) as scheduler_file,
        hillfold.connect("scheduler", scheduler_file=scheduler_file),
    ):
        labels = DENCLUE(store="s3://bucket/clusters").fit(points).labels_.compute()
    np.testing.assert_array_equal(labels, DENCLUE().fit_predict(POINTS))
    store = zarr.open_group("s3://bucket/clusters", mode="r")
    (run,) = (group for name, group in store.groups() if name.startswith("denclue"))
    np.testing.assert_array_equal(run["labels"][:], labels)


def test_resume_repairs_lost_and_corrupt_objects(s3):
    features, target = load_wine(return_X_y=True)
    settings = {"n_levels": 2, "n_jobs": 1}
    expected = ClusterEnsembleClassifier(**settings).fit(features, target).predict_proba(features)
    stored = ClusterEnsembleClassifier(store="s3://bucket/experts", **settings)
    stored.fit(features, target)
    before = {path: s3.cat_file(path) for path in chunks(s3, "bucket/experts")}
    lost, *_, corrupt = before
    s3.rm_file(lost)
    s3.pipe_file(corrupt, before[corrupt][:-1])

    np.testing.assert_array_equal(stored.fit(features, target).predict_proba(features), expected)
    assert {path: s3.cat_file(path) for path in chunks(s3, "bucket/experts")} == before


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_command_line_reads_a_table_and_keeps_its_store_there(s3, tmp_path, suffix):
    table = pd.DataFrame(POINTS, columns=["x", "y"])
    content = table.to_csv(index=False).encode() if suffix == "csv" else table.to_parquet()
    s3.pipe_file(f"bucket/points.{suffix}", content)
    out, store = tmp_path / "labels.csv", f"s3://bucket/{suffix}-store"

    status = cli.main(
        ["cluster", f"s3://bucket/points.{suffix}", f"--out={out}", f"--store={store}"]
    )

    assert status == 0
    np.testing.assert_array_equal(pd.read_csv(out)["cluster"], DENCLUE().fit_predict(POINTS))
    assert chunks(s3, store)
    assert cli.main(["status", store]) == 0
