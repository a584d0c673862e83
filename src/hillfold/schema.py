"""What a table's columns are, and how their cells become numbers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.limits import MAX_CATEGORIES

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


class Schema(NamedTuple):
    """`categories` maps a column's position to its sorted values. Cells hold their index."""

    n_columns: int
    names: list[str] | None
    categories: dict[int, list[str]]

    def column_name(self, position: int) -> str:
        """The column as a message should name it."""
        return repr(self.names[position]) if self.names else str(position)

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "categories": list(self.categories.items())}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Schema:
        schema = cls(document["n_columns"], document["names"], dict(document["categories"]))
        for texts in (schema.names or [], *schema.categories.values()):
            if not all(isinstance(text, str) for text in texts) or len(set(texts)) < len(texts):
                raise ValueError("its columns or categories are not distinct texts")
        return schema


def column_names(frame: Any) -> list[str] | None:
    """A frame's column names if all are text. Other columns are matched by position."""
    if not all(isinstance(name, str) for name in frame.columns):
        return None
    repeated = frame.columns[frame.columns.duplicated()]
    if len(repeated):
        raise InputError(f"two columns are named {repeated[0]!r}")
    return [str(name) for name in frame.columns]


def check_column_types(frame: Any) -> None:
    for name, dtype in frame.dtypes.items():
        if dtype.kind in "mMc":
            raise InputError(f"column {name!r} holds {dtype}; convert it to plain numbers")


def find_categories(frame: pd.DataFrame) -> dict[int, set[str]]:
    """The values in each column that does not hold numbers."""
    found = {}
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        if dtype.kind in "biuf":
            continue
        column = frame.iloc[:, position]
        if pd.api.types.infer_dtype(column) not in _NUMBER_KINDS:
            found[position] = {_as_text(value) for value in column.dropna().unique()}
            _check_count(name, found[position])
    return found


def merge_categories(found: Iterable[dict[int, set[str]]], names: Any) -> dict[int, list[str]]:
    merged: dict[int, set[str]] = {}
    for part in found:
        for position, values in part.items():
            merged.setdefault(position, set()).update(values)
            _check_count(names[position], merged[position])
    return {position: sorted(values) for position, values in sorted(merged.items())}


def frame_dtype(frame: Any) -> Any:
    return np.float32 if all(dtype == np.float32 for dtype in frame.dtypes) else np.float64


def encode_frame(frame: pd.DataFrame, schema: Schema, dtype: Any) -> Array:
    """The frame as floats. Missing cells and unseen categories become NaN."""
    if not schema.categories and all(column.kind in "biuf" for column in frame.dtypes):
        return np.asarray(frame.to_numpy(dtype, na_value=np.nan))
    matrix = np.empty(frame.shape, dtype)
    for position, (_, column) in enumerate(frame.items()):
        if position in schema.categories:
            matrix[:, position] = _category_codes(column, schema.categories[position])
            continue
        try:
            matrix[:, position] = column.to_numpy(dtype, na_value=np.nan)
        except (TypeError, ValueError) as error:
            name = schema.column_name(position)
            raise InputError(f"column {name} must hold numbers: {error}") from error
    return matrix


def _category_codes(column: pd.Series, categories: list[str]) -> Array:
    cells, values = pd.factorize(column)
    codes = pd.Index(categories, dtype=object).get_indexer([_as_text(value) for value in values])
    # factorize marks a missing cell -1, which picks the appended entry.
    return np.asarray(np.append(np.where(codes < 0, np.nan, codes), np.nan)[cells])


def _as_text(value: Any) -> str:
    # One missing cell turns a column of whole numbers into floats; 2.0 is still category "2".
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if is_whole else value)


def _check_count(name: Any, values: set[str]) -> None:
    if len(values) > MAX_CATEGORIES:
        raise InputError(
            f"column {name!r} has more than {MAX_CATEGORIES:,} different values;"
            " leave it out if it is an identifier"
        )
