"""Tasks on one block of rows: read it, describe it, copy it to the store."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.storage.checksums import checksum
from hillfold.tasks.process import as_local, single_threaded_blas

if TYPE_CHECKING:
    from hillfold.storage.block_array import BlockArray


# C-ordered, aligned, writable and no subclass.
_PLAIN: Any = ("C", "A", "W", "E")


class Block(NamedTuple):
    """Rows from `start` on, as C-ordered arrays that tasks must not change.

    `features` is float32 if the input is, else float64. `target` holds int32 class codes, and
    `weight` is float64.
    """

    start: int
    features: Array
    target: Array | None
    weight: Array | None


class Description(NamedTuple):
    checksum: str
    has_weight: bool
    survey: Any


def plain_floats(values: Array) -> Array:
    """Kernels are compiled for one kind of array: writable, C-ordered and floating."""
    return np.require(values, np.float32 if values.dtype == np.float32 else np.float64, _PLAIN)


def make_block(start: int, features: Array, target: Array | None, weight: Array | None) -> Block:
    return Block(
        start,
        plain_floats(features),
        None if target is None else np.require(target, np.int32, _PLAIN),
        None if weight is None else np.require(weight, np.float64, _PLAIN),
    )


def read_slice(array: Any, start: int, stop: int) -> Array:
    return np.asarray(array[start:stop])


def describe_block(block: Block, survey: Callable[[Block], Any] | None) -> Description:
    weight = block.weight
    if weight is not None and (bad := np.flatnonzero(~(np.isfinite(weight) & (weight >= 0)))).size:
        raise InputError(
            f"sample_weight must be finite and not negative; row {block.start + bad[0]}"
            f" has {weight[bad[0]]}"
        )
    return Description(
        checksum(*(array for array in block[1:] if array is not None)),
        weight is None or bool(weight.any()),
        survey(block) if survey else None,
    )


def unchanged_block(block: Block, expected: str) -> Block:
    """Guard against an input that is rewritten, or drawn anew, while a run reads it."""
    if describe_block(block, None).checksum != expected:
        raise InputError(
            f"the input changed during the run, near row {block.start:,}; keep it as it is, and"
            " persist a Dask collection that gives other rows each time"
        )
    return block


def copy_block(block: Block, index: int, copies: list[BlockArray | None]) -> None:
    for values, copy in zip(block[1:], copies, strict=True):
        if values is not None and copy is not None and copy.load(index) is None:
            copy.write(index, values)


def apply_to_rows(features: Array, function: Callable[[Array, Any], Array], model: Any) -> Array:
    with single_threaded_blas():
        return function(plain_floats(features), as_local(model))


def apply_to_block(block: Block, function: Callable[[Array, Any], Array], model: Any) -> Array:
    return function(block.features, model)


def fill_block(
    block: Block,
    function: Callable[[Array, Any], Array],
    model: Any,
    output: BlockArray,
    index: int,
    give_back: bool,
) -> Array | None:
    """Save one block of a result with a value per row, unless the store has it."""
    values = output.load(index)
    if values is None:
        values = function(block.features, model).astype(output.dtype, copy=False)
        output.write(index, values)
    return values if give_back else None
