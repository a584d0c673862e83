"""The settings of a fit, and the design of each level that follows from them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np


class Grain(NamedTuple):
    rows: float  # In a cluster.
    penalty: float


# From small clusters that follow every row to large, smooth ones. Levels take them in turn.
GRAINS = (Grain(70, 0.2), Grain(250, 0.5), Grain(20, 0.1), Grain(1500, 15.0))
# Each round of the grains has another view of the columns, and slightly other cluster sizes.
N_VIEWS = 3
ROUND_SIZES = (1.0, 0.75, 1.33)
DEFAULT_LEVELS = len(GRAINS) * N_VIEWS

# Past this many rows, clusters grow as rows^GROWTH, which keeps routing and the model small.
GROWTH_ROWS, GROWTH = 8000, 0.6
# An expert's size grows with the columns, so wider tables count as longer.
USUAL_COLUMNS = 32


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a fit, besides the rows.

    `trainer` other than "lbfgs" selects the method as published: inputs scaled to [-1, 1], full
    k-means from distinct rows, disjoint clusters, tanh experts and a majority vote.
    """

    n_levels: int = DEFAULT_LEVELS
    n_clusters: int | None = None  # None: varies by level and grows with the rows.
    partitioner: Literal["kmeans", "denclue"] = "kmeans"
    trainer: Literal["lbfgs", "lm", "backprop"] = "lbfgs"
    seed: int = 0
    class_weight: Literal["balanced"] | tuple[float, ...] | None = None

    @property
    def as_published(self) -> bool:
        return self.trainer != "lbfgs"

    @property
    def weighs_levels(self) -> bool:
        """Whether the first round holds rows out. It needs a second round that sees them."""
        return not self.as_published and self.n_levels >= 2 * len(GRAINS)

    def view(self, level: int) -> int:
        return 0 if self.as_published else level // len(GRAINS) % N_VIEWS

    def penalty(self, level: int) -> float:
        return GRAINS[level % len(GRAINS)].penalty

    def cluster_count(self, level: int, n_rows: int, n_regions: int, n_columns: int) -> int:
        """Clusters for one region of `n_rows` rows. It never falls as the rows grow."""
        if self.n_clusters is not None:
            return max(1, min(-(-self.n_clusters // n_regions), n_rows))
        size = n_rows * n_regions * max(1, n_columns / USUAL_COLUMNS)
        growth = max(1, size / GROWTH_ROWS) ** GROWTH
        rows = GRAINS[level % len(GRAINS)].rows * ROUND_SIZES[level // len(GRAINS) % N_VIEWS]
        return max(1, int(n_rows / (rows * growth) + 0.5))

    def generator(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([len(purpose), self.seed, *purpose])
