"""The classifier's tasks, in the order in which a fit runs them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xxhash

from hillfold.arrays import Array
from hillfold.ensemble import fusion, paper_trainers
from hillfold.ensemble.committee import Committee, add_votes, make_index, pack
from hillfold.ensemble.encoding import QUANTILE_ROWS, encode, fit_encoding
from hillfold.ensemble.expert import Expert
from hillfold.ensemble.model import Front, Model, Tested, class_by_cluster, make_model, try_model
from hillfold.ensemble.partition import Cells, Partition, Points, assign, k_means
from hillfold.ensemble.recipe import GRAINS, Recipe
from hillfold.ensemble.regions import fit_tree
from hillfold.ensemble.summary import Moments, Summary, merge_summaries, summarise
from hillfold.ensemble.table import Table, distinct_rows, join_tables
from hillfold.ensemble.training import Region, train_default, train_published
from hillfold.ensemble.views import fit_views, plain_views, see
from hillfold.errors import InputError
from hillfold.schema import Schema
from hillfold.tasks.blocks import Block
from hillfold.tasks.shuffle import Routed

# Sums of squares of larger numbers overflow.
LARGEST_VALUE = 1e140

_PUBLISHED_TRAINERS = {"lm": paper_trainers.train_lm, "backprop": paper_trainers.train_backprop}


class Design(NamedTuple):
    """What the tasks of one fit know before they see a row."""

    recipe: Recipe
    n_columns: int
    categories: dict[int, int]  # The number of values in each text column.
    n_classes: int
    n_regions: int
    sample_size: int


class Prepared(NamedTuple):
    front: Front
    class_weights: Array
    n_folded: int  # The first inputs, whose |x| says something new; an indicator's does not.


def count_categories(schema: Schema) -> dict[int, int]:
    return {column: len(values) for column, values in schema.categories.items()}


def check_finite(features: Array, start: int | None, schema: Schema) -> None:
    """`start` is the first row's number, where it is known."""
    limit = LARGEST_VALUE if features.dtype == np.float64 else np.finfo(np.float32).max
    is_infinite = np.abs(features) > limit
    if is_infinite.any():
        row, column = np.argwhere(is_infinite)[0]
        place = "" if start is None else f"row {start + row}, "
        raise InputError(
            f"X has infinity or a number beyond {LARGEST_VALUE:g} in {place}column"
            f" {schema.column_name(column)}; use NaN for a missing value"
        )


def check_block(block: Block, schema: Schema) -> None:
    check_finite(block.features, block.start, schema)


def apply_checked(
    function: Callable[[Array, Model], Array], schema: Schema, features: Array, model: Model
) -> Array:
    check_finite(features, None, schema)
    return function(features, model)


def _training_rows(block: Block, copies: Array | None) -> Table:
    """`copies` says how many times each row is in the training fold."""
    assert block.target is not None
    weight = np.ones(len(block.target)) if block.weight is None else block.weight
    table = Table(block.features, block.target, weight if copies is None else weight * copies)
    return table if table.weight.all() else table.take(table.weight > 0)


def summarise_block(block: Block, copies: Array | None, design: Design, size: int) -> Summary:
    return summarise(_training_rows(block, copies), design.n_classes, design.recipe.seed, size)


def prepare(summaries: list[Summary], moments: Moments | None, design: Design) -> Prepared:
    recipe = design.recipe
    summary = merge_summaries(summaries, recipe.seed, design.sample_size)
    summary = summary if moments is None else summary._replace(moments=moments)
    class_weights = _class_weights(summary.class_totals, recipe)
    encoding, means = fit_encoding(summary, design.categories, recipe.as_published)
    if recipe.as_published:
        views = plain_views(len(encoding.column), recipe.n_levels)
        n_folded = 0
    else:
        features, target, weight = summary.sample.take(slice(QUANTILE_ROWS))
        weight = np.maximum(weight * class_weights[target], np.finfo(np.float64).tiny)
        views, kept = fit_views(Table(encode(features, encoding), target, weight), means, recipe)
        encoding, n_folded = encoding.keep(kept), int(kept[: len(means)].sum())
    to_split = summary.sample.features[: None if design.n_regions > 1 else 0]
    ranks = see(encode(to_split, encoding), views)[-1]
    tree = fit_tree(ranks, design.n_regions, recipe.generator(design.n_regions))
    return Prepared(Front(encoding, views, tree), class_weights, n_folded)


def _class_weights(totals: Array, recipe: Recipe) -> Array:
    if recipe.class_weight == "balanced":
        weights = totals.max() / np.where(totals > 0, totals, np.inf)
    else:
        weights = np.array(recipe.class_weight or np.ones(len(totals)))
    if not (weights * totals).any():
        raise InputError("there is nothing to train on: every training row has a weight of zero")
    return np.asarray(weights)


def encode_block(block: Block, copies: Array | None, prepared: Prepared) -> Table:
    table = _training_rows(block, copies)
    if not prepared.class_weights.all():
        table = table.take(prepared.class_weights[table.target] > 0)
    return table._replace(features=encode(table.features, prepared.front.encoding))


def route_block(block: Block, copies: Array | None, prepared: Prepared, seed: int) -> Routed:
    # Merging copies first keeps one much-repeated row from flooding its region.
    table = distinct_rows(encode_block(block, copies, prepared), seed)
    return Routed(prepared.front.place(table.features)[1], table)


def make_region(parts: list[Table], prepared: Prepared, design: Design) -> Region:
    # Not the sample's seed: the pilot has seen the sample's first rows, so they can't be held out.
    table = inputs, target, copies = distinct_rows(join_tables(parts), design.recipe.seed + 1)
    is_held = fusion.choose_judges(target, copies, design.n_classes)
    is_held = is_held if design.recipe.weighs_levels else is_held[:0]
    for field in table:
        field[: len(is_held)] = field[np.argsort(~is_held, kind="stable")]
    weight = copies * prepared.class_weights[target]
    weight = (weight * len(weight) / weight.sum()).astype(np.float32)
    seen = see(inputs, prepared.front.views)
    return Region(seen, target, weight, copies, int(is_held.sum()), len(is_held), prepared.n_folded)


def level_points(region: Region, prepared: Prepared, design: Design, level: int) -> Points:
    recipe, metric = design.recipe, prepared.front.views.metrics[level]
    count = recipe.cluster_count(level, len(region.target), design.n_regions, design.n_columns)
    return Points(region.seen[recipe.view(level)] * metric, region.weight, count)


def find_centres(points: Points, most: int, recipe: Recipe, region: int, level: int) -> Cells:
    points = points._replace(n_clusters=min(points.n_clusters, most))
    return k_means(points, recipe.as_published, recipe.generator(region, level))


def assign_rows(
    region: Region, prepared: Prepared, cells: Cells, recipe: Recipe, level: int
) -> Partition:
    metric = prepared.front.views.metrics[level]
    return assign(region.seen[recipe.view(level)], metric, cells, not recipe.as_published)


def train_expert(
    region: Region, partition: Partition, recipe: Recipe, name: tuple[int, int, int]
) -> Expert:
    """`name` is (region, level, cluster). A cluster that the partition lacks has no members."""
    _, level, cluster = name
    bounds = partition.starts[cluster : cluster + 2]
    members = (
        partition.members[bounds[0] : bounds[1]] if len(bounds) == 2 else partition.members[:0]
    )
    if recipe.as_published:
        trainer = _PUBLISHED_TRAINERS[recipe.trainer]
        return train_published(region, members, trainer, recipe.generator(*name))
    seed = xxhash.xxh64_intdigest(b"%d %d %d" % name, recipe.seed) >> 1
    n_skipped = region.n_held if level < len(GRAINS) else 0
    return train_default(
        region, recipe.view(level), members, n_skipped, recipe.penalty(level), seed
    )


def collect(
    region: Region,
    prepared: Prepared,
    partitions: list[Partition],
    experts: list[list[Expert]],
    design: Design,
) -> Committee:
    """Pack a region's experts, and weigh each grain by the first round's held-out votes."""
    levels = [level[: len(p.starts) - 1] for level, p in zip(experts, partitions, strict=True)]
    n_inputs = region.seen.shape[2] + region.n_folded
    committee = pack(partitions, levels, n_inputs)
    n_judges, n_grains = region.n_judges, len(GRAINS)
    if not n_judges:
        return committee
    judged = pack(partitions[:n_grains], levels[:n_grains], n_inputs)
    views = prepared.front.views
    views = views._replace(metrics=views.metrics[:n_grains])
    votes = np.zeros((n_judges, n_grains, design.n_classes))
    seen = np.ascontiguousarray(region.seen[:, :n_judges])
    add_votes(votes, seen, np.zeros(n_judges, np.int64), views, judged, make_index(judged))
    weight = np.maximum(region.weight[:n_judges], np.finfo(np.float32).tiny)
    grain_weights, sharpness = fusion.weigh_votes(
        votes * n_grains, region.target[:n_judges], weight
    )
    grains = np.arange(len(levels)) % n_grains
    weights = (grain_weights / np.bincount(grains))[grains]
    return committee._replace(level_weights=weights[None], sharpness=np.array([sharpness]))


def assemble(prepared: Prepared, committee: Committee, n_classes: int) -> Model:
    return make_model(prepared.front, committee, n_classes)


def score_block(block: Block, is_test: Any, model: Model) -> Tested:
    assert block.target is not None
    return try_model(block.features[is_test], block.target[is_test], model)


def cluster_tables(model: Model) -> list[Array]:
    levels = range(model.n_levels)
    return [class_by_cluster(model.committee, level, model.n_classes) for level in levels]
