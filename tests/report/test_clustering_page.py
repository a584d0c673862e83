import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import hillfold
from hillfold import DENCLUE, InputError, plots
from hillfold.report import clustering_report
from hillfold.report.cluster_map import map_clusters
from hillfold.report.style import cluster_colours

CENTRES = np.array([[0.0, 0.0], [20, 0], [0, 20]])


def blobs(sizes, centres=CENTRES, spread=1.0):
    rows = np.repeat(centres, sizes, axis=0)
    return rows + np.random.default_rng(0).normal(0, spread, rows.shape)


@pytest.fixture(scope="module")
def small():
    X = pd.DataFrame(blobs([300, 200, 100]), columns=["east", "north"])
    X.loc[600], X.loc[601] = [1e6, 0], [np.nan, 0]
    return DENCLUE().fit(X), X


@pytest.fixture(scope="module")
def large():
    X = blobs([200_000, 70_000, 30_000])
    return DENCLUE().fit(X), X


def test_page_counts_each_cluster_and_places_its_attractor(small, read):
    model, X = small
    page = read(clustering_report(model, X, facts={"Data": "towns.csv"}))
    header, *rows = page.tables["Clusters"]
    assert header == ["Cluster", "Rows", "Share", "east", "north"]
    expected = {str(c): str(n) for c, n in pd.Series(model.labels_).value_counts().items()}
    assert {row[0].replace("noise", "-1"): row[1] for row in rows} == expected
    places = [[float(cell) for cell in row[3:]] for row in rows[:3]]
    np.testing.assert_allclose(places, model.attractors_, atol=0.01)
    assert page.headlines["Rows"] == "602"
    assert page.captions["Rows by cluster"].endswith("missing values: 2.")
    assert "Merge tree" in page.figures
    assert {("Data", "towns.csv"), ("bandwidth", "auto")} <= {*map(tuple, page.tables["Settings"])}
    assert [row[0] for row in page.tables["Time per stage"]] == list(model.timings_)
    assert ["numpy", np.__version__] in page.tables["Versions"]


def test_dots_have_their_clusters_colours_and_an_outlier_does_not_shrink_them(small, ax):
    model, X = small
    assert plots.clusters(model, X, ax=ax) is ax
    dots, attractors = ax.collections
    labels = model.predict(np.asarray(dots.get_offsets()))
    assert len(labels) == 601
    assert len({(c, *rgba) for c, rgba in zip(labels, dots.get_facecolors(), strict=True)}) == 4
    np.testing.assert_allclose(attractors.get_offsets(), model.attractors_)
    assert -10 < ax.get_xlim()[0] < 0 and 20 < ax.get_xlim()[1] < 30


def test_large_tables_are_binned_like_a_histogram(large, ax):
    model, X = large
    picture = map_clusters(model, X, None)
    expected = np.histogram2d(*X.T, picture.bins.shape[:2], picture.frame.T)[0]
    np.testing.assert_array_equal(picture.bins[..., 3], expected)
    assert len(picture.sample.rows) == pytest.approx(20_000, abs=10)

    (image,) = plots.clusters(model, X, ax=ax).images
    left, right, bottom, top = image.get_extent()
    pixels = image.get_array()
    for centre, colour in zip(CENTRES, cluster_colours(model.attractors_), strict=False):
        column, row = (centre - [left, bottom]) / [right - left, top - bottom] * pixels.shape[1::-1]
        np.testing.assert_allclose(pixels[int(row), int(column), :3], colour, atol=0.01)


def test_lazy_rows_give_the_same_page_on_any_scheduler(large, client, tmp_path):
    model, X = large
    expected = clustering_report(model, X).to_html()
    lazy = da.from_array(X, chunks=(70_001, 1))
    assert clustering_report(model, lazy, model.predict(lazy)).to_html() == expected
    stored = zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(50_000, 2))
    assert clustering_report(model, stored).to_html() == expected


def test_a_loaded_model_labels_the_rows_itself(small, read, tmp_path):
    model, X = small
    model.save(tmp_path / "model.zip")
    loaded = read(clustering_report(hillfold.load(tmp_path / "model.zip"), X))
    assert loaded.tables["Clusters"] == read(clustering_report(model, X)).tables["Clusters"]


def test_labels_must_belong_to_the_rows_and_the_model(small):
    model, X = small
    with pytest.raises(InputError, match=r"model\.predict\(X\)"):
        clustering_report(model, X[:100])
    with pytest.raises(InputError, match="from -1 to 2"):
        clustering_report(model, X, np.full(len(X), 3))


def test_a_store_and_its_password_stay_off_the_page(small):
    _, X = small
    model = DENCLUE().fit(X).set_params(store="s3://me:hunter2@bucket/run.zarr")
    assert "hunter2" not in clustering_report(model, X).to_html()


def test_projection_keeps_the_distances_within_a_plane(ax):
    plane = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 2)))[0]
    X = blobs([100] * 3) @ plane.T + 1000
    model = DENCLUE(noise=False).fit(X)
    dots = plots.clusters(model, X, ax=ax).collections[0]
    np.testing.assert_allclose(pdist(dots.get_offsets()), pdist(X), atol=1e-6)


def test_wide_tables_name_the_column_that_sets_a_cluster_apart(read):
    centres = np.zeros((4, 12))
    centres[3, 7], centres[2, 1], centres[1, 2] = -30, 30, 30
    X = blobs([400, 300, 200, 100], centres)
    rows = read(clustering_report(DENCLUE().fit(X), X)).tables["Clusters"]
    assert rows[4][3].startswith("column 7 ↓")


def test_a_map_is_not_torn_at_the_date_line(ax):
    X = blobs([300, 200], [[-17, 180], [-20, 172]], 0.3)
    X[:, 1] = (X[:, 1] + 180) % 360 - 180
    plots.clusters(DENCLUE(metric="haversine").fit(X), X, ax=ax)
    assert 8 < np.ptp(ax.get_xlim()) < 12
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("longitude", "latitude")
    assert ax.xaxis.get_major_formatter()(181, 0) == "-179°"


def test_one_column_is_a_histogram_of_every_row(ax):
    X = blobs([300, 200], [[0], [20]])
    plots.clusters(DENCLUE().fit(X), X, ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == 500


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("X", "options"),
    [
        (np.ones((1, 1)), {}),
        (np.ones((1, 2)), {}),
        (np.zeros((5, 3)), {}),
        (np.full((30_000, 2), 1e6), {}),
        (np.array([[90.0, 0], [90, 100]]), {"metric": "haversine"}),
        (blobs([100], [[1e6, 0]]) * [1, 0], {}),
        (blobs([100], [[0, 0]]) * 1e-9, {}),
        (blobs([100], [[0, 0, 0]]) * [1, 1e6, 0], {"scale": True}),
        (np.vstack([blobs([100], [[9, 0, 0]]), np.zeros(3)]), {"metric": "cosine"}),
        (blobs([100], [[0, 0]]), {"min_cluster_size": 1000}),
    ],
)
def test_degenerate_tables_give_a_page_with_every_row_counted(X, options, read):
    page = read(clustering_report(DENCLUE(**options).fit(X), X))
    assert sum(int(row[1].replace(",", "")) for row in page.tables["Clusters"][1:]) == len(X)


def test_neighbours_among_hundreds_of_clusters_differ_in_colour():
    grid = np.random.default_rng(0).permutation(np.mgrid[:20, :20].reshape(2, -1).T)
    same_colour = pdist(cluster_colours(grid.astype(float))[:-1]) == 0
    assert pdist(grid)[same_colour].min() >= 2


def test_merge_tree_shows_every_cluster_and_no_lines_cross():
    X = blobs(60, 12.0 * np.mgrid[:12, :10].reshape(2, -1).T)
    model = DENCLUE().fit(X)
    bridges, stems, *_ = plots.merge_tree(model, ax=Figure().subplots()).collections
    x, low, high = np.array([(a[0], a[1], b[1]) for a, b in stems.get_segments()]).T
    tree = model.merge_tree_
    for cluster in range(model.n_clusters_):
        assert np.isclose(high, tree.peak[tree.label == cluster].max() / np.log(10)).any()
    assert model.n_clusters_ > 100 and len(bridges.get_segments()) == len(x) - 1
    for (left, level), (right, _) in bridges.get_segments():
        assert not ((left < x) & (x < right) & (low < level)).any()
