"""Cut any input into fixed blocks, fingerprint its content, and copy it to the store."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import numpy as np

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.pipelines.graph import Node, Ref
from hillfold.pipelines.plan import Step
from hillfold.pipelines.run import Run
from hillfold.schema import Schema
from hillfold.storage.checksums import fingerprint
from hillfold.storage.run_store import subgroup
from hillfold.tasks.blocks import (
    Block,
    copy_block,
    describe_block,
    make_block,
    read_slice,
    unchanged_block,
)
from hillfold.tasks.pack import Inline, Stage

DESCRIBE = Stage("describe", describe_block)
INGEST = Stage("ingest", copy_block)

# Blocks are small enough to share a modest table between cores, and grow to 32 MB of float64
# so that a huge one makes few tasks.
FEWEST_BLOCK_VALUES, MOST_BLOCK_VALUES = 2**18, 2**22
USUAL_BLOCK_COUNT = 64
# To read and hash a byte of a block.
READ_SECONDS = 7e-10


class Source(NamedTuple):
    """Checked input. The arrays are NumPy, Dask or Zarr arrays of known and equal length."""

    features: Any
    schema: Schema
    target: Any = None
    classes: Array | None = None
    weight: Any = None

    @property
    def n_rows(self) -> int:
        return int(self.features.shape[0])

    @property
    def block_rows(self) -> int:
        """A power of two that depends only on the shape, so results don't depend on chunking."""
        values = self.n_rows * self.schema.n_columns / USUAL_BLOCK_COUNT
        values = min(max(values, FEWEST_BLOCK_VALUES), MOST_BLOCK_VALUES)
        return 1 << int(math.log2(max(values / self.schema.n_columns, 1)))

    @property
    def n_blocks(self) -> int:
        return -(-self.n_rows // self.block_rows)

    @property
    def block_bytes(self) -> int:
        return min(self.block_rows, self.n_rows) * self.schema.n_columns * 8

    @property
    def dtype(self) -> Any:
        return np.float32 if self.features.dtype == np.float32 else np.float64

    def pass_seconds(self, reads: float = 1) -> float | None:
        """The cost of a call on one block, for packing; None where calls must not be packed.

        A pack reads Zarr blocks one at a time, but would have to hold all its Dask blocks at once.
        """
        is_packable = _is_read_in_place(self.features, self.block_rows)
        return reads * READ_SECONDS * self.block_bytes if is_packable else None


class Rows(NamedTuple):
    """An ingested table. Each of `blocks` is a task argument that arrives as a `Block`."""

    source: Source
    blocks: list[Inline]
    fingerprint: str
    surveys: list[Any]


def is_zarr(array: Any) -> bool:
    return "zarr" in sys.modules and isinstance(array, sys.modules["zarr"].Array)


def _is_read_in_place(array: Any, block_rows: int) -> bool:
    """Chunks much longer than a block are read once and split, not read again for each block."""
    return is_zarr(array) and array.chunks[0] <= 2 * block_rows


def ingest_steps(source: Source) -> list[Step]:
    features = 0 if is_zarr(source.features) else np.dtype(source.dtype).itemsize
    others = 4 * (source.target is not None) + 8 * (source.weight is not None)
    disk = source.n_rows * (features * source.schema.n_columns + others)
    # Zarr holds a block up to three times as it decodes and copies it.
    return [Step("ingest", 2 * source.n_blocks, 3 * source.block_bytes, disk)]


def ingest(
    run: Run,
    source: Source,
    number: int,
    store_url: str | None,
    survey: Callable[[Block], Any] | None,
) -> Rows:
    """Read the input once to hash it. `survey` sees each block in that same pass."""
    arrays = (source.features, source.target, source.weight)
    columns = [_block_arguments(run, array, source) for array in arrays]
    blocks = _join(columns, source)
    seconds = source.pass_seconds()
    described = run.compute(
        [run.add(DESCRIBE, (number, i), b, survey, seconds=seconds) for i, b in enumerate(blocks)]
    )
    if not any(block.has_weight for block in described):
        raise InputError("sample_weight must have at least one weight that is not zero")
    checksums = [block.checksum for block in described]
    categories = list(source.schema.categories.items())
    digest = fingerprint(checksums, categories, [array is None for array in arrays])
    if store_url is not None:
        url = subgroup(store_url, f"data-{digest}")
        columns = _copy(run, source, columns, _guard(blocks, checksums, source), number, url)
        blocks = _join(columns, source)
    if store_url is None or is_zarr(source.features):
        blocks = _guard(blocks, checksums, source)
    return Rows(source, blocks, digest, [block.survey for block in described])


def _join(columns: list[list[Any]], source: Source) -> list[Inline]:
    return [
        Inline(make_block, index * source.block_rows, *parts)
        for index, parts in enumerate(zip(*columns, strict=True))
    ]


def _guard(blocks: list[Inline], checksums: list[str], source: Source) -> list[Inline]:
    if isinstance(source.features, np.ndarray):
        return blocks
    return [Inline(unchanged_block, *pair) for pair in zip(blocks, checksums, strict=True)]


def _block_arguments(run: Run, array: Any, source: Source) -> list[Any]:
    size = source.block_rows
    starts = range(0, source.n_rows, size)
    if array is None:
        return [None] * len(starts)
    if isinstance(array, np.ndarray):
        return [run.share(array[start : start + size]) for start in starts]
    if _is_read_in_place(array, size):
        return [Inline(read_slice, array, start, start + size) for start in starts]
    import dask.array as da

    lazy = da.from_zarr(array) if is_zarr(array) else array
    (lazy,) = dask.optimize(lazy.rechunk((size, *lazy.shape[1:]), method="tasks"))
    graph = dict(lazy.__dask_graph__())
    return [Ref(Node(key, graph=graph)) for key in dask.core.flatten(lazy.__dask_keys__())]


def _copy(
    run: Run, source: Source, columns: list[list[Any]], blocks: list[Inline], number: int, url: str
) -> list[list[Any]]:
    """Save the input, and return where tasks should read each of its arrays from now on."""
    from hillfold.storage.block_array import BlockArray  # Zarr is slow to import.

    arrays = {
        "features": (None if is_zarr(source.features) else source.features, source.dtype),
        "target": (source.target, np.int32),
        "weight": (source.weight, np.float64),
    }
    rows = min(source.block_rows, source.n_rows)
    copies = [
        None if array is None else BlockArray(f"{url}/{name}", array.shape, dtype, rows)
        for name, (array, dtype) in arrays.items()
    ]
    for copy in filter(None, copies):
        copy.declare()
    if any(copies):
        run.compute([run.add(INGEST, (number, i), b, i, copies) for i, b in enumerate(blocks)])
    if isinstance(source.features, np.ndarray):
        return columns
    return [
        column if copy is None else [Inline(copy.read, index) for index in range(len(blocks))]
        for column, copy in zip(columns, copies, strict=True)
    ]
