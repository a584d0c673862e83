"""The settings that tell the default method from the paper's."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a fit, besides the rows.

    `trainer` other than "lbfgs" selects the method as published: inputs scaled to [-1, 1], full
    k-means from distinct rows, disjoint clusters, tanh experts and a majority vote.
    """

    n_levels: int | None = None  # None: chosen from the data.
    n_clusters: int | None = None  # None: varies by level and grows with the rows.
    partitioner: Literal["kmeans", "denclue"] = "kmeans"
    trainer: Literal["lbfgs", "lm", "backprop"] = "lbfgs"
    seed: int = 0

    @property
    def as_published(self) -> bool:
        return self.trainer != "lbfgs"
