"""Generated Zarr inputs for the scaling benchmarks, written once, and warming workers up."""

from collections.abc import Callable
from pathlib import Path

import dask.array as da
import numpy as np
import zarr

BLOB_CENTRES = np.array([(x, y) for x in range(4) for y in range(3)], np.float32) * 10
N_FEATURES = 20
WARM_UP_ROWS = 3_000
# hillfold's own blocks at these widths, so that no chunk is read twice.
POINT_CHUNK, TABLE_CHUNK = 2**21, 2**17


def points(folder: Path, n_rows: int) -> zarr.Array:
    """Twelve round blobs in the plane, as float32."""

    def block(rng: np.random.Generator, size: int) -> np.ndarray:
        blob = rng.integers(len(BLOB_CENTRES), size=size, dtype=np.uint8)
        return rng.standard_normal((size, 2), np.float32) + BLOB_CENTRES.take(blob, axis=0)

    return _stored(folder / f"points-{n_rows}.zarr", (n_rows, 2), "f4", POINT_CHUNK, block)


def table(folder: Path, n_rows: int) -> tuple[zarr.Array, da.Array]:
    """Normal float64 features, and classes with curved borders."""

    def block(rng: np.random.Generator, size: int) -> np.ndarray:
        return rng.standard_normal((size, N_FEATURES))

    shape = (n_rows, N_FEATURES)
    features = _stored(folder / f"table-{n_rows}.zarr", shape, "f8", TABLE_CHUNK, block)
    path = folder / f"classes-{n_rows}.zarr"
    if not (path / "done").exists():
        classes = da.from_zarr(features).map_blocks(true_classes, drop_axis=1, dtype=np.int32)
        classes.to_zarr(path)
        (path / "done").touch()
    return features, da.from_zarr(path)


def true_classes(features: np.ndarray) -> np.ndarray:
    x = features.T
    first, second = x[0] * x[1] + np.sin(2 * x[2]) > 0, x[3] ** 2 + x[4] + x[5] * x[6] > 1
    return (2 * first + second).astype(np.int32)


def on_each_worker(client, fit: Callable[[], object]) -> None:
    """A fit inside a task stays in its worker, which so loads every kernel."""
    client.gather([client.submit(fit, workers=name, pure=False) for name in client.nthreads()])


def _stored(path: Path, shape: tuple[int, int], dtype: str, chunk: int, block) -> zarr.Array:
    if not (path / "done").exists():
        chunks = (min(chunk, shape[0]), shape[1])
        array = zarr.create_array(
            path, shape=shape, dtype=dtype, chunks=chunks, compressors=None, overwrite=True
        )
        for start in range(0, shape[0], chunk):
            size = min(chunk, shape[0] - start)
            array[start : start + size] = block(np.random.default_rng(start), size)
        (path / "done").touch()
    return zarr.open_array(path, mode="r")
