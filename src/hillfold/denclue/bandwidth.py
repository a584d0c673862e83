"""One bandwidth for all points, learnt by stochastic gradient descent."""

import numpy as np

from hillfold.arrays import Array
from hillfold.denclue.kdtree import build_tree, nearest
from hillfold.errors import InputError

NEIGHBOURS, STEPS, BATCH = 256, 200, 64
RATE, RATE_DECAY_STEPS = 0.2, 20
MOMENTUM, SCALE_MOMENTUM = 0.8, 0.95
# The bandwidth that best rebuilds points follows their noise; clusters show at about twice it.
WIDENING = 2.0
PAPER_START, PAPER_STEPS = 1.0, 20_000
# With fewer distinct rows, this often repeated, the counts say more than the spacing.
FEW_VALUES, MANY_REPEATS = 20, 4


def few_values_bandwidth(points: Array, weights: Array) -> float:
    """A bandwidth for a table of few values with many repeats; 0 for any other table."""
    if not 1 < len(points) < FEW_VALUES or weights.mean() < MANY_REPEATS:
        return 0.0
    gaps = nearest(build_tree(points), points, 2)[1][:, 1]
    # Kernels of half a step smooth over a lattice, and those of a quarter keep values apart.
    is_lattice = np.isclose(gaps, gaps.min(), atol=0).sum() > 4
    return float(gaps.min() / (2 if is_lattice else 4))


def sgd_bandwidth(points: Array, seed: int) -> float:
    """Minimise Σ_i |x_i - Σ_{j≠i} w_ij x_j|², w_i = softmax(-d_ij² / 2h²), by Adam on ln h.

    The points must be distinct.
    """
    if len(points) < 2:
        return 1.0
    rng = np.random.default_rng(seed)
    found, distances = nearest(build_tree(points), points, min(NEIGHBOURS + 1, len(points)))
    distances, found = distances[:, 1:], found[:, 1:]
    log_h = np.log(np.median(distances[:, :5][:, -1]))
    mean = square = 0.0
    path = []
    for step in range(1, STEPS + 1):
        batch = rng.integers(len(points), size=BATCH)
        offsets = points[found[batch]] - points[batch, None]
        slope = _log_loss_slope(offsets, (distances[batch] / np.exp(log_h)) ** 2)
        mean += (1 - MOMENTUM) * (slope - mean)
        square += (1 - SCALE_MOMENTUM) * (slope**2 - square)
        size = np.sqrt(square / (1 - SCALE_MOMENTUM**step)) + 1e-8
        log_h -= RATE / np.sqrt(1 + step / RATE_DECAY_STEPS) * mean / (1 - MOMENTUM**step) / size
        path.append(log_h)
    return WIDENING * float(np.exp(np.mean(path[STEPS // 2 :])))


def _log_loss_slope(offsets: Array, squares: Array) -> float:
    """d ln(loss) / d ln h for a batch, given each neighbour's offset and (d / h)²."""
    weights = np.exp((squares[:, :1] - squares) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    changes = weights * (squares - (weights * squares).sum(axis=1, keepdims=True))
    errors, error_changes = (np.einsum("ij,ijk->ik", w, offsets) for w in (weights, changes))
    return float(2 * (errors * error_changes).sum() / ((errors**2).sum() + np.finfo(float).tiny))


def paper_bandwidth(points: Array, rate: float, seed: int) -> float:
    """Wang's update as printed, on random pairs (x, p) of points in M dimensions.

    h += rate · 2 M t0 t1 h^-(M+1) (x - t1 p)·p, with t0 = |x - p|² and t1 = exp(-t0 h^-M).
    """
    width = points.shape[1]
    pairs = np.random.default_rng(seed).integers(len(points), size=(PAPER_STEPS, 2))
    h = np.float64(PAPER_START)
    with np.errstate(all="ignore"):
        for first, second in pairs:
            x, p = points[first], points[second]
            t0 = (x - p) @ (x - p)
            t1 = np.exp(-t0 * h**-width)
            h += rate * 2 * width * t0 * t1 * h ** -(width + 1) * ((x - t1 * p) @ p)
    if not 0 < h < np.inf:
        raise InputError(
            f"the paper's update diverged to a bandwidth of {h:.3g}; lower learning_rate, centre"
            " and scale the data, or use bandwidth='sgd'"
        )
    return float(h)
