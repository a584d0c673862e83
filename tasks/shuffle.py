"""Tasks that regroup rows: sort each block by destination, then gather each destination."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.errors import DamagedStoreError
from hillfold.storage import files
from hillfold.storage.checksums import checksum


class Routed(NamedTuple):
    """`rows` is a named tuple of arrays with one entry per row, as is `destination`."""

    destination: Array
    rows: Any


class Piece(NamedTuple):
    """Where the store keeps the rows that one block has for one destination."""

    url: str
    start: int
    stop: int
    checksum: str


def split_rows(routed: Routed, n_destinations: int) -> list[Any]:
    order = np.argsort(routed.destination, kind="stable")
    ends = np.cumsum(np.bincount(routed.destination, minlength=n_destinations))
    record = type(routed.rows)
    return [record(*(field[rows] for field in routed.rows)) for rows in np.split(order, ends[:-1])]


def join_rows(parts: list[Any]) -> Any:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def spill_rows(routed: Routed, n_destinations: int, url: str) -> list[Piece]:
    from hillfold.storage.zarr_arrays import write_array  # Zarr is slow to import.

    parts = split_rows(routed, n_destinations)
    bounds = pairwise(np.cumsum([0] + [len(part[0]) for part in parts]).tolist())
    pieces = [Piece(url, *span, checksum(*part)) for span, part in zip(bounds, parts, strict=True)]
    rows = join_rows(parts)
    del parts
    whole = Piece(url, 0, len(rows[0]), checksum(*rows))
    if whole.stop and _load_piece(whole, type(rows)) is None:
        for name, values in rows._asdict().items():
            write_array(f"{url}/{name}", values, -(-whole.stop // n_destinations))
        files.write_group(url, {"offsets": [piece.start for piece in pieces] + [whole.stop]})
    return pieces


def gather_rows(pieces: list[Piece], record: Any) -> Any:
    parts = []
    for piece in [piece for piece in pieces if piece.stop > piece.start] or pieces[:1]:
        part = _load_piece(piece, record)
        if part is None:
            raise DamagedStoreError(f"{piece.url} is lost or damaged; run again to recompute it")
        parts.append(part)
    return join_rows(parts)


def _load_piece(piece: Piece, record: Any) -> Any:
    from hillfold.storage.zarr_arrays import read_rows

    fields = [read_rows(f"{piece.url}/{name}", piece.start, piece.stop) for name in record._fields]
    found = [field for field in fields if field is not None]
    is_whole = len(found) == len(fields) and checksum(*found) == piece.checksum
    return record(*found) if is_whole else None
