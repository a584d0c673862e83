"""The tasks of a clustering run that read rows or join other tasks' results."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.bandwidth import few_values_bandwidth, paper_bandwidth, sgd_bandwidth
from hillfold.denclue.model import Clusters, Hills, Rules, cut, make_hills
from hillfold.denclue.predictor import Predictor, fit_predictor
from hillfold.denclue.space import (
    PLAIN_DIMENSIONS,
    Space,
    column_spreads,
    embed,
    fit_space,
    place,
    usable_rows,
)
from hillfold.denclue.summary import (
    Resolution,
    Summary,
    choose_resolution,
    distinct_rows,
    final_summary,
    join,
    observation_weight,
    partial_summary,
)
from hillfold.denclue.terrain import Climbed, Field, Terrain, find_basins, make_field
from hillfold.errors import InputError
from hillfold.tasks.blocks import Block


class Settings(NamedTuple):
    """Everything that changes the hills."""

    bandwidth: str | float
    metric: str
    scale: bool
    exact: bool
    learning_rate: float
    seed: int


class Survey(NamedTuple):
    sample: Summary
    n_rows: int
    n_missing: int


class Setup(NamedTuple):
    """What the sample decides. `variance_shares` is each column's share of squared distances."""

    space: Space
    bandwidth: float
    resolution: Resolution
    variance_shares: Array
    n_rows: int
    n_missing: int


def _counted_rows(block: Block, metric: str) -> tuple[Array, Array, int]:
    """The rows that have a position and a weight, and how many have no position."""
    features, usable = block.features, usable_rows(block.features, metric)
    weights = np.ones(len(features)) if block.weight is None else block.weight
    if usable is None and block.weight is None:
        return features, weights, 0
    kept = (weights > 0) & (True if usable is None else usable)
    return features[kept], weights[kept], 0 if usable is None else int((~usable).sum())


def survey_block(block: Block, metric: str, share: float, seed: int) -> Survey:
    """A random `share` of the block's rows."""
    features, weights, n_missing = _counted_rows(block, metric)
    wanted = min(int(np.ceil(share * len(block.features))), len(features))
    rng = np.random.default_rng([seed, block.start])
    chosen = np.sort(rng.choice(len(features), wanted, replace=False))
    sample = Summary(embed(features[chosen], metric), weights[chosen])
    return Survey(sample, len(features), n_missing)


def prepare(surveys: Sequence[Survey], settings: Settings) -> Setup:
    n_rows = sum(survey.n_rows for survey in surveys)
    if not n_rows:
        raise InputError(
            "no row can be clustered: each has NaN, infinity or no weight"
            + (", or is all zeros" if settings.metric == "cosine" else "")
        )
    sample = join([survey.sample for survey in surveys])
    # Repeats of a row would pass for evidence of structure in a projection or a bandwidth.
    if sample.points.shape[1] > PLAIN_DIMENSIONS or settings.bandwidth in ("sgd", "paper"):
        sample = distinct_rows(sample)
    space = fit_space(sample, settings.metric, settings.scale, settings.bandwidth == "auto")
    variances = (column_spreads(sample) / space.scale) ** 2
    sample = Summary(place(sample.points, space), sample.weights)
    bandwidth = _bandwidth(sample.points, settings)
    exact = Resolution(n_rows)
    resolution = exact if settings.exact else choose_resolution(sample, n_rows, bandwidth)
    shares = variances / (variances.sum() or 1)
    return Setup(space, bandwidth, resolution, shares, n_rows, sum(s.n_missing for s in surveys))


def _bandwidth(points: Array, settings: Settings) -> float:
    if settings.bandwidth == "sgd":
        return sgd_bandwidth(points, settings.seed)
    if settings.bandwidth == "paper":
        return paper_bandwidth(points, settings.learning_rate, settings.seed)
    return 0.0 if settings.bandwidth == "auto" else float(settings.bandwidth)


def summarise_block(block: Block, setup: Setup) -> Summary:
    features, weights, _ = _counted_rows(block, setup.space.metric)
    points = place(embed(features, setup.space.metric), setup.space)
    return partial_summary(Summary(points, weights), setup.resolution)


def merge_summaries(parts: Sequence[Summary], setup: Setup) -> Summary:
    return partial_summary(join(parts), setup.resolution)


def finish_summary(parts: Sequence[Summary], setup: Setup) -> Summary:
    return final_summary(join(parts), setup.resolution)


def index_summary(summary: Summary, setup: Setup, settings: Settings) -> Field:
    if not setup.bandwidth and (bandwidth := few_values_bandwidth(*summary)):
        return make_field(summary, bandwidth, settings.exact)
    unit = observation_weight(summary, setup.n_rows)
    is_full = len(summary.points) == setup.resolution.cells < setup.n_rows
    if is_full and setup.bandwidth:
        # Cells may be wider than the bandwidth, so their counts would make each a sure peak.
        unit = float(summary.weights.mean())
    pooled = is_full or setup.resolution.min_side > 0
    return make_field(summary, setup.bandwidth, settings.exact, unit, pooled)


def link(field: Field, terrain: Terrain, climbs: Sequence[Climbed]) -> Hills:
    return make_hills(field, terrain, *find_basins(field, terrain, climbs))


def select(
    hills: Hills, field: Field, setup: Setup, rules: Rules
) -> tuple[Hills, Clusters, Predictor]:
    clusters = cut(hills, field.tree, rules)
    predictor = fit_predictor(setup.space, hills, field.tree, clusters, rules.noise, setup.n_rows)
    return hills, clusters, predictor
