"""The classifier's graph: summarise → prepare → region → centres → assign → train → collect."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble import paper_trainers
from hillfold.ensemble.committee import join_committees
from hillfold.ensemble.encoding import most_inputs
from hillfold.ensemble.expert import Expert
from hillfold.ensemble.lanes import WIDTH
from hillfold.ensemble.model import Model, make_model
from hillfold.ensemble.partition import Partition
from hillfold.ensemble.recipe import N_VIEWS, Recipe
from hillfold.ensemble.regions import region_rows
from hillfold.ensemble.summary import Moments
from hillfold.ensemble.training import training_seconds
from hillfold.ensemble.views import MOST_INPUTS
from hillfold.pipelines.ensemble_partitioners import PARTITIONERS, Request, routing_seconds
from hillfold.pipelines.execute import Job
from hillfold.pipelines.graph import Ref
from hillfold.pipelines.ingest import Rows, Source
from hillfold.pipelines.plan import Step
from hillfold.pipelines.run import Run
from hillfold.pipelines.shuffle import count_rounds, shuffle
from hillfold.tasks import ensemble as tasks
from hillfold.tasks.ensemble import Design
from hillfold.tasks.pack import Inline, Stage

SUMMARISE = Stage("summarise", tasks.summarise_block)
PREPARE = Stage("prepare", tasks.prepare)
REGION = Stage("region", tasks.make_region)
ASSIGN = Stage("assign", tasks.assign_rows, "partitions", Partition)
TRAIN = Stage("train", tasks.train_expert, "experts", Expert)
COLLECT = Stage("collect", tasks.collect)
ASSEMBLE = Stage("assemble", tasks.assemble)

# The sample gives quantiles, categories and the regions' borders.
SAMPLE_ROWS, SAMPLE_VALUES, SAMPLE_ROWS_PER_REGION = 2**15, 2**22, 64
# With a store, regions are trained in waves, which bounds what workers hold. A huge table has
# wide waves, to keep many workers busy.
WAVE_REGIONS, MOST_WAVES = 8, 32


class Fit(NamedTuple):
    """One model to train. `copies` says how often each row is in its fold; None is all, once."""

    name: tuple[int, ...]
    rows: Rows
    recipe: Recipe
    copies: Array | None = None
    moments: Moments | None = None  # In place of those that the tasks work out.


class Size(NamedTuple):
    """Estimates for each region of a fit."""

    design: Design
    n_rows: int
    n_inputs: int

    def cluster_counts(self) -> list[int]:
        recipe, n_columns, _, _, n_regions, _ = self.design
        count = partial(recipe.cluster_count, n_regions=n_regions, n_columns=n_columns)
        return [count(level, self.n_rows) for level in range(recipe.n_levels)]


class _Patch(NamedTuple):
    """One region of one fit."""

    name: tuple[int, ...]
    size: Size
    prepared: Ref
    parts: list[Any]


def size_of(source: Source, recipe: Recipe, copies: Array | None = None) -> Size:
    assert source.classes is not None
    n_rows = source.n_rows if copies is None else int(np.count_nonzero(copies))
    n_columns, categories = source.schema.n_columns, tasks.count_categories(source.schema)
    n_inputs = most_inputs(n_columns, categories)
    n_inputs = n_inputs if recipe.as_published else min(n_inputs, MOST_INPUTS)
    n_regions = -(-n_rows // region_rows(n_inputs))
    sample = max(min(SAMPLE_ROWS, SAMPLE_VALUES // n_columns), SAMPLE_ROWS_PER_REGION * n_regions)
    design = Design(recipe, n_columns, categories, len(source.classes), n_regions, sample)
    return Size(design, -(-n_rows // n_regions), n_inputs)


def fit_steps(source: Source, size: Size, n_fits: int = 1) -> list[Step]:
    design, n_rows, n_inputs = size
    n_regions, n_levels = n_fits * design.n_regions, design.recipe.n_levels
    n_experts = sum(size.cluster_counts())
    row_bytes = 4 * n_inputs + 12
    region = n_rows * row_bytes * N_VIEWS
    committee = n_experts * 4 * WIDTH * (2 * n_inputs + 1 + min(design.n_classes, WIDTH))
    copies = count_rounds(design.n_regions) if design.n_regions > 1 else 0
    regrouped = copies * n_regions * n_rows * row_bytes
    trainer = 0
    if design.recipe.trainer == "lm":
        cluster_rows = n_rows // min(size.cluster_counts())
        trainer = paper_trainers.training_bytes(cluster_rows, n_inputs, design.n_classes)
    return [
        Step("summarise", n_fits * source.n_blocks, 4 * source.block_bytes),
        Step("region", n_regions, 2 * region, regrouped),
        Step("assign", n_regions * n_levels, 2 * region, n_regions * n_levels * n_rows * 8),
        Step("train", n_regions * n_experts, 2 * region + trainer, n_regions * committee),
        Step("collect", n_regions, region + 2 * committee),
    ]


def fit_job(source: Source, recipe: Recipe) -> Job:
    settings = (repr(recipe), len(source.classes if source.classes is not None else ()))
    steps = fit_steps(source, size_of(source, recipe))
    survey = partial(tasks.check_block, schema=source.schema)
    return Job("ensemble", [source], settings, steps, survey)


def fit_model(run: Run, fit: Fit) -> Model:
    """Train one model of any size."""
    size = size_of(fit.rows.source, fit.recipe, fit.copies)
    n_regions = size.design.n_regions
    if n_regions == 1:
        model: Model = run.compute(add_small_fits(run, [fit]))[0]
        return model
    (prepared,) = run.compute(_add_preparations(run, [fit], [size]))
    shared = run.share(prepared)
    routed = [Inline(tasks.route_block, *part, shared, fit.recipe.seed) for part in _blocks(fit)]
    regions = shuffle(run, fit.name, routed, n_regions)
    patches = [_Patch((*fit.name, i), size, shared, [rows]) for i, rows in enumerate(regions)]
    wave = n_regions if run.url is None else max(WAVE_REGIONS, n_regions // MOST_WAVES)
    committees = []
    for start in range(0, n_regions, wave):
        committees += run.compute(_add_committees(run, patches[start : start + wave]))
    return make_model(prepared.front, join_committees(committees), size.design.n_classes)


def add_small_fits(run: Run, fits: Sequence[Fit]) -> list[Ref]:
    """Add fits of one region each, which need nothing from the driver. Each ref is a `Model`."""
    sizes = [size_of(fit.rows.source, fit.recipe, fit.copies) for fit in fits]
    patches = []
    for fit, size, prepared in zip(fits, sizes, _add_preparations(run, fits, sizes), strict=True):
        parts = [Inline(tasks.encode_block, *part, prepared) for part in _blocks(fit)]
        patches.append(_Patch((*fit.name, 0), size, prepared, parts))
    return [
        run.add(ASSEMBLE, name, prepared, committee, size.design.n_classes, seconds=2e-4)
        for (name, size, prepared, _), committee in zip(
            patches, _add_committees(run, patches), strict=True
        )
    ]


def block_parts(rows: Rows, per_row: Array | None) -> list[tuple[Inline, Array | None]]:
    """Each block, with its part of an array that has a value for every row."""
    size = rows.source.block_rows
    return [
        (block, None if per_row is None else per_row[i * size : (i + 1) * size])
        for i, block in enumerate(rows.blocks)
    ]


def _blocks(fit: Fit) -> list[tuple[Inline, Array | None]]:
    return block_parts(fit.rows, fit.copies)


def _add_preparations(run: Run, fits: Sequence[Fit], sizes: Sequence[Size]) -> list[Ref]:
    summaries = []
    for fit, (design, _, _) in zip(fits, sizes, strict=True):
        source = fit.rows.source
        # The blocks of a large table each give only their share of the sample.
        share = 1 if design.n_regions == 1 else source.block_rows / source.n_rows
        count, seconds = int(design.sample_size * share) + 1, 2e-4 + source.block_bytes * 3e-9
        summaries.append(
            [
                run.add(SUMMARISE, (*fit.name, i), *part, design, count, seconds=seconds)
                for i, part in enumerate(_blocks(fit))
            ]
        )
    return [
        run.add(PREPARE, fit.name, parts, fit.moments, size.design, seconds=_pass_seconds(size))
        for fit, size, parts in zip(fits, sizes, summaries, strict=True)
    ]


def _add_committees(run: Run, patches: Sequence[_Patch]) -> list[Ref]:
    """Stages are added one after another, for all the patches, so that small tasks pack."""
    regions = [
        run.add(REGION, name, parts, prepared, size.design, seconds=_pass_seconds(size))
        for name, size, prepared, parts in patches
    ]
    levels = _add_partitions(run, patches, regions)
    experts = [
        [_add_experts(run, patch, region, level, *found) for level, found in enumerate(partitions)]
        for patch, region, partitions in zip(patches, regions, levels, strict=True)
    ]
    return [
        run.add(
            COLLECT, name, region, prepared, [ref for ref, _ in partitions], trained, size.design,
            seconds=_pass_seconds(size),
        )
        for (name, size, prepared, _), region, partitions, trained in zip(
            patches, regions, levels, experts, strict=True
        )
    ]  # fmt: skip


def _add_partitions(
    run: Run, patches: Sequence[_Patch], regions: Sequence[Ref]
) -> list[list[tuple[Ref, int]]]:
    """For each patch and level, its `Partition` and the most clusters that it has."""
    requests = [
        [
            Request(
                (*name, level),
                size.design.recipe,
                Inline(tasks.level_points, region, prepared, size.design, level),
                size.n_rows,
                size.n_inputs,
                count,
            )
            for level, count in enumerate(size.cluster_counts())
        ]
        for (name, size, prepared, _), region in zip(patches, regions, strict=True)
    ]
    cells: dict[tuple[int, ...], tuple[Ref, int]] = {}
    for kind, partitioner in PARTITIONERS.items():
        if own := [r for patch in requests for r in patch if r.recipe.partitioner == kind]:
            cells.update(zip((r.name for r in own), partitioner(run, own), strict=True))

    def add(request: Request, region: Ref, prepared: Ref) -> tuple[Ref, int]:
        name, recipe, _, n_rows, n_inputs, _ = request
        found, count = cells[name]
        seconds = 1e-4 + routing_seconds(n_rows, n_inputs, count)
        arguments = (region, prepared, found, recipe, name[-1])
        return run.add(ASSIGN, name, *arguments, seconds=seconds), count

    return [
        [add(request, region, patch.prepared) for request in levels]
        for patch, region, levels in zip(patches, regions, requests, strict=True)
    ]


def _add_experts(
    run: Run, patch: _Patch, region: Ref, level: int, partition: Ref, n_clusters: int
) -> list[Ref]:
    design, n_rows, n_inputs = patch.size
    if design.recipe.as_published:
        seconds = paper_trainers.training_seconds(n_rows // n_clusters, n_inputs, design.n_classes)
    else:
        seconds = training_seconds(2 * n_rows / max(n_clusters, 2), n_inputs, design.n_classes)
    names = ((*patch.name, level, cluster) for cluster in range(n_clusters))
    return [
        run.add(TRAIN, name, region, partition, design.recipe, name[-3:], seconds=seconds)
        for name in names
    ]


def _pass_seconds(size: Size) -> float:
    return 5e-4 + size.n_rows * size.n_inputs * 5e-8
