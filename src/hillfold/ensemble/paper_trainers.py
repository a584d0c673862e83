"""The paper's network, 5 tanh units and tanh outputs aimed at ±1, and two ways to train it."""

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.expert import Network
from hillfold.ensemble.levenberg_marquardt import HIDDEN, UNIT_PAIRS, UNITS, Batch, State, minimise
from hillfold.jit import kernel

# The paper's settings.
EPOCHS = 25
GOAL = 1e-5  # Mean squared error at which training stops.
LEARNING_RATE = 0.01
MOMENTUM = 0.4

BLOCK_ROWS = 192  # The 19 rows of a product then fit a 32 KB cache.
LANES = 16  # Rows per turn of a vectorised loop; a multiple leaves no scalar remainder.
MULTIPLY_ADDS_PER_SECOND = 1e10  # Roughly, on one core; it only decides how tasks are packed.


def training_seconds(n_rows: int, n_features: int, n_classes: int) -> float:
    """Estimate `train_lm`: each epoch builds the smaller system and factorises it about twice."""
    n_inputs = n_features + 1
    size = _system_size(n_rows, n_features, n_classes)
    per_row = n_inputs * (UNIT_PAIRS * n_inputs / 2 + HIDDEN * UNITS * n_classes)
    return EPOCHS * (n_rows * per_row + size**3 / 3) / MULTIPLY_ADDS_PER_SECOND


def training_bytes(n_rows: int, n_features: int, n_classes: int) -> int:
    """Estimate `train_lm`: the system, its factor and its moments, and copies of the rows."""
    size = _system_size(n_rows, n_features, n_classes)
    return 8 * (3 * size**2 + n_rows * (2 * n_features + 7 * n_classes))


def train_lm(
    features: Array, target: Array, weight: Array, n_classes: int, rng: np.random.Generator
) -> Network:
    """Train by Levenberg-Marquardt."""
    n_rows, n_features = features.shape
    start = glorot(n_features, n_classes, rng)
    dual = n_rows * n_classes < len(start)
    batch = make_batch(features, target, weight, n_classes, n_rows if dual else BLOCK_ROWS)
    gram = np.einsum("im,in->mn", batch.x[0], batch.x[0]) if dual else np.empty((0, 0))
    goal = GOAL * n_classes * float(weight.sum())
    states = make_state(batch, start), make_state(batch, start.copy())
    return _network(minimise(batch, *states, gram, EPOCHS, goal), n_classes)


def train_backprop(
    features: Array, target: Array, weight: Array, n_classes: int, rng: np.random.Generator
) -> Network:
    """Train row by row, with the paper's learning rate and momentum."""
    n_rows, n_features = features.shape
    parameters = glorot(n_features, n_classes, rng)
    x = np.ones((n_rows, n_features + 1))
    x[:, :-1] = features
    share = weight.astype(np.float64) / weight.sum()
    targets, velocity = _signs(target, n_classes), np.zeros_like(parameters)
    for _ in range(EPOCHS):
        # Visiting heavy rows more often, not with longer steps, keeps every step stable.
        marks = (np.arange(n_rows) + rng.random()) / n_rows
        visits = np.searchsorted(np.cumsum(share)[:-1], marks, side="right")
        if backprop_epoch(x, targets, rng.permutation(visits), parameters, velocity) <= GOAL:
            break
    return _network(parameters, n_classes)


@kernel
def backprop_epoch(
    x: Array, targets: Array, order: Array, parameters: Array, velocity: Array
) -> float:
    """For each row, v ← momentum v - rate ∇½|y - t|² and w ← w + v. Return the mean error²."""
    n_inputs, n_outputs = x.shape[1], targets.shape[1]
    h, delta, loss = np.ones(UNITS), np.zeros(UNITS), 0.0
    for row in order:
        for j in range(HIDDEN):
            total = 0.0
            for i in range(n_inputs):
                total += parameters[j * n_inputs + i] * x[row, i]
            h[j], delta[j] = np.tanh(total), 0.0
        for c in range(n_outputs):
            first, total = HIDDEN * n_inputs + c * UNITS, 0.0
            for k in range(UNITS):
                total += parameters[first + k] * h[k]
            y = np.tanh(total)
            loss += (y - targets[row, c]) ** 2
            error = (y - targets[row, c]) * (1 - y * y)
            for k in range(UNITS):
                delta[k] += error * parameters[first + k] * (1 - h[k] * h[k])
                velocity[first + k] = MOMENTUM * velocity[first + k] - LEARNING_RATE * error * h[k]
        for j in range(HIDDEN):
            for i in range(n_inputs):
                at = j * n_inputs + i
                velocity[at] = MOMENTUM * velocity[at] - LEARNING_RATE * delta[j] * x[row, i]
        for at in range(len(parameters)):
            parameters[at] += velocity[at]
    return float(loss / (len(order) * n_outputs))


def glorot(n_features: int, n_classes: int, rng: np.random.Generator) -> Array:
    """Flat parameters, each layer uniform within ±√(6 / (inputs + outputs))."""
    layers = (n_features, HIDDEN), (HIDDEN, n_classes)
    return np.concatenate(
        [rng.uniform(-1, 1, (m + 1) * n) * np.sqrt(6 / (m + n)) for m, n in layers]
    )


def make_batch(
    features: Array, target: Array, weight: Array, n_classes: int, block_rows: int
) -> Batch:
    """Deal the rows into equal blocks of about `block_rows`."""
    n_rows, n_features = features.shape
    n_blocks = -(-n_rows // block_rows)
    width = LANES * -(-n_rows // (n_blocks * LANES))
    table = np.zeros((n_blocks * width, n_features + n_classes + 2))
    table[:n_rows, :n_features] = features
    table[:n_rows, n_features] = 1
    table[:n_rows, n_features + 1 : -1] = _signs(target, n_classes)
    table[:n_rows, -1] = np.sqrt(weight, dtype=np.float64)
    blocks = table.reshape(n_blocks, width, -1).transpose(0, 2, 1)
    x, targets, root = blocks[:, : n_features + 1], blocks[:, n_features + 1 : -1], blocks[:, -1]
    return Batch(x.copy(), targets.copy(), root.copy(), n_rows)


def make_state(batch: Batch, parameters: Array) -> State:
    """Room for the response to `batch`, with the bias unit at 1."""
    n_blocks, _, width = shape = batch.targets.shape
    return State(parameters, np.ones((n_blocks, UNITS, width)), np.empty(shape), np.empty(shape))


def _system_size(n_rows: int, n_features: int, n_classes: int) -> int:
    return min(n_rows * n_classes, HIDDEN * (n_features + 1) + UNITS * n_classes)


def _signs(target: Array, n_classes: int) -> Array:
    return np.where(target[:, None] == np.arange(n_classes), 1.0, -1.0)


def _network(parameters: Array, n_classes: int) -> Network:
    split = len(parameters) - n_classes * UNITS
    hidden, output = parameters[:split], parameters[split:]
    return Network(hidden.reshape(HIDDEN, -1).T, output.reshape(n_classes, UNITS).T)
