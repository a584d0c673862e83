"""Real Dask processes on loopback."""

import contextlib
import subprocess
import sys
import time

import psutil
import pytest

PAGE = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextlib.contextmanager
def running_cluster(folder, workers, *options):
    """Run `dask scheduler` and `dask worker` as a user would, and yield the scheduler file."""
    scheduler_file = folder / "scheduler.json"
    shared = ["--scheduler-file", scheduler_file, "--host", "127.0.0.1", *PAGE, *options]
    commands = [["scheduler", "--port", "0"]]
    commands += [["worker", "--nthreads", "1", "--no-nanny"]] * workers
    with (folder / "cluster.log").open("w") as log:
        processes = [
            subprocess.Popen([sys.executable, "-m", "dask", *command, *shared], stderr=log)
            for command in commands
        ]
    try:
        yield scheduler_file
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def start_cluster():
    return running_cluster


@pytest.fixture(scope="session")
def scheduler_file(tmp_path_factory):
    """A scheduler with two workers, shared by the tests."""
    from hillfold.cluster_configs.connect import connect

    with running_cluster(tmp_path_factory.mktemp("cluster"), 2) as path:
        with connect("scheduler", scheduler_file=path) as client:
            client.wait_for_workers(2, timeout=120)
        yield path


@pytest.fixture(scope="session")
def listening():
    """The (host, port) of every socket on which some processes listen."""

    def sockets(pids):
        return {
            tuple(connection.laddr)
            for pid in pids
            for connection in psutil.Process(pid).net_connections("inet")
            if connection.status == psutil.CONN_LISTEN
        }

    return sockets


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.1)

    return wait
