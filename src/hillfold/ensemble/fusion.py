"""Fuse the levels' votes, with weights and a sharpness learnt from held-out rows."""

import numpy as np

from hillfold.arrays import Array

# The first round of levels is kept from this share of the rows, up to a number that suffices.
HELD_SHARE, MOST_HELD_ROWS, MOST_HELD_VOTES = 0.15, 2048, 2**18
FEWEST_HELD_ROWS = 16
# Penalties on the log weights and log sharpness, in rows' worth of Brier score. With few held-out
# rows, they keep the weights equal.
WEIGHT_PENALTY, SHARPNESS_PENALTY = 0.3, 3.0
NEWTON_STEPS = 5
# All the levels together disagree more than the one round that was judged, which flattens votes.
ENSEMBLE_SHARPNESS = 1.1
# The share of every prediction that is spread evenly, so that no class is ever impossible.
DOUBT = 1e-3


def choose_judges(target: Array, copies: Array, n_classes: int) -> Array:
    """For each of the first rows, which judge the levels, whether it is held out from them.

    A repeated row is not: holding one copy out leaves the others, and new rows will repeat too.
    """
    count = min(int(len(target) * HELD_SHARE), MOST_HELD_ROWS, MOST_HELD_VOTES // n_classes)
    count = count if count >= FEWEST_HELD_ROWS else 0
    if (copies % 1).any():  # These weights are not counts.
        return np.ones(count, bool)
    fewest = np.full(n_classes, np.inf)
    np.minimum.at(fewest, target, copies)
    return np.asarray(copies[:count] < 2 * fewest[target[:count]])


def weigh_votes(votes: Array, target: Array, weight: Array) -> tuple[Array, float]:
    """Weights w and sharpness s for which p ∝ (Σ w·vote)ˢ has the lowest penalised Brier score.

    `votes` is (rows, voters, classes). Gauss-Newton steps move log w and log s.
    """
    n_rows, n_voters, n_classes = votes.shape
    votes = np.ascontiguousarray(votes.transpose(1, 2, 0)) + DOUBT / n_classes
    root_weight = np.sqrt(weight / weight.mean())
    truth = np.zeros((n_classes, n_rows))
    truth[target, np.arange(n_rows)] = 1
    penalty = np.append(np.full(n_voters, WEIGHT_PENALTY), SHARPNESS_PENALTY)
    logs = np.zeros(n_voters + 1)
    for _ in range(NEWTON_STEPS):
        parts, sharpness = np.exp(logs[:-1, None, None]) * votes, np.exp(logs[-1])
        mixed = parts.sum(axis=0)
        scores = sharpness * np.log(mixed)
        fused = np.exp(scores)
        fused /= fused.sum(axis=0)
        slopes = np.concatenate([parts * (sharpness / mixed), scores[None]])
        slopes -= (slopes * fused).sum(axis=1, keepdims=True)
        jacobian = (slopes * (fused * root_weight)).reshape(n_voters + 1, -1)
        gradient = jacobian @ ((fused - truth) * root_weight).ravel() + penalty * logs
        step = np.linalg.solve(jacobian @ jacobian.T + np.diag(penalty), gradient)
        logs -= step / max(1, np.abs(step).max())  # The linear model holds only nearby.
    weights = np.exp(logs[:-1])
    return weights / weights.sum(), ENSEMBLE_SHARPNESS * float(np.exp(logs[-1]))


def fuse(votes: Array, sharpness: Array) -> Array:
    """Probabilities from summed votes, (rows, classes), which this overwrites."""
    votes **= sharpness[:, None]
    votes += 1e-300  # Where every level abstained, all classes are equal.
    votes *= (1 - DOUBT) / votes.sum(axis=1, keepdims=True)
    votes += DOUBT / votes.shape[1]
    return votes
