"""What users give a classifier, and what they ask of it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine, make_classification, make_moons
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import log_loss

import hillfold
from hillfold import ClusterEnsembleClassifier as Classifier
from hillfold import InputError
from hillfold.ensemble.encoding import _category, encode
from hillfold.ensemble.table import Table
from hillfold.storage.model_file import read_model, write_model

X, Y = make_moons(600, noise=0.2, random_state=0)
X_NEW, Y_NEW = make_moons(400, noise=0.2, random_state=1)
BOTH = pytest.mark.parametrize("make", [Classifier, lambda: Classifier.paper(3, 4)])


def held_out_accuracy(table, labels):
    half = len(labels) // 2
    return Classifier().fit(table[:half], labels[:half]).score(table[half:], labels[half:])


def test_digits_are_as_accurate_as_a_forest_with_better_probabilities():
    features, target = load_digits(return_X_y=True)
    ours, forest = (
        model.fit(features[::2], target[::2])
        for model in (Classifier(), ExtraTreesClassifier(random_state=0))
    )
    new, truth = features[1::2], target[1::2]
    assert ours.score(new, truth) > forest.score(new, truth) - 0.01
    assert log_loss(truth, ours.predict_proba(new)) < log_loss(truth, forest.predict_proba(new)) / 2


def test_noise_columns_do_little_harm():
    noise = np.random.default_rng(0).normal(size=(1000, 30))
    assert held_out_accuracy(np.c_[np.r_[X, X_NEW], noise], np.r_[Y, Y_NEW]) > 0.9


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9), (1e100, 0)])
def test_units_do_not_matter(scale, shift):
    moved = Classifier().fit(X * scale + shift, Y).predict(X_NEW * scale + shift)
    assert (moved == Classifier().fit(X, Y).predict(X_NEW)).mean() > 0.98


def test_one_huge_outlier_leaves_the_rest_learnable():
    model = Classifier().fit(np.r_[X, [[1e12, -1e12]]], np.r_[Y, 0])
    assert model.score(X_NEW, Y_NEW) > 0.94
    np.testing.assert_allclose(model.predict_proba([[1e100, -1e100]]).sum(), 1)


@BOTH
@pytest.mark.parametrize(
    "names", [["b", "a"], [True, False], [1, -1], [2.0, 7.0], np.array(["x", "yy"], object)]
)
def test_any_label_type(make, names):
    names = np.asarray(names)
    model = make().fit(X, names[Y])
    assert model.classes_.tolist() == sorted(names.tolist())
    assert (model.classes_[model.predict_proba(X_NEW).argmax(axis=1)] == names[Y_NEW]).mean() > 0.9


@BOTH
@pytest.mark.parametrize(
    ("features", "labels"),
    [
        (X[:1], [5]),
        (X, np.zeros(600)),
        (X[:2], [0, 1]),
        (X, np.r_[2, Y[1:]]),
        (np.ones((50, 3)), np.arange(50) % 3 > 0),
        (np.full((9, 2), np.nan), np.arange(9) % 3 > 0),
        (np.random.default_rng(0).normal(size=(100, 200)), np.arange(100) % 2),
        (X[:120], np.arange(120) // 3),
    ],
    ids=["one-row", "one-class", "two-rows", "lone-row", "constant", "empty", "wide", "classes"],
)
def test_degenerate_tables(make, features, labels):
    model = make().fit(features, labels)
    probabilities = model.predict_proba(features)
    assert probabilities.shape == (len(labels), len(np.unique(labels)))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.score(features, labels) >= np.unique(labels, return_counts=True)[1].max() / len(
        labels
    )


def test_only_the_most_relevant_of_very_many_columns_are_kept():
    features = np.random.default_rng(0).normal(size=(200, 1500))
    features[:, -20:] += 2 * (np.arange(200) % 2)[:, None]
    assert held_out_accuracy(features, np.arange(200) % 2) > 0.95


def test_tied_votes_agree_with_the_probabilities():
    model = Classifier.paper(2, 5).fit(X, np.random.default_rng(0).integers(3, size=600))
    probabilities = model.predict_proba(X_NEW)
    assert (probabilities.max(axis=1) < 0.6).any()
    np.testing.assert_array_equal(model.predict(X_NEW), probabilities.argmax(axis=1))


@BOTH
def test_a_weight_of_three_is_three_copies_in_any_order(make):
    rng = np.random.default_rng(0)
    weight = rng.integers(4, size=600)
    copies = rng.permutation(np.repeat(np.arange(600), weight))
    np.testing.assert_array_equal(
        make().fit(X, Y, weight).predict_proba(X_NEW),
        make().fit(X[copies], Y[copies]).predict_proba(X_NEW),
    )


@pytest.mark.parametrize("unit", [1e-9, 20, 1e9])
def test_the_scale_of_weights_does_not_matter(unit):
    np.testing.assert_allclose(
        Classifier().fit(X, Y, np.full(600, unit)).predict_proba(X_NEW),
        Classifier().fit(X, Y).predict_proba(X_NEW),
        atol=1e-3,
    )


def test_class_weights_raise_minority_recall():
    features, target = make_classification(
        12_000, 6, n_informative=4, weights=[0.99], flip_y=0, class_sep=0.8, random_state=0
    )
    rare = features[4000:][target[4000:] == 1]
    plain, balanced, given = (
        Classifier(class_weight=setting).fit(features[:4000], target[:4000]).predict(rare).mean()
        for setting in (None, "balanced", {1: 99})
    )
    assert min(balanced, given) > plain + 0.15


def test_a_class_of_weight_zero_is_never_predicted():
    assert Classifier(class_weight={0: 0}).fit(X, Y).predict(X_NEW).all()


def test_missing_values_are_imputed_and_can_carry_the_class():
    rng = np.random.default_rng(0)
    gappy = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    assert Classifier().fit(gappy, Y).score(X_NEW, Y_NEW) > 0.94
    assert np.isfinite(Classifier().fit(X, Y).predict_proba(gappy)).all()
    telling = np.where(Y == 1, np.nan, rng.normal(size=600))[:, None]
    assert held_out_accuracy(telling, Y) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinity_is_an_error_naming_row_and_column(dtype):
    frame = pd.DataFrame(X.astype(dtype), columns=["a", "b"])
    model = Classifier().fit(frame, Y)
    frame.loc[7, "b"] = -np.inf
    for call in (lambda: Classifier().fit(frame, Y), lambda: model.predict(frame)):
        with pytest.raises(InputError, match="row 7, column 'b'"):
            call()


@pytest.mark.parametrize("n_categories", [5, 120])
def test_text_columns_are_learnt(n_categories):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_categories, size=8000)
    frame = pd.DataFrame({"town": [f"t{code}" for code in codes], "noise": rng.normal(size=8000)})
    assert held_out_accuracy(frame, rng.permutation(n_categories)[codes] % 2) > 0.98


@pytest.mark.parametrize(("n_categories", "has_shares"), [(3, False), (4, True), (30, True)])
def test_categories_are_described_by_their_class_shares(n_categories, has_shares):
    codes = np.repeat(np.arange(n_categories), 12)
    labels = (codes == 0).astype(int)
    sample = Table(codes[:, None].astype(float), labels, np.ones(len(codes)))
    inputs = encode(sample.features, _category(sample, 0, n_categories))
    assert inputs.shape[1] == min(n_categories, 24) + has_shares
    if has_shares:
        # Twelve rows are shrunk halfway to the whole table's share of the commonest class.
        np.testing.assert_allclose(inputs[:, -1], (labels.mean() - labels) / 2, atol=1e-6)


def test_an_identifier_column_does_not_leak_the_class():
    frame = pd.DataFrame(np.r_[X, X_NEW], columns=["a", "b"]).assign(id=lambda f: f.index.map(hex))
    assert held_out_accuracy(frame, np.r_[Y, Y_NEW]) > 0.93


def test_columns_match_by_name_and_unseen_categories_are_missing():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 0] > 0, "p", "q")})
    model = Classifier().fit(frame, Y)
    np.testing.assert_array_equal(
        model.predict_proba(frame[["kind", "b", "a"]].assign(kind="new", extra=1)),
        model.predict_proba(frame.assign(kind=None)),
    )


@BOTH
def test_a_row_alone_gets_exactly_what_it_gets_in_a_batch(make):
    model = make().fit(X, Y)
    alone = [model.predict_proba(row[None])[0] for row in X[:40]]
    np.testing.assert_array_equal(alone, model.predict_proba(X)[:40])


def test_the_paper_model_shows_its_clusters_and_votes():
    features, target = load_wine(return_X_y=True)
    model = Classifier.paper(5, 6).fit(features, target)
    for table, share in zip(model.cluster_tables_, model.levels_.atomic_share, strict=True):
        assert table.sum().tolist() == np.bincount(target).tolist()
        assert share == (table.max(axis=1) == table.sum(axis=1)).mean()
    assert model.levels_.clusters.tolist() == [6] * 5
    new = features + np.random.default_rng(0).normal(size=features.shape) * features.std(axis=0)
    votes = model.level_votes(new)
    assert model.predict(new).tolist() == [np.bincount(row).argmax() for row in votes]
    fewer = Classifier.paper(3, 6).fit(features, target)
    np.testing.assert_array_equal(fewer.level_votes(new), votes[:, :3])


@pytest.mark.parametrize(
    "setting",
    [
        {"n_levels": 0},
        {"n_levels": 2.5},
        {"n_clusters": 10**9},
        {"partitioner": "ward"},
        {"trainer": None},
        {"class_weight": "equal"},
        {"class_weight": {"1": 2}},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Classifier(**setting).fit(X, Y)


@BOTH
def test_a_saved_model_predicts_the_same(make, tmp_path):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(Y, "p", None)})
    model = make().fit(frame, np.array(["no", "yes"])[Y])
    model.save(tmp_path / "model.zip")
    loaded = hillfold.load(tmp_path / "model.zip")
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    pd.testing.assert_frame_equal(loaded.levels_, model.levels_)


def test_arrays_that_do_not_fit_are_refused_before_a_kernel_sees_them(tmp_path):
    path = tmp_path / "model.zip"
    Classifier().fit(X, Y).save(path)
    description, arrays = read_model(path)
    shorter = [(name, array[:-1]) for name, array in arrays.items() if len(array)]
    beyond = [(name, array + 99) for name, array in arrays.items() if array.dtype.kind == "i"]
    for name, array in shorter + beyond:
        write_model(path, description, arrays | {name: array})
        with pytest.raises(InputError, match="not a valid"):
            hillfold.load(path)
