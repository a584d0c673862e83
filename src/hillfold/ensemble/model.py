"""A fitted classifier as flat arrays, and everything that is asked of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.committee import Committee, Index, add_votes, make_index
from hillfold.ensemble.encoding import Encoding, encode
from hillfold.ensemble.fusion import fuse
from hillfold.ensemble.regions import Tree, find_regions
from hillfold.ensemble.views import Views, see

# Rows are taken in batches of at most this many rows and values, to bound memory.
BATCH_ROWS, BATCH_VALUES = 2**14, 2**21


class Front(NamedTuple):
    """What takes a raw row to its views and its region."""

    encoding: Encoding
    views: Views
    tree: Tree

    def place(self, inputs: Array) -> tuple[Array, Array]:
        seen = see(inputs, self.views)
        # The last view is of ranks, where no outlier can claim a region.
        return seen, find_regions(seen[-1], self.tree)


class Model(NamedTuple):
    front: Front
    committee: Committee
    places: Index
    n_classes: int

    @property
    def n_levels(self) -> int:
        return len(self.front.views.level_views)


class Tested(NamedTuple):
    """`right[l]` counts the rows that levels 0..l get right together."""

    probabilities: Array
    right: Array
    disagreement: float  # Summed over rows: the share of pairs of levels that differ.


def make_model(front: Front, committee: Committee, n_classes: int) -> Model:
    return Model(front, committee, make_index(committee), n_classes)


def _votes(features: Array, model: Model, n_slots: int) -> Iterator[tuple[Any, Array, Array]]:
    """For each batch: where its rows are, their weighted votes, and their regions."""
    front = model.front
    width = max(len(front.encoding.column), n_slots * model.n_classes)
    size = max(1, min(BATCH_ROWS, BATCH_VALUES // width))
    batches: list[Any] = [slice(start, start + size) for start in range(0, len(features), size)]
    if len(front.tree.thresholds) and len(batches) > 1:
        # Taking rows region by region keeps their experts in the cache.
        regions = [front.place(encode(features[rows], front.encoding))[1] for rows in batches]
        order = np.argsort(np.concatenate(regions), kind="stable")
        batches = [order[rows] for rows in batches]
    for rows in batches:
        seen, where = front.place(encode(features[rows], front.encoding))
        votes = np.zeros((len(where), n_slots, model.n_classes))
        add_votes(votes, seen, where, front.views, model.committee, model.places)
        yield rows, votes, where


def probabilities(features: Array, model: Model) -> Array:
    result = np.empty((len(features), model.n_classes))
    for rows, votes, regions in _votes(features, model, 1):
        result[rows] = fuse(votes[:, 0], model.committee.sharpness[regions])
    return result


def best_classes(features: Array, model: Model) -> Array:
    result = np.empty(len(features), np.intp)
    for rows, votes, regions in _votes(features, model, 1):
        result[rows] = fuse(votes[:, 0], model.committee.sharpness[regions]).argmax(axis=1)
    return result


def level_classes(features: Array, model: Model) -> Array:
    """Each level's favourite class: (rows, levels)."""
    result = np.empty((len(features), model.n_levels), np.intp)
    for rows, votes, _ in _votes(features, model, model.n_levels):
        result[rows] = votes.argmax(axis=2)
    return result


def try_model(features: Array, target: Array, model: Model) -> Tested:
    n_levels = model.n_levels
    fused = np.empty((len(features), model.n_classes))
    right, differing = np.zeros(n_levels, np.int64), 0
    for rows, votes, regions in _votes(features, model, n_levels):
        favourites = votes.argmax(axis=2)
        for level in range(1, n_levels):
            differing += int((favourites[:, :level] != favourites[:, level, None]).sum())
        running = np.cumsum(votes, axis=1)
        right += (running.argmax(axis=2) == target[rows, None]).sum(axis=0)
        fused[rows] = fuse(running[:, -1], model.committee.sharpness[regions])
    return Tested(fused, right, differing / max(1, n_levels * (n_levels - 1) // 2))


def class_by_cluster(committee: Committee, level: int, n_classes: int) -> Array:
    """Training rows by cluster and class, for the level's clusters that have any."""
    levels = np.indices(committee.n_experts.shape)[1].ravel()
    in_level = np.repeat(levels, committee.n_experts.ravel()) == level
    entries = np.repeat(in_level, committee.n_classes)
    clusters = np.repeat(np.arange(in_level.sum()), committee.n_classes[in_level])
    table = np.zeros((in_level.sum(), n_classes))
    table[clusters, committee.classes[entries]] = committee.counts[entries]
    return np.asarray(table[table.any(axis=1)])
