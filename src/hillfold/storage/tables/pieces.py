"""Parquet, Zarr and .npy, which workers read in place, one piece each."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hillfold.errors import InputError
from hillfold.storage.tables.cells import (
    PIECE_CELLS,
    UNNAMED,
    Cells,
    File,
    column_names,
    reading,
    row_numbers,
)


class ParquetPiece(NamedTuple):
    """Some row groups of one Parquet file."""

    file: File
    groups: Sequence[int]
    start: int
    n_rows: int
    stored: dict[str, str]  # each column's name in this file
    constants: dict[str, str]  # the name=value folders above a partitioned file

    def read(self, columns: Sequence[str]) -> Cells:
        inside = [name for name in columns if name not in self.constants]
        with reading(self.file.name, "Parquet"), self.file.fs.open(self.file.path) as stream:
            parquet = pq.ParquetFile(stream, page_checksum_verification=True)
            stored = [self.stored[name] for name in inside]
            table = parquet.read_row_groups(self.groups, stored, use_threads=False)
        arrays = [
            pa.repeat(self.constants[name], self.n_rows)
            if name in self.constants
            else table[self.stored[name]]
            for name in columns
        ]
        return Cells(
            pa.table(arrays, names=list(columns)),
            self.file.name,
            row_numbers(self.start, self.n_rows),
        )


class ParquetFile(NamedTuple):
    names: list[str]
    saved_index: list[str]  # columns in which pandas saved a row index
    pieces: list[ParquetPiece]


def open_parquet(file: File, constants: dict[str, str]) -> ParquetFile:
    """Read a file's footer and group its row groups into pieces."""
    with reading(file.name, "Parquet"), file.fs.open(file.path) as stream:
        parquet = pq.ParquetFile(stream)
    schema, metadata = parquet.schema_arrow, parquet.metadata
    stored = dict(zip(column_names(schema.names, file.name), schema.names, strict=True))
    constants = {name: value for name, value in constants.items() if name not in stored}
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    pieces, groups, start, n_rows = [], [], 0, 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        n_rows += metadata.row_group(group).num_rows
        if n_rows * len(stored) >= PIECE_CELLS or (n_rows and group == metadata.num_row_groups - 1):
            pieces.append(ParquetPiece(file, groups, start, n_rows, stored, constants))
            groups, start, n_rows = [], start + n_rows, 0
    return ParquetFile([*stored, *constants], [n for n in stored if stored[n] in index], pieces)


class NpyArray(NamedTuple):
    """A .npy file whose rows are read by byte range, on any file system."""

    file: File
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]
    offset: int

    def rows(self, start: int, stop: int) -> Any:
        def values(first: int, count: int) -> Any:
            at = self.offset + first * self.dtype.itemsize
            data = self.file.fs.cat_file(
                self.file.path, start=at, end=at + count * self.dtype.itemsize
            )
            return np.frombuffer(data, self.dtype, count)

        width = int(np.prod(self.shape[1:]))
        if self.fortran and len(self.shape) == 2:
            return np.stack(
                [values(j * self.shape[0] + start, stop - start) for j in range(width)], 1
            )
        return values(start * width, (stop - start) * width).reshape(-1, *self.shape[1:])


def open_npy(file: File) -> dict[str, Any]:
    with reading(file.name, "a NumPy array"), file.fs.open(file.path) as stream:
        first_version = np.lib.format.read_magic(stream) == (1, 0)
        npy = np.lib.format
        header = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(stream)
        array = NpyArray(file, *header, stream.tell())
    if array.dtype.hasobject:
        raise InputError(f"{file.name} holds pickled objects, which hillfold does not load")
    return {"": array}


def open_zarr(file: File) -> dict[str, Any]:
    """A Zarr array, or the arrays of a group by name."""
    import zarr

    with reading(file.name, "Zarr"):
        local = "local" in file.fs.protocol
        node = zarr.open(file.path if local else file.fs.unstrip_protocol(file.path), mode="r")
        return {"": node} if isinstance(node, zarr.Array) else dict(sorted(node.arrays()))


class ArrayPiece(NamedTuple):
    """A range of rows of arrays that have the same length."""

    file: str
    arrays: dict[str, Any]
    places: dict[str, tuple[str, int | str | None]]  # each column's array, and its place there
    start: int
    n_rows: int

    def read(self, columns: Sequence[str]) -> Cells:
        places = [self.places[name] for name in columns]
        with reading(self.file, "an array"):
            blocks = {key: self._rows(self.arrays[key]) for key in {key for key, _ in places}}
            arrays = [_arrow_column(blocks[key], place) for key, place in places]
        return Cells(
            pa.table(arrays, names=list(columns)), self.file, row_numbers(self.start, self.n_rows)
        )

    def _rows(self, array: Any) -> Any:
        stop = self.start + self.n_rows
        return (
            array.rows(self.start, stop)
            if isinstance(array, NpyArray)
            else array[self.start : stop]
        )


def _arrow_column(block: Any, place: int | str | None) -> pa.Array:
    values = block if place is None else block[place] if isinstance(place, str) else block[:, place]
    if values.dtype.kind in "TSU":
        return pa.array(values.tolist()).cast(pa.string())
    return pa.array(values.astype(values.dtype.newbyteorder("="), copy=False))


def array_pieces(file: str, arrays: dict[str, Any]) -> tuple[list[str], list[ArrayPiece]]:
    """The column names and pieces of a table that is made of these arrays."""
    shapes = {key or "the array": array.shape for key, array in arrays.items()}
    if len({shape[:1] for shape in shapes.values()}) != 1 or any(
        len(s) not in (1, 2) for s in shapes.values()
    ):
        found = ", ".join(f"{key} has shape {shape}" for key, shape in shapes.items())
        raise InputError(
            f"{file} is not a table ({found or 'it has no arrays'}); "
            "give one array of rows and columns, or a group of arrays of one length"
        )
    places = dict(place for key, array in arrays.items() for place in _places(key, array))
    names = column_names(list(places), file)
    places = dict(zip(names, places.values(), strict=True))
    n_rows = next(iter(shapes.values()))[0]
    step = max(1, PIECE_CELLS // max(1, len(names)))
    chunk = max(getattr(array, "chunks", (1,))[0] for array in arrays.values())
    step = max(chunk, step - step % chunk)  # so that no chunk is decoded twice
    starts = range(0, n_rows if names else 0, step)
    return names, [ArrayPiece(file, arrays, places, i, min(step, n_rows - i)) for i in starts]


def _places(key: str, array: Any) -> Iterator[tuple[str, tuple[str, int | str | None]]]:
    prefix = f"{key}_" if key else UNNAMED
    if array.dtype.names:
        yield from ((field, (key, field)) for field in array.dtype.names)
    elif len(array.shape) == 1:
        yield key or f"{prefix}1", (key, None)
    else:
        yield from ((f"{prefix}{j + 1}", (key, j)) for j in range(array.shape[1]))
