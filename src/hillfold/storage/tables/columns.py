"""Turning a column's cells into numbers, categories, labels or untouched text."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from hillfold.storage.tables import numbers
from hillfold.storage.tables.cells import Cells

_LONGEST_SHOWN = 40


def spacing_key(value: str) -> str:
    """Text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", value).replace("\0", "").split())


def spelling_key(value: str) -> str:
    """Text without the differences of a typing slip: case, spaces, width, a final . or .0."""
    folded = "".join(unicodedata.normalize("NFKC", spacing_key(value)).casefold().split())
    return re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", folded)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def shown(value: str) -> str:
    return repr(value if len(value) <= _LONGEST_SHOWN else value[:_LONGEST_SHOWN] + "...")


@dataclass(frozen=True)
class Column:
    """A column that passes through unchanged. `source` is its name in the file."""

    name: str
    source: str
    type: pa.DataType

    def convert(self, cells: Cells) -> pa.Array:
        try:
            return self._values(cells).cast(self.type)
        except pa.ArrowException as error:
            raise cells.fault(0, self.source, f"its type differs between files: {error}") from None

    def _values(self, cells: Cells) -> pa.Array:
        chunks = cells.table[self.source]
        values = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


@dataclass(frozen=True)
class NumberColumn(Column):
    style: numbers.NumberStyle
    finite: bool
    advice: str  # what to do about a cell that is not a number

    def convert(self, cells: Cells) -> pa.Array:
        values = self._numbers(cells)
        if self.finite and (first := pc.index(pc.is_inf(values), True).as_py()) >= 0:
            raise cells.fault(
                first, self.source, "the value is infinite; correct or empty the cell"
            )
        return values

    def _numbers(self, cells: Cells) -> pa.Array:
        values = self._values(cells)
        if not is_text(values.type):
            try:
                return values.cast(self.type, safe=False)
            except pa.ArrowException:
                raise cells.fault(0, self.source, f"it holds {values.type}, not numbers") from None
        parsed, bad = numbers.parse(values.cast(pa.string()), self.style)
        if bad is not None:
            cause = f"{shown(values[bad].as_py())} is not a number; {self.advice}"
            raise cells.fault(bad, self.source, cause)
        return parsed.cast(self.type)


@dataclass(frozen=True)
class CategoryColumn(Column):
    """Text in which values with the same `key` take the one spelling in `spellings`."""

    key: Callable[[str], str] = spacing_key
    spellings: dict[str, str] = field(default_factory=dict)

    def convert(self, cells: Cells) -> pa.Array:
        values = self._values(cells)
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        try:
            coded = values.cast(pa.string()).dictionary_encode()
        except pa.ArrowException:
            raise cells.fault(0, self.source, f"it holds {values.type}, not text") from None
        spelled = [self._spell(value) for value in coded.dictionary.to_pylist()]
        return pa.array(spelled, pa.string()).take(coded.indices)

    def _spell(self, value: str) -> str | None:
        plain = spacing_key(value)
        if (known := self.spellings.get(self.key(value))) is not None:
            return known
        return None if plain.lower() in numbers.MISSING_TEXT else plain


@dataclass(frozen=True)
class LabelColumn(CategoryColumn):
    """Classes or groups. Every row needs one, and among words even NA is a label."""

    missing: frozenset[str] = frozenset({""})

    def convert(self, cells: Cells) -> pa.Array:
        labels = super().convert(cells)
        if labels.null_count:
            first = pc.index(labels.is_null(), True).as_py()
            raise cells.fault(first, self.source, "the label is missing; fill in or remove the row")
        return labels

    def _spell(self, value: str) -> str | None:
        plain = spacing_key(value)
        return None if plain.lower() in self.missing else self.spellings.get(plain, plain)


def usual_spellings(values: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    """For each key, the first of these values that has it."""
    spellings: dict[str, str] = {}
    for value in values:
        spellings.setdefault(key(value), value)
    return spellings
