"""Rows saved in consecutive pieces, each of which can be read and checked alone."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.errors import DamagedStoreError
from hillfold.storage import files
from hillfold.storage.checksums import checksum


class Piece(NamedTuple):
    url: str
    start: int
    stop: int
    checksum: str


def save_pieces(url: str, columns: dict[str, Array], sizes: Array) -> list[Piece]:
    """Save arrays of one length as a Zarr group, unless it already holds them."""
    from hillfold.storage.zarr_arrays import write_array  # Zarr is slow to import.

    offsets = [0, *np.cumsum(sizes).tolist()]
    whole = Piece(url, 0, offsets[-1], checksum(*columns.values()))
    if whole.stop and (files.read_group(url) is None or _load(whole, columns) is None):
        for name, values in columns.items():
            write_array(f"{url}/{name}", values, compress=False)
        files.write_group(url, {"offsets": offsets})
    return [
        Piece(url, start, stop, checksum(*(values[start:stop] for values in columns.values())))
        for start, stop in pairwise(offsets)
    ]


def read_pieces(pieces: list[Piece], template: dict[str, Array]) -> dict[str, Array]:
    """The pieces' rows, joined. `template` gives each column's type and width."""
    parts = [[like[:0] for like in template.values()]]
    for piece in pieces:
        part = _load(piece, template)
        if part is None:
            raise DamagedStoreError(f"{piece.url} is lost or damaged; run again to recompute it")
        parts.append(part)
    return dict(zip(template, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def _load(piece: Piece, template: dict[str, Any]) -> list[Array] | None:
    """Read byte ranges of the uncompressed chunks. Zarr would read each chunk whole."""
    columns = []
    for name, like in template.items():
        row_bytes = like.itemsize * math.prod(like.shape[1:])
        chunk = f"{piece.url}/{name}/c" + ".0" * like.ndim
        content = files.get(chunk, piece.start * row_bytes, piece.stop * row_bytes)
        if content is None or len(content) != (piece.stop - piece.start) * row_bytes:
            return None
        columns.append(np.frombuffer(content, like.dtype).reshape(-1, *like.shape[1:]))
    return columns if checksum(*columns) == piece.checksum else None
