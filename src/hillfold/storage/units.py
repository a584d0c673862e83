"""Units: the results of one task as a Zarr group, marked finished by writing its metadata last."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hillfold.arrays import Array
from hillfold.storage import files
from hillfold.storage.checksums import checksum, fingerprint
from hillfold.storage.zarr_arrays import read_rows, write_array


def save_unit(url: str, records: Sequence[Any]) -> None:
    """Save named tuples of arrays and numbers, with one Zarr array for each field."""
    fields = {}
    for name, values in zip(records[0]._fields, zip(*records, strict=True), strict=True):
        parts = [np.asarray(value) for value in values]
        shapes = [list(part.shape) for part in parts]
        dtypes = [part.dtype.str for part in parts]
        joined = _join(parts)
        if joined.size:
            write_array(f"{url}/{name}", joined)
        fields[name] = {"shapes": shapes, "dtypes": dtypes, "rows": len(joined)}
        fields[name]["checksum"] = fingerprint(shapes, dtypes, checksum(joined.ravel()))
    files.write_group(url, {"fields": fields})


def load_unit(url: str, record: Any) -> list[Any] | None:
    """The saved records, or None unless the unit is finished and whole."""
    try:
        fields = (files.read_group(url) or {})["fields"]
        columns = [_load_field(f"{url}/{name}", fields[name]) for name in record._fields]
    except KeyError, TypeError, ValueError, OverflowError:
        return None
    return [record(*values) for values in zip(*columns, strict=True)]


def _join(parts: list[Array]) -> Array:
    """Stack the parts' rows where they have one width, else their flat values."""
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate([np.atleast_1d(part) for part in parts])
    return np.concatenate([part.ravel() for part in parts])


def _load_field(url: str, field: dict[str, Any]) -> list[Any]:
    shapes, dtypes = field["shapes"], field["dtypes"]
    sizes = [math.prod(shape) for shape in shapes]
    joined = (
        read_rows(url, 0, field["rows"]) if any(sizes) else np.empty(0, np.result_type(*dtypes))
    )
    if joined is None or fingerprint(shapes, dtypes, checksum(joined.ravel())) != field["checksum"]:
        raise ValueError(f"{url} does not match its checksum")
    pieces = np.split(joined.ravel(), np.cumsum(sizes)[:-1])
    return [
        piece.astype(dtype, copy=False).reshape(shape) if shape else piece.astype(dtype).item()
        for piece, shape, dtype in zip(pieces, shapes, dtypes, strict=True)
    ]
