"""Recognising columns that name rows instead of describing them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hillfold.arrays import Array
from hillfold.storage.tables import numbers
from hillfold.storage.tables.cells import is_unnamed
from hillfold.storage.tables.columns import is_text
from hillfold.storage.tables.inference import FEW_VALUES, Kind, spread
from hillfold.storage.tables.source import Source

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#|\d+")
_ID_WORDS = {"id", "uid", "uuid", "guid", "idx", "rowid"}
# These may also name a measurement, such as an atomic number, so their values must be distinct.
_SERIAL_WORDS = {"index", "row", "no", "nr", "num", "number", "code", "key", "serial", "#"}
# Identifiers repeat now and then, as when a patient comes twice.
NEARLY_ALL = 0.9
# Fewer rows than this can count 1, 2, 3 by chance.
SHORTEST_COUNT = 5


def why_identifier(source: Source, name: str, kind: Kind) -> str | None:
    """The reason to leave a column out of the features, if it looks like an identifier."""
    leads_unnamed = is_unnamed(name) and name == source.names[0] and source.has_header
    if leads_unnamed or name in source.saved_index or re.fullmatch(r"Unnamed: 0(\.\d+)?", name):
        return "a saved row index"
    values = source.sample(name)
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    named_id = words[-1] in _ID_WORDS or words[0] == "id"
    if kind is Kind.TEXT:
        return "an identifier or free text" if _hardly_repeats(values, named_id) else None
    judged = spread(values)
    distinct = len(pc.unique(judged)) / len(judged)
    if (not named_id and distinct < NEARLY_ALL) or _whole_numbers(judged) is None:
        return None
    if named_id or words[-1] in _SERIAL_WORDS:
        return "an identifier"
    if distinct == 1 and len(source.names) > 1 and _numbers_rows(values):
        return "a row counter"
    return None


def _hardly_repeats(values: pa.ChunkedArray, named_id: bool) -> bool:
    """Whether text differs in so many rows that nothing could be learnt about each value."""
    text = values.cast(pa.string()).drop_null()
    distinct = len(pc.unique(pc.utf8_lower(pc.utf8_trim_whitespace(pc.unique(text)))))
    if named_id or distinct > FEW_VALUES:
        return bool(distinct > len(text) / 2)
    return bool(distinct == len(text) >= SHORTEST_COUNT)


def _whole_numbers(values: pa.Array) -> Array | None:
    if is_text(values.type):
        values, bad = numbers.parse(values.cast(pa.string()), numbers.NumberStyle())
        if bad is not None:
            return None
    floats = values.cast(pa.float64(), safe=False).drop_null().to_numpy()
    return floats if np.isfinite(floats).all() and (floats == np.rint(floats)).all() else None


def _numbers_rows(values: pa.ChunkedArray) -> bool:
    """Whether the values count the rows, perhaps after some were dropped or all were shuffled."""
    whole = _whole_numbers(values.combine_chunks())
    if whole is None or len(whole) < max(len(values), SHORTEST_COUNT):
        return False
    if (np.diff(whole) == 1).all():
        return True
    # Measurements this densely packed would repeat.
    dense = len(whole) > FEW_VALUES and np.ptp(whole) < 2 * len(whole)
    return bool(dense and np.diff(np.sort(whole)).all())
