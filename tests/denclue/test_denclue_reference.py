"""DENCLUE's parts against plain NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from hillfold import DENCLUE
from hillfold.denclue.bandwidth import PAPER_STEPS, _log_loss_slope, paper_bandwidth
from hillfold.denclue.density import ROUGH, climb_to_attractors, log_density
from hillfold.denclue.kdtree import build_tree, nearest
from hillfold.denclue.merging import join_by_conductance
from hillfold.denclue.summary import Resolution, Summary, final_summary, join, partial_summary
from hillfold.denclue.terrain import make_field
from hillfold.reproduce_denclue import run


def plain_climb(X, h):
    ends = X.copy()
    for _ in range(400):
        kernels = np.exp(-cdist(ends, X, "sqeuclidean") / (2 * h * h))
        ends = kernels @ X / kernels.sum(axis=1, keepdims=True)
    return ends


@pytest.mark.parametrize("width", [1, 2, 5])
def test_exact_matches_a_plain_climb(width):
    centres = np.outer([0, 5, 10], np.ones(width) / width**0.5)
    X = make_blobs(360, centers=centres, cluster_std=0.9, random_state=width)[0]
    ends = plain_climb(X, 0.9)
    count, expected = connected_components(cdist(ends, ends) < 0.01)
    model = DENCLUE(0.9, exact=True, noise=False).fit(X)
    assert model.n_clusters_ == count == 3
    assert adjusted_rand_score(expected, model.labels_) == 1
    np.testing.assert_allclose(model.attractors_[model.labels_], ends, atol=0.02)
    assert adjusted_rand_score(expected, DENCLUE(0.9, noise=False).fit_predict(X)) > 0.95


def test_score_samples_is_the_kernel_density():
    rng = np.random.default_rng(0)
    X, weights, queries = rng.normal(size=(300, 3)), rng.random(300), rng.normal(0, 9, (50, 3))
    terms = -cdist(queries, X, "sqeuclidean") / 0.5 - 1.5 * np.log(0.5 * np.pi)
    model = DENCLUE(0.5, exact=True).fit(X, sample_weight=weights)
    expected = logsumexp(terms, axis=1, b=weights / weights.sum())
    np.testing.assert_allclose(model.score_samples(queries), expected, atol=1e-6)


@pytest.mark.parametrize("scale", [False, True])
def test_the_adaptive_density_integrates_to_one(scale):
    X = np.random.default_rng(0).normal(0, 3, (500, 1))
    grid = np.arange(-40, 40, 0.01)[:, None]
    total = np.exp(DENCLUE(scale=scale).fit(X).score_samples(grid)).sum() * 0.01
    assert total == pytest.approx(1, abs=0.01)


def test_density_never_falls_along_a_climb():
    X = make_moons(400, noise=0.1, random_state=0)[0]
    density, positions = make_field(Summary(X, np.ones(400)), 0.2).density, X
    for _ in range(10):
        # With so large a tolerance, each call takes one step.
        moved = climb_to_attractors(density, positions, np.full(400, 1e9), ROUGH)
        assert (
            log_density(density, moved, ROUGH) > log_density(density, positions, ROUGH) - 1e-3
        ).all()
        positions = moved
    assert (log_density(density, positions, ROUGH) - log_density(density, X, ROUGH)).mean() > 0.1


@pytest.mark.parametrize(("count", "width"), [(1, 2), (13, 1), (500, 2), (300, 9)])
def test_nearest_matches_brute_force(count, width):
    rng = np.random.default_rng(count)
    points, queries = rng.normal(size=(count, width)).round(1), rng.normal(size=(40, width))
    found, distances = nearest(build_tree(points), queries, min(count, 7))
    table = cdist(queries, points)
    np.testing.assert_allclose(distances, np.sort(table)[:, :7])
    np.testing.assert_allclose(distances, np.take_along_axis(table, found, 1))


@pytest.mark.parametrize("step", [0.0, 0.125])
def test_merged_summaries_keep_weight_and_mean(step):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(40_000, 2)), rng.random(40_000) + 0.1
    resolution = Resolution(500, step=step)
    parts = [
        partial_summary(Summary(X[i::4].copy(), weights[i::4].copy()), resolution) for i in range(4)
    ]
    points, totals = final_summary(join(parts), resolution)
    assert len(points) == 500
    assert totals.sum() == pytest.approx(weights.sum())
    np.testing.assert_allclose(totals @ points, weights @ X)
    assert totals @ (points**2).sum(axis=1) == pytest.approx(weights @ (X**2).sum(axis=1), rel=0.01)


def test_joins_by_conductance_match_a_dense_version():
    rng = np.random.default_rng(0)
    pairs = np.stack(np.triu_indices(12, 1), axis=1)
    flows, volumes = rng.random(len(pairs)), rng.random(12) + 12
    found = join_by_conductance(pairs, flows, volumes)[1]
    table = np.zeros((12, 12))
    table[*pairs.T] = table[*pairs.T[::-1]] = flows
    for conductance in found:
        rates = table * (1 / volumes + 1 / volumes[:, None])
        kept, gone = np.unravel_index(rates.argmax(), rates.shape)
        assert conductance == pytest.approx(rates.max())
        table[kept] = table[:, kept] = table[kept] + table[gone]
        table[gone] = table[:, gone] = table[kept, kept] = 0
        volumes[kept] += volumes[gone]


def test_the_sgd_slope_matches_finite_differences():
    offsets = np.random.default_rng(0).normal(size=(8, 20, 2))
    squares = (offsets**2).sum(axis=2)

    def log_loss(log_h):
        weights = np.exp(-squares / (2 * np.exp(2 * log_h)))
        return np.log(
            (((weights[..., None] * offsets).sum(1) / weights.sum(1)[:, None]) ** 2).sum()
        )

    expected = (log_loss(1e-5) - log_loss(-1e-5)) / 2e-5
    assert _log_loss_slope(offsets, squares) == pytest.approx(expected, rel=1e-5)


def test_the_papers_rule_descends_its_loss_for_each_pair():
    X, h = make_moons(200, noise=0.05, random_state=0)[0], 1.0
    for x, p in X[np.random.default_rng(0).integers(200, size=(PAPER_STEPS, 2))]:
        # A complex step gives the derivative without using its formula.
        error = x - np.exp(-((x - p) @ (x - p)) / complex(h, 1e-20) ** 2) * p
        h -= 0.003 * (error @ error).imag / 1e-20
    assert paper_bandwidth(X, 0.003, 0) == pytest.approx(h)


def test_the_reproduction_draws_every_rule(tmp_path):
    results = run(tmp_path, quick=True, seed=0, store=None, verbose=False)["results"]
    assert (tmp_path / "report.html").read_text().count("<img") == len(results) == 12
    for row in results:
        assert row["ari"] < 0.5 if row["rule"].startswith("paper") else row["ari"] > 0.9, row
