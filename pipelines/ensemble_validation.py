"""Cross-validation: many fits and their tests in one run."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.model import Tested
from hillfold.ensemble.recipe import Recipe
from hillfold.pipelines.ensemble import (
    Fit,
    Size,
    add_small_fits,
    block_parts,
    fit_model,
    fit_steps,
    size_of,
)
from hillfold.pipelines.execute import Job
from hillfold.pipelines.graph import Ref
from hillfold.pipelines.ingest import Rows, Source
from hillfold.pipelines.plan import Step
from hillfold.pipelines.run import Run
from hillfold.tasks import ensemble as tasks
from hillfold.tasks.pack import Stage

SCORE = Stage("score", tasks.score_block, "scores", Tested)
TABULATE = Stage("tabulate", tasks.cluster_tables)

# A graph takes folds until it has this many trainings or input values, which bounds memory.
GRAPH_TRAININGS, GRAPH_VALUES = 50_000, 2**25


class Fold(NamedTuple):
    """One entry for each row of the table."""

    train: Array  # uint8: how many times the row is trained on
    test: Array  # bool


class Study(NamedTuple):
    rows: Rows
    recipe: Recipe
    folds: Sequence[Fold]


class Outcome(NamedTuple):
    """A study's tests, with rows in the table's order, and its first fold's cluster tables."""

    folds: list[Tested]
    tables: list[Array]


def validation_job(source: Source, recipe: Recipe, folds: Sequence[Fold]) -> Job:
    size = size_of(source, recipe, max((fold.train for fold in folds), key=np.count_nonzero))
    n_classes = size.design.n_classes
    scores = 8 * n_classes * sum(int(np.count_nonzero(fold.test)) for fold in folds)
    score = Step("score", len(folds) * source.n_blocks, 2 * source.block_bytes, scores)
    settings = (repr(recipe), n_classes, [list(fold) for fold in folds])
    survey = partial(tasks.check_block, schema=source.schema)
    return Job(
        "evaluate", [source], settings, [*fit_steps(source, size, len(folds)), score], survey
    )


def cross_validate(run: Run, studies: Sequence[Study]) -> list[Outcome]:
    """Call this once in a run. The job's settings must cover every recipe and fold."""
    outcomes = [Outcome([], []) for _ in studies]
    for fits, is_large in _graphs(studies):
        models = [run.share(fit_model(run, fits[0]))] if is_large else add_small_fits(run, fits)
        tests = [
            _add_tests(run, fit, studies[fit.name[0]].folds[fit.name[1]], model)
            for fit, model in zip(fits, models, strict=True)
        ]
        tables = {
            fit.name[0]: run.add(TABULATE, fit.name, model)
            for fit, model in zip(fits, models, strict=True)
            if fit.name[1] == 0
        }
        results = iter(run.compute([*(ref for refs in tests for ref in refs), *tables.values()]))
        for fit, refs in zip(fits, tests, strict=True):
            probabilities, right, disagreement = zip(*(next(results) for _ in refs), strict=True)
            tested = Tested(np.concatenate(probabilities), np.sum(right, axis=0), sum(disagreement))
            outcomes[fit.name[0]].folds.append(tested)
        for study in tables:
            outcomes[study].tables.extend(next(results))
    return outcomes


def _graphs(studies: Sequence[Study]) -> Iterator[tuple[list[Fit], bool]]:
    """The fits of each graph, in order, and whether that is one fit with several regions."""
    fits: list[Fit] = []
    load = 0.0
    for number, (rows, recipe, folds) in enumerate(studies):
        for index, fold in enumerate(folds):
            fit = Fit((number, index), rows, recipe, fold.train)
            size = size_of(rows.source, recipe, fold.train)
            is_large = size.design.n_regions > 1
            if fits and (is_large or load >= 1):
                yield fits, False
                fits, load = [], 0.0
            if is_large:
                yield [fit], True
            else:
                fits.append(fit)
                load += _share_of_graph(size)
    if fits:
        yield fits, False


def _share_of_graph(size: Size) -> float:
    trainings, values = sum(size.cluster_counts()), size.n_rows * size.n_inputs
    return max(trainings / GRAPH_TRAININGS, values / GRAPH_VALUES)


def _add_tests(run: Run, fit: Fit, fold: Fold, model: Ref) -> list[Ref]:
    refs = []
    for index, (block, is_test) in enumerate(block_parts(fit.rows, fold.test)):
        if is_test is not None and (n_rows := np.count_nonzero(is_test)):
            seconds = 3e-4 + n_rows * fit.recipe.n_levels * 4e-7
            refs.append(run.add(SCORE, (*fit.name, index), block, is_test, model, seconds=seconds))
    return refs
