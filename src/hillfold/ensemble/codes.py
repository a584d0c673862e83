"""Find whole numbers that are really codes, such as a numbered region.

Along a true quantity, the class shares at one value lie between those at the values beside it.
A value that breaks this rule by more than chance gets an input of its own.
"""

import numpy as np

from hillfold.arrays import Array

MOST_CODES, MOST_CODES_PER_COLUMN = 64, 3  # The second is an average over the table's columns.
MOST_VALUES = 256  # A column with more different values is a quantity.
FEWEST_ROWS = 10  # For the χ² approximation.
# The statistic is at most χ² with a degree of freedom per class: seldom above this + classes.
CHANCE = 10
# A class that peaks at some value breaks the rule too, but explains little of what the column says.
LEAST_ROUGHNESS = 0.1


def find_codes(features: Array, target: Array, columns: Array) -> tuple[Array, Array]:
    """The columns and values of the clearest codes among the given columns."""
    target = np.unique(target, return_inverse=True)[1]
    n_classes = int(target.max()) + 1
    found: list[tuple[float, int, float]] = []
    looks_whole = ~(features[:MOST_VALUES, columns] % 1 > 0).any(axis=0)
    for column in columns[looks_whole]:
        cells = features[:, column]
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        common = values[counts >= FEWEST_ROWS]
        if len(values) > MOST_VALUES or len(common) < 3:
            continue
        place = np.searchsorted(common, cells).clip(max=len(common) - 1)
        table = np.bincount(
            place * n_classes + target, common[place] == cells, len(common) * n_classes
        ).reshape(-1, n_classes)
        surprise = _surprise(table)
        if surprise.sum() < LEAST_ROUGHNESS * _dependence(table):
            continue
        clear = np.flatnonzero(surprise > CHANCE + n_classes)
        found += [(-surprise[i], column, common[i + 1]) for i in clear]
    chosen = sorted(found)[: min(MOST_CODES, MOST_CODES_PER_COLUMN * len(columns))]
    return np.array([c for _, c, _ in chosen], np.int64), np.array([v for *_, v in chosen], float)


def _surprise(counts: Array) -> Array:
    """For each inner row of (values, classes), χ² of its shares' distance from its neighbours'."""
    sizes = counts.sum(axis=1)
    shares = counts / sizes[:, None]
    before, own, after = shares[:-2], shares[1:-1], shares[2:]
    excess = own - own.clip(np.minimum(before, after), np.maximum(before, after))
    around = sizes[:-2] + sizes[2:]
    pooled = (counts[:-2] + counts[1:-1] + counts[2:] + 0.5) / (around + sizes[1:-1])[:, None]
    return np.asarray((excess**2 / pooled).sum(axis=1) / (1 / sizes[1:-1] + 2 / around))


def _dependence(counts: Array) -> float:
    """Pearson's χ² of the whole table."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(((counts - expected) ** 2 / (expected + 1e-9)).sum())
