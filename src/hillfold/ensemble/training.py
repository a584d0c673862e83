"""Train one cluster's expert: gather its rows, scale them, and fit a network."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.expert import Expert, Trainer
from hillfold.ensemble.lanes import WIDTH, full, if_above, load, store, total
from hillfold.ensemble.lbfgs import minimise
from hillfold.ensemble.table import Table
from hillfold.jit import kernel

# A row also trains its second-nearest cluster, at this weight, so that experts agree at borders.
OVERLAP_WEIGHT = 0.3
# Stopping early regularises: 30 was no more accurate.
ITERATIONS = 20
PILOT_ITERATIONS = 30
# The pilot's penalty is this times √rows, as the noise in a useless input's gradient is.
PILOT_PENALTY = 0.1
# Added to a cluster's variances, so that it is magnified at most 100 times.
LEAST_VARIANCE = 1e-4
OUTPUT_SPREAD = 0.5 / WIDTH**0.5

_NO_NETWORK = np.empty((0, 0), np.float32)


class Region(NamedTuple):
    """A region's distinct rows. The first `n_judges` judge the first round of levels.

    That round does not train on the first `n_held` of them.
    """

    seen: Array  # (views, rows, inputs)
    target: Array
    weight: Array  # float32, with the class weights, and a mean of 1
    copies: Array  # The rows' own weights.
    n_held: int
    n_judges: int
    n_folded: int  # The first inputs, which the networks also get as |x|.


def train_default(
    region: Region, view: int, members: Array, n_skipped: int, penalty: float, seed: int
) -> Expert:
    """Train on the members but the region's first `n_skipped` rows, if that leaves any."""
    classes, counts, inputs, wanted, centre, scale, parameters = _set_up(
        region.seen[view], *region[1:4], members, n_skipped, region.n_folded, seed
    )
    if len(classes) < 2:
        return Expert(classes, counts, _NO_NETWORK, _NO_NETWORK)
    minimise(inputs, wanted, penalty, parameters, ITERATIONS)
    return Expert(classes, counts, *_unscaled(parameters, centre, scale, len(classes)))


def train_published(
    region: Region, members: Array, trainer: Trainer, rng: np.random.Generator
) -> Expert:
    classes, counts, rows, _ = _gather(*region[1:4], members, 0)
    if len(classes) < 2:
        return Expert(classes, counts, _NO_NETWORK, _NO_NETWORK)
    target = np.searchsorted(classes, region.target[rows]).astype(np.int32)
    network = trainer(region.seen[0, rows], target, region.weight[rows], len(classes), rng)
    return Expert(classes, counts, *(layer.astype(np.float32) for layer in network))


def input_strengths(pilot: Table, rng: np.random.Generator) -> Array:
    """The summed squares of each input's weights, in one network trained on all the rows."""
    n_rows, n_inputs = pilot.features.shape
    weight = (pilot.weight / pilot.weight.mean()).astype(np.float32)
    members = np.arange(0, 2 * n_rows, 2, dtype=np.int32)
    classes, _, rows, wanted = _gather(pilot.target, weight, pilot.weight, members, 0)
    if len(classes) < 2:
        return np.ones(n_inputs)
    inputs = _tile(pilot.features, rows, n_inputs)
    # Small first weights, so that what is left of them is not taken for relevance.
    parameters = _initial(inputs.shape[1], len(classes), 0.3, int(rng.integers(2**62)))
    minimise(inputs, wanted, PILOT_PENALTY * n_rows**0.5, parameters, PILOT_ITERATIONS)
    squares = np.square(parameters[: 2 * n_inputs], dtype=np.float64)
    return np.asarray(squares.reshape(2, n_inputs, WIDTH).sum(axis=(0, 2)))


def training_seconds(n_members: float, n_inputs: int, n_classes: int) -> float:
    """A rough cost, from the kernel's measured speed."""
    return 1e-4 + ITERATIONS * (n_members + WIDTH) * (3 * n_inputs + 4 * min(n_classes, 8)) * 1e-9


@kernel
def _set_up(
    view: Array, target: Array, weight: Array, copies: Array, members: Array, n_skipped: int,
    n_folded: int, seed: int,
) -> tuple[Array, ...]:  # fmt: skip
    """One call instead of four: handing over the GIL costs as much as a small cluster's work."""
    classes, counts, rows, wanted = _gather(target, weight, copies, members, n_skipped)
    n_rows = len(rows) if len(classes) > 1 else 0
    inputs = _tile(view, rows[:n_rows], n_folded)
    centre, scale = _standardise(inputs, wanted)
    parameters = _initial(inputs.shape[1] if n_rows else 0, len(classes), 1.0, seed)
    return classes, counts, inputs, wanted, centre, scale, parameters


@kernel
def _gather(
    target: Array, weight: Array, copies: Array, members: Array, n_skipped: int
) -> tuple[Array, Array, Array, Array]:
    """The classes, their counts, the rows to train on, and those rows' weights by class."""
    first = n_codes = 0
    for member in members:
        first += member // 2 < n_skipped
        n_codes = max(n_codes, target[member // 2] + 1)
    first = 0 if first == len(members) else first
    place = np.zeros(n_codes, np.int64)
    for member in members:
        place[target[member // 2]] = 1
    n_classes = 0
    classes = np.empty(n_codes, np.int32)
    for code in range(n_codes):
        classes[n_classes] = code
        place[code], n_classes = n_classes, n_classes + place[code]
    counts = np.zeros(n_classes)
    rows = np.empty(len(members) - first, np.int64)
    wanted = np.zeros((-(-len(rows) // WIDTH), n_classes, WIDTH), np.float32)
    for position in range(len(members)):
        row, is_second, i = members[position] // 2, members[position] % 2, position - first
        c = place[target[row]]
        counts[c] += 0 if is_second else copies[row]
        if i >= 0:
            rows[i] = row
            wanted[i // WIDTH, c, i % WIDTH] = weight[row] * (OVERLAP_WEIGHT if is_second else 1)
    return classes[:n_classes], counts, rows, wanted


@kernel
def _tile(view: Array, rows: Array, n_folded: int) -> Array:
    """The rows as (x, |x|, 1). |x| lets a small network single out the middle of a range."""
    n = view.shape[1]
    stride = n + n_folded + 1
    inputs = np.zeros((-(-len(rows) // WIDTH), stride, WIDTH), np.float32)
    for i in range(len(rows)):
        row, tile, lane = rows[i], i // WIDTH, i % WIDTH
        for j in range(n):
            inputs[tile, j, lane] = view[row, j]
    for first in range(0, len(inputs) * stride, stride):
        for j in range(first, first + n_folded):
            x = load(inputs, j)
            store(inputs, j + n, if_above(x, 0.0, x, 0.0 - x))
        store(inputs, first + stride - 1, 1.0)
    return inputs


@kernel
def _standardise(inputs: Array, wanted: Array) -> tuple[Array, Array]:
    """Centre the inputs in place, and divide each by √(variance/2 + mean variance/2)."""
    n_tiles, stride, n_classes = len(inputs), inputs.shape[1], wanted.shape[1]
    weights, weight = np.empty((n_tiles, WIDTH), np.float32), 1e-30
    for tile in range(n_tiles):
        lanes = full(0.0)
        for c in range(n_classes):
            lanes = lanes + load(wanted, tile * n_classes + c)
        store(weights, tile, lanes)
        weight += total(lanes)
    centre, scale, mean_variance = np.empty(stride - 1), np.empty(stride - 1), 0.0
    for j in range(stride - 1):
        sums = squares = full(0.0)
        for tile in range(n_tiles):
            sums = sums + load(weights, tile) * load(inputs, tile * stride + j)
        centre[j] = total(sums) / weight
        for tile in range(n_tiles):
            deviation = load(inputs, tile * stride + j) - centre[j]
            squares = squares + load(weights, tile) * deviation * deviation
        scale[j] = total(squares) / weight
        mean_variance += scale[j] / (stride - 1)
    for j in range(stride - 1):
        scale[j] = 1 / np.sqrt((scale[j] + mean_variance) / 2 + LEAST_VARIANCE)
        for tile in range(n_tiles):
            at = tile * stride + j
            store(inputs, at, (load(inputs, at) - centre[j]) * scale[j])
    return centre, scale


@kernel
def _initial(n_inputs: int, n_classes: int, gain: float, seed: int) -> Array:
    """Uniform weights from Knuth's linear congruential generator, which costs nothing to seed."""
    parameters = np.zeros((n_inputs + n_classes - (-n_classes // WIDTH), WIDTH), np.float32)
    state = np.uint64(seed)
    for i in range(n_inputs + n_classes):
        spread = gain / np.sqrt(n_inputs) if i < n_inputs else OUTPUT_SPREAD
        for unit in range(WIDTH):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            uniform = np.int64(state >> np.uint64(40)) / 2**24
            parameters[i, unit] = (uniform - 0.5) * np.sqrt(12.0) * spread
    return parameters


@kernel
def _unscaled(
    parameters: Array, centre: Array, scale: Array, n_classes: int
) -> tuple[Array, Array]:
    """The network's two layers, for inputs that have not been standardised."""
    n = len(centre)
    hidden = np.empty((n + 1, WIDTH), np.float32)
    bias = load(parameters, n)
    for j in range(n):
        store(hidden, j, load(parameters, j) * scale[j])
        bias = bias - load(hidden, j) * centre[j]
    store(hidden, n, bias)
    output = np.empty((WIDTH + 1, n_classes), np.float32)
    for c in range(n_classes):
        for unit in range(WIDTH):
            output[unit, c] = parameters[n + 1 + c, unit]
        output[WIDTH, c] = parameters[n + 1 + n_classes + c // WIDTH, c % WIDTH]
    return hidden, output
