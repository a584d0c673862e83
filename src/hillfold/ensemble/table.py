"""Weighted rows in an order that depends only on their content.

Equal rows are merged and the rest sorted by a seeded hash. So a weight of 3 is three copies, the
input's order is irrelevant, and any first rows are a random sample.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.jit import exact_kernel

# The multipliers of the SplitMix64 generator.
_SPREAD = np.uint64(0xBF58476D1CE4E5B9)
_SPREAD_AGAIN = np.uint64(0x94D049BB133111EB)


class Table(NamedTuple):
    features: Array
    target: Array
    weight: Array

    def take(self, rows: Array | slice) -> Table:
        return Table(self.features[rows], self.target[rows], self.weight[rows])


def join_tables(tables: Sequence[Table]) -> Table:
    return Table(*map(np.concatenate, zip(*tables, strict=True))) if len(tables) > 1 else tables[0]


def distinct_rows(table: Table, seed: int, limit: int | None = None) -> Table:
    """The first `limit` distinct rows, each with the summed weight of its copies."""
    hashes = row_hashes(table.features, table.target.astype(np.int64) + (seed << 16))
    order = np.argsort(hashes)
    hashes = hashes[order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = hashes[1:] != hashes[:-1]
    group = np.empty(len(order), np.intp)
    group[order] = np.cumsum(is_first) - 1
    rows = order[is_first][:limit]
    weight = np.bincount(group, table.weight)[:limit].astype(np.float64)  # Of no rows, it is int.
    return Table(table.features[rows], table.target[rows], weight)


def row_hashes(features: Array, salt: Array) -> Array:
    # Adding zero turns -0 into 0, and every NaN gets the same bits.
    values = np.add(features, 0.0, dtype=np.float64, order="C")
    values[np.isnan(values)] = np.nan
    hashes = salt.astype(np.uint64)
    _mix_in(values.view(np.uint64), hashes)
    return hashes


@exact_kernel
def _mix_in(words: Array, hashes: Array) -> None:
    for i in range(len(words)):
        for j in range(-1, words.shape[1]):  # The salt is mixed first, on its own.
            state = (hashes[i] ^ words[i, j]) if j >= 0 else ~hashes[i]
            state = (state ^ (state >> np.uint64(30))) * _SPREAD
            state = (state ^ (state >> np.uint64(27))) * _SPREAD_AGAIN
            hashes[i] = state ^ (state >> np.uint64(31))
