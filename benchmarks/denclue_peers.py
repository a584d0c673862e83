"""The peers of DENCLUE and the score, shared by its benchmarks."""

import warnings

import numpy as np
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score

# fast_hdbscan needs another package for wider tables.
WIDEST_FAST_HDBSCAN = 19


def plscan(X):
    from fast_plscan import PLSCAN

    return PLSCAN().fit_predict(X)


def tuned_hdbscan(X):
    """HDBSCAN at its best single setting on the public sets."""
    from fast_hdbscan import HDBSCAN as FastHDBSCAN
    from sklearn.cluster import HDBSCAN

    method = FastHDBSCAN if X.shape[1] <= WIDEST_FAST_HDBSCAN else HDBSCAN
    with warnings.catch_warnings(action="ignore"):
        return method(min_cluster_size=int(len(X) ** 0.5), min_samples=5).fit_predict(X)


def fill_noise(X, labels):
    """Give noise to the nearest cluster, which raises a peer's score."""
    noise, labels = labels < 0, labels.copy()
    if noise.any() and not noise.all():
        labels[noise] = labels[~noise][KDTree(X[~noise]).query(X[noise])[1]]
    return labels


def score(references, labels):
    """ARI against the best reference, whose noise (0) is left out. Our noise is singletons."""
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return max(adjusted_rand_score(truth[truth > 0], labels[truth > 0]) for truth in references)
