"""Generated tables of the kinds that strain an implementation. Nothing was tuned on them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

CLUSTERING = ["plain", "wide", "many-clusters", "skewed", "duplicated", "weighted"]
CLASSIFICATION = [
    "plain",
    "wide",
    "many-classes",
    "skewed",
    "duplicated",
    "categorical",
    "weighted",
]
WIDE_COLUMNS, MANY_CLASSES, MANY_CLUSTERS = 500, 200, 1000


class Table(NamedTuple):
    X: pd.DataFrame
    y: Any
    weight: Any


def clustering_table(kind: str, n_rows: int) -> Table:
    rng = np.random.default_rng(7)
    n_clusters = MANY_CLUSTERS if kind == "many-clusters" else 12
    # Centres on a jittered grid, ten standard deviations apart.
    side = int(np.ceil(n_clusters**0.5))
    centres = 10 * np.column_stack(np.divmod(np.arange(n_clusters), side))
    centres = centres + rng.uniform(-1, 1, centres.shape)
    if kind == "wide":
        centres = rng.normal(size=(n_clusters, WIDE_COLUMNS))
    return _draw(kind, centres, np.arange(n_clusters), n_rows, rng)


def classification_table(kind: str, n_rows: int) -> Table:
    """Each class is three overlapping Gaussians, so that no line parts it from the others."""
    rng = np.random.default_rng(7)
    n_classes = MANY_CLASSES if kind == "many-classes" else 5
    centres = np.zeros((3 * n_classes, WIDE_COLUMNS if kind == "wide" else 20))
    centres[:, :12] = 1.2 * rng.normal(size=(len(centres), 12))
    table = _draw(kind, centres, np.arange(len(centres)) % n_classes, n_rows, rng)
    if kind == "categorical":
        for name in table.X.columns[::2]:
            table.X[name] = pd.Categorical([f"v{value:.0f}" for value in 2 * table.X[name]])
    return table


def _draw(kind: str, centres: Any, labels: Any, n_rows: int, rng: np.random.Generator) -> Table:
    shares = 0.6**labels if kind == "skewed" else np.ones(len(centres))
    chosen = rng.choice(len(centres), n_rows, p=shares / shares.sum())
    shape = (n_rows, centres.shape[1])
    X = centres[chosen] + (rng.gamma(2, 0.7, shape) if kind == "skewed" else rng.normal(size=shape))
    if kind == "duplicated":
        rows = rng.integers(n_rows // 10, size=n_rows)
        X, chosen = X[rows], chosen[rows]
    weight = rng.uniform(0.5, 3, n_rows) if kind == "weighted" else None
    return Table(pd.DataFrame(X).add_prefix("x"), labels[chosen], weight)
