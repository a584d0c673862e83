"""Starting and joining clusters, and the sockets that they open."""

import asyncio
import json
import os
import socket
import stat

import dask
import distributed
import psutil
import pytest

from hillfold.cluster_configs import tls
from hillfold.cluster_configs.connect import connect
from hillfold.errors import InputError, RunError

# Stand-ins for a queue's commands, which run each job here. tests/slurm has the real ones.
SUBMIT = """#!/bin/sh
cp "$1" "$0.$$"
setsid bash "$0.$$" >>"$0.log" 2>&1 &
echo $! | tee -a "$0.jobs"
"""
CANCEL = """#!/bin/bash
kill -KILL -- "-$1"
"""


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Settings for the SLURM profile, with the stand-ins on the path."""
    for name, script in (("sbatch", SUBMIT), ("scancel", CANCEL)):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    work = tmp_path / "Jo's work $HOME"
    work.mkdir()
    monkeypatch.chdir(work)
    return {"interface": "lo", "cores": 1, "processes": 1, "jobs": 1, "nanny": False}


def cluster_pids(client):
    return {os.getpid(), *client.run(os.getpid).values()}


def test_laptop_runs_inside_an_event_loop_on_loopback_and_stops(listening):
    async def notebook_cell():
        before = listening([os.getpid()])
        with connect("laptop", n_workers=1) as client:
            assert distributed.get_client() is client
            worker = client.submit(os.getpid).result()
            opened = listening(cluster_pids(client)) - before
        assert len(opened) >= 4  # Scheduler and worker, each with its page.
        assert {host for host, _ in opened} == {"127.0.0.1"}
        assert not psutil.pid_exists(worker)
        assert not opened & listening([os.getpid()])

    asyncio.run(notebook_cell())
    assert dask.config.get("scheduler", None) is None


def test_leaving_a_running_scheduler_leaves_it_running(scheduler_file):
    address = json.loads(scheduler_file.read_text())["address"]
    for arguments in ({"profile": address}, {"profile": "scheduler", "address": address}):
        with connect(**arguments) as client:
            assert len(client.nthreads()) == 2


def test_scheduler_with_tls_admits_only_its_own_key(tmp_path, start_cluster):
    def keys(folder):
        folder.mkdir()
        tls.write_keys(folder)
        certificate = folder / tls.CERTIFICATE
        return {"tls_ca_file": certificate, "tls_cert": certificate, "tls_key": folder / tls.KEY}

    right, wrong = keys(tmp_path / "right"), keys(tmp_path / "wrong")
    options = [f"--{key.replace('_', '-')}={path}" for key, path in right.items()]
    with start_cluster(tmp_path, 0, *options) as path:
        with connect("scheduler", scheduler_file=path, **right) as client:
            assert client.scheduler.address.startswith("tls://")
        with pytest.raises(InputError, match="uses TLS"):
            connect("scheduler", scheduler_file=path)
        wrong["tls_ca_file"] = right["tls_ca_file"]
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
            pytest.raises(RunError, match="cannot connect"),
        ):
            connect("scheduler", scheduler_file=path, **wrong)


def test_absent_scheduler_times_out_with_advice(tmp_path):
    with pytest.raises(RunError, match="no scheduler wrote"):
        connect("scheduler", scheduler_file=tmp_path / "never.json", worker_timeout="0.2s")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
            pytest.raises(RunError, match="Check that it is running"),
        ):
            connect(f"tcp://127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize("content", ["a,b\n1,2\n", "[]", "{}"])
def test_other_file_given_as_scheduler_file_is_refused(tmp_path, content):
    (tmp_path / "other").write_text(content)
    with pytest.raises(InputError, match="scheduler file"):
        connect("scheduler", scheduler_file=tmp_path / "other")


def test_queue_cluster_uses_private_keys_and_replaces_a_lost_job(
    queue, tmp_path, listening, wait_until
):
    before = listening([os.getpid()])
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1s"}),
        connect("slurm", **queue) as client,
    ):
        first = client.submit(os.getpid, pure=False).result(timeout=120)
        assert all(address.startswith("tls://") for address in client.nthreads())
        assert {host for host, _ in listening(cluster_pids(client)) - before} == {"127.0.0.1"}
        (keys,) = next(tmp_path.glob("Jo*")).iterdir()
        assert stat.S_IMODE(keys.stat().st_mode) == 0o700
        assert [stat.S_IMODE(path.stat().st_mode) for path in keys.iterdir()] == [0o600] * 2

        psutil.Process(first).kill()
        second = client.submit(os.getpid, pure=False).result(timeout=120)
        assert second != first
    assert len((tmp_path / "sbatch.jobs").read_text().split()) == 2
    assert not keys.exists()
    wait_until(lambda: not psutil.pid_exists(second) or psutil.Process(second).status() == "zombie")


def test_refused_job_gives_the_queues_reason(queue, tmp_path):
    (tmp_path / "sbatch").write_text("#!/bin/sh\necho 'invalid partition' >&2; exit 1")
    with pytest.raises(RunError, match=r"could not submit.*invalid partition"):
        connect("slurm", **queue)
    assert not list(next(tmp_path.glob("Jo*")).iterdir())
