"""The default trainer: 32 ReLU units and a softmax, fitted by L-BFGS in float32.

Parameters are rows of 32 lanes: one per input (the last input is the constant 1), one per class,
and then the classes' biases. Rows of data come in tiles of 32, which stay in the first-level cache.
"""

from typing import Any

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.lanes import (
    WIDTH,
    Lanes,
    floor,
    from_bits,
    full,
    if_above,
    load,
    store,
    to_bits,
    total,
)
from hillfold.jit import inline, kernel

MEMORY = 6  # Curvature pairs kept; more cost time and gained nothing.
TOLERANCE = 1e-4  # Stop when a step gains less than this share of the loss.
SUFFICIENT_DECREASE = 1e-4  # Armijo's condition, at its textbook value.
MAX_BACKTRACKS = 12
BIAS_PENALTY = 0.1  # Relative to the weights': biases carry the class shares, and need little.

_LN2 = 0.6931471805599453
_MANTISSA = 2.0**23
_EXPONENT_BIAS = 127.0
_LOWEST_SCORE = -30.0  # Keeps products of probabilities clear of slow subnormal numbers.


@inline
def _exp(x: Lanes) -> Lanes:
    """eˣ = 2ᵏ·eʳ with |r| ≤ ln(2)/2, by Taylor's series."""
    k = floor(x * (1 / _LN2) + 0.5)
    r = x - k * _LN2
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    return series * from_bits((k + _EXPONENT_BIAS) * _MANTISSA)


@inline
def _log(x: Lanes) -> Lanes:
    """ln(2ᵏ·m) = k·ln(2) + 2·atanh((m - 1)/(m + 1)), with m near 1."""
    k = floor(to_bits(x) * (1 / _MANTISSA) - (_EXPONENT_BIAS - 0.5))
    m = x * from_bits((_EXPONENT_BIAS - k) * _MANTISSA)
    t = (m - 1.0) / (m + 1.0)
    return k * _LN2 + t * (2.0 + t * t * (2 / 3 + t * t * (2 / 5 + t * t * (2 / 7))))


@inline
def _forward(inputs: Array, tile: int, parameters: Array, hidden: Array, scores: Array) -> None:
    """hidden = relu(inputs @ W), scores = hidden @ V + b. Two rows at once fill the registers."""
    n_inputs, n_classes = inputs.shape[1], len(scores)
    for row in range(0, WIDTH, 2):
        a = b = full(0.0)
        for j in range(n_inputs):
            weights = load(parameters, j)
            a = a + inputs[tile, j, row] * weights
            b = b + inputs[tile, j, row + 1] * weights
        a, b = if_above(a, 0.0, a, 0.0), if_above(b, 0.0, b, 0.0)
        store(hidden, row, a)
        store(hidden, row + 1, b)
        for c in range(n_classes):
            weights = load(parameters, n_inputs + c)
            scores[c, row] = total(a * weights)
            scores[c, row + 1] = total(b * weights)
    for c in range(n_classes):
        bias = parameters[n_inputs + n_classes + c // WIDTH, c % WIDTH]
        store(scores, c, load(scores, c) + bias)


@inline
def _cross_entropy(scores: Array, wanted: Array, tile: int) -> float:
    """Return Σ wanted·-ln softmax(scores), and replace the scores by their gradient."""
    n_classes = len(scores)
    top = load(scores, 0)
    for c in range(1, n_classes):
        top = if_above(load(scores, c), top, load(scores, c), top)
    partition = weight = fit = full(0.0)
    for c in range(n_classes):
        score, share = load(scores, c) - top, load(wanted, tile * n_classes + c)
        odds = _exp(if_above(score, _LOWEST_SCORE, score, _LOWEST_SCORE))
        store(scores, c, odds)
        partition, weight, fit = partition + odds, weight + share, fit + share * score
    scale = weight / partition
    for c in range(n_classes):
        store(scores, c, load(scores, c) * scale - load(wanted, tile * n_classes + c))
    return total(weight * _log(partition) - fit)  # type: ignore[no-any-return]


@inline
def _add_product(left: Array, tile: int, right: Array, out: Array, first: int) -> None:
    """out[first:] += left[tile] @ right, two rows at once."""
    last = left.shape[1] - 1
    for i in range(0, last + 1, 2):
        j = min(i + 1, last)
        a, b = load(out, first + i), load(out, first + j)
        for row in range(WIDTH):
            lanes = load(right, row)
            a = a + left[tile, i, row] * lanes
            b = b + left[tile, j, row] * lanes
        store(out, first + i, a)
        store(out, first + j, b)


@inline
def _backward(errors: Array, parameters: Array, first: int, hidden: Array) -> None:
    """Replace the hidden values by their gradient: (errors @ Vᵀ) where the unit is on."""
    for row in range(0, WIDTH, 2):
        a = b = full(0.0)
        for c in range(len(errors)):
            weights = load(parameters, first + c)
            a = a + errors[c, row] * weights
            b = b + errors[c, row + 1] * weights
        store(hidden, row, if_above(load(hidden, row), 0.0, a, 0.0))
        store(hidden, row + 1, if_above(load(hidden, row + 1), 0.0, b, 0.0))


@kernel
def loss_and_gradient(
    inputs: Array, wanted: Array, penalty: float, parameters: Array, gradient: Array,
    hidden: Array, scratch: Array,
) -> float:  # fmt: skip
    """Weighted cross-entropy + penalty/2·|parameters|².

    `inputs` is (tiles, inputs, 32) and `wanted` (tiles, classes, 32): a row's weight at its class.
    `hidden` (32, 32) and `scratch` (1, classes, 32) are working space.
    """
    n_inputs, n_classes = inputs.shape[1], wanted.shape[1]
    scores = scratch[0]
    squares = full(0.0)
    for i in range(len(parameters)):
        is_bias = i == n_inputs - 1 or i >= n_inputs + n_classes
        pull = load(parameters, i) * (penalty * BIAS_PENALTY if is_bias else penalty)
        store(gradient, i, pull)
        squares = squares + pull * load(parameters, i)
    loss = 0.5 * total(squares)
    for tile in range(len(inputs)):
        _forward(inputs, tile, parameters, hidden, scores)
        loss += _cross_entropy(scores, wanted, tile)
        for c in range(n_classes):
            gradient[n_inputs + n_classes + c // WIDTH, c % WIDTH] += total(load(scores, c))
        _add_product(scratch, 0, hidden, gradient, n_inputs)
        _backward(scores, parameters, n_inputs, hidden)
        _add_product(inputs, tile, hidden, gradient, 0)
    return loss  # type: ignore[no-any-return]


@inline
def _dot(a: Array, b: Array) -> float:
    lanes = full(0.0)
    for i in range(len(a)):
        lanes = lanes + load(a, i) * load(b, i)
    return np.float64(total(lanes))


@inline
def _combine(out: Array, p: float, a: Array, q: float, b: Array) -> None:
    """out = p·a + q·b."""
    for i in range(len(out)):
        store(out, i, p * load(a, i) + q * load(b, i))


@inline
def _newton_step(
    step: Array, moves: Array, turns: Array, curvatures: Array, shares: Array, n_pairs: int
) -> None:
    """Multiply `step` by the inverse Hessian's estimate: the two-loop recursion."""
    oldest = max(0, n_pairs - MEMORY)
    for pair in range(n_pairs - 1, oldest - 1, -1):
        i = pair % MEMORY
        shares[i] = _dot(moves[i], step) / curvatures[i]
        _combine(step, 1.0, step, -shares[i], turns[i])
    i = (n_pairs - 1) % MEMORY
    _combine(step, curvatures[i] / _dot(turns[i], turns[i]), step, 0.0, step)
    for pair in range(oldest, n_pairs):
        i = pair % MEMORY
        _combine(step, 1.0, step, shares[i] - _dot(turns[i], step) / curvatures[i], moves[i])


@kernel
def minimise(
    inputs: Array, wanted: Array, penalty: float, parameters: Array, iterations: int
) -> None:
    """Improve `parameters` in place. Nothing is allocated inside the loop."""
    work = np.empty((2 * MEMORY + 4, len(parameters), WIDTH), np.float32)
    moves, turns = work[:MEMORY], work[MEMORY : 2 * MEMORY]
    step, gradient, trial, trial_gradient = work[-1], work[-2], work[-3], work[-4]
    curvatures, shares = np.empty(MEMORY), np.empty(MEMORY)
    hidden = np.empty((WIDTH, WIDTH), np.float32)
    scratch = np.empty((1, wanted.shape[1], WIDTH), np.float32)
    loss = loss_and_gradient(inputs, wanted, penalty, parameters, gradient, hidden, scratch)
    n_pairs: Any = np.int64(0)  # A literal 0 would compile the helpers twice.
    for _ in range(iterations):
        _combine(step, -1.0, gradient, 0.0, gradient)
        if n_pairs:
            _newton_step(step, moves, turns, curvatures, shares, n_pairs)
        slope = _dot(gradient, step)
        length = 1.0 if n_pairs else 1 / np.sqrt(-slope)
        for _ in range(MAX_BACKTRACKS):
            _combine(trial, 1.0, parameters, length, step)
            new = loss_and_gradient(inputs, wanted, penalty, trial, trial_gradient, hidden, scratch)
            if new <= loss + SUFFICIENT_DECREASE * length * slope:
                break
            length *= 0.4
        else:
            return
        curvature = length * (_dot(trial_gradient, step) - slope)
        if curvature > 0:  # Otherwise the estimate would stop pointing downhill.
            i = n_pairs % MEMORY
            _combine(moves[i], length, step, 0.0, step)
            _combine(turns[i], 1.0, trial_gradient, -1.0, gradient)
            curvatures[i] = curvature
            n_pairs += 1
        _combine(parameters, 1.0, trial, 0.0, trial)
        gradient, trial_gradient = trial_gradient, gradient
        if loss - new < TOLERANCE * loss:
            return
        loss = new
