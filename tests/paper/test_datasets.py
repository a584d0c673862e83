import numpy as np
import pytest

from hillfold import datasets
from hillfold.errors import InputError

TABLE_I = {
    "breast_cancer": (699, 9, 2),
    "ionosphere": (351, 33, 2),
    "vowel": (528, 13, 11),
    "sonar": (208, 60, 2),
    "waveform": (5000, 21, 3),
    "wine": (178, 13, 3),
}


def test_sets_are_those_of_the_papers_table_i():
    loaded = {name: datasets.load(name) for name in datasets.NAMES}
    assert {name: (*X.shape, y.nunique()) for name, (X, y) in loaded.items()} == TABLE_I


def test_waveform_has_the_moments_of_its_definition():
    X, y = datasets.make_waveform(60_000, seed=1)
    triangle = [1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1]
    early, middle, late = (np.pad(triangle, (lead, 9 - lead + 1)) for lead in (1, 5, 9))
    for code, (a, b) in enumerate([(early, late), (early, middle), (middle, late)]):
        covariance = np.outer(a - b, a - b) / 12 + np.eye(21)
        np.testing.assert_allclose(X[y == code].mean(), (a + b) / 2, atol=0.06)
        np.testing.assert_allclose(X[y == code].cov(), covariance, atol=0.12)


def wine_table():
    X, y = datasets.load("wine")
    return X.assign(kind=y)


def test_a_folder_replaces_our_copy(tmp_path):
    table = wine_table()[::-1]
    table.to_csv(tmp_path / "wine.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    X, y = datasets.load("wine", tmp_path)
    np.testing.assert_array_equal(np.column_stack([X, y]), table)


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda table, path: None, "No such file"),
        (lambda table, path: path.touch(), "No columns"),
        (lambda table, path: table.to_csv(path), "15 columns"),
        (lambda table, path: table.to_csv(path, index=False, sep=";"), "commas"),
        (lambda table, path: table.to_csv(path, index=False, header=False), "177 rows"),
        (lambda table, path: table.assign(ash="high").to_csv(path, index=False), "high"),
        (lambda table, path: table.assign(ash=np.inf).to_csv(path, index=False), "infinite"),
        (lambda table, path: table.assign(kind=None).to_csv(path, index=False), "no class"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, save, cause):
    save(wine_table(), tmp_path / "wine.csv")
    with pytest.raises(InputError, match=f"wine.csv.*{cause}"):
        datasets.load("wine", tmp_path)
