"""The kernels against plain NumPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax
from sklearn.cluster import KMeans

from hillfold import ClusterEnsembleClassifier
from hillfold.ensemble import fusion
from hillfold.ensemble.codes import find_codes
from hillfold.ensemble.encoding import encode
from hillfold.ensemble.lbfgs import BIAS_PENALTY, loss_and_gradient, minimise
from hillfold.ensemble.partition import Cells, Points, assign, k_means
from hillfold.ensemble.regions import find_regions, fit_tree
from hillfold.ensemble.summary import merge_summaries, summarise
from hillfold.ensemble.table import Table, distinct_rows

PENALTY = 0.7


def problem(n_inputs, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(3, n_inputs, 32)).astype(np.float32)
    inputs[:, -1] = 1
    chosen = np.eye(n_classes)[rng.integers(n_classes, size=(3, 32))] * rng.random((3, 32, 1))
    wanted = np.ascontiguousarray(chosen.transpose(0, 2, 1), np.float32)
    parameters = rng.normal(0, 0.3, (n_inputs + n_classes + -(-n_classes // 32), 32))
    return inputs, wanted, parameters.astype(np.float32)


def plain_loss(parameters, inputs, wanted):
    d, c = inputs.shape[1], wanted.shape[1]
    rows, weights = (np.concatenate(list(a), axis=1).T.astype(float) for a in (inputs, wanted))
    hidden = np.maximum(rows @ parameters[:d], 0)
    scores = hidden @ parameters[d : d + c].T + parameters[d + c :].ravel()[:c]
    strength = np.full(len(parameters), PENALTY)
    strength[d - 1] = strength[d + c :] = PENALTY * BIAS_PENALTY
    return -(weights * log_softmax(scores, axis=1)).sum() + strength @ (parameters**2).sum(1) / 2


@pytest.mark.parametrize(("n_inputs", "n_classes"), [(2, 2), (7, 3), (4, 35)])
def test_gradient_matches_finite_differences(n_inputs, n_classes):
    inputs, wanted, parameters = problem(n_inputs, n_classes)
    gradient = np.empty_like(parameters)
    space = np.empty((32, 32), np.float32), np.empty((1, n_classes, 32), np.float32)
    loss = loss_and_gradient(inputs, wanted, PENALTY, parameters, gradient, *space)

    point = parameters.astype(float)
    assert loss == pytest.approx(plain_loss(point, inputs, wanted), rel=1e-5)
    differences = [
        (plain_loss(point + step, inputs, wanted) - plain_loss(point - step, inputs, wanted)) / 2e-7
        for step in 1e-7 * np.eye(point.size).reshape(-1, *point.shape)
    ]
    np.testing.assert_allclose(gradient.ravel(), differences, atol=2e-4, rtol=1e-4)


def test_minimise_gets_as_low_as_scipy():
    inputs, wanted, parameters = problem(3, 2)
    reference = minimize(
        lambda flat: plain_loss(flat.reshape(parameters.shape), inputs, wanted),
        parameters.ravel().astype(float),
        method="L-BFGS-B",
        options={"maxiter": 20, "maxcor": 6},
    )
    before = plain_loss(parameters, inputs, wanted)
    minimise(inputs, wanted, PENALTY, parameters, 20)
    assert plain_loss(parameters, inputs, wanted) < 1.02 * reference.fun < 0.8 * before


@pytest.mark.parametrize("n_centres", [1, 2, 32, 33, 300])
def test_rows_join_their_two_nearest_clusters(n_centres):
    rng = np.random.default_rng(n_centres)
    view, centres = (rng.normal(size=(n, 5)).astype(np.float32) for n in (200, n_centres))
    metric = rng.uniform(0.5, 2, 5).astype(np.float32)
    partition = assign(view, metric, Cells(centres, np.arange(n_centres)), overlap=True)
    found = np.full(400, -1)
    found[partition.members] = np.repeat(np.arange(n_centres), np.diff(partition.starts))
    nearest = np.argsort(cdist(view * metric, centres), axis=1)[:, :2]
    np.testing.assert_array_equal(found.reshape(-1, 2)[:, :n_centres], nearest)


def test_published_k_means_ends_where_scikit_learn_would_stay():
    rng = np.random.default_rng(0)
    points, weight = rng.random((300, 3), np.float32), rng.uniform(1, 5, 300).astype(np.float32)
    centres = k_means(Points(points, weight, 6), True, rng).centres
    reference = KMeans(6, init=centres, n_init=1).fit(points, sample_weight=weight)
    np.testing.assert_allclose(centres, reference.cluster_centers_, atol=1e-5)


@pytest.mark.parametrize("as_published", [False, True])
def test_prediction_matches_a_plain_reading_of_the_model(as_published):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = (X[:, 0] * X[:, 1] > 0) + (X[:, 2] > 1).astype(int)
    estimator = ClusterEnsembleClassifier
    fitted = (estimator.paper(3, 5) if as_published else estimator()).fit(X, y)
    (encoding, views, _), committee = fitted._model[:2]
    new = rng.normal(size=(25, 3))

    inputs = encode(new, encoding).astype(float)
    start, slope, step = views.ramps.transpose(1, 0, 2)
    ranks = (((inputs[:, :, None] - start) * slope).clip(0, 1) * step).sum(axis=2)
    classes = iter(np.split(committee.classes, np.cumsum(committee.n_classes)))
    hiddens, outputs = iter(committee.hidden), zip(committee.output, committee.bias, strict=True)
    votes = np.zeros((25, 3))
    for level, centres in enumerate(np.split(committee.centres, committee.n_centres.cumsum()[:-1])):
        a, b, c = views.mixing[views.level_views[level]].T
        x = a * inputs + b * ranks + c
        nearest = cdist(x * views.metrics[level], centres).argsort()[:, : 1 if as_published else 2]
        x = np.c_[x, np.ones(25)] if as_published else np.c_[x, abs(x), np.ones(25)]
        for cluster in range(len(centres)):
            own, vote = next(classes), np.ones((25, 1))
            if len(own) > 1:
                units = x @ next(hiddens)
                units = np.tanh(units) if as_published else units.clip(0)
                scores = np.transpose(
                    [units @ w + bias for w, bias in (next(outputs) for _ in own)]
                )
                vote = np.eye(len(own))[scores.argmax(1)] if as_published else softmax(scores, 1)
            share = (nearest == cluster).mean(axis=1, keepdims=True)
            votes[:, own] += committee.level_weights[0, level] * share * vote
    votes **= committee.sharpness[0]
    expected = votes / votes.sum(1, keepdims=True) * (1 - fusion.DOUBT) + fusion.DOUBT / 3
    np.testing.assert_allclose(fitted.predict_proba(new), expected, atol=1e-5)


def test_merged_summaries_equal_numpy():
    rng = np.random.default_rng(0)
    features = rng.normal(1e6, 1, (500, 3))
    features[rng.random(features.shape) < 0.2] = features[:100, 0] = np.nan
    table = Table(
        features, rng.integers(2, size=500, dtype=np.int32), rng.integers(1, 4, 500) * 1.0
    )
    parts = [summarise(table.take(slice(i, i + 100)), 2, 0, 50) for i in range(0, 600, 100)]
    merged = merge_summaries(parts, 0, 50)
    repeated = np.repeat(features, table.weight.astype(int), axis=0)
    np.testing.assert_allclose(merged.moments, [np.nanmean(repeated, 0), np.nanvar(repeated, 0)])
    np.testing.assert_array_equal(merged.sample.features, distinct_rows(table, 0, 50).features)


def test_equal_rows_merge_whatever_their_bits():
    features = np.array([[0.0, np.nan], [-0.0, -np.nan], [0.0, np.nan], [np.nan, 0.0]])
    merged = distinct_rows(Table(features, np.array([0, 0, 1, 0]), np.array([1.0, 2, 4, 8])), 0)
    assert sorted(merged.weight) == [3, 4, 8]


@pytest.mark.parametrize("n_regions", [2, 3, 7, 20])
def test_regions_are_equal_on_skewed_data(n_regions):
    rng = np.random.default_rng(0)
    sample, others = rng.lognormal(0, 2, (2, 10_000, 3)).astype(np.float32)
    sizes = np.bincount(find_regions(others, fit_tree(sample, n_regions, rng)))
    np.testing.assert_allclose(sizes, np.full(n_regions, 10_000 / n_regions), rtol=0.25)


def test_codes_are_found_but_not_trends_or_peaks():
    rng = np.random.default_rng(0)
    target = rng.integers(2, size=4000)
    coded = np.where(target & (rng.random(4000) < 0.5), 4, rng.integers(9, size=4000))
    trend = np.round(rng.normal(3 * target, 2))
    peak = np.round(rng.normal(0, 2 + 2 * target))
    columns, values = find_codes(np.c_[trend, coded, peak], target, np.arange(3))
    assert (columns.tolist(), values.tolist()) == ([1], [4])


def test_weights_go_to_the_voter_who_knows():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([0.5] * 3, 2000)
    target = (rng.random((2000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    timid = np.sqrt(truth) / np.sqrt(truth).sum(axis=1, keepdims=True)
    votes = np.stack([rng.dirichlet([1] * 3, 2000), timid], axis=1)
    weights, sharpness = fusion.weigh_votes(votes, target, np.ones(2000))
    assert weights[1] > 0.9
    assert sharpness / fusion.ENSEMBLE_SHARPNESS == pytest.approx(2, abs=0.3)
