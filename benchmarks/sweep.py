"""Time every feature through every interface, each beside its fastest peer or a floor."""

import argparse
import io
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from distributed import LocalCluster
from fast_plscan import PLSCAN
from matplotlib.figure import Figure
from measure import best_time, print_header, print_row
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import accuracy_score, adjusted_rand_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sweep_inputs import CLASSIFICATION, CLUSTERING, Table, classification_table, clustering_table

import hillfold
from hillfold.report import classifier_report, clustering_report

Job = Callable[[], Any]
# The feature, our job, what it stands beside, and that job.
Race = tuple[str, Job, str, Job]
# A job that ends sooner than this is timed three times.
QUICK_SECONDS = 0.3
DENSITY_NEIGHBOURS = 24


def shared_races(model: Any, table: Table, folder: Path, peer: Any) -> Iterator[Race]:
    path, pickled = folder / "model.zip", folder / "peer.pickle"
    yield (
        "save",
        partial(model.save, path),
        "pickle",
        lambda: pickled.write_bytes(pickle.dumps(peer)),
    )
    yield "load", partial(hillfold.load, path), "pickle", lambda: pickle.loads(pickled.read_bytes())
    stored = clone(model).set_params(store=folder / "run.zarr")
    stored.fit(*table)
    yield "resume", partial(stored.fit, *table), "our fit", partial(clone(model).fit, *table)


def scatter_plot(X: pd.DataFrame) -> None:
    figure = Figure()
    figure.subplots().scatter(X.iloc[:, 1], X.iloc[:, 3 % X.shape[1]], s=1)
    figure.savefig(io.BytesIO(), format="png")


def clustering_races(table: Table, folder: Path) -> Iterator[Race]:
    X, y, weight = table
    model, peer = hillfold.DENCLUE(), PLSCAN()
    fit_peer = partial(
        peer.fit, X.to_numpy(), sample_weights=weight if weight is None else weight / 3
    )
    yield "fit", partial(model.fit, *table), "fast_plscan", fit_peer
    note_quality(adjusted_rand_score, y, model.labels_, peer.labels_)
    search = partial(KNeighborsClassifier(1, n_jobs=-1).fit(X, y).predict, X)
    yield "predict", partial(model.predict, X), "nearest neighbour", search
    yield "recut", partial(model.recut, None, X), "nearest neighbour", search
    # A density needs more than one neighbour.
    around = KNeighborsClassifier(DENSITY_NEIGHBOURS, n_jobs=-1).fit(X, y)
    beside = f"{DENSITY_NEIGHBOURS} neighbours"
    yield "predict_proba", partial(model.predict_proba, X), beside, partial(around.predict_proba, X)
    yield "score_samples", partial(model.score_samples, X), beside, partial(around.kneighbors, X)
    report = partial(clustering_report, model, X)
    yield "report", lambda: report().save(folder / "a.html"), "one plot", partial(scatter_plot, X)
    yield from shared_races(model, table, folder, peer)


def classification_races(table: Table, folder: Path) -> Iterator[Race]:
    X, y, weight = table
    codes = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    model, peer = hillfold.ClusterEnsembleClassifier(), ExtraTreesClassifier(n_jobs=-1)
    yield "fit", partial(model.fit, *table), "ExtraTrees", partial(peer.fit, codes, y, weight)
    for method in ("predict", "predict_proba"):
        ours, theirs = getattr(model, method), getattr(peer, method)
        yield method, partial(ours, X), "ExtraTrees", partial(theirs, codes)
    halves = [tuple(np.array_split(np.arange(len(y)), 2)[::step]) for step in (-1, 1)]
    found: dict[str, Any] = {}
    yield (
        "evaluate",
        lambda: found.update(ours=hillfold.evaluate(model, X, y, cv=halves).predictions.predicted),
        "ExtraTrees",
        lambda: found.update(theirs=cross_val_predict(peer, codes, y, cv=halves)),
    )
    note_quality(accuracy_score, y, found["ours"], found["theirs"])
    report = partial(classifier_report, model)
    yield "report", lambda: report().save(folder / "a.html"), "one plot", partial(scatter_plot, X)
    yield from shared_races(model, table, folder, peer)


def client_races(table: Table, job: str, address: str) -> Iterator[Race]:
    model = hillfold.DENCLUE() if job == "cluster" else hillfold.ClusterEnsembleClassifier()

    def on_client(function: Job) -> None:
        with hillfold.connect(address):
            function()

    jobs = {"fit": partial(model.fit, *table)}
    if job == "classify":
        jobs["evaluate"] = partial(hillfold.evaluate, model, table.X, table.y, cv=2)
    for name, function in jobs.items():
        yield name, partial(on_client, function), "threads", function


def command_races(table: Table, job: str, folder: Path) -> Iterator[Race]:
    (table.X if job == "cluster" else table.X.assign(y=table.y)).to_csv(
        folder / "t.csv", index=False
    )
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)

    def command(line: str) -> Job:
        def fresh_run() -> None:
            shutil.rmtree(folder / "store", ignore_errors=True)
            run([sys.executable, "-m", "hillfold", *line.split(), "--store", "store"])

        return fresh_run

    def script(text: str) -> Job:
        start = "import pickle, pandas as pd; X = pd.read_csv('t.csv')"
        return partial(run, [sys.executable, "-c", f"{start}; {text}"])

    if job == "cluster":
        peer = "from fast_plscan import PLSCAN; pd.Series(PLSCAN().fit(X).labels_).to_csv('p.csv')"
        yield "cluster", command("cluster t.csv --out o.csv"), "fast_plscan script", script(peer)
        return
    split = "y = X.pop('y'); X = pd.get_dummies(X)"
    forest = "from sklearn.ensemble import ExtraTreesClassifier as E"
    train = f"{split}; {forest}; pickle.dump(E(n_jobs=-1).fit(X, y), open('m', 'wb'))"
    apply = f"{split}; pd.Series(pickle.load(open('m', 'rb')).predict(X)).to_csv('p.csv')"
    yield (
        "train",
        command("train t.csv --target y --model m.zip"),
        "ExtraTrees script",
        script(train),
    )
    yield "predict", command("predict m.zip t.csv --out o.csv"), "ExtraTrees script", script(apply)
    ingest = command("train t.csv --target y --dry-run")
    yield "ingest", ingest, "pandas script", script("import sklearn.base")


def note_quality(score: Callable[..., float], y: Any, ours: Any, theirs: Any) -> None:
    print(f"{score.__name__}: {score(y, ours):.3f} against {score(y, theirs):.3f}", file=sys.stderr)


def seconds(job: Job) -> float:
    first = best_time(job, 1)[0]
    return min(first, best_time(job, 2)[0]) if first < QUICK_SECONDS else first


def races(interface: str, job: str, table: Table, folder: Path, address: str) -> Iterator[Race]:
    if interface == "cli":
        return command_races(table, job, folder)
    if interface == "client":
        return client_races(table, job, address)
    return (clustering_races if job == "cluster" else classification_races)(table, folder)


def sweep(interface: str, job: str, kinds: list[str], sizes: list[int], address: str) -> None:
    make = clustering_table if job == "cluster" else classification_table
    # The first round is not printed: it compiles kernels and fills caches.
    for number, (kind, n_rows) in enumerate(
        [("plain", 600), *((k, n) for k in kinds for n in sizes)]
    ):
        if job == "cluster":  # The peer takes minutes on 20,000 wide rows.
            n_rows = n_rows // 4 if kind == "wide" else 10 * n_rows
        with tempfile.TemporaryDirectory() as folder:
            entries = races(interface, job, make(kind, n_rows), Path(folder), address)
            for feature, ours, beside, theirs in entries:
                times = seconds(ours), seconds(theirs)
                if number:
                    cells = [interface, job, kind, f"{n_rows:,}", feature, times[0], beside]
                    print_row([*cells, times[1], times[1] / times[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interfaces", nargs="+", default=["estimator", "cli", "client"])
    parser.add_argument("--jobs", nargs="+", default=["cluster", "classify"])
    parser.add_argument("--kinds", nargs="+", default=[*CLUSTERING, *CLASSIFICATION])
    parser.add_argument("--rows", nargs="+", type=int, default=[2_000, 20_000])
    options = parser.parse_args()
    names = ["interface", "job", "input", "rows", "feature", "seconds", "beside", "its seconds"]
    print_header([*names, "speed-up"])
    for interface in options.interfaces:
        with local_cluster() if interface == "client" else nullcontext() as cluster:
            address = cluster.scheduler_address if cluster else ""
            for job in options.jobs:
                kinds = CLUSTERING if job == "cluster" else CLASSIFICATION
                chosen = [kind for kind in kinds if kind in options.kinds]
                sweep(interface, job, chosen, options.rows, address)


def local_cluster() -> LocalCluster:
    pages = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    return LocalCluster(threads_per_worker=1, host="127.0.0.1", **pages)


if __name__ == "__main__":
    main()
