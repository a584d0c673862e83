"""k-means beside DENCLUE as the classifier's partitioner, on identical folds.

    python benchmarks/partitioners.py --data FOLDER

FOLDER holds CSV files, at any depth, whose last column is the class. Generated sets are added.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from measure import print_header, print_row
from sklearn.datasets import make_moons

from hillfold import ClusterEnsembleClassifier, evaluate
from hillfold.arrays import Array

PARTITIONERS = ("kmeans", "denclue")
MEASURES = ("accuracy", "log-loss", "atomic rows", "fit, CPU s", "predict, CPU s")


def generated() -> Iterator[tuple[str, Array, Array]]:
    """Sets whose classes follow the density's hills, which is what basins assume."""
    rng = np.random.default_rng(0)
    yield "moons", *make_moons(3000, noise=0.2, random_state=0)
    hills = rng.choice(60, 3000, p=rng.dirichlet(np.ones(60)))
    centres, spreads = rng.uniform(0, 30, (60, 3)), rng.uniform(0.3, 1.5, (60, 1))
    yield "uneven hills", rng.normal(centres[hills], spreads[hills]), hills % 4


def from_files(folder: Path, most_rows: int) -> Iterator[tuple[str, Array, Array]]:
    for path in sorted(folder.rglob("*.csv*")):
        table = pd.read_csv(path)
        table = table.sample(min(len(table), most_rows), random_state=0)
        yield (
            path.name.split(".")[0],
            table.iloc[:, :-1].to_numpy(float),
            table.iloc[:, -1].to_numpy(),
        )


def measure(model: ClusterEnsembleClassifier, X: Array, y: Array, folds: int) -> list[float]:
    scores = evaluate(model, X, y, cv=folds).folds.mean()
    start = time.process_time()
    model.fit(X, y)
    fitted = time.process_time()
    model.predict(X)
    fit_seconds, predict_seconds = fitted - start, time.process_time() - fitted
    counts = np.concatenate(model.cluster_tables_)
    atomic = counts[(counts > 0).sum(axis=1) == 1].sum() / counts.sum()
    return [100 * scores["accuracy"], scores["log_loss"], atomic, fit_seconds, predict_seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=6000, help="sample longer sets down to this")
    parser.add_argument("--paper", action="store_true", help="the paper's method, 9 levels x 10")
    arguments = parser.parse_args()
    make = ClusterEnsembleClassifier
    models = [
        make.paper(9, 10, partitioner=kind, n_jobs=1)
        if arguments.paper
        else make(partitioner=kind, n_jobs=1)
        for kind in PARTITIONERS
    ]
    print_header(["set", *MEASURES])
    results = []
    for name, X, y in [*from_files(arguments.data, arguments.rows), *generated()]:
        results.append([measure(model, X, y, arguments.folds) for model in models])
        print_pairs(name, np.array(results[-1]))
    means = np.mean(results, axis=0)
    means[:, -2:] = np.exp(np.log(np.array(results)[:, :, -2:]).mean(axis=0))
    print_pairs("mean (geometric for times)", means)


def print_pairs(name: str, values: Array) -> None:
    """Each cell is k-means / DENCLUE."""
    cells = zip(values.T, (2, 3, 2, 3, 4), strict=True)
    print_row([name, *(f"{a:.{digits}f} / {b:.{digits}f}" for (a, b), digits in cells)])


if __name__ == "__main__":
    main()
