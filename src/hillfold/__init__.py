"""Clustering and classification of tables on Dask, with nothing to tune."""

import importlib
from typing import TYPE_CHECKING, Any

from hillfold.errors import InputError, RunError
from hillfold.version import __version__

if TYPE_CHECKING:
    from hillfold.classifier import ClusterEnsembleClassifier
    from hillfold.cluster_configs.connect import connect
    from hillfold.clusterer import DENCLUE
    from hillfold.evaluation import evaluate
    from hillfold.loading import load

__all__ = [
    "DENCLUE",
    "ClusterEnsembleClassifier",
    "InputError",
    "RunError",
    "__version__",
    "connect",
    "evaluate",
    "load",
]

# Imported on first use, so that the command line and workers load only what they need.
_MODULES = {
    "DENCLUE": "clusterer",
    "ClusterEnsembleClassifier": "classifier",
    "connect": "cluster_configs.connect",
    "evaluate": "evaluation",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hillfold' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hillfold.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
