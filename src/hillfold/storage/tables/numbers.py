"""Numbers and missing values as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

MISSING_TEXT = frozenset({"", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", "\\n"})
# Among categories these may be real values, such as "None" for no insurance.
MISSING_NUMBER = MISSING_TEXT | {
    *("none", "nil", "missing", "n.a.", "-nan", "-", "--", "–", "—", ".", "..", "#nv"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
# Whole numbers that come back from int64 exactly as they were typed.
PLAIN_INTEGER = "0|-?[1-9][0-9]{0,17}"
_WORDS = {"true": "1", "false": "0"}
_MINUS = "−–"
_CURRENCY = "$€£¥₹"


def _grammar(decimal: str) -> str:
    """Unsigned numbers with this decimal mark, in syntax that both `re` and Arrow accept."""
    group = "[ '’" + ("," if decimal == "." else ".") + "]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return rf"(?:(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)"


_NUMBER = {mark: rf"^[+-]?{_grammar(mark)}$" for mark in ".,"}
_MATCHES = {mark: re.compile(pattern).match for mark, pattern in _NUMBER.items()}
_EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_UNIT = re.compile(rf"^[-+(]?([{_CURRENCY}])|(?<=[0-9]) ?([^0-9\s.,()+-][^0-9\s()]{{0,5}})$")


class NumberStyle(NamedTuple):
    """How a column writes numbers: its decimal mark, and a unit or currency beside them."""

    decimal: str = "."
    unit: str = ""


def tidy(cells: pa.Array) -> pa.Array:
    """Lower case, with full-width digits and no-break spaces made plain."""
    return pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC")))


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark, however its sign is written."""
    cell = unicodedata.normalize("NFKC", cell).lower().strip().strip(f"()-{_MINUS}{_CURRENCY}%")
    return any(matches(cell) for matches in _MATCHES.values())


def common_unit(tidied: Iterable[str]) -> str:
    """The unit or currency that most of the cells carry."""
    found = (_UNIT.search(cell) for cell in tidied)
    units = Counter(match[1] or match[2] if match else "" for match in found)
    return units.most_common(1)[0][0] if units else ""


def bare(tidied: pa.Array, unit: str) -> pa.Array:
    """Cells without their unit, with a plain leading minus and with true and false as 1 and 0."""
    if unit:
        escaped = "".join(c if c.isalnum() or not c.isascii() else "\\" + c for c in unit)
        pattern = rf"^([-+(]?){escaped} ?| ?{escaped}$"
        tidied = pc.replace_substring_regex(tidied, pattern, r"\1")
    tidied = pc.replace_substring_regex(tidied, f"[{_MINUS}]", "-")
    tidied = pc.replace_substring_regex(tidied, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    words = pc.index_in(tidied, pa.array(list(_WORDS)))
    return pc.coalesce(pa.array(list(_WORDS.values())).take(words), tidied)


def fits(bare_cell: str, decimal: str) -> bool:
    return _MATCHES[decimal](bare_cell) is not None


def reads_either_way(bare_cell: str) -> bool:
    """Whether the mark in a cell such as 1,234 could be decimal or stand between thousands."""
    return _EITHER_WAY.fullmatch(bare_cell) is not None


def parse_plain(cells: pa.Array, decimal: str = ".") -> pa.Array | None:
    """The quick way, for numbers as programs write them. None if some cell needs more."""
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def parse(cells: pa.Array, style: NumberStyle) -> tuple[pa.Array, int | None]:
    """The cells as numbers, and the position of the first that is neither one nor missing."""
    if (numbers := parse_plain(cells, style.decimal)) is not None:
        return numbers, None
    cells = _without(pc.ascii_trim_whitespace(cells), MISSING_NUMBER | {"NA", "N/A", "NULL"})
    if (numbers := parse_plain(cells, style.decimal)) is not None:
        return numbers, None
    cells = bare(_without(tidy(cells), MISSING_NUMBER), style.unit)
    valid = pc.match_substring_regex(cells, _NUMBER[style.decimal])
    digits = pc.if_else(valid, cells, None)
    digits = pc.replace_substring_regex(digits, f"[^0-9a-z{style.decimal}+-]", "")
    first_bad = pc.index(valid, False).as_py()
    return parse_plain(digits, style.decimal), None if first_bad < 0 else first_bad


def _without(cells: pa.Array, missing: Iterable[str]) -> pa.Array:
    return pc.if_else(pc.is_in(cells, pa.array(list(missing))), None, cells)
