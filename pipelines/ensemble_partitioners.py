"""The ways to find each level's clusters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hillfold.ensemble.recipe import Recipe
from hillfold.pipelines.graph import Ref
from hillfold.pipelines.run import Run
from hillfold.tasks.ensemble import find_centres
from hillfold.tasks.pack import Inline, Stage

CENTRES = Stage("centres", find_centres)


class Request(NamedTuple):
    """One level of one region. The numbers are upper estimates, as equal rows are merged later."""

    name: tuple[int, ...]  # Ends with (region, level).
    recipe: Recipe
    points: Inline  # Arrives as `Points`.
    n_rows: int
    n_inputs: int
    n_clusters: int


# For each request, a ref to its `Cells` and a number that exceeds all their owners.
# A partitioner may add any stages to the run, and compute them.
Partitioner = Callable[[Run, Sequence[Request]], list[tuple[Ref, int]]]


def partition_by_k_means(run: Run, requests: Sequence[Request]) -> list[tuple[Ref, int]]:
    found = []
    for name, recipe, points, n_rows, n_inputs, n_clusters in requests:
        steps = 20 if recipe.as_published else 1
        seconds = 2e-4 + steps * routing_seconds(n_rows, n_inputs, n_clusters)
        cells = run.add(CENTRES, name, points, n_clusters, recipe, *name[-2:], seconds=seconds)
        found.append((cells, n_clusters))
    return found


def routing_seconds(n_rows: int, n_inputs: int, n_centres: int) -> float:
    return n_rows * (3e-8 + n_inputs * (n_centres + 32) * 4e-11)


PARTITIONERS: dict[str, Partitioner] = {"kmeans": partition_by_k_means}
