"""The ways to find each level's clusters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hillfold.ensemble.basins import most_clusters, sample_size
from hillfold.ensemble.recipe import Recipe
from hillfold.pipelines.graph import Ref
from hillfold.pipelines.run import Run
from hillfold.tasks.basins import climb_chunk, find_cells, survey_level
from hillfold.tasks.ensemble import find_centres
from hillfold.tasks.pack import Inline, Stage

CENTRES = Stage("centres", find_centres)
DENSITY = Stage("density", survey_level)
CLIMB = Stage("climb", climb_chunk)
BASINS = Stage("basins", find_cells)

CHUNK_POINTS = 1024
POINT_SECONDS = 2e-5  # Roughly what one sampled point costs, in its density and in its climb.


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


def partition_by_basins(run: Run, requests: Sequence[Request]) -> list[tuple[Ref, int]]:
    sizes = [sample_size(request.n_rows, request.n_clusters) for request in requests]
    landscapes = [
        run.add(DENSITY, name, points, count, recipe, *name[-2:], seconds=size * POINT_SECONDS)
        for (name, recipe, points, _, _, count), size in zip(requests, sizes, strict=True)
    ]
    climbs = [
        _add_climbs(run, request.name, landscape, size)
        for request, landscape, size in zip(requests, landscapes, sizes, strict=True)
    ]
    return [
        (
            run.add(BASINS, request.name, landscape, chunks, seconds=1e-3),
            min(most_clusters(request.n_clusters), size),
        )
        for request, landscape, chunks, size in zip(
            requests, landscapes, climbs, sizes, strict=True
        )
    ]


def _add_climbs(run: Run, name: tuple[int, ...], landscape: Ref, size: int) -> list[Ref]:
    seconds = min(size, CHUNK_POINTS) * POINT_SECONDS
    return [
        run.add(CLIMB, (*name, start), landscape, start, start + CHUNK_POINTS, seconds=seconds)
        for start in range(0, size, CHUNK_POINTS)
    ]


def routing_seconds(n_rows: int, n_inputs: int, n_centres: int) -> float:
    return n_rows * (3e-8 + n_inputs * (n_centres + 32) * 4e-11)


PARTITIONERS: dict[str, Partitioner] = {
    "kmeans": partition_by_k_means,
    "denclue": partition_by_basins,
}
