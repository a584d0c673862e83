"""Cross-validate the classifier as one graph."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import dask
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from hillfold.arrays import Array
from hillfold.classifier import ClusterEnsembleClassifier, describe_levels, label_tables
from hillfold.ensemble.model import Tested
from hillfold.ensemble.recipe import Recipe
from hillfold.errors import InputError
from hillfold.pipelines.ensemble_validation import (
    Fold,
    Outcome,
    Study,
    cross_validate,
    validation_job,
)
from hillfold.pipelines.execute import execute, make_plan
from hillfold.pipelines.ingest import Rows, Source
from hillfold.pipelines.plan import Plan
from hillfold.pipelines.run import Run
from hillfold.pipelines.schedulers import compute_collections

SCORES = ["accuracy", "balanced_accuracy", "log_loss", "diversity"]
MAX_FOLDS = 100_000  # Over all repeats.


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `evaluate` found.

    Attributes
    ----------
    folds
        One row per fold: repeat, fold, n_train, n_test, accuracy, balanced_accuracy, log_loss, and
        diversity, which is the chance that two levels favour different classes for a row.
    predictions
        One row per tested row and fold: repeat, fold, row (its position in X), actual, predicted.
    probabilities
        The same rows, with one column per class.
    accuracy_by_levels
        One row per fold. Column n is the accuracy of the first n levels together.
    cluster_tables
        The first fold's class-by-cluster table for each level.
    """

    estimator: ClusterEnsembleClassifier
    classes: Array
    folds: pd.DataFrame
    predictions: pd.DataFrame
    probabilities: pd.DataFrame
    accuracy_by_levels: pd.DataFrame
    cluster_tables: list[pd.DataFrame]
    timings: dict[str, float]

    @property
    def summary(self) -> pd.DataFrame:
        """The mean and standard deviation of each score over the folds."""
        return self.folds[SCORES].agg(["mean", "std"]).T

    @property
    def confusion(self) -> pd.DataFrame:
        """Tested rows by actual class (down) and predicted class (across), over all folds."""
        names = ("actual", "predicted")
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, tuple(self.predictions[name].cat.codes for name in names), 1)
        return pd.DataFrame(counts, *(pd.Index(self.classes, name=name) for name in names))

    @property
    def levels(self) -> pd.DataFrame:
        """For each level of the first fold: its clusters, and the share with one class only."""
        return describe_levels(self.cluster_tables)

    def __repr__(self) -> str:
        return f"Evaluation over {len(self.folds)} folds\n{self.summary.round(4)}"

    def _repr_html_(self) -> str:
        return str(self.summary.round(4).to_html())


def evaluate(
    estimator: ClusterEnsembleClassifier,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    repeats: int = 1,
    groups: Any = None,
    sample_weight: Any = None,
) -> Evaluation:
    """Cross-validate the estimator, with its store, threads and seed. It is left unfitted.

    `cv` is a number of stratified folds, a scikit-learn splitter, or (train, test) pairs of row
    positions. With a number, `groups` keeps each group's rows in one fold, and `repeats` draws the
    folds several times. `sample_weight` weighs training; the scores count each row once.
    """
    source, recipe, target, folds = _set_up(estimator, X, y, cv, repeats, groups, sample_weight)

    def pipeline(run: Run, rows: Rows) -> tuple[Outcome, dict[str, float]]:
        return cross_validate(run, [Study(rows, recipe, folds)])[0], run.timings()

    job = validation_job(source, recipe, folds)
    (tests, tables), timings = execute(job, estimator._options(), pipeline)
    assert source.classes is not None
    names = [divmod(index, len(folds) // repeats) for index in range(len(folds))]
    index = pd.MultiIndex.from_tuples(names, names=["repeat", "fold"])
    scores = [_score(target, *pair) for pair in zip(folds, tests, strict=True)]
    probabilities = np.concatenate([test.probabilities for test in tests])
    by_levels = [test.right / len(test.probabilities) for test in tests]
    return Evaluation(
        estimator,
        source.classes,
        pd.DataFrame(scores, index).reset_index(),
        _predictions(target, folds, names, probabilities, source.classes),
        pd.DataFrame(probabilities, columns=source.classes, copy=False),
        pd.DataFrame(by_levels, index, pd.RangeIndex(1, recipe.n_levels + 1, name="levels")),
        label_tables(tables, source.classes),
        timings,
    )


def plan_evaluation(
    estimator: ClusterEnsembleClassifier,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    repeats: int = 1,
    groups: Any = None,
) -> Plan:
    """The tasks, memory and disk that `evaluate` would need. Raises if they cannot fit."""
    source, recipe, _, folds = _set_up(estimator, X, y, cv, repeats, groups, None)
    return make_plan(validation_job(source, recipe, folds), estimator._options())


def _set_up(
    estimator: Any, X: Any, y: Any, cv: Any, repeats: int, groups: Any, sample_weight: Any
) -> tuple[Source, Recipe, Array, list[Fold]]:
    if not isinstance(estimator, ClusterEnsembleClassifier):
        raise InputError(f"evaluate takes a ClusterEnsembleClassifier; got {estimator!r}")
    source = estimator._source(X, y, sample_weight)
    recipe = estimator._recipe(source)
    target, groups = (_in_memory(values, estimator.n_jobs) for values in (source.target, groups))
    return source, recipe, target, make_folds(target, cv, repeats, groups, recipe.seed)


def make_folds(
    target: Array, cv: Any, repeats: int = 1, groups: Array | None = None, seed: int = 0
) -> list[Fold]:
    """The folds that `evaluate` uses, repeat after repeat. `target` holds class codes."""
    n_rows = len(target)
    if not isinstance(repeats, Integral) or repeats < 1:
        raise InputError(f"repeats must be a whole number of 1 or more; got {repeats!r}")
    if groups is not None and groups.shape != (n_rows,):
        raise InputError(f"groups must have one value for each of the {n_rows} rows")
    if not isinstance(cv, Integral):
        if repeats != 1:
            raise InputError("repeats needs cv to be a number of folds")
        return _given_folds(target, cv, groups)
    n_folds = int(cv)
    if not 2 <= n_folds <= n_rows:
        raise InputError(f"cv must be from 2 to the number of rows, {n_rows}; got {cv}")
    if n_folds * repeats > MAX_FOLDS:
        raise InputError(f"cv times repeats may be at most {MAX_FOLDS:,}")
    folds = []
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        if groups is None:
            homes = _deal(target, n_folds, rng)
        else:
            homes = _deal_groups(target, groups, n_folds, rng)
        folds += [Fold((homes != i).view(np.uint8), homes == i) for i in range(n_folds)]
    return folds


def _deal(target: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Deal the rows to the folds like cards, class by class, which works for the rarest too."""
    order = rng.permutation(len(target))
    homes = np.empty(len(target), np.int32)
    homes[order[np.argsort(target[order], kind="stable")]] = np.arange(len(target)) % n_folds
    return homes


def _deal_groups(target: Array, groups: Array, n_folds: int, rng: np.random.Generator) -> Array:
    codes, names = pd.factorize(groups)
    if (codes < 0).any():
        raise InputError("groups has missing values")
    if len(names) < n_folds:
        raise InputError(f"{n_folds} folds need as many groups; there are {len(names)}")
    codes = rng.permutation(len(names))[codes]
    homes = np.empty(len(target), np.int32)
    for fold, (_, test) in enumerate(StratifiedGroupKFold(n_folds).split(target, target, codes)):
        if not len(test):
            raise InputError(f"the groups are too uneven for {n_folds} folds; use fewer")
        homes[test] = fold
    return homes


def _given_folds(target: Array, cv: Any, groups: Array | None) -> list[Fold]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(f"cv must be a number, a splitter or (train, test) pairs; got {cv!r}")
    pairs = cv.split(target[:, None], target, groups) if hasattr(cv, "split") else cv
    positions = np.arange(len(target))
    folds = []
    for number, pair in enumerate(pairs):
        try:
            train, test = (np.bincount(positions[np.asarray(p)], None, len(target)) for p in pair)
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(f"fold {number} is not a pair of row positions: {error}") from error
        if not train.any() or not test.any():
            raise InputError(f"fold {number} has no rows to train on, or none to test")
        if (train * test).any():
            raise InputError(f"fold {number} tests rows that it trains on")
        folds.append(Fold(train.astype(np.min_scalar_type(train.max())), test > 0))
    if not folds:
        raise InputError("cv gave no folds")
    return folds


def _in_memory(values: Any, n_jobs: int | None) -> Any:
    if dask.is_dask_collection(values):
        (values,) = compute_collections([values], n_jobs)
    return None if values is None else np.asarray(values)


def _score(target: Array, fold: Fold, test: Tested) -> dict[str, float]:
    actual = target[fold.test]
    is_right = test.probabilities.argmax(axis=1) == actual
    sizes = np.bincount(actual)
    return {
        "n_train": int(fold.train.sum()),
        "n_test": len(actual),
        "accuracy": is_right.mean(),
        "balanced_accuracy": (np.bincount(actual, is_right)[sizes > 0] / sizes[sizes > 0]).mean(),
        "log_loss": -np.log(test.probabilities[np.arange(len(actual)), actual]).mean(),
        "diversity": test.disagreement / len(actual),
    }


def _predictions(
    target: Array,
    folds: list[Fold],
    names: list[tuple[int, int]],
    probabilities: Array,
    classes: Array,
) -> pd.DataFrame:
    tested = [np.flatnonzero(fold.test) for fold in folds]
    rows = np.concatenate(tested)
    repeat, fold = np.repeat(np.array(names, np.int32), list(map(len, tested)), axis=0).T
    actual, predicted = (
        pd.Categorical.from_codes(codes, classes)
        for codes in (target[rows], probabilities.argmax(axis=1))
    )
    return pd.DataFrame(
        {"repeat": repeat, "fold": fold, "row": rows, "actual": actual, "predicted": predicted}
    )
