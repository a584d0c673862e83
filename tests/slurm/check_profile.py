"""The SLURM profile on a real two-node cluster. Run by run.sh."""

import os
import socket
import subprocess
import time

import dask
import psutil
import pytest

from hillfold.cluster_configs.connect import connect
from hillfold.errors import RunError
from hillfold.pipelines.preflight import check_cluster

NODE = {"cores": 2, "memory": "2GB", "processes": 1}


def queued_jobs():
    listing = ["squeue", "--noheader", "--format=%i", "--states=pending,running"]
    return subprocess.check_output(listing, text=True).split()


def job_ids(client):
    return set(client.run(os.getenv, "SLURM_JOB_ID", on_error="ignore").values())


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not queued_jobs()


def test_workers_on_two_nodes_listen_only_where_told_and_outlive_scancel():
    def listening_hosts():
        """Where this process and its parent, a worker's nanny, listen."""
        return {
            connection.laddr.ip
            for process in (psutil.Process(), psutil.Process().parent())
            for connection in process.net_connections("inet")
            if connection.status == psutil.CONN_LISTEN
        }

    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "2s"}),
        connect("slurm", jobs=2, **NODE | {"processes": 2}) as client,
    ):
        client.wait_for_workers(4, timeout=180)
        assert set(client.run(socket.gethostname).values()) == {"node1", "node2"}
        for address, hosts in client.run(listening_hosts).items():
            assert address.startswith("tls://10.77.0.1")
            assert hosts == {"127.0.0.1", address.split("/")[-1].split(":")[0]}
        assert listening_hosts() == {"127.0.0.1", "10.77.0.1"}

        first = job_ids(client)
        subprocess.run(["scancel", max(first)], check=True)
        deadline = time.monotonic() + 180
        while not job_ids(client) - first:
            assert time.monotonic() < deadline
            time.sleep(0.5)
        assert len(queued_jobs()) == 2


def test_successor_takes_over_before_the_walltime():
    with connect("slurm", jobs=1, walltime="00:01:00", **NODE) as client:
        # The result names the job that made it, so a recomputed one would differ.
        result = client.submit(os.getenv, "SLURM_JOB_ID")
        first = result.result(timeout=180)
        deadline = time.monotonic() + 60
        while first in job_ids(client):
            assert time.monotonic() < deadline
            time.sleep(0.5)
        assert len(job_ids(client)) == 1
        assert client.submit(str, result).result(timeout=30) == first


def test_unknown_queue_is_reported():
    with pytest.raises(RunError, match="invalid partition"):
        connect("slurm", queue="absent", **NODE)


def test_jobs_that_never_start_time_out_and_are_cancelled():
    held = {"job_extra_directives": ["--hold"], "worker_timeout": "1s"}
    with (
        connect("slurm", jobs=2, **NODE, **held) as client,
        pytest.raises(RunError, match="no worker reached"),
    ):
        check_cluster(client, None)
