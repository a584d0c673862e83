"""Scaling statistics of Dask input, from dask-ml."""

import dask
import numpy as np

from hillfold.ensemble.summary import Moments
from hillfold.pipelines.ingest import Source
from hillfold.pipelines.schedulers import thread_count


def dask_moments(source: Source, n_jobs: int | None) -> Moments | None:
    """None for other input, and for weighted rows, which dask-ml's scaler does not take.

    The encoding rounds these moments, so they give the same model as those summed block by block.
    """
    if not dask.is_dask_collection(source.features) or source.weight is not None:
        return None
    from dask_ml.preprocessing import StandardScaler  # Takes seconds to import.

    features = source.features.rechunk((source.block_rows, -1), method="tasks").astype(np.float64)
    with dask.config.set(num_workers=thread_count(n_jobs)):
        scaler = StandardScaler().fit(features)
    return Moments(scaler.mean_, scaler.var_)
