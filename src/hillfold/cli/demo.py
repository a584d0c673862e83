"""`hillfold demo`: the other commands, run on real data that ships in scikit-learn."""

import shlex
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import datasets

from hillfold.cli.arguments import make_parser
from hillfold.cli.classify import evaluate, train
from hillfold.cli.cluster import cluster
from hillfold.cli.guards import claim_folder
from hillfold.cli.predict import predict
from hillfold.cli.session import enter_cluster
from hillfold.storage import files

# One row in this many is kept from training, to be predicted.
HELD_OUT = 5


def demo(arguments: Namespace) -> dict[str, Any]:
    folder = claim_folder(arguments.out, "demo")
    wines, digits, new_digits = _write_data(folder)
    groups, model, guesses = (
        folder / n for n in ("wine-clusters.csv", "digits.zip", "predictions.csv")
    )
    shared = ["--seed", arguments.seed, "--store", arguments.store or folder / "run.zarr"]

    def run(command: Callable[[Namespace], dict[str, Any]], *words: object) -> dict[str, Any]:
        argv = [command.__name__, *map(str, [*words, *shared])]
        print(f"\n$ hillfold {shlex.join(argv)}")
        return command(make_parser().parse_args(argv))

    with ExitStack() as stack:
        enter_cluster(stack, arguments)
        print("Clustering 178 wines by their chemistry, without being told their cultivars.")
        hidden = ["--exclude", "cultivar", "--keep", "cultivar", "--scale"]
        results = {
            "cluster": run(
                cluster, wines, *hidden, "--out", groups, "--report", folder / "wine.html"
            )
        }
        found = pd.read_csv(groups)
        print(
            f"\nThe clusters against the cultivars:\n{pd.crosstab(found.cultivar, found.cluster)}"
        )
        print("\nClassifying handwritten digits, each an image of 8 x 8 pixels.")
        target = [digits, "--target", "digit"]
        results["evaluate"] = run(
            evaluate, *target, "--folds", 3, "--report", folder / "digits.html"
        )
        results["train"] = run(train, *target, "--model", model)
        results["predict"] = run(predict, model, new_digits, "--keep", "digit", "--out", guesses)
    found = pd.read_csv(guesses)
    right = int((found.digit == found.prediction).sum())
    print(f"\nOf {len(found)} digits that it had not seen, the model got {right} right.")
    print(f"Everything is in {folder}. Open wine.html and digits.html there in a browser.")
    return {"folder": str(folder), "held_out_accuracy": right / len(found), **results}


def _write_data(folder: Path) -> list[Path]:
    wines = datasets.load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"})
    digits = (
        datasets.load_digits(as_frame=True).frame.rename(columns={"target": "digit"}).astype(int)
    )
    new = digits.index % HELD_OUT == 0
    tables = {"wine.csv": wines, "digits.csv": digits[~new], "new-digits.csv": digits[new]}
    for name, table in tables.items():
        files.put(str(folder / name), table.to_csv(index=False).encode())
    return [folder / name for name in tables]
