"""Which columns are features, and what labels and kept columns come back as."""

import numpy as np
import pandas as pd
import pytest

from hillfold import InputError
from hillfold.schema import Schema

N = 60
RNG = np.random.default_rng(0)
X = RNG.normal(size=N).round(4)


def csv(**columns):
    return pd.DataFrame({"x": X, **columns}).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Unnamed: 0", RNG.integers(0, 9, N), "a saved row index"),
        ("customerID", RNG.integers(0, 10**6, N), "an identifier"),
        ("Sample code number", RNG.integers(0, 10**6, N), "an identifier"),
        ("n", np.arange(N) + 1, "a row counter"),
        ("n", RNG.permutation(N + 20)[:N], "a row counter"),
        ("who", [f"P-{i * 37}" for i in range(N)], "an identifier or free text"),
        ("zip", [f"{i * 997:05}" for i in range(N)], "an identifier or free text"),
        ("day", pd.date_range("2024-01-01", periods=N), "dates or times"),
        ("day", pd.date_range("2024-01-01", periods=N).strftime("%d.%m.%Y"), "dates or times"),
        ("remarks", [""] * N, "empty"),
    ],
)
def test_left_out_with_a_reason(read, name, values, reason):
    table = read(csv(**{name: values}))
    assert list(table.features()) == ["x"]
    assert table.selection.left_out == {name: reason}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("lipid", RNG.integers(0, 10**6, N)),
        ("atomic number", RNG.integers(1, 9, N)),
        ("population", np.sort(RNG.integers(0, 10**6, N))),
        ("body mass index", X + 25),
    ],
)
def test_measurements_are_not_identifiers(read, name, values):
    np.testing.assert_array_equal(read(csv(**{name: values})).features()[name], values)


def test_named_columns_override_the_guess(read):
    text = csv(id=np.arange(N), Petal_Width=X, code=np.arange(N) % 2, **{"a,b": X})
    assert list(read(text, columns=["petal width,ID", "a,b"]).features()) == [
        "Petal_Width",
        "id",
        "a,b",
    ]
    table = read(text, exclude=["1,-1"], categorical=["code"])
    assert list(table.features()) == ["Petal_Width", "code"]
    assert table.features().code[:3].tolist() == ["0", "1", "0"]
    with pytest.raises(InputError, match="no column 'petal_wdth'; did you mean 'Petal_Width'"):
        read(text, exclude=["petal_wdth"])
    with pytest.raises(InputError, match="both a feature and the target"):
        read(text, "code", columns=["x,code"])
    with pytest.raises(InputError, match="no columns to use"):
        read(csv(id=np.arange(N)), exclude=["x"])


def test_words_among_numbers(read):
    doors = ["2", "3", "4", "5 or more"] * (N // 4)
    assert read(csv(doors=doors)).features().doors.tolist() == doors
    dirty = csv(rating=["1", "2", "3"] * (N // 3 - 1) + ["1", "two", "3"])
    with pytest.raises(InputError, match="row 60, column 'rating': 'two' is not a number"):
        read(dirty).features()
    assert read(dirty, exclude=["rating"]).features().shape == (N, 1)


def test_clustering_leaves_out_text_and_takes_infinity(read):
    text = csv(far=np.r_[np.inf, X[1:]], colour=["red", "blue"] * (N // 2))
    table = read(text, classifying=False)
    assert (table.selection.left_out, table.features().far[0]) == ({"colour": "text"}, np.inf)
    with pytest.raises(InputError, match="row 2, column 'colour': 'red' is not a number"):
        read(text, classifying=False, columns=["x,colour"]).features()


def test_categories_that_differ_by_case_are_one_unless_asked(read):
    text = csv(sex=["Male", "Male", "female", "MALE", "None", "n/a"] * 10)
    table = read(text)
    assert table.features().sex[:6].fillna("").tolist() == [
        "Male",
        "Male",
        "female",
        "Male",
        "None",
        "",
    ]
    assert "read 'MALE' as 'Male'" in table.source.notes[0]
    assert read(text, options={"case_sensitive": True}).features().sex[3] == "MALE"


@pytest.mark.parametrize(
    "labels", [["007", "7", "1.50", "+1"], ["NA", "None", "TRUE", "1e3"], [3, -1, 10, 2**53 + 1]]
)
def test_labels_come_back_as_typed(read, labels):
    assert read(csv(y=labels * 15), "y").labels("target").tolist() == labels * 15


def test_labels_that_differ_invisibly_are_one(read):
    labels = ["a é", " a é ", "a  é", "a e\u0301", "a é", "b"] * 10
    assert set(read(csv(y=labels), "y").labels("target")) == {"a é", "b"}


@pytest.mark.parametrize(
    "pair", [("yes", "Yes"), ("1", "1.0"), ("new york", "newyork"), (">50K", ">50K.")]
)
def test_labels_that_look_alike_are_refused_unless_asked(read, pair):
    text = csv(y=[*pair] + [pair[0]] * (N - 2))
    with pytest.raises(InputError, match=r"row 3, column 'y'.*another spelling"):
        read(text, "y").labels("target")
    assert set(read(text, "y", options={"case_sensitive": True}).labels("target")) == set(pair)


@pytest.mark.parametrize("labels", [["a", "b", ""], ["1", "2", "NA"]])
def test_a_row_without_a_label_is_refused(read, labels):
    with pytest.raises(InputError, match="row 4, column 'y': the label is missing"):
        read(csv(y=labels * 20), "y").labels("target")


def test_limits(read):
    with pytest.raises(InputError, match="more than 50 classes"):
        read(csv(y=X), "y").labels("target", most=50)
    with pytest.raises(InputError, match="100,001 columns; the limit is 100,000"):
        read("1," * 100_000 + "1\n", options={"header_row": 0, "separator": ","})
    with pytest.raises(InputError, match="row 3, column 'a': the value is infinite"):
        read("a\n1\n-inf\n").features()


def test_kept_columns_are_untouched(read):
    ids = ["007", " 1.50", "NA", "12345678901234567890123"] * 15
    assert read(csv(id=ids), keep=["id"]).kept()["id"].to_pylist() == ids


MODEL = Schema(2, ["Petal Width", "code"], {1: ["1", "Red"]})


@pytest.mark.parametrize(
    ("text", "wishes"),
    [
        ("extra,CODE,petal_width\nq,red,1.5\nr,1.0,2\n", {}),
        ("1.5,Red\n2,1\n", {"options": {"header_row": 0}}),
        ("a,b,c\nRed,9,1.5\n1,9,2\n", {"columns": ["c,a"]}),
    ],
)
def test_a_model_gets_its_own_columns_and_spellings(read, text, wishes):
    frame = read(text, schema=MODEL, **wishes).features()
    assert frame.to_dict("list") == {"Petal Width": [1.5, 2], "code": ["Red", "1"]}


def test_values_that_a_model_has_not_seen_are_pointed_out(read):
    notes = read("petal width,code\n1.5,Red\n2.5,Green\n3.5,\n", schema=MODEL).source.notes
    assert notes == ["column 'code': new to the model, so missing: 'Green'"]


def test_thousands_of_categories_are_not_an_identifier(read):
    towns = [f"town {i}" for i in np.random.default_rng(1).integers(0, 3000, 20_000)]
    assert read(pd.DataFrame({"town": towns, "x": 0.5}).to_csv()).features().town.tolist() == towns


def test_a_model_refuses_a_table_that_does_not_match(read):
    with pytest.raises(InputError, match="lacks the model's columns code"):
        read("petal width,b\n1,2\n", schema=MODEL)
    with pytest.raises(InputError, match="3 columns to match in order with the model's 2"):
        read("1.5,2,3\n2.5,2,3\n", schema=MODEL)
    with pytest.raises(InputError, match="'wide' is not a number; the model was fitted on numbers"):
        read("petal width,code\nwide,Red\n", schema=MODEL).features()


def test_a_model_without_names_takes_files_with_and_without_the_labels(read):
    model = Schema(2, ["column_2", "column_3"], {})
    for text in ("7,1.5,2.5\n8,3.5,4.5\n", "1.5,2.5\n3.5,4.5\n"):
        assert read(text, schema=model).features().to_numpy().tolist() == [[1.5, 2.5], [3.5, 4.5]]
