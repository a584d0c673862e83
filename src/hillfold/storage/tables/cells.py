"""What every format is read into: cells that know which file and row they came from."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from hillfold.arrays import Array
from hillfold.errors import InputError

# Gene expression tables, the widest in common use, have about 60,000 columns.
MAX_FILE_COLUMNS = 100_000
# Cells in one task's share of a table: 32 MB as float64.
PIECE_CELLS = 4_000_000
# The name of a column whose header is empty or absent, before its position.
UNNAMED = "column_"


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. None means that it is read off the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None  # counted from 1; 0 says that there is no header
    sheet: str | None = None
    case_sensitive: bool = False


class File(NamedTuple):
    """A file or folder on an fsspec file system, and its name in messages."""

    fs: Any
    path: str
    name: str


class Cells(NamedTuple):
    """Consecutive rows of one file, with each row's number as a spreadsheet would show it."""

    table: pa.Table
    file: str
    rows: Array
    semicolons: bool = False  # the separator of countries that write a decimal comma

    def fault(self, index: int, column: str, cause: str) -> InputError:
        return InputError(f"{self.file}, row {self.rows[index]}, column {column!r}: {cause}")


class Piece(Protocol):
    """Rows that any worker can read without reading the rows before them."""

    @property
    def n_rows(self) -> int: ...

    def read(self, columns: Sequence[str]) -> Cells: ...


class HeldPiece(NamedTuple):
    """A piece that is already in memory."""

    cells: Cells

    @property
    def n_rows(self) -> int:
        return len(self.cells.rows)

    def read(self, columns: Sequence[str]) -> Cells:
        return self.cells._replace(table=self.cells.table.select(columns))


def row_numbers(before: int, count: int) -> Array:
    return np.arange(before + 1, before + count + 1)


def name_key(name: str) -> str:
    """A column name without the case and spacing that differ between exports."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def column_names(header: Sequence[str], file: str) -> list[str]:
    """The header's names, with a name for each column that has none."""
    if len(header) > MAX_FILE_COLUMNS:
        raise InputError(f"{file} has {len(header):,} columns; the limit is {MAX_FILE_COLUMNS:,}")
    names = [" ".join(cell.split()) or f"{UNNAMED}{i}" for i, cell in enumerate(header, 1)]
    first: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if first.setdefault(name, position) != position:
            raise InputError(
                f"{file}: columns {first[name]} and {position} are both named {name!r}; "
                "rename one, or give --header-row if that row is not the header"
            )
    return names


def is_unnamed(name: str) -> bool:
    return name.startswith(UNNAMED) and name.removeprefix(UNNAMED).isdigit()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names for a one-line message, with control characters made visible."""
    shown = ", ".join(name if name.isprintable() else repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


@contextmanager
def reading(file: str, kind: str) -> Iterator[None]:
    """Blame the file for a parser's failure. Each library has exceptions of its own."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise wrong_encoding(file) from error
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{file} cannot be read as {kind}: {cause}") from error


def wrong_encoding(file: str) -> InputError:
    return InputError(
        f"{file} is not text in the expected encoding; name it with --encoding "
        "(Windows programs often write cp1252 or utf-16)"
    )
