"""The ensemble paper's experiments as one run: its grid of settings, and its rivals."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hillfold.arrays import Array
from hillfold.ensemble.baselines import MEMBERS, METHODS
from hillfold.ensemble.paper_trainers import training_seconds
from hillfold.ensemble.recipe import Recipe
from hillfold.pipelines.ensemble_validation import Fold, Study, cross_validate
from hillfold.pipelines.execute import Job, Options, execute
from hillfold.pipelines.ingest import Rows, Source
from hillfold.pipelines.run import Run
from hillfold.tasks.baselines import Score, score_baseline
from hillfold.tasks.pack import Stage

BASELINE = Stage("baseline", score_baseline, "baselines", Score)


class Experiment(NamedTuple):
    """One data set, the folds of each repeat, and the cluster counts to try."""

    source: Source
    repeats: Sequence[Sequence[Fold]]
    cluster_counts: Sequence[int]


class Findings(NamedTuple):
    """Accuracy per fold in percent, and each set's class-by-cluster tables in its first fold."""

    grid: pd.DataFrame
    baselines: pd.DataFrame
    cluster_tables: dict[str, list[Array]]
    timings: dict[str, float]


def run_study(
    experiments: Mapping[str, Experiment], levels: Sequence[int], seed: int, options: Options
) -> Findings:
    designs = [
        [list(counts), [fold.test for folds in repeats for fold in folds]]
        for _, repeats, counts in experiments.values()
    ]
    sources = [experiment.source for experiment in experiments.values()]
    job = Job("study", sources, (designs, max(levels), seed))
    return execute(job, options, partial(_pipeline, experiments, levels, seed))


def _pipeline(
    experiments: Mapping[str, Experiment], levels: Sequence[int], seed: int, run: Run, *tables: Rows
) -> Findings:
    """Only the most levels are trained, as fewer levels are their prefixes."""
    rows = dict(zip(experiments, tables, strict=True))
    studies = {
        (name, repeat, count): Study(
            rows[name],
            Recipe(max(levels), count, trainer="lm", seed=repeat_seed(seed, repeat)),
            folds,
        )
        for name, (_, repeats, counts) in experiments.items()
        for repeat, folds in enumerate(repeats)
        for count in counts
    }
    outcomes = dict(zip(studies, cross_validate(run, list(studies.values())), strict=True))
    scores = [
        (name, repeat, fold, level, count, 100 * test.right[level - 1] / len(test.probabilities))
        for (name, repeat, count), outcome in outcomes.items()
        for fold, test in enumerate(outcome.folds)
        for level in levels
    ]
    columns = ["dataset", "repeat", "fold", "n_levels", "n_clusters", "accuracy"]
    cluster_tables = {
        name: outcomes[name, 0, max(experiment.cluster_counts)].tables
        for name, experiment in experiments.items()
    }
    baselines = _score_baselines(run, experiments, rows, seed)
    return Findings(pd.DataFrame(scores, columns=columns), baselines, cluster_tables, run.timings())


def _score_baselines(
    run: Run, experiments: Mapping[str, Experiment], rows: Mapping[str, Rows], seed: int
) -> pd.DataFrame:
    refs = {}
    for name, (source, repeats, _) in experiments.items():
        assert source.classes is not None
        seconds = MEMBERS * training_seconds(
            source.n_rows, source.schema.n_columns, len(source.classes)
        )
        for repeat, folds in enumerate(repeats):
            for number, fold in enumerate(folds):
                for method in METHODS:
                    index = (name, repeat, number, method)
                    arguments = (rows[name].blocks, fold.test, method, repeat_seed(seed, repeat))
                    refs[index] = run.add(BASELINE, index, *arguments, seconds=seconds)
    table = pd.DataFrame(list(refs), columns=["dataset", "repeat", "fold", "method"])
    return table.assign(accuracy=[100 * s.accuracy for s in run.compute(list(refs.values()))])


def repeat_seed(seed: int, repeat: int) -> int:
    """Each repeat draws its own centres and first weights, as well as its own folds."""
    return int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0])
