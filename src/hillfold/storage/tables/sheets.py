"""Workbooks and ARFF files, which their libraries read whole."""

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from hillfold.errors import InputError
from hillfold.storage.tables.cells import (
    Cells,
    File,
    ReadOptions,
    column_names,
    counted,
    listed,
    reading,
    row_numbers,
)
from hillfold.storage.tables.layout import HEAD_ROWS, find_layout


def read_workbook(file: File, options: ReadOptions, notes: list[str]) -> Iterator[Cells]:
    from python_calamine import CalamineWorkbook

    with reading(file.name, "a workbook"):
        content = io.BytesIO(file.fs.cat_file(file.path))
        book = CalamineWorkbook.from_filelike(content)
        rows = _choose_sheet(book, options.sheet, file.name, notes)
    head = [[_as_text(value) for value in row] for row in rows[:HEAD_ROWS]]
    layout = find_layout(head, options.header_row, file.name)
    if layout.titles:
        notes.append(f"{file.name}: skipped {counted(layout.titles, 'row')} above the table")
    if data := rows[layout.start :]:
        columns = [
            pa.array([_as_text(value) or None for value in column], pa.string())
            for column in zip(*data, strict=True)
        ]
        table = pa.table(columns, names=layout.names)
        yield Cells(table, file.name, row_numbers(layout.start, len(data)))


def _choose_sheet(book: Any, wanted: str | None, file: str, notes: list[str]) -> list[list[Any]]:
    """The rows of the sheet that was named, or of the only one with more than a column of notes."""
    names: list[str] = book.sheet_names
    if wanted is not None and wanted not in names:
        raise InputError(f"{file} has no sheet {wanted!r}; its sheets are {listed(names)}")
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False)
        for name in (names if wanted is None else [wanted])
    }
    filled = [name for name, sheet in sheets.items() if sheet.height]
    tables = [
        name
        for name in filled
        if sheets[name].width > 1
        or any(isinstance(row[0], float) for row in sheets[name].to_python())
    ]
    chosen, *others = tables or filled or sheets
    if others:
        raise InputError(
            f"{file} has the sheets {listed([chosen, *others])}; choose one with --sheet"
        )
    if len(filled) > 1:
        notes.append(f"{file}: read the sheet {chosen!r}")
    return list(sheets[chosen].to_python(skip_empty_area=False))


def _as_text(value: object) -> str:
    """A cell as the sheet shows it. Workbooks hold every number as a float."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def read_arff(file: File, options: ReadOptions, notes: list[str]) -> Iterator[Cells]:
    from scipy.io import arff

    with reading(file.name, "ARFF"):
        with file.fs.open(file.path, "r", compression="infer", encoding=options.encoding) as text:
            records, header = arff.loadarff(text)
        columns = [_arff_column(records[name]) for name in header.names()]
    table = pa.table(columns, names=column_names(header.names(), file.name))
    yield Cells(table, file.name, row_numbers(0, len(records)))


def _arff_column(values: Any) -> pa.Array:
    if values.dtype.kind != "S":
        return pa.array(values.astype("datetime64[s]") if values.dtype.kind == "M" else values)
    nominal = pa.array(values.astype(str), mask=values == b"?")
    return nominal.dictionary_encode()
