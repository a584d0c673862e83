"""The paper's trainers against finite differences and dense linear algebra."""

import numpy as np
import pytest

from hillfold.ensemble import levenberg_marquardt as lm
from hillfold.ensemble import paper_trainers as trainers


def problem(n_rows, n_features, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.uniform(-1, 1, (n_rows, n_features)).astype(np.float32)
    target = rng.integers(n_classes, size=n_rows).astype(np.int32)
    return features, target, rng.uniform(0.5, 3, n_rows).astype(np.float32), n_classes


def with_bias(values):
    return np.column_stack([values, np.ones(len(values))])


def outputs(network, features):
    return np.tanh(with_bias(np.tanh(with_bias(features) @ network.hidden)) @ network.output)


def flatten(network):
    return np.concatenate([network.hidden.T.ravel(), network.output.T.ravel()])


def residuals(parameters, features, target, weight, n_classes):
    """Output by output, from the definition."""
    hidden, output = np.split(parameters, [5 * (features.shape[1] + 1)])
    y = outputs(trainers.Network(hidden.reshape(5, -1).T, output.reshape(-1, 6).T), features)
    return ((2 * np.eye(n_classes)[target] - 1 - y).T * np.sqrt(weight.astype(float))).ravel()


def jacobian(parameters, data, step=1e-5):
    steps = step * np.eye(len(parameters))
    columns = [residuals(parameters - s, *data) - residuals(parameters + s, *data) for s in steps]
    return np.transpose(columns) / (2 * step)


def responded(data, block_rows):
    batch = trainers.make_batch(*data, block_rows)
    start = 2 * trainers.glorot(data[0].shape[1], data[3], np.random.default_rng(1))
    state = trainers.make_state(batch, start)
    return batch, state, lm.respond(batch, state)


@pytest.mark.parametrize("shape", [(1, 1, 2), (33, 4, 3), (500, 7, 11), (20, 30, 2)])
def test_primal_system_and_gradient_match_finite_differences(shape):
    data = problem(*shape)
    batch, state, loss = responded(data, trainers.BLOCK_ROWS)
    J, r = jacobian(state.parameters, data), residuals(state.parameters, *data)
    system = np.zeros((J.shape[1],) * 2)
    lm.primal_system(batch, state, system)
    assert loss == pytest.approx(r @ r, rel=1e-13)
    np.testing.assert_allclose(np.triu(system), np.triu(J.T @ J), atol=1e-6)
    np.testing.assert_allclose(lm.pull_back(batch, state, state.residuals), J.T @ r, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1, 2), (17, 30, 3)])
def test_dual_system_matches_finite_differences(shape):
    data = problem(*shape)
    batch, state, _ = responded(data, shape[0])
    J = jacobian(state.parameters, data)
    system = np.zeros((len(J),) * 2)
    lm.dual_system(batch, state, batch.x[0].T @ batch.x[0], system)
    np.testing.assert_allclose(np.triu(system), np.triu(J @ J.T), atol=1e-7)


def test_cholesky_solves_and_rejects_indefinite_systems():
    rng = np.random.default_rng(0)
    root, vector, lower = rng.normal(size=(48, 30)), rng.normal(size=48), np.zeros((48, 48))
    expected = np.linalg.solve(root @ root.T + 0.1 * np.eye(48), vector)
    assert lm.cholesky(np.triu(root @ root.T), 0.1, lower)
    lm.substitute(lower, vector)
    np.testing.assert_allclose(vector, expected, atol=1e-10)
    assert not lm.cholesky(np.triu(root @ root.T), -0.1, lower)


def test_vectorised_tanh_is_as_good_as_numpy():
    values = np.concatenate([np.linspace(-25, 25, 10_001), [-1e300, 1e-300, 1e300]])[None]
    out = np.empty_like(values)
    lm.layer(np.ones(1), values, 1, out)
    np.testing.assert_allclose(out, np.tanh(values), rtol=2e-15)


@pytest.mark.parametrize("shape", [(250, 3, 3), (12, 20, 2)], ids=["primal", "dual"])
def test_steps_match_the_textbook_algorithm(shape, monkeypatch):
    monkeypatch.setattr(trainers, "EPOCHS", 4)
    data = problem(*shape)
    w, damping = trainers.glorot(*shape[1:], np.random.default_rng(0)), 1e-3
    for _ in range(4):
        J, r = jacobian(w, data), residuals(w, *data)
        while True:
            trial = w + np.linalg.solve(J.T @ J + damping * np.eye(len(w)), J.T @ r)
            if np.sum(residuals(trial, *data) ** 2) < r @ r:
                break
            damping *= 10
        w, damping = trial, damping / 10
    network = trainers.train_lm(*data, np.random.default_rng(0))
    np.testing.assert_allclose(flatten(network), w, atol=1e-4)


def test_a_weight_counts_as_copies(monkeypatch):
    monkeypatch.setattr(trainers, "EPOCHS", 5)
    features, target, _, _ = problem(15, 8, 2)
    counts = np.arange(15) % 3 + 1
    copies = features.repeat(counts, axis=0), target.repeat(counts), np.ones(counts.sum())
    weighted = trainers.train_lm(features, target, counts * 1.0, 2, np.random.default_rng(0))
    repeated = trainers.train_lm(*copies, 2, np.random.default_rng(0))
    np.testing.assert_allclose(flatten(weighted), flatten(repeated), atol=1e-6)


def test_backpropagation_follows_the_gradient_with_momentum():
    features, target, _, _ = problem(6, 4, 3)
    parameters = trainers.glorot(4, 3, np.random.default_rng(0))
    expected, velocity = parameters.copy(), 0
    for row in range(6):
        one = features[[row]], target[[row]], np.ones(1), 3
        velocity = 0.4 * velocity + 0.01 * jacobian(expected, one).T @ residuals(expected, *one)
        expected += velocity
    signs, rest = 2 * np.eye(3)[target] - 1, np.zeros_like(parameters)
    trainers.backprop_epoch(with_bias(features), signs, np.arange(6), parameters, rest)
    np.testing.assert_allclose(parameters, expected, atol=1e-9)


@pytest.mark.parametrize("train", [trainers.train_lm, trainers.train_backprop])
def test_learns_a_curved_boundary(train):
    features, _, weight, _ = problem(3000, 2, 2)
    target = (features[:, 0] * features[:, 1] > 0).astype(np.int32)
    network = train(features, target, weight, 2, np.random.default_rng(0))
    assert np.mean(outputs(network, features).argmax(axis=1) == target) > 0.9


@pytest.mark.parametrize("train", [trainers.train_lm, trainers.train_backprop])
def test_identical_rows_go_to_the_heavier_class(train):
    features, target = np.zeros((40, 3), np.float32), np.arange(40, dtype=np.int32) % 2
    network = train(features, target, 1 + 4.0 * target, 2, np.random.default_rng(0))
    assert outputs(network, features[:1]).argmax() == 1
