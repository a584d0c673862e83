"""Start-up costs: --help, a small clustering, one predicted row, and the first run's compiling."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import best_time, print_header, print_row
from sklearn.ensemble import ExtraTreesClassifier
from sweep_inputs import classification_table, clustering_table

from hillfold import ClusterEnsembleClassifier

SCRIPT = """
import pandas as pd
from sklearn.cluster import HDBSCAN
labels = HDBSCAN(copy=True).fit_predict(pd.read_csv("points.csv"))
pd.DataFrame({"cluster": labels}).to_csv("theirs.csv", index=False)
"""
CLUSTER = "cluster points.csv --out ours.csv"
TRAIN = "train rows.csv --target y --model model.zip"


def python(folder: Path, *arguments: str) -> None:
    shutil.rmtree(folder / "ours.run.zarr", ignore_errors=True)
    shutil.rmtree(folder / "model.run.zarr", ignore_errors=True)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def compare(job: str, ours: float, beside: str, theirs: float) -> None:
    print_row([job, ours, beside, theirs, ours / theirs])


def main(folder: Path) -> None:
    X, y, _ = classification_table("plain", 2_000)
    X.assign(y=y).to_csv(folder / "rows.csv", index=False)
    clustering_table("plain", 2_000).X.to_csv(folder / "points.csv", index=False)

    def command(line: str, repeats: int = 3) -> float:
        return best_time(partial(python, folder, "-m", "hillfold", *line.split()), repeats)[0]

    print_header(["job", "seconds", "beside", "its seconds", "ratio"])
    for line in (CLUSTER, TRAIN):
        compare(f"first `{line.split()[0]}`", command(line, 1), "a later run", command(line, 1))
    script = best_time(partial(python, folder, "-c", SCRIPT))[0]
    compare("`--help`", command("--help"), "pandas and HDBSCAN script", script)
    compare("`cluster`, 2,000 rows", command(CLUSTER), "pandas and HDBSCAN script", script)
    X = X.to_numpy()
    ours, theirs = (
        best_time(partial(model.fit(X, y).predict, X[:1]), 50)[0]
        for model in (ClusterEnsembleClassifier(), ExtraTreesClassifier())
    )
    compare("`predict`, one row", ours, "ExtraTrees, one thread", theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
