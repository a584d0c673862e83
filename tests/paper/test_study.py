"""The study's arithmetic, and the whole reproduction on a few rows of each set."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import hillfold
from hillfold import datasets, reproduce_ensemble
from hillfold.ensemble import baselines, paper_trainers
from hillfold.pipelines.paper_study import repeat_seed
from hillfold.study.printed import CLUSTERS, LEVELS, PRINTED
from hillfold.study.tables import held_out_accuracy, make_tables

KEYS = ["dataset", "repeat", "fold", "n_levels", "n_clusters"]
Classifier = hillfold.ClusterEnsembleClassifier


def empty_grid(repeats=2, folds=10):
    settings = itertools.product(datasets.NAMES, range(repeats), range(folds), LEVELS, CLUSTERS)
    return pd.DataFrame(settings, columns=KEYS)


def test_tables_pick_the_right_cells():
    grid = empty_grid()
    grid["accuracy"] = 80.0 + grid["n_levels"] - abs(grid["n_clusters"] - 4)
    rivals = pd.DataFrame(itertools.product(datasets.NAMES, ["bagging", "boosting"]))
    rivals = rivals.set_axis(["dataset", "method"], axis=1).assign(accuracy=[70.0, 60.0] * 6)
    tables = make_tables(grid, rivals)
    assert tables["table2"].loc["vowel"].tolist() == pytest.approx([4.75, 10**0.5])
    assert tables["table3"].loc["breast_cancer"].tolist() == [7, 8, 9, 4, 97.52, 83, 89, 89]
    assert tables["table4"].loc["wine"].tolist() == [95.5, 78, 99.16, 85, 89, 89]
    assert tables["table5"].loc["sonar"].tolist() == [83.9, 70, 82.03, 60, 85.47, 84, 89, 89]


def test_the_held_out_figure_gains_nothing_from_luck():
    """Every setting is equally good, and repeats share their luck as they share their rows."""
    once = empty_grid(repeats=1)
    once["accuracy"] = np.random.default_rng(0).normal(80, 5, len(once))
    grid = pd.concat([once, once.assign(repeat=1)], ignore_index=True)
    best = grid.groupby(["dataset", *KEYS[3:]])["accuracy"].mean().groupby("dataset").max()
    assert best.mean() > 83
    assert held_out_accuracy(grid).mean() < 81.5


def test_bagging_and_boosting_beat_their_member():
    X, y = (part.to_numpy() for part in datasets.load("vowel"))
    train, test = np.array_split(np.random.default_rng(0).permutation(len(y)), [400])
    for method in baselines.METHODS:
        model = baselines.make_baseline(method, 0).fit(X[train], y[train])
        seen = model[:-1].transform(X[test])
        members = [member.score(seen, y[test]) for member in model[-1].estimators_]
        assert len(members) == 10
        assert model.score(X[test], y[test]) > np.mean(members) + 0.1


@pytest.mark.parametrize("name", ["vowel", "sonar", "wine"])
def test_the_preset_comes_near_the_printed_accuracy(name):
    n_levels, n_clusters, printed = PRINTED.loc[name, ["n_levels", "n_clusters", "ensemble"]]
    model = Classifier.paper(int(n_levels), int(n_clusters))
    accuracy = hillfold.evaluate(model, *datasets.load(name), cv=10).folds["accuracy"].mean()
    assert 100 * accuracy > printed - 3  # One repeat is noisier than the paper's ten.


def test_reproduction_agrees_with_evaluate_and_resumes(tmp_path, monkeypatch):
    whole = datasets.load

    def few_rows(name, folder=None):
        X, y = whole(name, folder)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(y.isin(y.unique()[:3])))[:45]
        return X.iloc[rows, -5:], y.iloc[rows]

    monkeypatch.setattr(datasets, "load", few_rows)
    monkeypatch.setattr(reproduce_ensemble, "FOLDS", 2)
    out, store = tmp_path / "out", str(tmp_path / "store")
    result = reproduce_ensemble.run(out, quick=True, seed=3, store=store)
    assert json.loads(json.dumps(result))["report"] == str(out / "report.html")
    assert pd.read_csv(out / "table4.csv")["paper_ensemble"].mean() == pytest.approx(92.77)
    assert all((out / f"figure{n}.png").read_bytes().startswith(b"\x89PNG") for n in (4, 5))

    # Three levels, trained alone, score as the first three of the study's nine.
    X, y = few_rows("sonar")
    folds = hillfold.evaluation.make_folds(np.unique(y, return_inverse=True)[1], 2, seed=3)
    pairs = [(np.flatnonzero(fold.train), np.flatnonzero(fold.test)) for fold in folds]
    alone = hillfold.evaluate(
        Classifier.paper(3, 9, random_state=repeat_seed(3, 0)), X, y, cv=pairs
    )
    grid = pd.read_csv(out / "grid.csv").set_index(["dataset", "n_levels", "n_clusters"])
    np.testing.assert_allclose(
        grid.sort_index().loc[("sonar", 3, 9), "accuracy"], 100 * alone.folds["accuracy"]
    )

    monkeypatch.setattr(paper_trainers, "minimise", lambda *_: pytest.fail("trained again"))
    assert (
        reproduce_ensemble.run(out, quick=True, seed=3, store=store)["tables"] == result["tables"]
    )
