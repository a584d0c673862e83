"""Scaling statistics of Dask input, from dask-ml."""

import threading

import dask
import numpy as np

from hillfold.ensemble.summary import Moments
from hillfold.pipelines.ingest import Source
from hillfold.pipelines.schedulers import Scheduler

# Dask's configuration is global, and two threads would restore it in the wrong order.
_configuring = threading.Lock()


def dask_moments(source: Source, scheduler: Scheduler) -> Moments | None:
    """None for other input, and for weighted rows, which dask-ml's scaler does not take.

    The encoding rounds these moments, so they give the same model as those summed block by block.
    """
    if not dask.is_dask_collection(source.features) or source.weight is not None:
        return None
    from dask_ml.preprocessing import StandardScaler  # Takes seconds to import.

    features = source.features.rechunk((source.block_rows, -1), method="tasks").astype(np.float64)
    # Through the run's scheduler, lost workers and Ctrl-C are handled as in every other stage.
    with _configuring, dask.config.set(scheduler=scheduler.get):
        scaler = StandardScaler().fit(features)
    return Moments(scaler.mean_, scaler.var_)
