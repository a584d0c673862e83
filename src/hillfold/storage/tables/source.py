"""An opened table: its column names, a sample of its cells, and a way to the rest."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hillfold.errors import InputError
from hillfold.storage.tables.cells import (
    Cells,
    File,
    HeldPiece,
    Piece,
    ReadOptions,
    counted,
    is_unnamed,
    listed,
    name_key,
)
from hillfold.storage.tables.paths import find_files, partition_values
from hillfold.storage.tables.pieces import array_pieces, open_npy, open_parquet, open_zarr
from hillfold.storage.tables.sheets import read_arff, read_workbook
from hillfold.storage.tables.text import read_text

# A table whose cells fit in this is read whole: Dask's DataFrames take a second just to import.
IN_MEMORY_BYTES = 128 << 20

_STREAMS = {"text": read_text, "workbook": read_workbook, "arff": read_arff}
_ARRAYS = {"npy": open_npy, "zarr": open_zarr}


@dataclass
class Source:
    """A table is `head` alone, or `head` and then `rest`, or `pieces` with `head` as a sample."""

    location: str
    options: ReadOptions
    files: list[File]
    notes: list[str]
    head: list[Cells]
    rest: Iterator[Cells] | None = None
    pieces: Sequence[Piece] | None = None
    saved_index: set[str] = field(default_factory=set)
    typed: bool = False  # whether the format tells the text "1" from the number 1
    array: Any = None  # the Zarr array of numbers, if the table is just that

    @property
    def names(self) -> list[str]:
        return list(self.head[0].table.column_names)

    @property
    def is_whole(self) -> bool:
        return self.rest is None and self.pieces is None

    @property
    def has_header(self) -> bool:
        return not all(map(is_unnamed, self.names))

    def sample(self, name: str) -> pa.ChunkedArray:
        """The column's cells in `head`, from the files that give it the first one's type."""
        parts = [cells.table[name] for cells in self.head]
        parts = [part for part in parts if part.type != pa.null()] or parts
        chunks = [chunk for part in parts if part.type == parts[0].type for chunk in part.chunks]
        return pa.chunked_array(chunks, parts[0].type)

    def matches(self, wanted: str) -> list[str]:
        """The columns with this name, or failing that, with this name in other case or spacing."""
        alike = self._by_key.get(name_key(wanted), [])
        return [wanted] if wanted in alike else alike

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for name in self.names:
            by_key.setdefault(name_key(name), []).append(name)
        return by_key


def open_source(location: str, options: ReadOptions) -> Source:
    kind, files = find_files(location)
    source = Source(location, options, files, notes=[], head=[], typed=kind not in _STREAMS)
    if kind in _STREAMS:
        _open_stream(source, kind)
    else:
        _open_pieces(source, kind)
    if not source.head:
        raise InputError(f"{location} has no rows of data")
    return source


def _open_stream(source: Source, kind: str) -> None:
    batches = chain.from_iterable(
        _without_empty_rows(_STREAMS[kind](file, source.options, source.notes), source.notes)
        for file in source.files
    )
    stream = _in_first_order(batches)
    size = 0
    for cells in stream:
        source.head.append(cells)
        if (size := size + cells.table.nbytes) > IN_MEMORY_BYTES:
            source.rest = stream
            return


def _open_pieces(source: Source, kind: str) -> None:
    def open_file(file: File) -> tuple[list[str], Sequence[Piece]]:
        if kind == "parquet":
            parquet = open_parquet(file, partition_values(file, source.location))
            source.saved_index.update(parquet.saved_index)
            return parquet.names, parquet.pieces
        arrays = _ARRAYS[kind](file)
        array = arrays.get("") if kind == "zarr" else None
        if array is not None and array.ndim == 2 and array.dtype.kind in "biuf":
            source.array = array
        return array_pieces(file.name, arrays)

    # Opening thousands of files on a network is mostly waiting.
    with ThreadPoolExecutor() as pool:
        opened = list(pool.map(open_file, source.files))
    pieces: list[Piece] = []
    names: list[str] = []
    for file, (own, found) in zip(source.files, opened, strict=True):
        if found:
            names = names or own
            spelled = _own_names(names, own, file.name)
            pieces += [_RenamedPiece(piece, spelled) for piece in found] if own != names else found
    if sum(piece.n_rows for piece in pieces) * len(names) * 8 > IN_MEMORY_BYTES:
        source.pieces, pieces = pieces, pieces[:1]
    source.head = [piece.read(names) for piece in pieces]


class _RenamedPiece(NamedTuple):
    piece: Piece
    spelled: dict[str, str]

    @property
    def n_rows(self) -> int:
        return self.piece.n_rows

    def read(self, columns: Sequence[str]) -> Cells:
        cells = self.piece.read([self.spelled[name] for name in columns])
        return cells._replace(table=cells.table.rename_columns(list(columns)))


def _own_names(names: list[str], own: list[str], file: str) -> dict[str, str]:
    """How a later file spells each of the first file's columns."""
    by_key = {name_key(name): name for name in own} | {name: name for name in own}
    spelled = {name: by_key.get(name) or by_key.get(name_key(name)) for name in names}
    odd = [name for name in names if not spelled[name]] + sorted(set(own) - set(spelled.values()))
    if odd:
        raise InputError(f"{file} and the first file differ in their columns: {listed(odd)}")
    return {name: str(spelling) for name, spelling in spelled.items()}


def _in_first_order(batches: Iterable[Cells]) -> Iterator[Cells]:
    names: list[str] = []
    for cells in batches:
        own = cells.table.column_names
        names = names or own
        if own == names:
            yield cells
        else:
            yield _RenamedPiece(HeldPiece(cells), _own_names(names, own, cells.file)).read(names)


def _without_empty_rows(batches: Iterable[Cells], notes: list[str]) -> Iterator[Cells]:
    n_empty = 0
    for cells in batches:
        empty = _empty_rows(cells.table)
        if empty is not None:
            n_empty += pc.sum(empty).as_py()
            used = pc.invert(empty)
            rows = cells.rows[used.to_numpy(zero_copy_only=False)]
            cells = cells._replace(table=cells.table.filter(used), rows=rows)
        if len(cells.rows):
            yield cells
    if n_empty:
        notes.append(f"{cells.file}: skipped {counted(n_empty, 'empty row')}")


def _empty_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """Which rows have no text in any cell, or None if no row is like that."""
    empty = True
    for column in table.itercolumns():
        if column.type != pa.string():
            return None
        blank = pc.or_(pc.ascii_is_space(column), pc.equal(column, "```")).fill_null(True)
        empty = pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return None
    return empty
