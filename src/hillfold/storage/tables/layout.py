"""Finding the header and the first row of data among the first rows of a text file or sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from hillfold.errors import InputError
from hillfold.storage.tables.cells import column_names
from hillfold.storage.tables.numbers import MISSING_NUMBER, is_number

# Enough rows to get past any title and export details, and to see what each column holds.
HEAD_ROWS = 200
# A run of this many evenly spaced numbers is no accident.
LONG_RUN = 5
_YEAR = re.compile(r"(19|20)[0-9]{2}")
_WHOLE = re.compile(r"[+-]?[0-9]+")

Row = Sequence[str]


class Layout(NamedTuple):
    names: list[str]
    start: int  # rows above the first row of data
    titles: int  # of those, the rows that are neither empty nor the header


def is_blank(row: Row) -> bool:
    """Whether a row is empty, or the fence of a table that was copied from Markdown."""
    text = "".join(row).strip()
    return not text or re.fullmatch(r"```\w*", text) is not None


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of fields, judged away from any titles at the top."""
    widths = Counter(len(row) for row in rows[len(rows) // 2 :])
    return max(widths, key=lambda width: (widths[width], width))


def find_layout(rows: Sequence[Row], header_row: int | None, file: str) -> Layout:
    """Name the columns and say where the data starts."""
    filled = {i: row for i, row in enumerate(rows) if not is_blank(row)}
    if not filled:
        raise InputError(f"{file} is empty")
    width = usual_width(list(filled.values()))
    body = [row for row in filled.values() if len(row) == width]
    if header_row is None:
        header, start = _find_header(filled, body, file)
    elif header_row == 0:
        header, start = None, 0
    elif header_row - 1 in filled:
        header, start = header_row - 1, header_row
    else:
        raise InputError(f"{file}: row {header_row} is empty, so it cannot be the header")
    cells = [""] * width if header is None else _fit_header(rows[header], body)
    if start in filled and all(re.fullmatch(r"\s*-+\s*", cell) for cell in filled[start]):
        raise InputError(f"{file}, row {start + 1} has only dashes; remove it if it is not data")
    titles = sum(i < start and i != header for i in filled)
    return Layout(column_names(cells, file), start, titles)


def _fit_header(header: Row, body: Sequence[Row]) -> list[str]:
    """One name for each field of the data, where the header is longer or shorter for a reason."""
    width, cells = len(body[0]), list(header)
    if cells[0] == "#" and len(cells) > width:
        del cells[0]
    cells[0] = cells[0].removeprefix("# ")  # as numpy.savetxt writes it
    if not any(cell.strip() for cell in cells[width:]):
        del cells[width:]
    if not any(cell.strip() for row in body for cell in row[len(cells) :]):
        return cells + [""] * (width - len(cells))
    if len(cells) == width - 1 and len({row[0] for row in body}) == len(body):
        return ["", *cells]  # R writes no name above its row names
    return cells


def _find_header(filled: dict[int, Row], body: Sequence[Row], file: str) -> tuple[int | None, int]:
    """The header's index, if any, and the data's. The header is the fullest row above the data."""
    columns = [
        [cell.strip() for cell in cells] for cells in zip(*body[len(body) // 2 :], strict=True)
    ]
    numeric = [j for j, cells in enumerate(columns) if _mostly_numbers(cells)]
    candidates = [i for i, row in filled.items() if _could_name(row, columns)]
    if not numeric:
        first = candidates[0] if candidates else min(filled)
        repeats = sum(
            cell.strip() in cells
            for cell, cells in zip(filled[first], columns, strict=False)
            if cell
        )
        is_data = len(body) > 1 and repeats > len(columns) / 2
        return (None, first) if is_data else (first, first + 1)

    def where_numbers_belong(row: Row) -> list[str]:
        """Those cells, with words that recur below them, such as "5 or more", emptied."""
        cells = [(row[j].strip(), columns[j]) for j in numeric]
        return ["" if _is_word(cell) and cell in below else cell for cell, below in cells]

    def holds_data(row: Row) -> bool:
        cells = where_numbers_belong(row) if len(row) == len(columns) else []
        return any(map(is_number, cells)) and not any(map(_is_word, cells))

    def merit(i: int) -> tuple[int, bool, bool, int]:
        n_names = len({cell.strip() for cell in filled[i]} - {"", "#"})
        after_gap = i > 0 and i - 1 not in filled
        return n_names, not filled[i][0].startswith("#"), after_gap, -i

    first = next((i for i, row in filled.items() if holds_data(row)), max(filled))
    header = max((i for i in candidates if i < first), key=merit, default=first)
    row = filled[header]
    verdict = len(row) != len(columns) or _is_header(
        where_numbers_belong(row), [columns[j] for j in numeric]
    )
    if verdict is None:
        raise InputError(
            f"{file}, row {header + 1} could be column names or data; "
            f"give --header-row {header + 1}, or --header-row 0 if there is no header"
        )
    return (header, header + 1) if verdict else (None, header)


def _could_name(row: Row, columns: Sequence[Row]) -> bool:
    """Whether a row has text for most of the columns, which a title has not."""
    n_names = sum(cell.strip() not in ("", "#") for cell in row)
    unnamed_index = len(row) > 1 and not row[0].strip()
    return sum(map(any, columns)) / 2 < n_names + unnamed_index and n_names <= len(columns)


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.strip().lower() not in MISSING_NUMBER


def _mostly_numbers(cells: Row) -> bool:
    return sum(map(is_number, cells)) > sum(map(_is_word, cells))


def _is_header(cells: Row, below: Sequence[Row]) -> bool | None:
    """Whether these cells name the numeric columns below them. None if that is unclear.

    Numbers can be names: pandas writes 0, 1, 2, and people head columns with years or wavelengths.
    """
    at = [j for j, cell in enumerate(cells) if is_number(cell)]
    if not at:
        return True
    numbers = [cells[j] for j in at]
    if words := sum(map(_is_word, cells)):
        mostly_words = words >= len(at) and all(map(_WHOLE.fullmatch, numbers))
        return True if mostly_words or _is_run(numbers) else None
    unlike = all(_stands_out(cells[j], below[j]) for j in at)
    if numbers == [str(i) for i in range(len(at))]:
        if len(at) == 1:
            return None if unlike else False
        return True if unlike or len(at) >= LONG_RUN else None
    if unlike and len(at) > 1 and all(map(_YEAR.fullmatch, numbers)):
        return True
    return None if unlike and len(at) >= LONG_RUN and _is_run(numbers) else False


def _is_run(numbers: Row) -> bool:
    """Whether there are several whole numbers that rise evenly."""
    if len(numbers) < 2 or not all(map(_WHOLE.fullmatch, numbers)):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(numbers)}
    return len(steps) == 1 and min(steps) > 0


def _stands_out(cell: str, below: Row) -> bool:
    """Whether a whole number is written unlike the numbers below it, or lies outside them."""
    if not _WHOLE.fullmatch(cell):
        return False
    whole = [int(other) for other in below if _WHOLE.fullmatch(other)]
    return 2 * len(whole) < len(below) or not min(whole) <= int(cell) <= max(whole)
