"""What the defaults find, on shapes and on the inputs that trouble density methods."""

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, f1_score

from hillfold import DENCLUE


def blobs(*parts):
    """Gaussians from (rows, centre, spread), and their labels."""
    rng = np.random.default_rng(0)
    rows = [rng.normal(centre, spread, (count, len(centre))) for count, centre, spread in parts]
    return np.vstack(rows), np.repeat(np.arange(len(parts)), [part[0] for part in parts])


def spirals():
    turns, arm = np.random.default_rng(0).uniform(3, 14, 2_000), np.arange(2_000) % 2
    return turns[:, None] * np.c_[np.cos(turns + np.pi * arm), np.sin(turns + np.pi * arm)], arm


def changed(table, change):
    return change(table[0]), table[1]


def repeated(table):
    counts = np.random.default_rng(0).zipf(2, len(table[1])).clip(max=300)
    return tuple(np.repeat(part, counts, axis=0) for part in table)


THREE = blobs((300, [0, 0], 1), (200, [9, 0], 1), (100, [0, 9], 1))
ON_AXIS = blobs((300, [0], 1), (300, [9], 1))
TABLES = {
    "moons": lambda: make_moons(1_000, noise=0.06, random_state=0),
    "circles": lambda: make_circles(1_000, noise=0.04, factor=0.5, random_state=0),
    "spirals": spirals,
    "one column": lambda: blobs((2_000, [0], 1), (900, [7], 0.6)),
    "on a line": lambda: changed(ON_AXIS, lambda X: X * [1, 2, 3]),
    "constant column": lambda: changed(ON_AXIS, lambda X: np.c_[X, 0 * X + 7]),
    "integers": lambda: changed(THREE, np.round),
    "few integers": lambda: changed(ON_AXIS, lambda X: np.round(X / 2)),
    "uneven repeats": lambda: repeated(THREE),
    "four values": lambda: blobs(*[(50, [i, i * i], 0) for i in range(4)]),
    "thirty rows": lambda: blobs((10, [0, 0], 1), (10, [12, 0], 1), (10, [0, 12], 1)),
    "64 dimensions": lambda: blobs(*[(300, row * 6.5 / 2**0.5, 1) for row in np.eye(64)[:6]]),
    "tight and distant": lambda: blobs(*[(15_000, [900 * i, 70 * i * i], 15) for i in range(12)]),
    "scales apart": lambda: blobs(
        (20_000, [0, 0], 0.01), (20_000, [0.1, 0], 0.01), (20_000, [900, 0], 90)
    ),
    "400 clusters": lambda: blobs(*[(100, [10 * i, 10 * j], 1) for i, j in np.ndindex(20, 20)]),
}


@pytest.mark.parametrize("name", TABLES)
def test_finds_the_clusters_a_person_would_see(name):
    X, truth = TABLES[name]()
    model = DENCLUE().fit(X)
    assert model.n_clusters_ == truth.max() + 1
    assert adjusted_rand_score(truth, model.labels_) > 0.93


@pytest.mark.parametrize("bandwidth", ["sgd", 0.1])
def test_one_bandwidth_merges_attractors_along_shapes(bandwidth):
    X, truth = TABLES["moons"]()
    assert adjusted_rand_score(truth, DENCLUE(bandwidth).fit_predict(X)) > 0.97


@pytest.mark.parametrize("spread", [1, 0.2, 0.01])
def test_small_clusters_survive_beside_a_huge_one(spread):
    X, truth = blobs((500_000, [0, 0], 1), (200, [12, 0], spread), (100, [0, 12], spread))
    model = DENCLUE().fit(X)
    assert model.n_clusters_ == 3
    assert all((model.labels_[truth == cluster] == cluster).mean() > 0.9 for cluster in range(3))


def test_structureless_data_is_one_cluster():
    counts = []
    for seed in range(10):
        rng, n = np.random.default_rng(seed), 200 * 2 ** (seed % 8)
        angles = rng.uniform(0, 3, n)
        arc = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.05, (n, 2))
        for X in (rng.random((n, 2)), rng.normal(1e6, 1, (n, 1)), rng.gamma(2, size=(n, 3)), arc):
            counts.append(DENCLUE().fit(X).n_clusters_)
    assert np.mean(np.equal(counts, 1)) >= 0.95


@pytest.mark.parametrize("width", [2, 3, 5])
@pytest.mark.parametrize(
    ("cloud", "shape"),
    [("normal", ()), ("lognormal", (0, 0.6)), ("gamma", (2,)), ("standard_t", (4,))],
)
def test_a_large_cloud_is_one_cluster_and_its_tail_is_not_noise(cloud, shape, width):
    X = getattr(np.random.default_rng(0), cloud)(*shape, size=(300_000, width))
    model = DENCLUE().fit(X)
    assert model.n_clusters_ == 1
    assert (model.labels_ < 0).mean() < 0.03


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("n_rows", [5_000, 50_000, 500_000])
def test_two_overlapping_blobs_are_two_clusters(n_rows, width):
    X, truth = blobs((n_rows // 2, [0] * width, 1), (n_rows // 2, 3.5 * np.eye(width)[0], 1))
    model = DENCLUE().fit(X)
    assert model.n_clusters_ == 2
    # The best possible border gives 0.85.
    assert adjusted_rand_score(truth, model.labels_) > 0.75


@pytest.mark.parametrize("n_rows", [2_000, 100_000])
def test_an_even_background_is_noise(n_rows):
    background = np.random.default_rng(0).uniform(-2, 3, (n_rows // 10, 2))
    X = np.vstack([make_moons(n_rows, noise=0.04, random_state=0)[0], background])
    model = DENCLUE().fit(X)
    assert model.n_clusters_ == 2
    assert f1_score(np.arange(len(X)) >= n_rows, model.labels_ < 0) > 0.75
    assert DENCLUE(noise=False).fit_predict(X).min() == 0


@pytest.mark.parametrize("bandwidth", ["auto", "sgd", 1.0])
@pytest.mark.parametrize(
    "X",
    [
        np.ones((9, 6)),
        np.ones((1, 2)),
        np.repeat([[0.0, 0], [1, 1], [5, 5]], [3, 3, 2], axis=0),
        np.random.default_rng(0).random((100, 200)),
    ],
)
def test_degenerate_tables_get_a_clustering(X, bandwidth):
    model = DENCLUE(bandwidth).fit(X)
    assert 1e-3 < model.bandwidth_ < 1e3
    assert (model.labels_ >= 0).mean() > 0.9


@pytest.mark.parametrize("bandwidth", ["auto", "sgd"])
def test_labels_ignore_shift_scale_order_and_repeats(bandwidth):
    X, labels = THREE[0], DENCLUE(bandwidth).fit_predict
    for other in (X + 1e6, X * 1e-6, X * 1e6):
        np.testing.assert_array_equal(labels(other), labels(X))
    np.testing.assert_array_equal(labels(X[::-1])[::-1], labels(X))
    assert adjusted_rand_score(labels(np.repeat(X, 20, axis=0))[::20], labels(X)) > 0.999


@pytest.mark.parametrize("bandwidth", ["auto", 0.7])
def test_a_weight_is_that_many_copies(bandwidth):
    X, weights = THREE[0], np.arange(600) % 4
    weighted = DENCLUE(bandwidth).fit(X, sample_weight=weights)
    copied = DENCLUE(bandwidth).fit(np.repeat(X, weights, axis=0))
    np.testing.assert_array_equal(weighted.labels_, copied.predict(X))
    np.testing.assert_allclose(weighted.score_samples(X), copied.score_samples(X))


@pytest.mark.parametrize("bandwidth", ["auto", 0.7])
@pytest.mark.parametrize("value", [1e6, np.nan, np.inf, -1e308])
def test_a_wild_row_is_noise_and_changes_nothing(value, bandwidth):
    X = THREE[0]
    model = DENCLUE(bandwidth).fit(np.vstack([X, [value, 0]]))
    assert model.labels_[-1] == -1
    assert model.n_missing_ == (value != 1e6)
    np.testing.assert_array_equal(model.labels_[:-1], DENCLUE(bandwidth).fit_predict(X))


def test_a_given_bandwidth_works_when_cells_are_wider_than_it():
    X, truth = blobs(*[(10_000, 12 * row, 1) for row in np.eye(6)[:3]])
    assert adjusted_rand_score(truth, DENCLUE(0.6).fit_predict(X)) > 0.95
