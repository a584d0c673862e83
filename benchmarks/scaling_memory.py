"""Data larger than memory, on two workers limited to 1 GB each.

    python benchmarks/scaling_memory.py denclue --data DIR --rows 500_000_000
    python benchmarks/scaling_memory.py classifier --data DIR --rows 1_000_000 10_000_000

Inputs are generated in DIR the first time. From the last size it also estimates a billion rows
on many workers. Linux only.
"""

import argparse
import re
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import scaling_data
import zarr
from measure import best_time, print_header, print_row
from scaling_data import WARM_UP_ROWS, on_each_worker
from scaling_estimate import Costs, measure_costs, print_estimate

import hillfold

TEST_ROWS = 20_000


def two_small_workers():
    return hillfold.connect("laptop", n_workers=2, memory_limit="1GB")


def peak_megabytes() -> int:
    return (
        int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 // 10**6
    )


def peaks(client, workers: set[str]) -> list[int]:
    found = client.run(peak_megabytes)
    assert set(found) == workers, "a worker ran out of memory and was restarted"
    return [max(found.values()), peak_megabytes()]


def read_twice_and_write(points: zarr.Array, labels: zarr.Array, path: Path) -> None:
    """The floor for any clustering. Its labels have the type and codecs of hillfold's."""

    def blob_numbers(block: np.ndarray) -> np.ndarray:
        cell = (block * np.float32(0.1) + np.float32(0.5)).astype(np.int8)
        return (3 * cell[:, 0] + cell[:, 1]).astype(labels.dtype)

    lazy = da.from_zarr(points)
    lazy.sum().compute()
    out = zarr.create_array(
        path,
        shape=labels.shape,
        dtype=labels.dtype,
        chunks=points.chunks[:1],
        compressors=labels.compressors,
    )
    da.store(lazy.map_blocks(blob_numbers, drop_axis=1, dtype=labels.dtype), out, lock=False)


def denclue(data: Path, n_rows: int, scratch: Path) -> tuple[Costs, list]:
    points = scaling_data.points(data, n_rows)
    with two_small_workers() as client:
        workers = set(client.nthreads())
        few = points[:WARM_UP_ROWS]
        on_each_worker(client, lambda: hillfold.DENCLUE().fit(few))
        hillfold.DENCLUE(store=scratch / "warm-up").fit(few)
        model = hillfold.DENCLUE(store=scratch / "store")
        costs = measure_costs(client, n_rows, lambda: model.fit(points))
        memory = peaks(client, workers)
        labels = zarr.open_array(next(scratch.glob("store/denclue-*/labels")), mode="r")
        floor, _ = best_time(lambda: read_twice_and_write(points, labels, scratch / "floor"), 1)
    return costs, [model.n_clusters_, costs.seconds, floor, costs.seconds / floor, *memory]


def classifier(data: Path, n_rows: int, scratch: Path) -> tuple[Costs, list]:
    features, target = scaling_data.table(data, n_rows)
    with two_small_workers() as client:
        workers = set(client.nthreads())
        few = features[:WARM_UP_ROWS], target[:WARM_UP_ROWS].compute()
        on_each_worker(client, lambda: hillfold.ClusterEnsembleClassifier().fit(*few))
        model = hillfold.ClusterEnsembleClassifier(store=scratch / "store", verbose=True)
        costs = measure_costs(client, n_rows, lambda: model.fit(features, target))
        memory = peaks(client, workers)
    sizes = [path.stat().st_size for path in (scratch / "store").rglob("*") if path.is_file()]
    fresh = np.random.default_rng(1).standard_normal((TEST_ROWS, scaling_data.N_FEATURES))
    accuracy = model.score(fresh, scaling_data.true_classes(fresh))
    share = sum(sizes) / features.nbytes
    return costs, [accuracy, round(costs.seconds), share, len(sizes), *memory]


BENCHMARKS = {
    "denclue": (denclue, ["clusters", "fit (s)", "read twice and write (s)", "ratio"]),
    "classifier": (classifier, ["accuracy", "fit (s)", "store / input", "files"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", choices=BENCHMARKS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, nargs="+", required=True)
    options = parser.parse_args()
    benchmark, columns = BENCHMARKS[options.pipeline]
    results = []
    for n_rows in options.rows:
        with tempfile.TemporaryDirectory(dir=options.data) as scratch:
            results.append(benchmark(options.data, n_rows, Path(scratch)))
    print_header(["rows", *columns, "worker peak (MB)", "client peak (MB)"])
    for costs, row in results:
        print_row([f"{costs.n_rows:,}", *row])
    print_estimate(results[-1][0])


if __name__ == "__main__":
    main()
