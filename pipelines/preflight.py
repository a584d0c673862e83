"""Checks that a cluster can do a run, made before any work is sent to it."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import dask
import fsspec
from dask.utils import format_time, parse_timedelta

from hillfold.errors import RunError
from hillfold.version import __version__

if TYPE_CHECKING:
    from distributed import Client

WORKER_TIMEOUT_KEY = "hillfold.worker-timeout"
# Long enough for workers to start on a slow file system. Queue profiles allow longer.
DEFAULT_WORKER_TIMEOUT = "2 minutes"
# A shorter wait is ordinary start-up and needs no message.
QUIET_WAIT_SECONDS = 5.0

logger = logging.getLogger(__name__)


def check_cluster(client: Client, store_url: str | None) -> None:
    """Raise RunError unless there are workers, with this version and a view of the store."""
    _wait_for_a_worker(client)
    _check_versions(client)
    if store_url is not None:
        _check_store(client, store_url)


def worker_timeout() -> float:
    """Seconds to wait for a cluster that has no workers."""
    return float(parse_timedelta(dask.config.get(WORKER_TIMEOUT_KEY, DEFAULT_WORKER_TIMEOUT)))


def _wait_for_a_worker(client: Client) -> None:
    if client.nthreads():
        return
    timeout = worker_timeout()
    quiet = min(QUIET_WAIT_SECONDS, timeout)
    # An adaptive cluster starts its first worker only when a task is waiting.
    demand = client.submit(int, pure=False)
    try:
        if _worker_arrives(client, quiet):
            return
        logger.warning("Waiting up to %s for a worker to connect", format_time(timeout))
        if timeout == quiet or not _worker_arrives(client, timeout - quiet):
            raise RunError(
                f"no worker reached the scheduler at {client.scheduler.address} within "
                f"{format_time(timeout)}. Check that the workers' jobs have started, read their "
                "logs, and check that their nodes can reach that address (the profile's "
                "`interface`). To wait longer, raise `worker-timeout` in the profile or set "
                "DASK_HILLFOLD__WORKER_TIMEOUT=1h"
            )
    finally:
        demand.release()


def _worker_arrives(client: Client, seconds: float) -> bool:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        return False
    return True


def _check_versions(client: Client) -> None:
    # Nested, so that it travels by value and runs where hillfold is missing.
    def installed_version() -> str:
        try:
            from hillfold import version
        except ImportError:
            return "no hillfold"
        return f"hillfold {version.__version__}"

    # The scheduler unpickles the graph, so it needs the package too.
    found = {"the scheduler": client.run_on_scheduler(installed_version)}
    found |= _ask_workers(client, installed_version)
    for process, version in found.items():
        if version != f"hillfold {__version__}":
            raise RunError(
                f"{process} has {version}, but this program has hillfold {__version__}. "
                "Install the same version on every node, and restart the cluster"
            )


def _check_store(client: Client, store_url: str) -> None:
    filesystem, root = fsspec.core.url_to_fs(store_url)
    name = f".probe-{uuid.uuid4().hex}"
    filesystem.makedirs(root, exist_ok=True)
    filesystem.pipe_file(f"{root}/{name}", b"")
    try:
        problems = _ask_workers(client, _store_problem, f"{store_url.rstrip('/')}/{name}")
    finally:
        filesystem.rm_file(f"{root}/{name}")
    for worker, problem in problems.items():
        if problem is not None:
            raise RunError(
                f"{worker} cannot use the store {store_url}: {problem}. Put the store on a "
                "shared file system or an object store that every worker can read and write"
            )


def _store_problem(probe_url: str) -> str | None:
    """Say what stops this worker from seeing the client's probe file and writing beside it."""
    try:
        filesystem, probe = fsspec.core.url_to_fs(probe_url)
        filesystem.cat_file(probe)
        reply = f"{probe}-{uuid.uuid4().hex}"
        filesystem.pipe_file(reply, b"")
        filesystem.rm_file(reply)
    except FileNotFoundError:
        return "it does not see the files that this program writes there"
    except Exception as error:  # Each fsspec backend has errors of its own.
        return f"{type(error).__name__}: {error}"
    return None


def _ask_workers(client: Client, question: Callable[..., Any], *args: str) -> dict[str, Any]:
    # A worker that dies meanwhile gets no tasks, so its silence is no fault.
    answers = client.run(question, *args, on_error="ignore")
    return {f"worker {address}": answer for address, answer in answers.items()}
