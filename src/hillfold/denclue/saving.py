"""A fitted clustering as named arrays, and the checks that make loaded ones safe to use."""

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.merging import join_in_order
from hillfold.denclue.model import Clusters, Hills
from hillfold.denclue.noise import NOISE
from hillfold.denclue.raster import UNSETTLED, Raster
from hillfold.denclue.space import Space

_TYPES = {
    **dict.fromkeys(["basins", "pairs", "labels"], np.int64),
    "is_noise": np.bool_,
    "cells": np.int32,
}


def to_arrays(space: Space, hills: Hills, clusters: Clusters, raster: Raster) -> dict[str, Array]:
    arrays = space._asdict() | hills._asdict() | clusters._asdict() | raster._asdict()
    del arrays["metric"]
    return arrays


def from_arrays(
    arrays: dict[str, Array], metric: str, n_columns: int
) -> tuple[Space, Hills, Clusters, Raster]:
    def read(names: tuple[str, ...]) -> list[Array]:
        return [np.array(arrays[name], _TYPES.get(name, np.float64), order="C") for name in names]

    space, hills = Space(metric, *read(Space._fields[1:])), Hills(*read(Hills._fields))
    clusters, raster = Clusters(*read(Clusters._fields)), Raster(*read(Raster._fields))
    embedded, width = 3 if metric == "haversine" else n_columns, space.width
    n_points, n_links, n_clusters = len(hills.points), len(hills.pairs), len(clusters.attractors)
    shapes = {
        **dict.fromkeys(["scale", "centre"], (embedded,)),
        **dict.fromkeys([*Hills._fields[1:-3], "labels"], (n_points,)),
        **dict.fromkeys(["saddles", "strengths"], (n_links,)),
        **dict.fromkeys(["origin", "steps"], (width,)),
        "axes": (len(space.axes), embedded),
        "points": (n_points, width),
        "pairs": (n_links, 2),
        "attractors": (n_clusters, width),
        "cells": (len(raster.cells),) * (width if raster.cells.size else raster.cells.ndim),
    }
    ranges = {
        "basins": (0, n_links),
        "pairs": (0, n_links),
        "labels": (NOISE, n_clusters - 1),
        "cells": (UNSETTLED, n_clusters - 1),
        **dict.fromkeys(["weights", "bandwidths", "scale", "steps"], (5e-324, np.inf)),
    }
    for name, shape in shapes.items():
        values, (low, high) = arrays[name], ranges.get(name, (-np.inf, np.inf))
        if (
            values.shape != shape
            or not (np.isfinite(values) & (values >= low) & (values <= high)).all()
        ):
            raise ValueError(f"its array {name!r} does not fit the others")
    if not n_points or join_in_order(n_links + 1, hills.pairs)[0].any():
        raise ValueError("its merge tree is broken")
    if clusters.labels.max() != n_clusters - 1:
        raise ValueError("one of its clusters is empty")
    return space, hills, clusters, raster
