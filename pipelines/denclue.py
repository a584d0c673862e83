"""The graph of a clustering run: summarise, merge, density, climb, link, select, label."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hillfold.denclue.model import Clusters, Hills, Rules
from hillfold.denclue.predictor import Predictor, predict_labels
from hillfold.denclue.space import MOST_COMPONENTS
from hillfold.denclue.summary import (
    MOST_CELLS,
    PARTIAL_FACTOR,
    SLACK,
    USUAL_CELLS,
    Summary,
    cell_budget,
    finer_resolution,
)
from hillfold.denclue.terrain import GRAPH_NEIGHBOURS, Climbed, Field, climb, make_terrain, measure
from hillfold.errors import InputError
from hillfold.pipelines.execute import Job
from hillfold.pipelines.ingest import Rows, Source
from hillfold.pipelines.plan import Step
from hillfold.pipelines.rowwise import label_rows
from hillfold.pipelines.run import Run
from hillfold.tasks import denclue as tasks
from hillfold.tasks.denclue import Settings, Setup
from hillfold.tasks.pack import Stage

PREPARE = Stage("prepare", tasks.prepare)
SUMMARISE = Stage("summarise", tasks.summarise_block, saves="summaries", record=Summary)
MERGE = Stage("merge", tasks.merge_summaries, saves="summaries", record=Summary)
FINISH = Stage("finish", tasks.finish_summary, saves="summaries", record=Summary)
INDEX = Stage("index", tasks.index_summary)
DENSITY = Stage("density", measure)
TERRAIN = Stage("terrain", make_terrain)
CLIMB = Stage("climb", climb, saves="attractors", record=Climbed)
LINK = Stage("link", tasks.link)
SELECT = Stage("select", tasks.select)

# Summaries merge this many at a time, in a tree that depends only on the number of blocks.
FAN_IN = 8
FEWEST_CHUNK_POINTS, MOST_CHUNKS = 1_024, 128
# The sample that sets the space and the bandwidth has this many rows, unless they are very wide.
SAMPLE_ROWS, SAMPLE_VALUES = 8_192, 2**23
# An exact run's time grows with the square of the rows, and each task holds them all.
MAX_EXACT_ROWS = 200_000
# Summarising a block takes as long as reading it this many times.
SUMMARY_READS = 3
# Rough costs of one point, for packing tasks.
STEP_SECONDS, SEARCH_SECONDS, EXACT_CLIMB_SECONDS = 1e-7, 2e-6, 1e-3


class Fitted(NamedTuple):
    setup: Setup
    hills: Hills
    clusters: Clusters
    predictor: Predictor
    labels: Any
    timings: dict[str, float]


def clustering_job(source: Source, settings: Settings, rules: Rules) -> Job:
    if settings.exact and source.n_rows > MAX_EXACT_ROWS:
        raise InputError(
            f"exact=True takes at most {MAX_EXACT_ROWS:,} rows; X has {source.n_rows:,}"
        )
    share = min(SAMPLE_ROWS, SAMPLE_VALUES // source.schema.n_columns) / source.n_rows
    survey = partial(tasks.survey_block, metric=settings.metric, share=share, seed=settings.seed)
    return Job("denclue", [source], (settings, rules), _steps(source, settings), survey)


def _steps(source: Source, settings: Settings) -> list[Step]:
    adaptive, width = settings.bandwidth == "auto", source.schema.n_columns + 1
    cells = (
        cell_budget(source.n_rows) if adaptive else 2 * MOST_CELLS if width <= 4 else USUAL_CELLS
    )
    cells = source.n_rows if settings.exact else min(cells, source.n_rows)
    cell_bytes = 8 * (min(width, MOST_COMPONENTS + 2) if adaptive else width)
    partial_bytes = min(SLACK * PARTIAL_FACTOR * cells, source.n_rows) * cell_bytes
    merges = source.n_blocks // (FAN_IN - 1) + 1
    merged_bytes = min(FAN_IN * partial_bytes, source.n_rows * cell_bytes)
    graph_bytes = cells * (3 * cell_bytes + 80 * GRAPH_NEIGHBOURS)
    chunks = len(_chunks(cells))
    return [
        Step(
            "summarise",
            source.n_blocks,
            5 * source.block_bytes,
            source.n_blocks * min(partial_bytes, 2 * source.block_bytes),
        ),
        Step("merge", merges, 4 * merged_bytes, merges * partial_bytes),
        Step("density", chunks, graph_bytes),
        Step("climb", chunks, graph_bytes, cells * cell_bytes),
        Step("label", source.n_blocks, 4 * source.block_bytes, 4 * source.n_rows),
    ]


def _chunks(n_points: int) -> list[tuple[int, int]]:
    size = max(FEWEST_CHUNK_POINTS, -(-n_points // MOST_CHUNKS))
    return [(start, min(start + size, n_points)) for start in range(0, n_points, size)]


def cluster_rows(run: Run, rows: Rows, settings: Settings, rules: Rules) -> Fitted:
    (setup,) = run.compute([run.add(PREPARE, (0,), run.share(rows.surveys), settings)])
    field = _summarise(run, rows, setup, settings)
    if finer := finer_resolution(field.tree, setup.resolution, setup.n_rows):
        field = _summarise(run, rows, setup._replace(resolution=finer), settings)
    shared, chunks = run.share(field), _chunks(len(field.points))
    cost = FEWEST_CHUNK_POINTS * SEARCH_SECONDS * field.points.shape[1]
    patches = [run.add(DENSITY, (i,), shared, *c, seconds=cost) for i, c in enumerate(chunks)]
    terrain = run.add(TERRAIN, (0,), shared, patches)
    if not field.bandwidth:
        cost = FEWEST_CHUNK_POINTS * STEP_SECONDS
    elif settings.exact:
        cost = FEWEST_CHUNK_POINTS * EXACT_CLIMB_SECONDS
    climbs = [run.add(CLIMB, (i,), shared, terrain, *c, seconds=cost) for i, c in enumerate(chunks)]
    linked = run.add(LINK, (0,), shared, terrain, climbs)
    hills, clusters, predictor = run.compute([run.add(SELECT, (0,), linked, shared, setup, rules)])[
        0
    ]
    labels = label_rows(run, rows, predict_labels, predictor, np.int32)
    return Fitted(setup, hills, clusters, predictor, labels, run.timings())


def _summarise(run: Run, rows: Rows, setup: Setup, settings: Settings) -> Field:
    shared, cells = run.share(setup), setup.resolution.cells
    seconds = rows.source.pass_seconds(SUMMARY_READS)
    parts = [
        run.add(SUMMARISE, (cells, i), block, shared, seconds=seconds)
        for i, block in enumerate(rows.blocks)
    ]
    level = 0
    while len(parts) > FAN_IN:
        parts = [
            run.add(MERGE, (cells, level, start), parts[start : start + FAN_IN], shared)
            for start in range(0, len(parts), FAN_IN)
        ]
        level += 1
    summary = run.add(FINISH, (cells,), parts, shared)
    field: Field = run.compute([run.add(INDEX, (cells,), summary, shared, settings)])[0]
    return field
