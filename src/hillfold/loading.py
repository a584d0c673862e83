"""Open a saved model."""

import os
from typing import Any

import hillfold
from hillfold.errors import InputError
from hillfold.storage.model_file import read_model

_ESTIMATORS = ("DENCLUE", "ClusterEnsembleClassifier")


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote to a path or fsspec URL. Loading runs no code from it."""
    description, arrays = read_model(path)
    try:
        if description["estimator"] not in _ESTIMATORS:
            raise ValueError(f"it holds an unknown estimator, {description['estimator']!r}")
        return getattr(hillfold, description["estimator"])._from_file(description, arrays)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path} is not a valid hillfold model: {error}") from error
