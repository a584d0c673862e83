import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from hillfold import ClusterEnsembleClassifier as Classifier
from hillfold import InputError, evaluate
from hillfold.evaluation import make_folds, plan_evaluation

X, Y = make_classification(300, 6, n_informative=4, n_classes=3, weights=[0.6, 0.2], random_state=0)


@pytest.mark.parametrize("model", [Classifier(class_weight="balanced"), Classifier.paper(3, 3)])
def test_each_fold_is_exactly_a_fit_on_its_training_rows_alone(model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.where(rng.random(X.shape) < 0.1, np.nan, X)).add_prefix("x")
    frame["x0"] += np.arange(300)  # Statistics of all the rows would differ from each fold's.
    frame["kind"] = (np.arange(300) // 40).astype(str)
    weight = rng.uniform(0.5, 2, 300)
    result = evaluate(model, frame, Y, cv=TimeSeriesSplit(3), sample_weight=weight)
    for fold, (train, test) in enumerate(TimeSeriesSplit(3).split(X)):
        alone = model.fit(frame.iloc[train], Y[train], weight[train])
        ours = result.probabilities[result.predictions.fold == fold]
        np.testing.assert_allclose(ours, alone.predict_proba(frame.iloc[test]), atol=1e-12)


def test_scores_match_scikit_learn():
    names = np.array(["c", "a", "b"])[Y]
    result = evaluate(Classifier(), X, names, cv=3, repeats=2)
    tested = result.predictions
    assert tested.actual.tolist() == names[tested.row].tolist()
    assert result.folds[["repeat", "fold"]].to_numpy().tolist() == [[*i] for i in np.ndindex(2, 3)]
    for fold, (_, rows) in zip(
        result.folds.itertuples(), tested.groupby(["repeat", "fold"]), strict=True
    ):
        pair = rows.actual.astype(str), rows.predicted.astype(str)
        assert (fold.n_train, fold.n_test) == (200, 100)
        assert fold.accuracy == metrics.accuracy_score(*pair)
        assert fold.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(*pair))
        loss = metrics.log_loss(pair[0], result.probabilities.loc[rows.index])
        assert fold.log_loss == pytest.approx(loss)
    expected = metrics.confusion_matrix(tested.actual, tested.predicted)
    np.testing.assert_array_equal(result.confusion, expected)


def test_accuracy_by_levels_and_diversity_match_separate_fits():
    train, test = np.arange(200), np.arange(200, 300)
    result = evaluate(Classifier.paper(3, 4), X, Y, cv=[(train, test)])
    models = [Classifier.paper(n, 4).fit(X[train], Y[train]) for n in (1, 2, 3)]
    assert result.accuracy_by_levels.iloc[0].tolist() == [m.score(X[test], Y[test]) for m in models]
    votes = models[-1].level_votes(X[test])
    assert result.folds.diversity[0] == pytest.approx((votes != np.roll(votes, 1, axis=1)).mean())
    pd.testing.assert_frame_equal(result.cluster_tables[2], models[-1].cluster_tables_[2])


def test_one_graph_has_a_task_for_each_fold_level_and_cluster():
    graphs = []
    with dask.config.set({"hillfold.pack": False}), Callback(start=lambda g: graphs.append([*g])):
        unpacked = evaluate(Classifier.paper(2, 4), X, Y, cv=3)
    trainings = [[key for key in graph if key[0].startswith("train")] for graph in graphs]
    (keys,) = filter(None, trainings)
    assert sorted((key[2], *key[-2:]) for key in keys) == list(np.ndindex(3, 2, 4))
    packed = evaluate(Classifier.paper(2, 4), X, Y, cv=3)
    pd.testing.assert_frame_equal(packed.probabilities, unpacked.probabilities)
    steps = plan_evaluation(Classifier.paper(2, 4), X, Y, cv=3).steps
    assert [step.tasks for step in steps if step.name == "train"] == [len(keys)]


def test_folds_are_stratified_and_differ_between_repeats():
    target = np.r_[Y, 3]
    folds = make_folds(target, 5, repeats=2)
    assert (sum(fold.test.astype(int) for fold in folds[:5]) == 1).all()
    counts = [np.bincount(target[fold.test], minlength=4) for fold in folds]
    assert np.ptp(counts, axis=0).max() == 1
    assert not np.array_equal(folds[0].test, folds[5].test)


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_a_group_stays_in_one_fold(cv):
    groups = np.char.add("g", (np.arange(300) % 17).astype(str))
    tested = evaluate(Classifier(2), X, Y, cv=cv, groups=groups).predictions
    assert tested.fold.nunique() == 4
    assert (tested.groupby(groups[tested.row]).fold.nunique() == 1).all()


def test_a_store_never_gives_other_folds_results(tmp_path):
    for cv in ([(np.arange(100), np.arange(100, 200))], [(np.arange(200, 300), np.arange(100))]):
        stored = evaluate(Classifier(2, store=tmp_path / "run"), da.from_array(X, 70), Y, cv=cv)
        expected = evaluate(Classifier(2), X, Y, cv=cv)
        pd.testing.assert_frame_equal(stored.probabilities, expected.probabilities)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cv": 1}, "cv must be from 2"),
        ({"cv": 301}, "cv must be from 2"),
        ({"cv": 2.5}, "cv must be a number"),
        ({"repeats": 0}, "repeats"),
        ({"repeats": 10**9}, "at most"),
        ({"cv": GroupKFold(2), "repeats": 2}, "repeats"),
        ({"groups": Y}, "need as many groups"),
        ({"groups": Y[1:]}, "one value for each"),
        ({"cv": []}, "no folds"),
        ({"cv": [([0, 1], [1, 2])]}, "tests rows that it trains on"),
        ({"cv": [([0, 1], [300])]}, "row positions"),
    ],
)
def test_bad_folds_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        evaluate(Classifier(), X, Y, **settings)
