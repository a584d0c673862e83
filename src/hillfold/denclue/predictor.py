"""Labels, memberships and densities of rows under a fitted clustering."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.density import PRECISE, Density, group_shares, log_density, make_density
from hillfold.denclue.kdtree import KDTree, nearest
from hillfold.denclue.model import Clusters, Hills
from hillfold.denclue.noise import NOISE
from hillfold.denclue.raster import UNSETTLED, Raster, look_up, make_raster, no_raster
from hillfold.denclue.space import Space, embed, place, usable_rows
from hillfold.denclue.summary import GRID_DIMENSIONS

# Below this many rows, searching for each is quicker than building a raster.
FEWEST_RASTER_ROWS = 50_000


class Predictor(NamedTuple):
    """A row takes the label of the nearest point, if it is within that point's reach."""

    space: Space
    density: Density
    labels: Array
    reaches: Array
    n_clusters: int
    raster: Raster


def make_predictor(
    space: Space, hills: Hills, tree: KDTree, clusters: Clusters, noise: bool, raster: Raster
) -> Predictor:
    density = make_density(tree, hills.weights, hills.bandwidths)
    reaches = hills.reaches if noise else np.full(len(hills.reaches), np.inf)
    return Predictor(space, density, clusters.labels, reaches, len(clusters.attractors), raster)


def fit_predictor(
    space: Space, hills: Hills, tree: KDTree, clusters: Clusters, noise: bool, n_rows: int
) -> Predictor:
    predictor = make_predictor(space, hills, tree, clusters, noise, no_raster(space.width))
    if n_rows < FEWEST_RASTER_ROWS or space.width > GRID_DIMENSIONS:
        return predictor
    search = partial(_search, predictor=predictor)
    raster = make_raster(hills.points, hills.weights, clusters.labels, search, n_rows)
    return predictor._replace(raster=raster)


def predict_labels(features: Array, predictor: Predictor) -> Array:
    return _for_usable_rows(_labels, features, predictor, NOISE)


def predict_memberships(features: Array, predictor: Predictor) -> Array:
    return _for_usable_rows(_memberships, features, predictor, 1 / max(predictor.n_clusters, 1))


def predict_log_density(features: Array, predictor: Predictor) -> Array:
    return _for_usable_rows(_log_density, features, predictor, -np.inf)


def _for_usable_rows(
    function: Callable[[Array, Predictor], Array],
    features: Array,
    predictor: Predictor,
    otherwise: float,
) -> Array:
    space = predictor.space
    usable = usable_rows(features, space.metric)
    rows = features if usable is None else features[usable]
    values = function(place(embed(rows, space.metric), space), predictor)
    if usable is None:
        return values
    filled = np.full((len(features), *values.shape[1:]), otherwise, values.dtype)
    filled[usable] = values
    return filled


def _search(points: Array, predictor: Predictor) -> Array:
    found, distances = (part[:, 0] for part in nearest(predictor.density.tree, points, 1))
    in_reach = distances <= predictor.reaches[found]
    return np.where(in_reach, predictor.labels[found], NOISE).astype(np.int32)


def _labels(points: Array, predictor: Predictor) -> Array:
    if not predictor.raster.cells.size:
        return _search(points, predictor)
    labels = look_up(predictor.raster, points)
    unsettled = np.flatnonzero(labels == UNSETTLED)
    labels[unsettled] = _search(points.take(unsettled, axis=0), predictor)
    return labels


def _log_density(points: Array, predictor: Predictor) -> Array:
    log_volume = float(np.log(predictor.space.scale).sum())
    return log_density(predictor.density, points, PRECISE) - log_volume


def _memberships(points: Array, predictor: Predictor) -> Array:
    """Each cluster's share of the density. The share of noise is spread evenly."""
    count = predictor.n_clusters
    with_noise = group_shares(predictor.density, predictor.labels - NOISE, points)
    shares = with_noise[:, 1:] + with_noise[:, :1] / max(count, 1)
    labels = _labels(points, predictor)
    # Right at a border, the nearest point and the largest share can disagree.
    rows = np.flatnonzero(labels != NOISE)
    shares[rows, labels[rows]] = shares.max(axis=1, initial=0)[rows] * (1 + 1e-6)
    shares /= shares.sum(axis=1, keepdims=True)
    return np.asarray(shares)
