"""Passes over labelled rows, block by block, whose results stay small however many rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.pipelines.ingest import Source, is_zarr
from hillfold.pipelines.schedulers import compute_collections, thread_count
from hillfold.report.views import View, inside

# More dots than this hide each other, so larger tables are binned.
MOST_DOTS = 20_000
# Wide tables get a shorter sample, to keep it within 80 MB.
MOST_SAMPLE_VALUES = 10_000_000
# Its multiples spread evenly over [0, 1), so a sample follows no period in the order of rows.
GOLDEN_RATIO = (5**0.5 - 1) / 2


class Sample(NamedTuple):
    """Some rows, all finite, and the `sizes` of all clusters, with that of the noise last."""

    rows: Array
    labels: Array
    sizes: Array
    is_whole: bool


class LabelledRows:
    def __init__(self, source: Source, labels: Any, n_clusters: int, n_jobs: int | None) -> None:
        labels = labels if isinstance(labels, da.Array) else np.asarray(labels)
        if labels.shape != (source.n_rows,) or labels.dtype.kind not in "iu":
            raise InputError(
                f"X has {source.n_rows:,} rows, but the labels are {labels.shape} of"
                f" {labels.dtype}; for new rows, pass labels=model.predict(X)"
            )
        self._in_memory = all(isinstance(a, np.ndarray) for a in (source.features, labels))
        self._features = _in_blocks(source.features, source.block_rows)
        self._labels = _in_blocks(labels, source.block_rows)
        self._source, self._n_clusters, self._n_jobs = source, n_clusters, n_jobs

    def sample(self) -> Sample:
        wanted = min(MOST_DOTS, MOST_SAMPLE_VALUES // self._source.schema.n_columns)
        share = wanted / self._source.n_rows
        parts = [
            dask.delayed(_sample_block)(
                *block, i * self._source.block_rows, share, self._n_clusters
            )
            for i, block in enumerate(self._blocks())
        ]
        rows, labels, sizes = zip(*self._compute(parts), strict=True)
        return Sample(np.vstack(rows), np.concatenate(labels), np.sum(sizes, axis=0), share >= 1)

    def binned(self, view: View, frame: Array, bins: tuple[int, ...], colours: Array) -> Array:
        """For each bin, the sums of its rows' red, green and blue, then their count."""
        # Sums of whole numbers don't depend on the order of the blocks.
        paint = np.column_stack([np.rint(255 * colours), np.ones(len(colours))])
        parts = [
            da.from_delayed(
                dask.delayed(_bin_block)(*block, view.place, frame, bins, paint), (*bins, 4), float
            )
            for block in self._blocks()
        ]
        (sums,) = self._compute([da.stack(parts).sum(axis=0)])
        return np.asarray(sums / [255, 255, 255, 1])

    def _blocks(self) -> list[tuple[Any, Any]]:
        # Optimising each array alone would have lazy labels read the features a second time.
        features = self._features.to_delayed(optimize_graph=False).ravel()
        return list(zip(features, self._labels.to_delayed(optimize_graph=False), strict=True))

    def _compute(self, parts: list[Any]) -> list[Any]:
        if not self._in_memory:
            return compute_collections(parts, self._n_jobs)
        # Sending rows to a cluster would cost more than binning them here.
        threads = thread_count(self._n_jobs)
        return list(dask.compute(*parts, scheduler="threads", num_workers=threads))


def _in_blocks(array: Any, block_rows: int) -> Any:
    chunks = (block_rows, *array.shape[1:])
    if isinstance(array, np.ndarray):
        # from_array would copy the whole array.
        parts = [array[start : start + block_rows] for start in range(0, len(array), block_rows)]
        return da.concatenate(
            [da.from_delayed(dask.delayed(part), part.shape, part.dtype) for part in parts]
        )
    return (da.from_zarr(array) if is_zarr(array) else array).rechunk(chunks, method="tasks")


def _sample_block(
    rows: Array, labels: Array, start: int, share: float, n_clusters: int
) -> tuple[Array, Array, Array]:
    if labels.min() < -1 or labels.max() >= n_clusters:
        raise InputError(f"the labels are not this model's, which run from -1 to {n_clusters - 1}")
    sizes = np.roll(np.bincount(labels.astype(np.intp) + 1, minlength=n_clusters + 1), -1)
    chosen = np.arange(start, start + len(rows)) * GOLDEN_RATIO % 1 < share
    chosen &= np.isfinite(rows).all(axis=1)
    return rows[chosen].astype(np.float64), labels[chosen], sizes


def _bin_block(
    rows: Array,
    labels: Array,
    place: Callable[[Array], Array],
    frame: Array,
    bins: tuple[int, ...],
    paint: Array,
) -> Array:
    finite = np.isfinite(rows).all(axis=1)
    positions = place(rows[finite].astype(np.float64))
    shown = inside(positions, frame)
    steps = (positions[shown] - frame[0]) / (frame[1] - frame[0]) * bins
    cells = np.ravel_multi_index(tuple(steps.astype(np.intp).T), bins, mode="clip")
    sums = [np.bincount(cells, part, np.prod(bins)) for part in paint[labels[finite][shown]].T]
    return np.stack(sums, axis=-1).reshape(*bins, 4)
