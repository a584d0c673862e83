"""Keeping a fixed number of queue jobs alive, through walltimes and cancellations."""

import time
from typing import Any

from distributed import SchedulerPlugin


class JobRenewal(SchedulerPlugin):  # type: ignore[misc]
    """Submits a successor for each job that grows old or loses its workers.

    Dask's own `scale` replaces neither. A job whose workers never connected is not replaced, so
    a broken profile cannot flood the queue.
    """

    def __init__(self, cluster: Any, jobs: int, old_after: float, lost_after: float) -> None:
        self._cluster = cluster
        self._jobs = jobs
        self._old_after = old_after
        self._lost_after = lost_after
        self._first_seen: dict[str, float] = {}
        self._last_seen: dict[str, float] = {}

    def add_worker(self, scheduler: Any, worker: str) -> None:
        """Look at once, as the worker may be gone before the next regular look."""
        self.look()

    def look(self) -> None:
        """Submit what is missing. Runs on the cluster's event loop."""
        if self._cluster.status.name != "running":
            return
        now = time.monotonic()
        submitted = self._cluster.worker_spec
        for worker in self._cluster.scheduler.workers.values():
            # A job with several processes names them JOB-0, JOB-1 and so on.
            name = str(worker.name)
            job = name if name in submitted else name.rpartition("-")[0]
            if job in submitted:
                self._first_seen.setdefault(job, now)
                self._last_seen[job] = now
        for job, handle in self._cluster.workers.items():
            if handle.job_id is None and job in submitted:  # The queue refused it: try again later.
                self._first_seen.setdefault(job, now)
                self._last_seen.setdefault(job, now)

        lost = [job for job, seen in self._last_seen.items() if now - seen > self._lost_after]
        for job in lost:
            del self._first_seen[job], self._last_seen[job]
        old = sum(now - seen > self._old_after for seen in self._first_seen.values())
        # Lost jobs are dropped after scaling, or a successor could take a lost job's name and be
        # mistaken for it. Dask acts on both changes once this call returns.
        wanted = self._jobs + old + len(lost)
        if lost or len(submitted) < wanted:
            self._cluster.scale(jobs=wanted)
        for job in lost:
            submitted.pop(job, None)
