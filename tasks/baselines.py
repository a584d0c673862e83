"""The task that trains and tests one of the ensemble paper's rivals on one fold."""

from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.baselines import make_baseline
from hillfold.tasks.blocks import Block


class Score(NamedTuple):
    accuracy: float


def score_baseline(blocks: list[Block], is_test: Array, method: str, seed: int) -> Score:
    features = np.concatenate([block.features for block in blocks])
    target = np.concatenate([np.asarray(block.target) for block in blocks])
    model = make_baseline(method, seed).fit(features[~is_test], target[~is_test])
    return Score(float(model.score(features[is_test], target[is_test])))
