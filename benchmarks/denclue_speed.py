"""Warm fit times of DENCLUE beside its peers, all on every core."""

import argparse
import tracemalloc
from functools import partial

import numpy as np
from denclue_peers import WIDEST_FAST_HDBSCAN, fill_noise, plscan, score, tuned_hdbscan
from measure import best_time, print_header, print_row
from sklearn.cluster import MeanShift
from sklearn.datasets import load_sample_image, make_blobs, make_moons

from hillfold import DENCLUE


def blobs(n_rows, width):
    return make_blobs(n_rows, width, centers=10, center_box=(-30, 30), random_state=0)


def pixels(n_rows):
    return load_sample_image("china.jpg").reshape(-1, 3)[:n_rows].astype(float), None


CASES = {
    "10k": ("blobs", partial(blobs, width=2), 10_000),
    "100k": ("blobs", partial(blobs, width=2), 100_000),
    "100kx8": ("blobs", partial(blobs, width=8), 100_000),
    "1m": ("blobs", partial(blobs, width=2), 1_000_000),
    "1mx3": ("blobs", partial(blobs, width=3), 1_000_000),
    "moons": ("moons", partial(make_moons, noise=0.06, random_state=0), 1_000_000),
    "photo": ("photo", pixels, 273_280),
    "100kx50": ("blobs", partial(blobs, width=50), 100_000),
}


def against_peers(cases, shrink):
    print_header(["Data", "DENCLUE s", "ARI", "plscan s", "ARI", "hdbscan s", "ARI", "Speed-up"])
    for case in cases:
        name, make, n_rows = CASES[case]
        X, truth = make(n_rows // shrink)
        ours = DENCLUE().fit_predict
        cells, times = [f"{name} {len(X):,} x {X.shape[1]}"], []
        for method in (ours, plscan, tuned_hdbscan):
            if method is tuned_hdbscan and X.shape[1] > WIDEST_FAST_HDBSCAN:
                cells += ["", ""]
                continue
            method(X if method is ours else X[:2_000])
            repeats = 5 if method is ours or X.size <= 200_000 else 1
            seconds, labels = best_time(partial(method, X), repeats)
            labels = labels if method is ours else fill_noise(X, labels)
            cells += [seconds, "" if truth is None else score([truth + 1], labels)]
            times.append(seconds)
        print_row([*cells, min(times[1:]) / times[0]])


def against_mean_shift(shrink):
    X, truth = blobs(1_000_000 // shrink, 2)
    print_header([f"{len(X):,} x 2, given bandwidth", "Seconds", "ARI"])
    # MeanShift's flat kernel of radius 2 has the spread of a Gaussian of bandwidth 1.
    models = {
        "DENCLUE": (DENCLUE(1.0), 5),
        "MeanShift": (MeanShift(bandwidth=2, bin_seeding=True, n_jobs=-1), 1),
    }
    for name, (model, repeats) in models.items():
        model.fit(X[:60_000:10] if repeats == 1 else X)
        seconds, labels = best_time(partial(model.fit_predict, X), repeats)
        print_row([name, seconds, score([truth + 1], labels)])


def growth(shrink):
    print_header(["Rows", "Seconds", "MB beyond input and labels"])
    for n_rows in (1_000_000 // shrink, 10_000_000 // shrink):
        X = blobs(n_rows, 2)[0]
        seconds, labels = best_time(partial(DENCLUE().fit_predict, X), 4)
        tracemalloc.start()
        DENCLUE().fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row([f"{n_rows:,}", seconds, (peak - np.asarray(labels).nbytes) / 1e6])


if __name__ == "__main__":
    parts = [*CASES, "meanshift", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--shrink", type=int, default=1, help="divide the row counts by this")
    arguments = parser.parse_args()
    against_peers([case for case in arguments.only if case in CASES], arguments.shrink)
    if "meanshift" in arguments.only:
        against_mean_shift(arguments.shrink)
    if "growth" in arguments.only:
        growth(arguments.shrink)
