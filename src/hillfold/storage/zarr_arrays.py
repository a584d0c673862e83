"""How hillfold lays out a Zarr array, and reads one without trusting it."""

from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from hillfold.arrays import Array
from hillfold.storage import files

# What Zarr and its codecs raise for missing or mangled metadata and chunks.
_DAMAGE = (
    *(FileNotFoundError, RuntimeError, ArithmeticError),
    *(ValueError, LookupError, TypeError, AttributeError),
)


def write_array(url: str, values: Array, compress: bool = True) -> None:
    """Write an array as one chunk."""
    encoded: dict[str, Any] = {}
    _create(encoded, values.shape, values.dtype, len(values), compress)[...] = values
    _publish(url, encoded)


def declare_array(url: str, shape: tuple[int, ...], dtype: Any, chunk_rows: int) -> None:
    """Write an array's metadata, and keep whatever chunks are already there."""
    encoded: dict[str, Any] = {}
    _create(encoded, shape, np.dtype(dtype), chunk_rows, compress=True)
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


def _create(
    memory: dict[str, Any],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    chunk_rows: int,
    compress: bool,
) -> Any:
    # Compression saves little on floats, and makes them three times slower to read.
    compression = [ZstdCodec(level=1)] if compress and dtype.kind != "f" else []
    return zarr.create_array(
        memory,
        shape=shape,
        dtype=dtype,
        chunks=(chunk_rows, *shape[1:]),
        compressors=[*compression, Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )


def _publish(url: str, encoded: dict[str, Any]) -> None:
    """Copy files encoded in memory: creating in place would delete a second writer's chunks."""
    for name, content in encoded.items():
        files.put(f"{url}/{name}", content.to_bytes())
