"""Levenberg-Marquardt for a network with one tanh hidden layer and tanh outputs.

For a row x, h = tanh(V x) and y = tanh(W h), where x and h end in a 1 for the bias. With the
slopes s = 1 - h² and g = √weight (1 - y²), the Jacobian of √weight y is

    ∂y[c]/∂V[j, i] = g[c] W[c, j] s[j] x[i]        ∂y[c]/∂W[c, k] = g[c] h[k]

It is never formed, as JᵀJ and JJᵀ cost far less from these factors. Arrays are laid out as
(block, unit, row), so that inner loops run along the rows and a block stays in the cache.
The parameters are V and then W, flattened. No BLAS is called, so no thread count changes a bit.
"""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.jit import inline, kernel

HIDDEN = 5  # The paper's number of hidden units.
UNITS = HIDDEN + 1  # With the bias.
UNIT_PAIRS = HIDDEN * (HIDDEN + 1) // 2
PANEL = 12  # Columns factorised at a time: whole tiles of `add_products` in both directions.

# MATLAB's schedule for trainlm.
FIRST_DAMPING = 1e-3
DAMPING_STEP = 10.0
MAX_DAMPING = 1e10


class Batch(NamedTuple):
    """Training rows in blocks. Rows that only fill the last block have weight 0."""

    x: Array
    targets: Array
    root_weight: Array
    n_rows: int


class State(NamedTuple):
    """The network's response to a batch at one value of the parameters."""

    parameters: Array
    h: Array
    g: Array
    residuals: Array


@inline
def tanh(x: float) -> float:
    """Within 1e-15, and unlike libm's it vectorises: Lambert's fraction at x/16, doubled."""
    a = min(max(x, -20.0), 20.0) / 16
    p, q = a * (945 + a * a * (105 + a * a)), 945 + a * a * (420 + 15 * a * a)
    for _ in range(4):
        p, q = 2 * p * q, p * p + q * q
    return p / q


@inline
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@kernel
def add_products(left: Array, right: Array, length: int, out: Array) -> None:
    """out += left rightᵀ over `length` columns, in tiles of 4 x 3 rows that fill the registers."""
    for i in range(0, len(left), 4):
        for j in range(0, len(right), 3):
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = 0.0
            for n in range(length):
                u, v, w = right[j, n], right[j + 1, n], right[j + 2, n]
                a, b, c, d = left[i, n], left[i + 1, n], left[i + 2, n], left[i + 3, n]
                a0, a1, a2 = a0 + a * u, a1 + a * v, a2 + a * w
                b0, b1, b2 = b0 + b * u, b1 + b * v, b2 + b * w
                c0, c1, c2 = c0 + c * u, c1 + c * v, c2 + c * w
                d0, d1, d2 = d0 + d * u, d1 + d * v, d2 + d * w
            add_three(out, i, j, a0, a1, a2)
            add_three(out, i + 1, j, b0, b1, b2)
            add_three(out, i + 2, j, c0, c1, c2)
            add_three(out, i + 3, j, d0, d1, d2)


@inline
def add_three(out: Array, i: int, j: int, first: float, second: float, third: float) -> None:
    row, column = np.uint64(i), np.uint64(j)  # Unsigned indices skip the test for wrapping around.
    out[row, column] += first
    out[row, column + np.uint64(1)] += second
    out[row, column + np.uint64(2)] += third


@kernel
def add_moments(a: Array, b: Array, c: Array, symmetric: np.bool_, tile: Array, out: Array) -> None:
    """out[(i, j), k] += Σₙ a[i, n] b[j, n] c[k, n], for j ≤ i only if `symmetric`."""
    pair, width = 0, a.shape[1]
    for i in range(len(a)):
        for j in range(i + 1 if symmetric else len(b)):
            for n in range(width):
                tile[pair & 3, n] = a[i, n] * b[j, n]
            pair += 1
            if pair & 3 == 0 or (i == len(a) - 1 and j == len(b) - 1):
                add_products(tile, c, width, out[(pair - 1) & ~3 :])


@kernel
def cholesky(system: Array, damping: float, lower: Array) -> bool:
    """Factorise system + damping I from its upper triangle; False unless positive definite."""
    size = len(system)
    panel = np.empty((PANEL, size))
    for start in range(0, size, PANEL):
        rest = size - start
        for i in range(PANEL):
            row = system[start + i, start:]
            for n in range(rest):
                panel[i, n] = -row[n]
            panel[i, i] -= damping
        add_products(lower[start : start + PANEL], lower[start:], start, panel)
        for i in range(PANEL):
            column = panel[i]
            for j in range(i):
                earlier, factor = panel[j], panel[j, i]
                for n in range(rest):
                    column[n] += factor * earlier[n]
            if not column[i] < 0:
                return False
            scale = -1 / np.sqrt(-column[i])
            for n in range(rest):
                column[n] *= scale
        for n in range(rest):
            for i in range(PANEL):
                lower[np.uint64(start + n), np.uint64(start + i)] = panel[i, n]
    return True


@kernel
def substitute(lower: Array, vector: Array) -> None:
    """Overwrite `vector` with (L Lᵀ)⁻¹ vector."""
    for i in range(len(vector)):
        known = 0.0
        for n in range(i):
            known += lower[i, n] * vector[n]
        vector[i] = (vector[i] - known) / lower[i, i]
    for i in range(len(vector) - 1, -1, -1):
        value = vector[i] / lower[i, i]
        vector[i] = value
        for n in range(i):
            vector[n] -= value * lower[i, n]


@kernel
def layer(weights: Array, inputs: Array, n_units: int, out: Array) -> None:
    """out[:n_units] = tanh(weights inputs), for flattened weights."""
    n_inputs, width = inputs.shape
    for j in range(n_units):
        for n in range(width):
            out[j, n] = 0.0
        for i in range(n_inputs):
            weight = weights[j * n_inputs + i]
            for n in range(width):
                out[j, n] += weight * inputs[i, n]
        for n in range(width):
            out[j, n] = tanh(out[j, n])


@kernel
def respond(batch: Batch, state: State) -> float:
    """Fill in the state from its parameters. Return the weighted sum of squared errors."""
    n_blocks, n_outputs, width = batch.targets.shape
    output_weights = state.parameters[HIDDEN * batch.x.shape[1] :]
    loss = 0.0
    for b in range(n_blocks):
        g, residuals = state.g[b], state.residuals[b]
        layer(state.parameters, batch.x[b], len(state.h[b]) - 1, state.h[b])
        layer(output_weights, state.h[b], n_outputs, g)
        for c in range(n_outputs):
            for n in range(width):
                y, root = g[c, n], batch.root_weight[b, n]
                residual = root * (batch.targets[b, c, n] - y)
                residuals[c, n], g[c, n] = residual, root * (1 - y * y)
                loss += residual * residual
    return loss


@kernel
def pull_back(batch: Batch, state: State, vector: Array) -> Array:
    """Jᵀ vector, for a vector shaped like the residuals."""
    x, h, g = batch.x, state.h, state.g
    n_blocks, n_inputs, width = x.shape
    out = np.zeros(len(state.parameters))
    for b in range(n_blocks):
        for j in range(UNITS):
            delta = np.zeros(width)
            for c in range(g.shape[1]):
                at = HIDDEN * n_inputs + c * UNITS + j
                weight, total = state.parameters[at], 0.0
                for n in range(width):
                    error = g[b, c, n] * vector[b, c, n]
                    total += error * h[b, j, n]
                    delta[n] += error * weight * (1 - h[b, j, n] * h[b, j, n])
                out[at] += total
            for i in range(n_inputs if j < HIDDEN else 0):
                total = 0.0
                for n in range(width):
                    total += delta[n] * x[b, i, n]
                out[j * n_inputs + i] += total
    return out


@kernel
def primal_moments(batch: Batch, state: State) -> tuple[Array, Array, Array]:
    """The distinct sums over rows in JᵀJ, by the layers that they couple.

    V with V: x[i] x[l] · s[j] s[k] Σ g[c]² W[c, j] W[c, k], symmetric in both pairs.
    V with W: g[c]² x[i] · s[j] h[k].        W with W: g[c]² h[l] · h[k].
    """
    (n_blocks, n_inputs, width), n_outputs = batch.x.shape, state.g.shape[1]
    w = state.parameters[HIDDEN * n_inputs :]
    vv = np.zeros((round_up(n_inputs * (n_inputs + 1) // 2, 4), UNIT_PAIRS))
    vw = np.zeros((round_up(n_outputs * n_inputs, 4), HIDDEN * UNITS))
    ww = np.zeros((round_up(n_outputs * UNITS, 4), UNITS))
    g2, tile = np.zeros((n_outputs, width)), np.zeros((4, width))
    sh, ss = np.zeros((HIDDEN * UNITS, width)), np.zeros((UNIT_PAIRS, width))
    for b in range(n_blocks):
        x, h, g = batch.x[b], state.h[b], state.g[b]
        for c in range(n_outputs):
            for n in range(width):
                g2[c, n] = g[c, n] * g[c, n]
        for j in range(HIDDEN):
            for k in range(UNITS):
                for n in range(width):
                    sh[j * UNITS + k, n] = (1 - h[j, n] * h[j, n]) * h[k, n]
            for k in range(j + 1):
                pair = ss[j * (j + 1) // 2 + k]
                for n in range(width):
                    pair[n] = 0.0
                for c in range(n_outputs):
                    coupling = w[c * UNITS + j] * w[c * UNITS + k]
                    for n in range(width):
                        pair[n] += coupling * g2[c, n]
                for n in range(width):
                    pair[n] *= (1 - h[j, n] * h[j, n]) * (1 - h[k, n] * h[k, n])
        # Numba would compile once for each plain True or False.
        add_moments(x, x, ss, np.bool_(True), tile, vv)
        add_moments(g2, x, sh, np.bool_(False), tile, vw)
        add_moments(g2, h, h, np.bool_(False), tile, ww)
    return vv, vw, ww


@kernel
def primal_system(batch: Batch, state: State, out: Array) -> None:
    """Write the upper triangle of JᵀJ."""
    vv, vw, ww = primal_moments(batch, state)
    n_inputs, n_outputs = batch.x.shape[1], state.g.shape[1]
    for j in range(HIDDEN):
        for k in range(j, HIDDEN):
            for i in range(n_inputs):
                for m in range(i + 1):
                    moment = vv[i * (i + 1) // 2 + m, k * (k + 1) // 2 + j]
                    out[j * n_inputs + i, k * n_inputs + m] = moment
                    out[j * n_inputs + m, k * n_inputs + i] = moment
    for c in range(n_outputs):
        first = HIDDEN * n_inputs + c * UNITS
        for k in range(UNITS):
            for j in range(HIDDEN):
                weight = state.parameters[first + j]
                for i in range(n_inputs):
                    out[j * n_inputs + i, first + k] = weight * vw[c * n_inputs + i, j * UNITS + k]
            for m in range(UNITS):
                out[first + m, first + k] = ww[c * UNITS + m, k]


@kernel
def dual_system(batch: Batch, state: State, gram: Array, out: Array) -> None:
    """Write the upper triangle of JJᵀ for a batch of one block, whose x·x' is `gram`.

    Between output c of one row and e of another it is
    g[c] g'[e] (x·x' Σ W[c, j] W[e, j] s[j] s'[j] + h·h' if c = e).
    """
    h, g, n_rows = state.h[0], state.g[0], batch.n_rows
    w = state.parameters[HIDDEN * batch.x.shape[1] :]
    for c in range(len(g)):
        for e in range(c, len(g)):
            same = 1.0 if c == e else 0.0
            for m in range(n_rows):
                row = out[c * n_rows + m, e * n_rows :]
                for n in range(n_rows):
                    row[n] = same
                for j in range(HIDDEN):
                    through = w[c * UNITS + j] * w[e * UNITS + j] * (1 - h[j, m] * h[j, m])
                    direct = same * h[j, m]
                    for n in range(n_rows):
                        row[n] += through * (1 - h[j, n] * h[j, n]) * gram[m, n] + direct * h[j, n]
                slope = g[c, m]
                for n in range(n_rows):
                    row[n] *= slope * g[e, n]


@kernel
def dual_step(batch: Batch, state: State, lower: Array) -> Array:
    """Jᵀ (JJᵀ + damping I)⁻¹ r, which equals (JᵀJ + damping I)⁻¹ Jᵀ r."""
    n_rows, n_outputs = batch.n_rows, state.g.shape[1]
    flat, shaped = np.zeros(n_outputs * n_rows), np.zeros(state.g.shape)
    for i in range(len(flat)):
        flat[i] = state.residuals[0, i // n_rows, i % n_rows]
    substitute(lower, flat)
    for i in range(len(flat)):
        shaped[0, i // n_rows, i % n_rows] = flat[i]
    return pull_back(batch, state, shaped)


@kernel
def minimise(
    batch: Batch, state: State, trial: State, gram: Array, epochs: int, goal: float
) -> Array:
    """Take up to `epochs` steps from `state`, until the loss reaches `goal`. Return the parameters.

    A non-empty `gram` selects the dual system, the smaller one when residuals are few.
    """
    dual = len(gram) > 0
    size = round_up(batch.n_rows * state.g.shape[1] if dual else len(state.parameters), PANEL)
    system, lower = np.zeros((size, size)), np.zeros((size, size))
    loss, damping = respond(batch, state), FIRST_DAMPING
    for _ in range(epochs):
        if loss <= goal:
            break
        if dual:
            dual_system(batch, state, gram, system)
        else:
            primal_system(batch, state, system)
        descent = pull_back(batch, state, state.residuals)
        while damping <= MAX_DAMPING:
            if cholesky(system, damping, lower):
                step = dual_step(batch, state, lower) if dual else descent.copy()
                if not dual:
                    substitute(lower, step)
                for i in range(len(step)):
                    trial.parameters[i] = state.parameters[i] + step[i]
                trial_loss = respond(batch, trial)
                if trial_loss < loss:
                    state, trial, loss = trial, state, trial_loss
                    break
            damping *= DAMPING_STEP
        else:
            break
        damping /= DAMPING_STEP
    return state.parameters
