"""Check what users pass as X, y and sample_weight, and turn it into arrays of numbers."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.limits import MAX_CLASSES, MAX_COLUMNS
from hillfold.pipelines.ingest import Source, is_zarr
from hillfold.pipelines.schedulers import compute_collections
from hillfold.schema import (
    Schema,
    check_column_types,
    column_names,
    encode_frame,
    find_categories,
    frame_dtype,
    merge_categories,
)


def training_source(
    X: Any, y: Any = None, sample_weight: Any = None, *, text: bool, n_jobs: int | None = None
) -> Source:
    """Input for fitting. With `text`, columns that don't hold numbers become categories."""
    table = _as_table(X, text)
    if table.shape[1] > MAX_COLUMNS:
        raise InputError(f"X has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}")
    schema = Schema(table.shape[1], None, {})
    if _is_frame(table):
        check_column_types(table)
        categories = _categories(table, n_jobs) if text else {}
        schema = Schema(table.shape[1], column_names(table), categories)
    features = _with_known_length(_encode(table, schema), n_jobs)
    if 0 in features.shape:
        raise InputError(f"X is empty: it has {features.shape[0]} rows and {schema[0]} columns")
    source = Source(features, schema)
    if sample_weight is not None:
        weight = _per_row(sample_weight, "sample_weight", source, n_jobs)
        source = source._replace(weight=weight.astype(np.float64))
    if y is not None:
        labels = _per_row(y, "y", source, n_jobs)
        classes = _classes(labels, n_jobs)
        source = source._replace(target=_class_codes(labels, classes), classes=classes)
    return source


def prediction_source(X: Any, schema: Schema, owner: str, n_jobs: int | None = None) -> Source:
    """New rows for a fitted model. Named columns are found by name, and others ignored."""
    if schema.categories and not _is_frame(X):
        if dask.is_dask_collection(X) or is_zarr(X) or np.ndim(X) != 2:
            raise InputError("the model has categorical columns, so X must be a DataFrame")
        X = pd.DataFrame(np.asarray(X, dtype=object))
    table = _as_table(X, text=False)
    if _is_frame(table) and schema.names and (names := column_names(table)) is not None:
        if missing := set(schema.names).difference(names):
            raise InputError(f"X lacks columns that the model needs: {sorted(missing)}")
        table = table if names == schema.names else table[schema.names]
    if table.shape[1] != schema.n_columns:
        raise InputError(
            f"X has {table.shape[1]} features, but {owner} is expecting {schema.n_columns}"
            " features as input"
        )
    return Source(_with_known_length(_encode(table, schema), n_jobs), schema)


def _is_frame(table: Any) -> bool:
    return hasattr(table, "iloc") and table.ndim == 2


def _as_table(X: Any, text: bool) -> Any:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.char in "fd":
        return X  # check_array would take longer than predicting one row.
    if isinstance(X, str | os.PathLike):
        raise InputError(f"X must be a table, not a path; open {X} with pandas, Dask or Zarr")
    if _is_frame(X):
        return X
    if dask.is_dask_collection(X) or is_zarr(X):
        if X.ndim != 2 or X.dtype.kind not in "biuf":
            raise InputError(f"X must be a 2-D array of numbers; got {X.ndim}-D of {X.dtype}")
        return X
    if text and (cells := np.asarray(X)).ndim == 2 and cells.dtype.kind in "OU":
        cells = np.asarray(X, dtype=object)
        if any(isinstance(cell, str) for cell in cells.flat):
            return _typed_frame(cells)
    return check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")


def _typed_frame(cells: Array) -> pd.DataFrame:
    """An array has one type for all its cells; find the columns that hold only numbers."""
    frame = pd.DataFrame(cells)
    for position, column in frame.items():
        try:
            frame[position] = column.astype(np.float64)
        except TypeError, ValueError:
            continue
    return frame


def _categories(frame: Any, n_jobs: int | None) -> dict[int, list[str]]:
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return {}
    if isinstance(frame, pd.DataFrame):
        return merge_categories([find_categories(frame)], frame.columns)
    parts = [dask.delayed(find_categories)(part) for part in frame.to_delayed()]
    return merge_categories(compute_collections(parts, n_jobs), frame.columns)


def _encode(table: Any, schema: Schema) -> Any:
    if not _is_frame(table):
        return table
    dtype = frame_dtype(table)
    if isinstance(table, pd.DataFrame):
        return encode_frame(table, schema, dtype)
    return _stack_partitions(table, partial(encode_frame, schema=schema, dtype=dtype), dtype)


def _stack_partitions(table: Any, convert: Callable[[Any], Array], dtype: Any) -> Any:
    """A Dask DataFrame or Series as a Dask array."""
    import dask.array as da

    shape = (np.nan, *table.shape[1:])
    # A full optimisation may fuse partitions, and results should line up with the user's own.
    partitions = table.simplify().to_delayed(optimize_graph=False)
    parts = [dask.delayed(convert)(part) for part in partitions]
    return da.concatenate([da.from_delayed(part, shape, dtype) for part in parts])


def _with_known_length(array: Any, n_jobs: int | None) -> Any:
    if not dask.is_dask_collection(array) or not np.isnan(array.shape[0]):
        return array
    import dask.array as da

    first_parts = array.to_delayed().reshape(array.numblocks[0], -1)[:, 0]
    lengths = compute_collections([dask.delayed(len)(part) for part in first_parts], n_jobs)
    return da.Array(array.dask, array.name, (tuple(lengths), *array.chunks[1:]), meta=array._meta)


def _per_row(values: Any, name: str, source: Source, n_jobs: int | None) -> Any:
    """A 1-D array that is lazy only if both it and the features are."""
    if is_zarr(values):
        import dask.array as da

        values = da.from_zarr(values)
    if dask.is_dask_collection(values) and isinstance(source.features, np.ndarray):
        (values,) = compute_collections([values], n_jobs)
    if dask.is_dask_collection(values):
        if hasattr(values, "map_partitions"):
            values = _stack_partitions(values, np.asarray, np.asarray(values._meta).dtype)
        values = _with_known_length(values, n_jobs)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    elif name == "y":
        labels = np.asarray(values)
        if isinstance(values, list | tuple) and labels.dtype.kind == "U":
            _distinct(np.asarray(values, dtype=object).ravel())  # NumPy made any NaN "nan".
        values = column_or_1d(labels, warn=True)
    else:
        values = np.asarray(values)
    if values.shape != (source.n_rows,):
        raise InputError(
            f"{name} must have one value for each of the {source.n_rows} rows of X;"
            f" its shape is {values.shape}"
        )
    return values


def _classes(labels: Any, n_jobs: int | None) -> Array:
    if dask.is_dask_collection(labels):
        parts = [dask.delayed(_distinct)(part) for part in labels.to_delayed()]
        labels = np.concatenate(compute_collections(parts, n_jobs))
    distinct = _distinct(labels)
    if distinct.dtype == object:
        inferred = pd.Series(distinct).infer_objects().to_numpy()
        distinct = inferred if inferred.dtype.kind in "biuf" else distinct
    if distinct.dtype.kind == "f" and (distinct % 1).any():
        raise InputError("Unknown label type: y holds continuous values, not classes")
    try:
        return np.sort(distinct)
    except TypeError as error:
        raise InputError(f"y mixes labels of different types: {error}") from error


def _distinct(labels: Any) -> Array:
    labels = np.asarray(labels)
    if pd.isna(labels).any():
        raise InputError("y has missing labels (NaN or None); drop those rows or fill them in")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise InputError("y holds infinity, which is not a class")
    distinct = np.asarray(pd.unique(labels)).astype(labels.dtype)
    if len(distinct) > MAX_CLASSES:
        raise InputError(f"y has more than {MAX_CLASSES:,} classes; is it a continuous quantity?")
    return distinct


def _class_codes(labels: Any, classes: Array) -> Any:
    if dask.is_dask_collection(labels):
        return labels.map_blocks(_class_codes, classes=classes, meta=np.empty(0, np.int32))
    return pd.Index(classes).get_indexer(labels).astype(np.int32)
