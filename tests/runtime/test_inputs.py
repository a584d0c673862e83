import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from hillfold.errors import InputError
from hillfold.inputs import prediction_source, training_source

NAN = np.nan
FRAME = pd.DataFrame(
    {
        "size": pd.array([1, None, 3, 4], dtype="Int64"),
        "colour": ["red", "blue", None, "red"],
        "grade": pd.Categorical([2, 10, 2, 2]),
        "ripe": [True, False, True, True],
    }
)
ENCODED = [[1, 1, 1, 1], [NAN, 0, 0, 0], [3, NAN, 1, 1], [4, 1, 1, 1]]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_mixed_frame_becomes_numbers(lazy):
    source = training_source(dd.from_pandas(FRAME, 3) if lazy else FRAME, text=True)
    assert source.schema.categories == {1: ["blue", "red"], 2: ["10", "2"]}
    np.testing.assert_array_equal(np.asarray(source.features), ENCODED)


def test_new_rows_are_matched_by_name_and_unseen_categories_are_missing():
    schema = training_source(FRAME, text=True).schema
    new = {"extra": "x", "ripe": True, "grade": [2.0, NAN], "colour": ["green", "red"], "size": 7}
    features = prediction_source(pd.DataFrame(new), schema, "model").features
    np.testing.assert_array_equal(features, [[7, NAN, 1, 1], [7, 1, NAN, 1]])
    with pytest.raises(InputError, match=r"lacks.*'size'"):
        prediction_source(FRAME.drop(columns="size"), schema, "model")


def test_lists_of_mixed_cells_keep_their_numbers():
    source = training_source([[1.5, "b"], [2.5, "a"]], text=True)
    np.testing.assert_array_equal(source.features, [[1.5, 1], [2.5, 0]])
    new = prediction_source([[3, "b"]], source.schema, "model")
    np.testing.assert_array_equal(new.features, [[3, 1]])


def test_a_category_that_looks_like_a_number_is_found_in_a_list():
    schema = training_source([[1.5, "07"], [2.5, "a"]], text=True).schema
    np.testing.assert_array_equal(prediction_source([[3, "07"]], schema, "m").features, [[3, 0]])


def test_a_filtered_dask_frame_with_empty_partitions():
    frame = dd.from_pandas(pd.DataFrame({"x": np.arange(12.0), "y": list("abc") * 4}), 4)
    frame = frame[frame.x > 6]
    source = training_source(frame[["x"]], frame.y, frame.x, text=True)
    np.testing.assert_array_equal(source.features.compute()[:, 0], source.weight.compute())
    assert source.classes[source.target.compute()].tolist() == list("bcabc")


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "a", "b"]),
        np.array([b"b", b"a", b"b"]),
        np.array([True, False, True]),
        np.array([1, -1, 1]),
        np.array([2.0, 0.0, 2.0]),
        np.array([2**62 + 1, 2**62, 2**62 + 1]),
        np.array(["2021-01-02", "2020-01-01", "2021-01-02"], dtype="datetime64[D]"),
    ],
    ids=lambda labels: labels.dtype.str,
)
def test_labels_keep_their_type(labels, lazy):
    wrap = (lambda values: da.from_array(values, chunks=2)) if lazy else np.asarray
    source = training_source(wrap(np.eye(3)), wrap(labels), text=False)
    np.testing.assert_array_equal(source.classes, np.unique(labels), strict=True)
    np.testing.assert_array_equal(np.asarray(source.target), [1, 0, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRAME,), "'colour' must hold numbers"),
        ((pd.DataFrame({"day": pd.to_datetime(["2020-01-01"])}),), "'day' holds datetime"),
        ((pd.DataFrame([[1, 2]], columns=["a", "a"]),), "two columns are named 'a'"),
        ((pd.DataFrame({"a": []}),), "empty"),
        ((np.zeros((1, 20_001)),), "limit is 20,000"),
        (("table.csv",), "not a path"),
        ((np.eye(3), [1, 2]), "one value for each of the 3 rows"),
        ((np.eye(3), ["a", None, "b"]), "missing labels"),
        ((np.eye(3), ["a", NAN, "b"]), "missing labels"),
        ((np.eye(3), np.array(["a", 1, "b"], dtype=object)), "different types"),
        ((np.zeros((10_001, 1)), np.arange(10_001)), "more than 10,000 classes"),
        ((np.eye(3), [0.5, 1.0, 2.0]), "continuous"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        training_source(*arguments, text=False)
