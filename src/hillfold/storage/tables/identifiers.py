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

_ID_WORDS = {"id", "uid", "uuid", "guid", "idx", "rowid"}
# These may also name a measurement, such as an atomic number, so their values must be distinct.
_SERIAL_WORDS = {"index", "row", "no", "nr", "num", "number", "code", "key", "serial", "#"}
# Identifiers repeat now and then, as when a patient comes twice.
NEARLY_ALL = 0.9
# Fewer rows than this can count 1, 2, 3 by chance.
SHORTEST_COUNT = 5


def why_identifier(source: Source, name: str, kind: Kind) -> str | None:
    """The reason to leave a column out of the features, if it looks like an identifier."""
    values = source.sample(name)
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#|\d+", name) or [""]
    if name in source.saved_index or re.fullmatch(r"Unnamed: 0(\.\d+)?", name):
        return "a saved row index"
    judged = spread(values)
    if pa.types.is_dictionary(judged.type):
        judged = judged.dictionary_decode()
    distinct = len(
        pc.unique(numbers.tidy(judged.cast(pa.string())) if kind is Kind.TEXT else judged)
    )
    if is_unnamed(name) and source.has_header and name == source.names[0]:
        return "a saved row index"
    named_id = words[-1].lower() in _ID_WORDS or words[0].lower() == "id"
    if kind is Kind.TEXT:
        if distinct > len(judged) / 2 and (named_id or distinct > FEW_VALUES):
            return "an identifier or free text"
        return "an identifier" if distinct == len(judged) >= SHORTEST_COUNT else None
    if not named_id and distinct < NEARLY_ALL * len(judged):
        return None
    if _whole_numbers(judged) is None:
        return None
    if named_id or words[-1].lower() in _SERIAL_WORDS:
        return "an identifier"
    if distinct == len(judged) and len(source.names) > 1 and _numbers_rows(values):
        return "a row counter"
    return None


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
