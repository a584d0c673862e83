"""The ways in which levels see the inputs: standardised, ranked, or halfway between.

Standard scores suit linear structure and ranks suit heavy tails. In each view, an input is
stretched by its relevance to the classes, so that noise columns shape neither clusters nor experts.
"""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.lanes import WIDTH, if_above, load, total
from hillfold.ensemble.recipe import N_VIEWS, Recipe
from hillfold.ensemble.table import Table
from hillfold.ensemble.training import input_strengths
from hillfold.jit import kernel

# An input's stretch is its relevance to this power, by view. At 1/2, squared distances weigh by
# relevance. The views differ because the pilot can be wrong, above all on few rows.
STRETCH = (0.4, 0.1, 0.7)
# Relative to the mean. An input that the pilot overlooked may still matter to a rare class.
LEAST_RELEVANCE = 0.01
PILOT_ROWS, PILOT_VALUES = 2048, 2**21
# A rare category or gap is not an outlier, so such an input's spread counts as at least this.
LEAST_INDICATOR_SPREAD = 0.35
# Each level's clusters weigh the inputs by exp(JITTER·normal), which makes the levels differ.
JITTER = 0.4
# Past this many inputs, only the most relevant are kept.
MOST_INPUTS = 1024


class Views(NamedTuple):
    """View v of input j is mixing[v, j] · (x, rank(x), 1).

    rank(x) = Σ step·clip((x - start)·slope, 0, 1) over 32 ramps between the quantiles.
    """

    ramps: Array  # (inputs, 3, 32): start, slope, step
    mixing: Array  # (views, inputs, 3)
    level_views: Array  # (levels,)
    metrics: Array  # (levels, inputs): what each input is multiplied by, to find clusters


def see(inputs: Array, views: Views) -> Array:
    """Every view of the inputs: (views, rows, inputs)."""
    return _mix(inputs, views.ramps, views.mixing)


def plain_views(n_inputs: int, n_levels: int) -> Views:
    """One view, the inputs as they are."""
    return Views(
        np.zeros((n_inputs, 3, WIDTH), np.float32),
        np.tile(np.array([1, 0, 0], np.float32), (1, n_inputs, 1)),
        np.zeros(n_levels, np.int64),
        np.ones((n_levels, n_inputs), np.float32),
    )


def fit_views(sample: Table, means: Array, recipe: Recipe) -> tuple[Views, Array]:
    """Views of an encoded sample, and a mask of the inputs that they keep.

    The first inputs are numeric columns, whose spread is 1 and whose `means` are known.
    """
    inputs = sample.features
    n_inputs = inputs.shape[1]
    ramps = _ramps(inputs)
    mixing = _standardising(inputs, ramps, means)
    pilot = sample.take(slice(min(PILOT_ROWS, PILOT_VALUES // n_inputs)))
    relevance = _relevance(pilot._replace(features=_mix(pilot.features, ramps, mixing)[0]), recipe)
    kept = np.zeros(n_inputs, bool)
    kept[np.argsort(-relevance, kind="stable")[:MOST_INPUTS]] = True
    stretch = (relevance[kept] + LEAST_RELEVANCE) ** np.array(STRETCH)[:, None]
    stretch /= np.sqrt(np.mean(stretch**2, axis=1, keepdims=True))
    jitter = recipe.generator().normal(0, JITTER, (recipe.n_levels, kept.sum()))
    views = Views(
        ramps[kept],
        np.ascontiguousarray(mixing[:, kept] * stretch[:, :, None], np.float32),
        np.array([recipe.view(level) for level in range(recipe.n_levels)], np.int64),
        np.exp(jitter).astype(np.float32),
    )
    return views, kept


def _ramps(inputs: Array) -> Array:
    positions = np.linspace(0, len(inputs) - 1, WIDTH + 1).astype(int)
    knots = np.sort(inputs.T, axis=1)[:, positions]
    # Tied knots share their mean rank.
    ranks = np.sign(knots[:, :, None] - knots[:, None, :]).mean(axis=2) / 2
    slopes = 1 / np.maximum(np.diff(knots), np.float32(1e-30))
    return np.ascontiguousarray(np.stack([knots[:, :-1], slopes, np.diff(ranks)], 1), np.float32)


def _standardising(inputs: Array, ramps: Array, means: Array) -> Array:
    """Mixing that gives the views (halfway, standard, rank) mean 0 and spread 1."""
    n_inputs, n_numbers = inputs.shape[1], len(means)
    mixing = np.zeros((N_VIEWS, n_inputs, 3), np.float32)
    mixing[1, :, 0] = mixing[2, :, 1] = 1
    plain = _mix(inputs, ramps, mixing[1:]).astype(np.float64)
    centre, spread = plain.mean(axis=1), plain.std(axis=1)
    correlation = ((plain[0] - centre[0]) * plain[1]).mean(axis=0) / (spread.prod(axis=0) + 1e-30)
    centre[0, :n_numbers], spread[0, :n_numbers] = means, 1
    spread[:, n_numbers:] = np.maximum(spread[:, n_numbers:], LEAST_INDICATOR_SPREAD)
    mixing[1:, :, 2] = -centre
    mixing[1:] /= np.where(spread > 0, spread, 1)[:, :, None]
    mixing[0] = (mixing[1] + mixing[2]) / np.sqrt(2 + 2 * correlation.clip(0, 1))[:, None]
    return mixing


def _relevance(pilot: Table, recipe: Recipe) -> Array:
    """How much one network leans on each input, with mean 1.

    The second network starts from inputs stretched by the first, which sharpens the contrast.
    """
    stretch = np.ones(pilot.features.shape[1], np.float32)
    for attempt in range(2):
        stretched = pilot._replace(features=pilot.features * stretch)
        relevance = input_strengths(stretched, recipe.generator(attempt)) * stretch**2 + 1e-30
        relevance /= relevance.mean()
        stretch = (relevance**0.25 / np.sqrt(np.sqrt(relevance).mean())).astype(np.float32)
    return np.asarray(relevance)


@kernel
def _mix(inputs: Array, ramps: Array, mixing: Array) -> Array:
    n_rows, n_inputs = inputs.shape
    seen = np.empty((len(mixing), n_rows, n_inputs), np.float32)
    for i in range(n_rows):
        for j in range(n_inputs):
            x = inputs[i, j]
            rise = (x - load(ramps, 3 * j)) * load(ramps, 3 * j + 1)
            rise = if_above(rise, 0.0, rise, 0.0)
            rank = total(if_above(1.0, rise, rise, 1.0) * load(ramps, 3 * j + 2))
            for v in range(len(mixing)):
                seen[v, i, j] = mixing[v, j, 0] * x + mixing[v, j, 1] * rank + mixing[v, j, 2]
    return seen
