"""Apply a function to each block of rows. Lazy input gives lazy output."""

import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from hillfold.arrays import Array
from hillfold.pipelines.ingest import Rows, Source, is_zarr
from hillfold.pipelines.progress import Tally
from hillfold.pipelines.run import Run
from hillfold.pipelines.schedulers import Threads, thread_count
from hillfold.tasks.blocks import apply_to_block, apply_to_rows, fill_block
from hillfold.tasks.pack import Stage

PREDICT = Stage("predict", apply_to_rows)
LABEL = Stage("label", apply_to_block)
SAVE_LABELS = Stage("label", fill_block)
# Fewer rows than this are done sooner than a thread pool hands them out.
FEWEST_THREADED_ROWS = 512
# Labelling a block takes at least as long as reading it this many times.
LABEL_READS = 2

RowFunction = Callable[[Array, Any], Array]


def map_rows(
    function: RowFunction,
    source: Source,
    model: Any,
    n_jobs: int | None,
    dtype: Any,
    width: int | None = None,
) -> Any:
    """`function(features, model)` for new rows. It gives one value, or `width` values, per row."""
    features = source.features
    if not isinstance(features, np.ndarray):
        return _map_lazily(function, source, model, dtype, width)
    if len(features) < FEWEST_THREADED_ROWS:
        return apply_to_rows(features, function, model)
    # Rows in memory stay in this process: sending them and the model would cost more than it saves.
    n_threads = thread_count(n_jobs)
    tally = Tally()
    run = Run(Threads(n_threads, tally.add), tally)
    size = min(source.block_rows, -(-len(features) // n_threads))
    parts = [
        run.add(PREDICT, (start,), features[start : start + size], function, model)
        for start in range(0, len(features), size)
    ]
    return np.concatenate(run.compute(parts))


def label_rows(run: Run, rows: Rows, function: RowFunction, model: Any, dtype: Any) -> Any:
    """`function(features, model)` for a run's own rows, kept in its store as `labels`."""
    source = rows.source
    in_memory = isinstance(source.features, np.ndarray)
    if run.url is None and not in_memory:
        return _map_lazily(function, source, model, dtype, None)
    shared = run.share(model)
    if run.url is None:
        parts = [run.add(LABEL, (i,), b, function, shared) for i, b in enumerate(rows.blocks)]
        return np.concatenate(run.compute(parts)).astype(dtype, copy=False)
    from hillfold.storage.block_array import BlockArray  # Zarr is slow to import.

    size = min(source.block_rows, source.n_rows)
    labels = BlockArray(f"{run.url}/labels", (source.n_rows,), dtype, size)
    labels.declare()
    seconds = source.pass_seconds(LABEL_READS)
    parts = [
        run.add(SAVE_LABELS, (i,), block, function, shared, labels, i, in_memory, seconds=seconds)
        for i, block in enumerate(rows.blocks)
    ]
    values = run.compute(parts)
    if in_memory:
        return np.concatenate(values)
    lazy = _read_lazily(labels)
    # With the input's chunks, the labels can be assigned to the frame that they came from.
    return (
        lazy
        if is_zarr(source.features)
        else lazy.rechunk(source.features.chunks[:1], method="tasks")
    )


def _map_lazily(
    function: RowFunction, source: Source, model: Any, dtype: Any, width: int | None
) -> Any:
    import dask.array as da
    from dask import delayed

    features = source.features
    features = (da.from_zarr(features) if is_zarr(features) else features).rechunk({1: -1})
    # A key of its own makes the model travel once; a random name spares hashing it.
    shared = delayed(model, name=f"model-{uuid.uuid4().hex}", traverse=False)
    if width is None:
        shape = {"drop_axis": 1, "meta": np.empty(0, dtype)}
    else:
        shape = {"chunks": (features.chunks[0], (width,)), "meta": np.empty((0, 0), dtype)}
    name = f"predict-{uuid.uuid4().hex}"
    return da.map_blocks(apply_to_rows, features, function, shared, name=name, **shape)


def _read_lazily(labels: Any) -> Any:
    """Unlike `from_zarr`, this fails on a lost chunk instead of reading it as label 0."""
    import dask.array as da
    from dask.task_spec import Task

    chunks = da.core.normalize_chunks(labels.block_rows, labels.shape)
    name = f"labels-{uuid.uuid4().hex}"
    graph = {(name, i): Task((name, i), labels.read, i) for i in range(len(chunks[0]))}
    return da.Array(graph, name, chunks, labels.dtype)
