"""The checks made before computing on a cluster."""

import dask
import distributed
import pytest

from hillfold.cluster_configs.connect import connect
from hillfold.errors import RunError
from hillfold.pipelines.preflight import check_cluster
from hillfold.version import __version__


@pytest.fixture
def client(scheduler_file):
    with connect("scheduler", scheduler_file=scheduler_file) as client:
        yield client


def test_sound_cluster_passes_and_leaves_no_probe(client, tmp_path):
    check_cluster(client, str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_workers_that_never_connect_give_a_timeout_with_advice():
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
        dask.config.set({"hillfold.worker-timeout": "0.2s"}),
        pytest.raises(RunError, match=r"no worker reached.*interface.*worker-timeout"),
    ):
        check_cluster(client, None)


def test_worker_with_another_version_is_named(client):
    def set_version(value):
        from hillfold import version

        version.__version__ = value

    worker = next(iter(client.nthreads()))
    client.run(set_version, "0.0.1", workers=[worker])
    try:
        with pytest.raises(RunError, match=f"{worker} has hillfold 0.0.1"):
            check_cluster(client, None)
    finally:
        client.run(set_version, __version__)


def test_store_that_workers_cannot_see_is_refused(client):
    with pytest.raises(RunError, match=r"does not see.*shared file system"):
        check_cluster(client, "memory://only-here")
