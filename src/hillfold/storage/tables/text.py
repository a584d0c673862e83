"""Delimited text, streamed as cells of text. No row is lost: an irregular one is an error."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from fsspec.utils import infer_compression

from hillfold.errors import InputError
from hillfold.storage.tables.cells import (
    PIECE_CELLS,
    Cells,
    File,
    ReadOptions,
    counted,
    reading,
    row_numbers,
    wrong_encoding,
)
from hillfold.storage.tables.layout import HEAD_ROWS, Layout, find_layout, is_blank, usual_width

# On a tie the first wins: commas also occur inside the numbers of the other three.
SEPARATORS = "\t;|,"
WHITESPACE = " "
# Arrow reads up to 32 blocks ahead, and a row must fit in one block.
BLOCK_BYTES = 4 << 20
# The head of a wide table ends sooner: after this many characters, and this many full lines more.
HEAD_CHARACTERS, HEAD_FULL_LINES = 100_000, 8


def read_text(file: File, options: ReadOptions, notes: list[str]) -> Iterator[Cells]:
    with reading(file.name, "a text table"):
        lines = _head(file, options.encoding)
        separator = options.separator or _find_separator(lines)
        rows, line_ends = _split(lines, separator)
        layout = find_layout(rows, options.header_row, file.name)
        if layout.titles:
            notes.append(f"{file.name}: skipped {counted(layout.titles, 'row')} above the table")
        skip = line_ends[layout.start]
        if not "".join(lines[skip:]).strip() and len(lines) < HEAD_ROWS:
            return
        if separator == WHITESPACE:
            yield from _read_spaced(file, options.encoding, layout, skip)
            return
        batches = _read_delimited(file, options.encoding, layout, skip, separator)
        spaced_quotes = any(f'{separator} "' in line for line in lines)
        yield from map(_unquote, batches) if spaced_quotes else batches


@contextmanager
def _open(file: File, mode: str, **text: str) -> Iterator[IO[Any]]:
    compression = infer_compression(file.path.lower())
    with file.fs.open(file.path, mode, compression=compression, **text) as stream:
        yield stream


def _head(file: File, encoding: str) -> list[str]:
    with _open(file, "r", encoding=encoding, newline="") as stream:
        lines: list[str] = []
        size = longest = 0
        for line in islice(iter(lambda: stream.readline(BLOCK_BYTES), ""), HEAD_ROWS):
            if len(line) == BLOCK_BYTES:
                raise InputError(f"{file.name} has a line of over {BLOCK_BYTES >> 20} MB")
            lines.append(line if lines else line.removeprefix("\ufeff"))
            size, longest = size + len(line), max(longest, len(line))
            if size > HEAD_CHARACTERS + HEAD_FULL_LINES * longest:
                break
    if lines and "\0" in lines[0]:
        raise wrong_encoding(file.name)
    return lines


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows in these lines, and how many lines stand above each row."""
    if separator == WHITESPACE:
        lines = [line.replace("\t", " ").strip() for line in lines]
    csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line_ends = [], [0]
    for row in reader:
        rows.append(row)
        line_ends.append(reader.line_num)
    return rows, line_ends


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most rows into the same number of fields."""

    def agreement(separator: str) -> float:
        rows = [row for row in _split(lines, separator)[0] if not is_blank(row)]
        width = usual_width(rows) if rows else 0
        return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0

    first, *rest = [line.strip() for line in lines if line.strip()] or [""]
    if rest and "," not in first and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in rest):
        return ";"  # a single column, whose commas are decimal
    agreements = {separator: agreement(separator) for separator in SEPARATORS}
    best = max(agreements, key=agreements.__getitem__)
    if agreements[best] <= 0.5 < agreement(WHITESPACE):
        return WHITESPACE
    return best if agreements[best] else ","


def _read_delimited(
    file: File, encoding: str, layout: Layout, skip: int, separator: str
) -> Iterator[Cells]:
    blank: list[int] = []
    ragged: list[InputError] = []

    def irregular(row: Any) -> str:
        number = row.number - skip + layout.start
        if is_blank(row.text.split(separator)):
            blank.append(number)
            return "skip"
        ragged.append(_ragged(file, number, row.actual_columns, row.expected_columns))
        return "error"

    read = pyarrow.csv.ReadOptions(
        use_threads=False,  # or Arrow does not number the rows
        block_size=BLOCK_BYTES,
        skip_rows=skip,
        column_names=layout.names,
        encoding=encoding,
    )
    parse = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=irregular,
    )
    convert = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(layout.names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    last, quotes_checked = layout.start, False
    try:
        with (
            _open(file, "rb") as stream,
            pyarrow.csv.open_csv(stream, read, parse, convert) as batches,
        ):
            for batch in batches:
                if not batch.num_rows:
                    continue
                if not quotes_checked and any(map(_has_line_break, batch.columns)):
                    _check_quotes(file, encoding, separator)
                    quotes_checked = True
                skipped = [number for number in blank if number > last]
                rows = row_numbers(last, batch.num_rows + len(skipped))
                rows = rows[~np.isin(rows, skipped)][: batch.num_rows]
                last = int(rows[-1])
                yield Cells(pa.table(batch), file.name, rows, separator == ";")
    except pa.ArrowInvalid:
        if ragged:
            raise ragged[0] from None
        raise


def _unquote(cells: Cells) -> Cells:
    """Arrow sees quotes only right after a separator, and people type a space between."""
    columns = [pc.replace_substring_regex(c, '^ +"([^"]*)" *$', r"\1") for c in cells.table.columns]
    return cells._replace(table=pa.table(columns, names=cells.table.column_names))


def _ragged(file: File, row: int, found: int, expected: int) -> InputError:
    return InputError(
        f"{file.name}, row {row} has {counted(found, 'field')} where the table has {expected}; "
        "look for a stray separator or quote, or a line that is not data"
    )


def _open_quote(file: File, line: int) -> InputError:
    return InputError(f"{file.name}, line {line}: a quote is not closed")


def _has_line_break(column: pa.Array) -> bool:
    text = np.frombuffer(column.buffers()[2] or b"", np.uint8)
    return bool(len(text) and text.min() <= ord("\r") and np.isin(text, (10, 13)).any())


def _check_quotes(file: File, encoding: str, separator: str) -> None:
    """Tell a line break inside quotes from a stray quote, with which Arrow swallows rows."""
    with _open(file, "r", encoding=encoding, newline="") as stream:
        reader = csv.reader(stream, delimiter=separator, strict=True)
        while True:
            line = reader.line_num + 1
            try:
                if next(reader, None) is None:
                    return
            except csv.Error:
                if reader.line_num > line:
                    raise _open_quote(file, line) from None


def _read_spaced(file: File, encoding: str, layout: Layout, skip: int) -> Iterator[Cells]:
    """Fields between runs of spaces, which Arrow's reader cannot split."""
    width, before = len(layout.names), layout.start
    with _open(file, "r", encoding=encoding) as stream:
        for _ in range(skip):
            stream.readline()
        while lines := list(islice(stream, max(1, PIECE_CELLS // 8 // width))):
            text = pc.utf8_trim(pa.array(lines), " \t\n\ufeff")
            if pc.any(pc.match_substring(text, '"')).as_py():
                quoted, line_ends = _split(text.to_pylist(), WHITESPACE)
                for i in np.flatnonzero(np.diff(line_ends) > 1)[:1]:
                    raise _open_quote(file, before + i + 1)
                fields = pa.array(quoted)
            else:
                fields = pc.ascii_split_whitespace(text)
            used = pc.not_equal(text, "")
            rows = row_numbers(before, len(lines))[used.to_numpy(zero_copy_only=False)]
            before += len(lines)
            fields = fields.filter(used)
            counts = pc.list_value_length(fields).to_numpy()
            for i in np.flatnonzero(counts != width)[:1]:
                raise _ragged(file, rows[i], counts[i], width)
            columns = [pc.list_element(fields, j) for j in range(width)]
            yield Cells(pa.table(columns, names=layout.names), file.name, rows)
