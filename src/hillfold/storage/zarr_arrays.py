"""How hillfold lays out a Zarr array, and reads one without trusting it."""

from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from hillfold.arrays import Array
from hillfold.storage import files

# What Zarr and its codecs raise for missing or mangled metadata and chunks.
_DAMAGE = (FileNotFoundError, ValueError, KeyError, TypeError, RuntimeError, ArithmeticError)


def write_array(url: str, values: Array, chunk_rows: int | None = None) -> None:
    """Write an array as one file. With `chunk_rows`, slices of that file can be read alone."""
    n_rows = max(len(values), 1)
    chunk_rows = chunk_rows or n_rows
    n_chunks = -(-n_rows // chunk_rows)
    shard = (n_chunks * chunk_rows, *_row_shape(values.shape)) if n_chunks > 1 else None
    encoded: dict[str, Any] = {}
    _create(encoded, values.shape, values.dtype, chunk_rows, shard)[...] = values
    _publish(url, encoded)


def declare_array(url: str, shape: tuple[int, ...], dtype: Any, chunk_rows: int) -> None:
    """Write an array's metadata, and keep whatever chunks are already there."""
    encoded: dict[str, Any] = {}
    _create(encoded, shape, np.dtype(dtype), chunk_rows, None)
    _publish(url, encoded)


def write_chunk(url: str, start: int, values: Array) -> None:
    array = zarr.open_array(url, mode="r+", zarr_format=3)
    array[start : start + len(values)] = values


def read_rows(url: str, start: int, stop: int) -> Array | None:
    """Rows of an array, or None if unreadable. A lost chunk reads as zeros: check the content."""
    try:
        return np.asarray(zarr.open_array(url, mode="r", zarr_format=3)[start:stop])
    except _DAMAGE:
        return None


def _row_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(max(length, 1) for length in shape[1:])


def _create(
    memory: dict[str, Any],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    chunk_rows: int,
    shard: tuple[int, ...] | None,
) -> Any:
    # Compression saves little on floats, and makes them three times slower to read.
    compression = [] if dtype.kind == "f" else [ZstdCodec(level=1)]
    return zarr.create_array(
        memory,
        shape=shape,
        dtype=dtype,
        chunks=(chunk_rows, *_row_shape(shape)),
        shards=shard,
        compressors=[*compression, Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
    )


def _publish(url: str, encoded: dict[str, Any]) -> None:
    """Copy files encoded in memory: creating in place would delete a second writer's chunks."""
    for name, content in encoded.items():
        files.put(f"{url}/{name}", content.to_bytes())
