"""Where a graph runs: on the active distributed client, else on local threads."""

import asyncio
import functools
import sys
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from numbers import Integral
from typing import Any, Protocol

import dask
import dask.local
import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode

from hillfold.errors import InputError, RunError
from hillfold.tasks.pack import Finished
from hillfold.tasks.process import as_local, report_to_client, single_threaded_blas

# How often a waiting run checks that it still has workers.
WATCH_SECONDS = 2.0


class Scheduler(Protocol):
    report: Callable[[Finished], None]

    def get(self, graph: Any, keys: list[Any]) -> list[Any]:
        """Compute the keys of a graph, or of a Dask expression."""

    def share(self, key: Any, value: Any) -> dict[Any, Any]:
        """A graph that provides the value, however many later graphs include it."""

    def slots(self) -> tuple[int, int]:
        """How many tasks run at once, and the bytes of memory that each can count on."""

    def close(self) -> None: ...


class Threads:
    def __init__(self, n_threads: int, listener: Callable[[Finished], None]) -> None:
        self.n_threads = n_threads
        self.report = listener

    def get(self, graph: Any, keys: list[Any]) -> list[Any]:
        with single_threaded_blas():
            if self.n_threads == 1 or (isinstance(graph, dict) and len(graph) == 1):
                return list(dask.local.get_sync(graph, keys))
            return list(dask.threaded.get(graph, keys, num_workers=self.n_threads))

    def share(self, key: Any, value: Any) -> dict[Any, Any]:
        return {key: DataNode(key, value)}

    def slots(self) -> tuple[int, int]:
        import psutil

        return self.n_threads, psutil.virtual_memory().total // self.n_threads

    def close(self) -> None:
        """The thread pool is Dask's, and outlives the run."""


class Cluster:
    def __init__(self, client: Any, listener: Callable[[Finished], None]) -> None:
        self.client = client
        self.topic = f"hillfold-{uuid.uuid4().hex}"
        self.report: Callable[[Finished], None] = functools.partial(report_to_client, self.topic)
        self.shared: list[Any] = []
        client.subscribe_topic(self.topic, lambda event: listener(Finished(*event[1])))

    def get(self, graph: Any, keys: list[Any]) -> list[Any]:
        return _gather(self.client, self.client.get(graph, keys, sync=False))

    def share(self, key: Any, value: Any) -> dict[Any, Any]:
        # Unlike scattered data, a DataNode stays on the scheduler and survives its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            (future,) = self.client.get({key: DataNode(key, value)}, [key], sync=False)
        self.shared.append(future)
        return {key: future}

    def slots(self) -> tuple[int, int]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        memory = [
            (worker["memory_limit"] or sys.maxsize) // worker["nthreads"] for worker in workers
        ]
        return sum(worker["nthreads"] for worker in workers), min(memory, default=sys.maxsize)

    def close(self) -> None:
        self.shared.clear()
        if self.client.status == "running":
            self.client.unsubscribe_topic(self.topic)


def choose_scheduler(
    n_jobs: int | None, store_url: str | None, listener: Callable[[Finished], None]
) -> Scheduler:
    n_threads = thread_count(n_jobs)
    client = _ready_client(store_url)
    return Threads(n_threads, listener) if client is None else Cluster(client, listener)


def compute_collections(collections: list[Any], n_jobs: int | None) -> list[Any]:
    """Compute the user's Dask collections where a run would, and with the same checks."""
    client = _ready_client(None)
    if client is not None:
        return _gather(client, client.compute(collections))
    return list(dask.compute(*collections, scheduler="threads", num_workers=thread_count(n_jobs)))


def thread_count(n_jobs: int | None) -> int:
    """None is every core that the process may use; negative numbers count back from that."""
    if n_jobs is None:
        return 1 if _inside_worker() else int(CPU_COUNT)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}")
    return int(n_jobs if n_jobs > 0 else max(CPU_COUNT + 1 + n_jobs, 1))


def _ready_client(store_url: str | None) -> Any:
    # A task that waited for tasks of its own could leave no thread free to run them.
    if "distributed" not in sys.modules or _inside_worker():
        return None
    from distributed import default_client

    from hillfold.pipelines.preflight import check_cluster

    try:
        client = default_client()
    except ValueError:
        return None
    check_cluster(client, store_url)
    return client


def _gather(client: Any, futures: list[Any]) -> list[Any]:
    """Wait for results, but not for ever: with no workers left, Dask would."""
    from distributed import KilledWorker

    from hillfold.pipelines.preflight import check_cluster

    async def results() -> Any:
        return await client.gather(futures, asynchronous=True)

    waiting = asyncio.run_coroutine_threadsafe(results(), client.loop.asyncio_loop)
    try:
        while not wait([waiting], WATCH_SECONDS).done:
            if client.status == "running" and not client.nthreads():
                check_cluster(client, None)
        return list(as_local(waiting.result()))
    except KilledWorker as error:
        raise RunError(
            f"workers kept dying in task {error.task}, most likely for lack of memory;"
            " give each thread more and run again"
        ) from error
    except CancelledError as error:
        raise RunError("the scheduler was lost or cancelled the run; run again") from error
    finally:
        waiting.cancel()


def _inside_worker() -> bool:
    if "distributed" not in sys.modules:
        return False
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True
