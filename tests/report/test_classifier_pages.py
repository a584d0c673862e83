import dask.array as da
import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_blobs
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from hillfold import ClusterEnsembleClassifier, InputError, evaluate, plots
from hillfold.report import classifier_report, evaluation_report
from hillfold.report.page import share_cell

X, y = make_blobs([150, 90, 30], centers=[[0, 0], [2, 0], [1, 2]], random_state=0)


@pytest.fixture(scope="module")
def result():
    return evaluate(ClusterEnsembleClassifier(3, 4), X, y, cv=3, repeats=2)


@pytest.fixture(scope="module")
def model():
    return ClusterEnsembleClassifier(3, 4).fit(X, y)


def actual_and_predicted(result):
    return result.predictions["actual"].to_numpy(), result.predictions["predicted"].to_numpy()


def drawn_numbers(ax, shape):
    numbers = np.zeros(shape, int)
    for text in ax.texts:
        numbers[text.get_position()[::-1]] = int(text.get_text())
    return numbers


def test_page_has_scores_with_their_spread_and_every_figure(result, read):
    page = read(evaluation_report(result))
    accuracy = result.folds["accuracy"].to_numpy()
    spread = accuracy.mean(), accuracy.std(ddof=1), accuracy.min(), accuracy.max()
    assert page.tables["Scores"][1] == ["Accuracy", *(f"{value:.2%}" for value in spread)]
    assert page.headlines["Rows tested"] == "270"
    wanted = {
        "Confusion matrix",
        "Calibration",
        "Accuracy by levels",
        "Class by cluster at level 2",
    }
    assert wanted <= page.figures.keys()
    assert {"Levels", "Settings", "Time per stage", "Versions"} <= page.tables.keys()

    precision, recall, _, tests = precision_recall_fscore_support(
        *actual_and_predicted(result), average=None
    )
    assert page.tables["Classes"][1:] == [
        [str(c), str(tests[c]), f"{recall[c]:.1%}", f"{precision[c]:.1%}"] for c in recall.argsort()
    ]


def test_confusion_has_actual_classes_down(result, ax):
    expected = confusion_matrix(*actual_and_predicted(result))
    assert (expected != expected.T).any()
    np.testing.assert_array_equal(drawn_numbers(plots.confusion(result, ax=ax), (3, 3)), expected)
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("actual", "predicted")


def test_calibration_agrees_with_scikit_learn(result, ax):
    is_right = np.equal(*actual_and_predicted(result))
    right, claimed = calibration_curve(
        is_right, result.probabilities.max(axis=1), n_bins=10, strategy="uniform"
    )
    dots = plots.calibration(result, ax=ax).collections[0].get_offsets()
    np.testing.assert_allclose(dots, np.column_stack([claimed, right]), atol=1e-6)


def test_accuracy_by_levels_ends_at_the_accuracy(result, ax):
    levels, accuracy = plots.accuracy_by_levels(result, ax=ax).lines[0].get_data()
    assert list(levels) == [1, 2, 3]
    assert accuracy[-1] == pytest.approx(result.folds["accuracy"].mean())


def test_scores_has_a_dot_for_each_fold(result, ax):
    dots = plots.scores(result, ax=ax).collections[0].get_offsets()
    np.testing.assert_allclose(dots[:, 0], result.folds["accuracy"])


def test_class_by_cluster_names_the_clusters_that_it_reorders(model, ax):
    plots.class_by_cluster(model, 1, ax=ax)
    clusters = [int(tick.get_text()) for tick in ax.get_xticklabels()]
    np.testing.assert_array_equal(
        drawn_numbers(ax, (3, 4)).T, model.cluster_tables_[1].loc[clusters]
    )
    with pytest.raises(InputError, match="from 0 to 2"):
        plots.class_by_cluster(model, 3)


def test_predictions_are_counted_whether_lazy_or_not(model, read):
    expected = [[str(c), str(n)] for c, n in pd.Series(model.predict(X)).value_counts().items()]
    for rows in (X, da.from_array(X, chunks=(100, 2))):
        table = read(classifier_report(model, model.predict(rows))).tables["Predicted classes"]
        assert [row[:2] for row in table[1:]] == expected
    with pytest.raises(InputError, match="the model's classes"):
        classifier_report(model, model.predict_proba(X))


def test_200_classes_list_their_commonest_mistakes(read):
    X, y = make_blobs(1200, 4, centers=200, random_state=0)
    result = evaluate(ClusterEnsembleClassifier(1, 20), X, y, cv=2)
    report = evaluation_report(result)
    page = read(report)
    mistakes = confusion_matrix(*actual_and_predicted(result)) * (1 - np.eye(200))
    actual, predicted, count = map(int, page.tables["Commonest mistakes"][1])
    assert count == mistakes[actual, predicted] == mistakes.max()
    assert len(page.tables["Classes"]) == 201
    assert len(report.to_html()) < 1_000_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [np.full(270, "only"), y == 0, np.r_[y[1:], 7]])
def test_one_fold_one_level_and_odd_classes(labels, read):
    fold = np.arange(1, 270, 2), np.arange(0, 270, 2)
    page = read(evaluation_report(evaluate(ClusterEnsembleClassifier(1, 1), X, labels, cv=[fold])))
    assert {row[0] for row in page.tables["Classes"][1:]} == set(labels.astype(str))
    assert "nan" not in f"{page.tables} {page.headlines} {page.captions}"


def test_the_users_matplotlib_settings_neither_matter_nor_change(model):
    expected = classifier_report(model).to_html()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "image.origin": "lower"}):
        assert classifier_report(model).to_html() == expected
        assert matplotlib.rcParams["font.size"] == 30


def test_rounding_claims_neither_none_nor_all():
    texts = [share_cell(share).text for share in (0, 1e-5, 0.25, 1 - 1e-5, 1)]
    assert texts == ["0.0%", "< 0.1%", "25.0%", "> 99.9%", "100.0%"]


def test_a_model_is_not_taken_for_an_evaluation(model):
    with pytest.raises(InputError, match=r"result of hillfold\.evaluate"):
        evaluation_report(model)
