"""What one cluster learns, and what a trainer must do to provide it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array


class Network(NamedTuple):
    """scores = [activation([x, 1] @ hidden), 1] @ output, with at most 32 hidden units.

    By default the activation is ReLU, and the numeric part of x comes again as |x|.
    In the paper's method it is tanh.
    """

    hidden: Array  # (features + 1, units); the last row is the bias.
    output: Array  # (units + 1, classes); the last row is the bias.


class Expert(NamedTuple):
    """A cluster's classes and network. With fewer than two classes, the network is empty."""

    classes: Array  # int32 codes, ascending: one per column of `output`.
    counts: Array  # Of each class, the rows for which this cluster is the nearest.
    hidden: Array
    output: Array


# (features float32 (n, d), target int32 in 0..c-1, weight float32 (n,), c >= 2, generator).
# Equal rows arrive merged, so a weight of 3 must count as three copies.
type Trainer = Callable[[Array, Array, Array, int, np.random.Generator], Network]
