"""What a fit needs to know of its training rows before it starts. Blocks' summaries merge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.table import Table, distinct_rows, join_tables


class Moments(NamedTuple):
    """Of each column, leaving out missing cells."""

    mean: Array
    variance: Array


class Summary(NamedTuple):
    sample: Table
    class_totals: Array
    present: Array  # The weight of each column's cells that are not missing.
    has_missing: Array
    low: Array
    high: Array
    moments: Moments


def summarise(table: Table, n_classes: int, seed: int, sample_size: int) -> Summary:
    features, target, weight = table
    missing = np.isnan(features)
    present = weight @ ~missing
    values = np.where(missing, 0.0, features).astype(np.float64, copy=False)
    mean = _ratio(weight @ values, present)
    values -= mean
    values[missing] = 0
    variance = _ratio(weight @ np.square(values, out=values), present)
    del values
    return Summary(
        distinct_rows(table, seed, sample_size),
        np.bincount(target, weight, n_classes),
        present,
        np.asarray(missing.any(axis=0)),
        np.fmin.reduce(features, axis=0, initial=np.inf).astype(np.float64),
        np.fmax.reduce(features, axis=0, initial=-np.inf).astype(np.float64),
        Moments(mean, variance),
    )


def merge_summaries(parts: Sequence[Summary], seed: int, sample_size: int) -> Summary:
    if len(parts) == 1:
        return parts[0]
    samples, class_totals, present, has_missing, low, high, moments = zip(*parts, strict=True)
    total = np.sum(present, axis=0)
    shares = _ratio(np.array(present), total)
    means, variances = map(np.array, zip(*moments, strict=True))
    mean = (shares * means).sum(axis=0)
    return Summary(
        distinct_rows(join_tables(samples), seed, sample_size),
        np.sum(class_totals, axis=0),
        total,
        np.any(has_missing, axis=0),
        np.min(low, axis=0),
        np.max(high, axis=0),
        Moments(mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)),
    )


def _ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, 1))
