"""Clustering quality at defaults, beside peers whose noise is filled in.

--data holds FOLDER/NAME.data.gz with NAME.labelsK.gz, as in Gagolewski's benchmark suite.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from denclue_peers import fill_noise, plscan, score, tuned_hdbscan
from denclue_shapes import draw
from measure import print_header, print_row
from sklearn.metrics import f1_score

from hillfold import DENCLUE

METHODS = {
    "auto": lambda X: DENCLUE().fit_predict(X),
    "sgd": lambda X: DENCLUE("sgd").fit_predict(X),
    "hdbscan": lambda X: fill_noise(X, tuned_hdbscan(X)),
    "plscan": lambda X: fill_noise(X, plscan(X)),
}
DRAWS = 100
# Lower seeds guided the design.
FRESH_SEEDS = range(10_000, 10_380)


def score_sets(data, methods):
    for path in sorted(data.glob("*/*.data.gz")):
        stem = path.name.removesuffix(".data.gz")
        name, X = f"{path.parent.name}/{stem}", np.loadtxt(path, ndmin=2)
        references = [np.loadtxt(p, int) for p in sorted(path.parent.glob(f"{stem}.labels*"))]
        row = {"name": name, "held": zlib.crc32(name.encode()) % 3 == 0}
        for method in methods:
            labels = METHODS[method](X)
            row[method] = score(references, labels)
            noises = [truth == 0 for truth in references if (truth == 0).any()]
            if method == "auto" and noises:
                row["noise"] = max(f1_score(noise, labels < 0) for noise in noises)
        yield row


def print_scores(table, methods):
    folders, names = table["name"].str.split("/", expand=True).T.to_numpy()
    parts = {folder: folders == folder for folder in dict.fromkeys(folders)}
    parts |= {
        "Gagolewski's suite": ~np.isin(folders, ["shapes", "real"]),
        "raw optdigits, satimage, segment": np.isin(names, ["optdigits", "satimage", "segment"]),
        "development": ~table["held"],
        "held back": table["held"],
        "all": table["name"] != "",
    }
    print_header(["Sets", "Count", *methods])
    for part, chosen in parts.items():
        print_row([part, int(chosen.sum()), *table.loc[chosen, methods].mean()])
    if "noise" in table:
        print(f"\nF1 of noise on {table['noise'].count()} sets: {table['noise'].mean():.2f}\n")


def print_generated(methods):
    rows = [
        {"family": family} | {method: score([truth], METHODS[method](X)) for method in methods}
        for family, X, truth in map(draw, FRESH_SEEDS)
        if family != "lone"
    ]
    table = pd.DataFrame(rows)
    print_header(["Generated family", "Count", *methods])
    for family, part in [*table.groupby("family"), ("all", table)]:
        print_row([family, len(part), *part[methods].mean()])
    print()


def print_single_clusters():
    def arc(rng, n):
        angles = rng.uniform(0, np.pi, n)
        return np.c_[np.cos(angles), np.sin(angles)] + rng.normal(
            0, rng.uniform(0.02, 0.15), (n, 2)
        )

    draws = {
        "uniform box": lambda rng, n: rng.random((n, rng.integers(1, 6))),
        "Gaussian": lambda rng, n: rng.normal(size=(n, rng.integers(1, 6))),
        "skewed cloud": lambda rng, n: rng.lognormal(0, 0.6, (n, rng.integers(1, 6))),
        "noisy arc": arc,
    }
    print_header(["One cluster, 200 to 20,000 rows", f"Right in {DRAWS} draws"])
    for name, make in draws.items():
        rng = np.random.default_rng(1)
        tables = (make(rng, int(200 * 100 ** rng.random())) for _ in range(DRAWS))
        print_row([name, sum(DENCLUE().fit(X).n_clusters_ == 1 for X in tables)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--csv", type=Path, help="also write each set's scores here")
    arguments = parser.parse_args()
    scores = pd.DataFrame(score_sets(arguments.data, arguments.methods))
    if arguments.csv:
        scores.to_csv(arguments.csv, index=False)
    print_scores(scores, arguments.methods)
    print_generated([method for method in arguments.methods if method != "sgd"])
    if "auto" in arguments.methods:
        print_single_clusters()
