"""Time the default classifier beside ExtraTrees, or beside the same ensemble from scikit-learn."""

import argparse
import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from ensemble_sets import find_sets, folds, make_model, read_set, scores
from measure import best_time, print_header, print_row
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from hillfold.arrays import Array
from hillfold.ensemble.recipe import Recipe
from hillfold.ensemble.training import ITERATIONS, OVERLAP_WEIGHT


class PlainEnsemble:
    """hillfold's levels, cluster counts, overlap, network size and iterations, on one core.

    It leaves out the views, the |x| inputs and the level weights, all of which cost hillfold time.
    """

    def fit(self, features: Array, target: Array) -> PlainEnsemble:
        recipe, self.n_classes = Recipe(), target.max() + 1
        self.scaler = StandardScaler()
        points = self.scaler.fit_transform(features).astype(np.float32)
        self.levels = []
        for level in range(recipe.n_levels):
            count = recipe.cluster_count(level, len(points), 1, points.shape[1])
            clusters = KMeans(count, init="random", n_init=1, max_iter=1, random_state=level)
            nearest = np.argsort(clusters.fit_transform(points), axis=1)[:, :2]
            experts = []
            for cluster in range(count):
                rows, is_second = np.nonzero(nearest == cluster)
                weight = np.where(is_second, OVERLAP_WEIGHT, 1).astype(np.float32)
                experts.append(_expert(points[rows], target[rows], weight, recipe.penalty(level)))
            self.levels.append((clusters, experts))
        return self

    def predict_proba(self, features: Array) -> Array:
        points = self.scaler.transform(features).astype(np.float32)
        votes = np.full((len(points), self.n_classes), 1e-3)
        for clusters, experts in self.levels:
            nearest = np.argsort(clusters.transform(points), axis=1)[:, :2]
            for cluster, (classes, centre, network) in enumerate(experts):
                if len(rows := np.nonzero(nearest == cluster)[0]):
                    vote = network.predict_proba(points[rows] - centre) if network else 1
                    votes[np.ix_(rows, classes)] += vote / nearest.shape[1]
        return votes


def _expert(points: Array, target: Array, weight: Array, penalty: float) -> tuple:
    classes = np.unique(target)
    if len(classes) < 2:
        return classes, None, None
    centre = points.mean(axis=0)
    network = MLPClassifier(32, solver="lbfgs", alpha=penalty, max_iter=ITERATIONS, random_state=0)
    return classes, centre, network.fit(points - centre, target, sample_weight=weight)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds paper/ and general/")
    parser.add_argument("--peer", choices=["ExtraTrees", "plain"], default="ExtraTrees")
    parser.add_argument("--sets", nargs="+", help="names; all by default")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # MLPClassifier warns whenever it reaches max_iter.
    is_plain = options.peer == "plain"
    threads = 1 if is_plain else options.threads
    threadpool_limits(threads)
    peer = PlainEnsemble() if is_plain else make_model(options.peer, threads)
    contenders = [(make_model("hillfold", threads), 3), (peer, 1 if is_plain else 3)]
    for model, _ in contenders:
        model.fit(np.eye(40), np.arange(40) % 2).predict_proba(np.eye(40))

    names = ["fit s", "peer s", "ratio", "predict s", "peer s", "ratio", "accuracy", "peer"]
    print_header(["set", *names])
    summary = []
    for name, path in find_sets(options.data, "paper", "general").items():
        if options.sets and name not in options.sets:
            continue
        features, target = read_set(path)
        features = np.where(np.isnan(features), np.nanmean(features, axis=0), features)
        train, test = folds(target)[0]
        fits, predictions, accuracies = [], [], []
        for model, repeats in contenders:
            fits.append(best_time(partial(model.fit, features[train], target[train]), repeats)[0])
            seconds, probabilities = best_time(partial(model.predict_proba, features[test]))
            predictions.append(seconds)
            accuracies.append(scores(target[test], probabilities)[0])
        fit, predict = fits[1] / fits[0], predictions[1] / predictions[0]
        summary.append([fit, predict, *accuracies])
        print_row([name, *fits, fit, *predictions, predict, *(f"{a:.2f}" for a in accuracies)])
    fit, predict = gmean(np.array(summary)[:, :2])
    means = [f"{mean:.2f}" for mean in np.array(summary)[:, 2:].mean(axis=0)]
    print_row(["mean (ratios: geometric)", "", "", fit, "", "", predict, *means])


if __name__ == "__main__":
    main()
