"""The tasks that find a level's clusters by DENCLUE."""

import numpy as np

from hillfold.denclue.terrain import Climbed, climb
from hillfold.ensemble.basins import Landscape, basin_cells, make_landscape
from hillfold.ensemble.partition import Cells, Points
from hillfold.ensemble.recipe import Recipe


def survey_level(
    points: Points, most: int, recipe: Recipe, region: int, level: int
) -> Landscape | Cells:
    """The level's landscape, or at once its only cell if there is nothing to climb."""
    if len(points.weight) < 2:
        return Cells(np.zeros((1, points.coordinates.shape[1]), np.float32), np.zeros(1, np.int32))
    points = points._replace(n_clusters=min(points.n_clusters, most))
    return make_landscape(points, level, recipe.generator(region, level))


def climb_chunk(landscape: Landscape | Cells, start: int, stop: int) -> Climbed | None:
    if isinstance(landscape, Cells) or start >= len(landscape.points):
        return None
    return climb(landscape.field, landscape.terrain, start, stop)


def find_cells(landscape: Landscape | Cells, climbs: list[Climbed | None]) -> Cells:
    if isinstance(landscape, Cells):
        return landscape
    return basin_cells(landscape, [chunk for chunk in climbs if chunk is not None])
