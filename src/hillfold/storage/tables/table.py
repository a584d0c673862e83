"""A table ready for an estimator: pandas when it is small, Dask when it is not."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hillfold.errors import InputError
from hillfold.limits import MAX_CLASSES
from hillfold.storage.tables.cells import Cells, HeldPiece, Piece
from hillfold.storage.tables.columns import (
    Column,
    LabelColumn,
    NumberColumn,
    is_text,
    shown,
    spelling_key,
)
from hillfold.storage.tables.numbers import PLAIN_INTEGER
from hillfold.storage.tables.selection import Selection
from hillfold.storage.tables.source import Source
from hillfold.storage.tables.spool import spool

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)

# Computes a list of Dask collections on the run's scheduler.
Compute = Callable[[list[Any]], Sequence[Any]]


class Part(Protocol):
    @property
    def n_rows(self) -> int: ...

    def read(self, columns: Sequence[Column]) -> pa.Table: ...


class ConvertedPiece(NamedTuple):
    """A part that converts its cells as it reads them."""

    piece: Piece

    @property
    def n_rows(self) -> int:
        return self.piece.n_rows

    def read(self, columns: Sequence[Column]) -> pa.Table:
        cells = self.piece.read(list(dict.fromkeys(column.source for column in columns)))
        return pa.table({column.name: column.convert(cells) for column in columns})


@dataclass(frozen=True)
class Table:
    source: Source
    selection: Selection
    parts: Sequence[Part]
    compute: Compute
    start: int = 0  # rows above this one, if it is a window of a longer table

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @property
    def rows(self) -> slice:
        """Where a window lies in the whole table."""
        return slice(self.start, self.start + self.n_rows)

    def features(self) -> Any:
        """A pandas or Dask DataFrame, or a large Zarr array itself if all of it is used."""
        source, columns = self.source, self.selection.features
        if source.is_whole:
            return self._read(columns).to_pandas()
        numeric = [column.source for column in columns if isinstance(column, NumberColumn)]
        if source.array is not None and numeric == source.names:
            if self.n_rows == source.array.shape[0]:
                return source.array
            import dask.array as da

            rows = max(part.n_rows for part in self.parts)
            return da.from_zarr(source.array, chunks=(rows, -1))[self.rows]
        import dask.dataframe as dd

        meta = pa.schema([(column.name, column.type) for column in columns]).empty_table()
        reader = _FrameReader({column.name: column for column in columns})
        parts = [_Opaque(part) for part in self.parts]
        return dd.from_map(
            reader, parts, meta=meta.to_pandas(), label="read", enforce_metadata=False
        )

    def labels(self, role: str, most: int | None = MAX_CLASSES) -> Any:
        """A NumPy or Dask array of labels: integers or booleans if they were, otherwise text."""
        column = self.selection.labels[role]
        if self.source.is_whole:
            values = self._read([column])[0]
            return _as_labels(values, self._label_type(column, pc.unique(values), most))
        import dask.array as da
        from dask import delayed

        found = self._on_parts(_distinct, column)
        dtype = self._label_type(column, pc.unique(pa.chunked_array(found)), most)
        blocks = [
            delayed(_read_labels)(_Opaque(part), _Opaque(column), dtype) for part in self.parts
        ]
        sizes = [part.n_rows for part in self.parts]
        return da.concatenate(
            [da.from_delayed(b, (n,), dtype) for b, n in zip(blocks, sizes, strict=True)]
        )

    def kept(self) -> dict[str, pa.ChunkedArray]:
        """The columns of --keep, in memory."""
        columns = self.selection.kept
        table = self._read(columns) if columns else {}
        return {column.name: table[column.name] for column in columns}

    def windows(self, most_rows: int) -> Iterator[Table]:
        """Consecutive tables of whole parts, with about that many rows each."""
        step = max(1, most_rows // max(part.n_rows for part in self.parts))
        start = 0
        for first in range(0, len(self.parts), step):
            window = replace(self, parts=self.parts[first : first + step], start=start)
            yield window
            start += window.n_rows

    def _read(self, columns: Sequence[Column]) -> pa.Table:
        return pa.concat_tables([part.read(columns) for part in self.parts])

    def _on_parts(self, function: Callable[[Any, Any], Any], argument: Any) -> Sequence[Any]:
        from dask import delayed

        return self.compute([delayed(function)(_Opaque(p), _Opaque(argument)) for p in self.parts])

    def _label_type(self, column: LabelColumn, distinct: pa.Array, most: int | None) -> Any:
        where = f"{self.source.location}, column {column.source!r}"
        if most is not None and len(distinct) > most:
            raise InputError(f"{where} has more than {most:,} classes; is it a measured quantity?")
        # Commonest first, so that the message points at the odd one.
        rank = {label: i for i, label in enumerate(column.spellings.values())}
        labels = sorted(distinct.to_pylist(), key=lambda label: rank.get(label, len(rank)))
        seen: dict[str, str] = {}
        for label in [] if self.source.options.case_sensitive else labels:
            if (other := seen.setdefault(spelling_key(label), label)) != label:
                raise self._fault_at(
                    column,
                    label,
                    f"{shown(label)} looks like another spelling of {shown(other)}; "
                    "make them the same, or give --case-sensitive if they do differ",
                )
        stored = self.source.sample(column.source).type
        if pa.types.is_boolean(stored):
            return np.bool_
        is_words = self.source.typed and (is_text(stored) or pa.types.is_dictionary(stored))
        is_words = is_words or not all(re.fullmatch(PLAIN_INTEGER, text) for text in labels)
        return object if is_words else np.int64

    def _fault_at(self, column: Column, value: str, cause: str) -> InputError:
        for cells in self.source.head:
            if (found := pc.index(column.convert(cells), value).as_py()) >= 0:
                return cells.fault(found, column.source, cause)
        return InputError(f"{self.source.location}, column {column.source!r}: {cause}")


def load(
    source: Source,
    selection: Selection,
    compute: Compute,
    folder: Callable[[], str],
    n_threads: int,
    progress: Callable[[int], None],
) -> Table:
    """The selected columns. Only a large text table asks for a `folder` to be streamed into."""
    parts: Sequence[Part]
    if source.rest is None:
        parts = [ConvertedPiece(piece) for piece in source.pieces or map(HeldPiece, source.head)]
    else:
        columns = [*selection.features, *selection.labels.values(), *selection.kept]
        parts = spool(chain(source.head, source.rest), columns, folder(), n_threads, progress)
    if source.is_whole:
        _refuse_totals(source)
    table = Table(source, selection, parts, compute)
    if selection.doubtful:
        counts = np.sum(table._on_parts(_count_values, selection.doubtful), axis=0)
        for column in np.array(selection.doubtful)[counts == 0]:
            selection.features.remove(column)
            selection.left_out[column.source] = "empty"
    return table


def _refuse_totals(source: Source) -> None:
    cells: Cells = source.head[-1]
    for name, value in cells.table.slice(len(cells.rows) - 1).to_pylist()[0].items():
        is_total = isinstance(value, str) and _TOTAL.fullmatch(value) and len(cells.rows) > 1
        if is_total and pc.sum(pc.equal(source.sample(name), value)).as_py() == 1:
            raise cells.fault(-1, name, f"{shown(value)} marks a row of totals; remove that row")


@dataclass(frozen=True)
class _Opaque:
    """Keeps Dask from searching a value for tasks."""

    value: Any


class _FrameReader(NamedTuple):
    by_name: dict[str, Column]

    def __call__(self, part: _Opaque, columns: Sequence[str] | None = None) -> Any:
        """Dask passes `columns` when it needs only some."""
        names = self.by_name if columns is None else columns
        return part.value.read([self.by_name[name] for name in names]).to_pandas()


def _distinct(part: _Opaque, column: _Opaque) -> pa.Array:
    return pc.unique(part.value.read([column.value])[0])


def _count_values(part: _Opaque, columns: _Opaque) -> list[int]:
    table = part.value.read(columns.value)
    return [len(values) - pc.sum(values.is_null(nan_is_null=True)).as_py() for values in table]


def _read_labels(part: _Opaque, column: _Opaque, dtype: Any) -> Any:
    return _as_labels(part.value.read([column.value])[0], dtype)


def _as_labels(values: pa.ChunkedArray, dtype: Any) -> Any:
    coded = values.combine_chunks().dictionary_encode()
    labels = coded.dictionary.cast(pa.string() if dtype is object else pa.from_numpy_dtype(dtype))
    return labels.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()]
