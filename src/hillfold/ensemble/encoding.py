"""Turn a table's columns into finite float32 inputs of about unit spread."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.codes import find_codes
from hillfold.ensemble.summary import Summary
from hillfold.ensemble.table import Table

# Statistics are rounded to this many bits, so the order in which they were summed cannot show.
STATISTIC_BITS = 10
# The commonest categories of a column each get an input.
MOST_INDICATORS = 24
# The shares of the commonest classes describe them all, and put like categories near each other.
MOST_SHARES = 4
# Fewer categories than this are as well described by their indicators.
FEWEST_SHARE_CATEGORIES = 4
# With fewer rows than this, a category's share would give away each row's own class.
FEWEST_SHARE_ROWS = 12
# Standard deviations at which an input is clipped, so that squared distances fit in float32.
LARGEST_INPUT = 1e6
# The sample's first rows suffice for medians and quantiles.
QUANTILE_ROWS = 4096


class Encoding(NamedTuple):
    """Input j is (x - offset[j])·scale[j] of column[j], or missing[j] where x is missing.

    If is_code[j], it is 1 where x equals offset[j], else 0.
    If table_sizes[j] > 0, x is a category, and the input is its entry in the j-th of `tables`.
    """

    column: Array
    offset: Array
    scale: Array
    missing: Array
    is_code: Array
    table_sizes: Array
    tables: Array

    def keep(self, inputs: Array) -> Encoding:
        """Only the inputs where the mask is true."""
        tables = self.tables[np.repeat(inputs, self.table_sizes)]
        return Encoding._make([*(field[inputs] for field in self[:-1]), tables])


def encode(features: Array, encoding: Encoding) -> Array:
    values = features.take(encoding.column, axis=1).astype(np.float64, copy=False)
    missing = np.isnan(values)
    values -= encoding.offset
    values *= encoding.scale
    np.copyto(values, values == 0, where=encoding.is_code)
    if len(encoding.tables):
        listed = np.flatnonzero(encoding.table_sizes)
        starts = (np.cumsum(encoding.table_sizes) - encoding.table_sizes)[listed]
        codes = np.nan_to_num(values[:, listed]).astype(np.intp)
        values[:, listed] = encoding.tables[starts + codes]
    np.copyto(values, encoding.missing, where=missing)
    return np.asarray(values.clip(-LARGEST_INPUT, LARGEST_INPUT, out=values), np.float32)


def most_inputs(n_columns: int, categories: Mapping[int, int]) -> int:
    """About how wide the encoded table is. `categories` counts each text column's values."""
    widths = (
        min(count, MOST_INDICATORS) + MOST_SHARES * (count >= FEWEST_SHARE_CATEGORIES)
        for count in categories.values()
    )
    return max(1, n_columns - len(categories) + sum(widths))


def fit_encoding(
    summary: Summary, categories: Mapping[int, int], as_published: bool
) -> tuple[Encoding, Array]:
    """The encoding, and the training means of its first inputs, which are the numeric columns."""
    is_number = np.ones(len(summary.low), bool)
    is_number[list(categories)] = False
    columns = np.flatnonzero(is_number & (summary.high > summary.low))
    numbers, means = _numbers(summary, columns, as_published)
    parts = [numbers]
    if not as_published:
        # That a value is missing can say as much as the value.
        parts.append(_flags(np.flatnonzero(summary.has_missing & (summary.present > 0))))
        parts.append(_codes(summary.sample, columns))
    parts += [_category(summary.sample, column, count) for column, count in categories.items()]
    if not any(len(part.column) for part in parts):
        parts.append(_flags(np.zeros(1, np.int64))._replace(missing=np.zeros(1)))
    return Encoding(*map(np.concatenate, zip(*parts, strict=True))), means


def _numbers(summary: Summary, columns: Array, as_published: bool) -> tuple[Encoding, Array]:
    low, high = summary.low[columns], summary.high[columns]
    mean, variance = (moment[columns] for moment in summary.moments)
    if as_published:
        offset, spread = (low + high) / 2, (high - low) / 2
    else:
        # Around the median, ordinary values keep their precision beside a huge outlier.
        offset = _medians(summary.sample.features[:QUANTILE_ROWS, columns], low)
        mantissa, exponent = np.frexp(np.where(variance > 0, np.sqrt(variance), high - low))
        spread = np.ldexp(_rounded(mantissa), exponent)
    scale = 1 / np.maximum(spread, np.finfo(np.float64).tiny)
    means = _rounded((mean - offset) * scale)
    missing = means if as_published else np.zeros(len(columns))
    return _flags(columns)._replace(offset=offset, scale=scale, missing=missing), means


def _medians(values: Array, otherwise: Array) -> Array:
    n_present = np.count_nonzero(~np.isnan(values), axis=0)
    middle = np.sort(values, axis=0)[n_present // 2, np.arange(values.shape[1])]
    return np.where(n_present > 0, middle, otherwise)


def _rounded(values: Array) -> Array:
    # An odd offset keeps tidy values, such as 1/2048, away from the ties.
    return np.asarray(np.floor(values * 2**STATISTIC_BITS + 0.4771) / 2**STATISTIC_BITS)


def _flags(columns: Array) -> Encoding:
    """Inputs that are 1 where the column is missing, else 0."""
    zeros = np.zeros(len(columns))
    no_tables = (zeros.astype(np.int64), np.empty(0, np.float32))
    return Encoding(columns, zeros, zeros, zeros + 1, zeros > 0, *no_tables)


def _codes(sample: Table, numeric_columns: Array) -> Encoding:
    columns, values = find_codes(sample.features, sample.target, numeric_columns)
    ones = np.ones(len(columns))
    return _flags(columns)._replace(offset=values, scale=ones, missing=ones * 0, is_code=ones > 0)


def _category(sample: Table, column: int, n_categories: int) -> Encoding:
    """Every table is 0 for a category that training did not see, as it is for a missing cell."""
    known = ~np.isnan(sample.features[:, column])
    codes, target = sample.features[known, column].astype(np.intp), sample.target[known]
    counts = np.bincount(codes, minlength=n_categories)
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    tables: list[Array] = [np.arange(n_categories) == c for c in commonest[:MOST_INDICATORS]]
    if len(commonest) >= FEWEST_SHARE_CATEGORIES:
        class_counts = np.bincount(target)
        n_shares = min(MOST_SHARES, np.count_nonzero(class_counts) - 1)
        for label in np.argsort(-class_counts, kind="stable")[:n_shares]:
            is_label = target == label
            excess = np.bincount(codes, is_label - is_label.mean(), n_categories)
            tables.append((counts >= FEWEST_SHARE_ROWS) * excess / (counts + FEWEST_SHARE_ROWS))
    zeros = np.zeros(len(tables))
    return Encoding(
        np.full(len(tables), column),
        zeros,
        zeros + 1,
        zeros,
        zeros > 0,
        np.full(len(tables), n_categories),
        np.array(tables, np.float32).ravel(),
    )
