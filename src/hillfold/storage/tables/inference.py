"""Judging from a sample what a column holds."""

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hillfold.errors import InputError
from hillfold.storage.tables import numbers
from hillfold.storage.tables.columns import is_text, shown
from hillfold.storage.tables.source import Source

# Cells judged in each column, spread evenly over the sample.
JUDGED_CELLS = 2_000
# Up to this many different values could be a list of choices; more are measurements or names.
FEW_VALUES = 20
# Words are more than slips in a column of numbers if there are this many, and this share.
COMMON_COUNT, COMMON_SHARE = 5, 0.1

_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}"
    r"|[a-z]{3,9} \d\d?, \d{4})([ t]\d\d?:\d\d.*)?|\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
)
_CODE = re.compile(r"0[0-9]+")


class Kind(Enum):
    NUMBERS = auto()
    TEXT = auto()
    DATES = auto()
    EMPTY = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Content:
    """What a column holds. The other fields describe numbers that are written as text."""

    kind: Kind
    unit: str = ""
    fitting: Counter[str] = field(default_factory=Counter)  # cells that need each decimal mark
    unclear: str | None = None  # a cell such as 1,234


class Judge:
    """Judges a source's columns, each once."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._contents: dict[str, Content] = {}

    def content(self, name: str) -> Content:
        if name not in self._contents:
            self._contents[name] = _content(self.source.sample(name))
        return self._contents[name]

    def number_style(self, name: str) -> numbers.NumberStyle:
        """The column's own cells settle its decimal mark, or else the other columns do."""
        content = self.content(name)
        mark = self.source.options.decimal or _clear_winner(content.fitting)
        if mark is None and content.unclear is not None:
            mark = _clear_winner(self._fitting_in_file)
            # Points between thousands come with decimal commas, and so not with plain CSV.
            if mark is None and "." in content.unclear and not self.source.head[0].semicolons:
                mark = "."
            if mark is None:
                raise self._unclear(name, content.unclear)
        return numbers.NumberStyle(
            mark or _clear_winner(self._fitting_in_file) or ".", content.unit
        )

    @cached_property
    def _fitting_in_file(self) -> Counter[str]:
        contents = map(self.content, self.source.names)
        return sum((content.fitting for content in contents), Counter())

    def _unclear(self, name: str, cell: str) -> InputError:
        cause = (
            f"the mark in {shown(cell)} may be decimal or stand between thousands; "
            "give --decimal point or --decimal comma"
        )
        for cells in self.source.head:
            found = pc.index(pc.match_substring(cells.table[name], cell.lstrip("+-")), True).as_py()
            if found >= 0:
                break
        return cells.fault(max(found, 0), name, cause)


def spread(values: pa.ChunkedArray) -> pa.Array:
    """At most JUDGED_CELLS of the cells that are not null."""
    values = values.drop_null()
    if len(values) > JUDGED_CELLS:
        # Taking from chunks would first copy them all into one.
        step = -(-len(values) // JUDGED_CELLS)
        parts = [chunk.take(np.arange(0, len(chunk), step)) for chunk in values.chunks]
        values = pa.chunked_array(parts, values.type)
    return values.combine_chunks()


def _clear_winner(fitting: Counter[str]) -> str | None:
    return None if fitting["."] == fitting[","] else max(".,", key=fitting.__getitem__)


def _content(values: pa.ChunkedArray) -> Content:
    kind = values.type
    if values.null_count == len(values):
        return Content(Kind.EMPTY)
    if is_text(kind):
        text = values.cast(pa.string())
        content = _text_content(spread(text))
        return _text_content(pc.unique(text).drop_null()) if content.kind is Kind.EMPTY else content
    if pa.types.is_dictionary(kind):
        return Content(Kind.TEXT)
    if pa.types.is_temporal(kind):
        return Content(Kind.DATES)
    if pa.types.is_floating(kind) and pc.all(pc.is_nan(values)).as_py():
        return Content(Kind.EMPTY)
    is_number = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    return Content(Kind.NUMBERS if is_number else Kind.OTHER)


def _text_content(cells: pa.Array) -> Content:
    if (content := _plain_content(cells)) is not None:
        return content
    counts = Counter(numbers.tidy(cells).to_pylist())
    if counts.keys() <= numbers.MISSING_TEXT:
        return Content(Kind.EMPTY)
    counts = Counter({cell: n for cell, n in counts.items() if cell not in numbers.MISSING_NUMBER})
    if 2 * sum(n for cell, n in counts.items() if _DATE.fullmatch(cell)) > counts.total():
        return Content(Kind.DATES)
    unit = numbers.common_unit(counts)
    bare = numbers.bare(pa.array(list(counts), pa.string()), unit).to_pylist()
    marks = [{mark for mark in ".," if numbers.fits(cell, mark)} for cell in bare]
    words = [n for n, fit in zip(counts.values(), marks, strict=True) if not fit]
    if _are_categories(words, len(bare) - len(words), counts.total()) or _are_codes(bare):
        return Content(Kind.TEXT)
    fitting = Counter(mark for fit in marks if len(fit) == 1 for mark in fit)
    return Content(Kind.NUMBERS, unit, fitting, next(filter(numbers.reads_either_way, bare), None))


def _plain_content(cells: pa.Array) -> Content | None:
    """A shortcut for numbers as programs write them, where no mark is in doubt."""
    if numbers.parse_plain(cells) is None:
        return None
    if any(
        "." in cell and not numbers.reads_either_way(cell)
        for cell in cells[:FEW_VALUES].to_pylist()
    ):
        return Content(Kind.NUMBERS, fitting=Counter({".": len(cells)}))
    if pc.all(pc.match_substring_regex(pc.unique(cells), f"^({numbers.PLAIN_INTEGER})$")).as_py():
        return Content(Kind.NUMBERS)
    return None


def _are_categories(word_counts: list[int], n_numbers: int, n_cells: int) -> bool:
    """Whether words beside `n_numbers` different numbers are values rather than dirty cells.

    They are in a list of choices (2, 3, 4, "5 or more") and in codes (113803, "PC 17599").
    """
    if len(word_counts) > n_numbers or not n_numbers:
        return True
    common = sum(word_counts) >= max(COMMON_COUNT, COMMON_SHARE * n_cells)
    return common and (n_numbers <= FEW_VALUES or len(word_counts) > FEW_VALUES)


def _are_codes(cells: list[str]) -> bool:
    """Digits with leading zeros, such as postcodes, name things and do not measure them."""
    return all(map(str.isdigit, cells)) and any(map(_CODE.fullmatch, cells))
