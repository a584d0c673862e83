"""The frame around every pipeline: check the plan, ingest, run, recover from a damaged store."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hillfold.errors import DamagedStoreError, InputError
from hillfold.pipelines.ingest import Source, ingest, ingest_steps
from hillfold.pipelines.plan import Plan, Step
from hillfold.pipelines.progress import Monitor, Tally
from hillfold.pipelines.run import Run
from hillfold.pipelines.schedulers import choose_scheduler
from hillfold.storage.checksums import fingerprint
from hillfold.storage.files import absolute_url
from hillfold.storage.run_store import FORMAT_VERSION, READING_PREFIX, claim_store
from hillfold.tasks.blocks import Block
from hillfold.version import __version__

# Each attempt recomputes what was found damaged; a store that keeps failing has a bad disk.
ATTEMPTS = 3


class Options(NamedTuple):
    """How to run. None of these changes a result."""

    store: str | os.PathLike[str] | None = None
    n_jobs: int | None = None
    verbose: bool = False


class Job(NamedTuple):
    """What to run.

    `settings` holds, as plain values and arrays, everything but the data that changes the result.
    `survey` is called on each block as it is first read; its small results go in `Rows.surveys`.
    """

    kind: str
    sources: Sequence[Source]
    settings: Any
    steps: Sequence[Step] = ()
    survey: Callable[[Block], Any] | None = None


def make_plan(job: Job, options: Options) -> Plan:
    """The job's plan, or an error if it cannot fit. Writes nothing."""
    scheduler = choose_scheduler(options.n_jobs, None, lambda _: None)
    try:
        return _checked_plan(job, _store_url(options), scheduler.slots()[1])
    finally:
        scheduler.close()


def execute[Result](job: Job, options: Options, pipeline: Callable[..., Result]) -> Result:
    """Call `pipeline(run, *rows)`, with one `Rows` for each of the job's sources."""
    store_url = _store_url(options)
    for _ in range(ATTEMPTS - 1):
        try:
            return _attempt(job, options, store_url, pipeline)
        except DamagedStoreError:
            continue
    return _attempt(job, options, store_url, pipeline)


def _store_url(options: Options) -> str | None:
    if options.store is None:
        return None
    if not isinstance(options.store, str | os.PathLike):
        raise InputError(f"store must be a path or a URL; got {options.store!r}")
    return absolute_url(options.store)


def _checked_plan(job: Job, store_url: str | None, memory_per_thread: int) -> Plan:
    steps = [*(step for source in job.sources for step in ingest_steps(source)), *job.steps]
    if store_url is None:
        steps = [step._replace(disk=0) for step in steps]
    n_rows = sum(source.n_rows for source in job.sources)
    plan = Plan(n_rows, max(source.schema.n_columns for source in job.sources), steps)
    plan.check_memory(memory_per_thread)
    if store_url is not None:
        plan.check_disk(store_url)
    return plan


def _attempt[Result](
    job: Job, options: Options, store_url: str | None, pipeline: Callable[..., Result]
) -> Result:
    if store_url is not None:
        claim_store(store_url)
    tally = Tally()
    run = Run(choose_scheduler(options.n_jobs, store_url, tally.add), tally)
    monitor = Monitor(tally, options.verbose)
    try:
        _checked_plan(job, store_url, run.scheduler.slots()[1])
        if options.verbose or store_url is not None:
            monitor.start()
        about = {"kind": job.kind, "data": [], "version": __version__}
        if store_url is not None:
            # A run is named after its data, so its status needs another place until that is read.
            name = fingerprint(job.kind, job.settings, [s.features.shape for s in job.sources])
            monitor.keep_status(f"{store_url}/{READING_PREFIX}{name}", about)
        tables = [ingest(run, s, i, store_url, job.survey) for i, s in enumerate(job.sources)]
        if store_url is not None:
            data = [f"data-{rows.fingerprint}" for rows in tables]
            name = fingerprint(data, job.settings, FORMAT_VERSION, __version__)
            run.url = f"{store_url}/{job.kind}-{name}"
            monitor.keep_status(run.url, {**about, "data": data})
        result = pipeline(run, *tables)
    except BaseException as error:
        monitor.finish(error)
        raise
    finally:
        run.scheduler.close()
    monitor.finish(None)
    return result
