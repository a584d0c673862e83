"""Tasks that regroup rows: sort each block by destination, then gather each destination."""

from typing import Any, NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.storage.pieces import Piece, read_pieces, save_pieces


class Routed(NamedTuple):
    """`rows` is a named tuple of arrays with one entry per row, as is `destination`."""

    destination: Array
    rows: Any


class Spilled(NamedTuple):
    """Where a block's rows are, and a block without rows that shows their types."""

    pieces: list[Piece]
    template: Routed


def split_rows(routed: Routed, n_destinations: int) -> list[Any]:
    order = np.argsort(routed.destination, kind="stable")
    ends = np.cumsum(np.bincount(routed.destination, minlength=n_destinations))
    return [_take(routed, rows).rows for rows in np.split(order, ends[:-1])]


def join_rows(parts: list[Any]) -> Any:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def spill_rows(routed: Routed, n_ways: int, span: int, url: str) -> Spilled:
    """Save a piece for each of `n_ways` ranges of `span` destinations."""
    way, within = np.divmod(routed.destination, span)
    ordered = _take(Routed(within.astype(np.int32), routed.rows), np.argsort(way, kind="stable"))
    pieces = save_pieces(url, _columns(ordered), np.bincount(way, minlength=n_ways))
    return Spilled(pieces, _take(ordered, np.arange(0)))


def reload_rows(pieces: list[Piece], template: Routed) -> Routed:
    destination, *fields = read_pieces(pieces, _columns(template)).values()
    return Routed(destination, type(template.rows)(*fields))


def gather_rows(pieces: list[Piece], template: Routed) -> Any:
    return reload_rows(pieces, template).rows


def _columns(routed: Routed) -> dict[str, Array]:
    return {"destination": routed.destination, **routed.rows._asdict()}


def _take(routed: Routed, rows: Array) -> Routed:
    return Routed(routed.destination[rows], type(routed.rows)(*(f[rows] for f in routed.rows)))
