"""Two workers against one, and against two threads.

    python benchmarks/scaling_workers.py denclue --data DIR --rows 300_000_000
    python benchmarks/scaling_workers.py classifier --data DIR --rows 400_000
    python benchmarks/scaling_workers.py grid --data DIR

Every run has a new store. Starting the workers and loading the kernels are not timed.
"""

import argparse
import contextlib
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import scaling_data
from measure import best_time, print_header, print_row
from scaling_data import WARM_UP_ROWS, on_each_worker

import hillfold
from hillfold import datasets

# Fits with the given estimator settings. The first argument asks for a small warm-up.
Workload = Callable[..., object]


def denclue(data: Path, n_rows: int) -> Workload:
    points = scaling_data.points(data, n_rows)
    few = points[:WARM_UP_ROWS]
    return lambda small, **how: hillfold.DENCLUE(**how).fit(few if small else points).n_clusters_


def classifier(data: Path, n_rows: int) -> Workload:
    table = scaling_data.table(data, n_rows)
    few = table[0][:WARM_UP_ROWS], table[1][:WARM_UP_ROWS].compute()

    def fit(small: bool, **how: object) -> object:
        model = hillfold.ClusterEnsembleClassifier(**how).fit(*(few if small else table))
        return model.predict_proba(few[0]).tobytes()

    return fit


def grid(data: Path, repeats: int) -> Workload:
    """The paper's 10-fold cross-validation: 9 levels of 10 tiny experts in each fold."""
    features, target = datasets.load("vowel")

    def evaluate(small: bool, **how: object) -> object:
        model = hillfold.ClusterEnsembleClassifier.paper(n_levels=9, n_clusters=10, **how)
        folds = {"cv": 2} if small else {"cv": 10, "repeats": repeats}
        return hillfold.evaluate(model, features, target, **folds).probabilities.values.tobytes()

    return evaluate


def timed(workload: Workload, data: Path, workers: int | None) -> tuple[float, object]:
    """On that many single-threaded workers, or on two threads."""
    with contextlib.ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=data)))
        if workers is not None:
            client = stack.enter_context(hillfold.connect("laptop", n_workers=workers))
            client.wait_for_workers(workers)
            on_each_worker(client, partial(workload, True))
        workload(True, store=store / "warm-up", n_jobs=2)
        return best_time(lambda: workload(False, store=store / "run", n_jobs=2), repeats=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["denclue", "classifier", "grid"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=10, help="of the grid's cross-validation")
    options = parser.parse_args()
    data = options.data

    if options.workload == "grid":
        workload = grid(data, options.repeats)
        (threads, expected), (packed, result) = (timed(workload, data, n) for n in (None, 2))
        assert result == expected
        print_header(["2 threads (s)", "2 workers (s)", "workers / threads"])
        print_row([threads, packed, packed / threads])
        return
    workload = {"denclue": denclue, "classifier": classifier}[options.workload](data, options.rows)
    (threads, one, two), results = zip(
        *(timed(workload, data, n) for n in (None, 1, 2)), strict=True
    )
    assert len(set(results)) == 1
    print_header(
        ["2 threads (s)", "1 worker (s)", "2 workers (s)", "speed-up", "workers / threads"]
    )
    print_row([threads, one, two, one / two, two / threads])


if __name__ == "__main__":
    main()
