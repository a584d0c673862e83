"""A file as people save it gives the clean file's table, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from hillfold import InputError

CLEAN = """length,width,colour,kind
5.1,-3.5,red,a
1234.25,12,blue,b
6.3,0.125,red,a
5.8,7,green,b
7.5,3,blue,a
"""
LENGTHS, WIDTHS = [5.1, 1234.25, 6.3, 5.8, 7.5], [-3.5, 12, 0.125, 7, 3]
COLOURS = ["red", "blue", "red", "green", "blue"]
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")

SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + CLEAN.replace(",", " \t  "),
    "spaces and quotes": re.sub("([a-z]+)", r'"\1"', CLEAN.replace(",", " ")),
    "savetxt header": "# " + CLEAN.replace(",", " "),
    "semicolons": SEMICOLONS,
    "decimal commas": COMMAS,
    "points between thousands": COMMAS.replace("1234", "1.234"),
    "spaces between thousands": COMMAS.replace("1234", "1\u00a0234"),
    "commas between thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "all quoted": re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
    "space after separator": CLEAN.replace(",", ", "),
    "quotes after spaces": re.sub("([a-z]+)", r'"\1"', CLEAN.replace(",", ", ")),
    "title": "Survey, spring 2024\n\n" + CLEAN,
    "padded title": "Survey,,,\nRows,5,,\n,,,\n" + CLEAN,
    "groups above the names": "size,size,,\n" + CLEAN,
    "excel's separator line": "sep=;\n" + SEMICOLONS,
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("a\n", "a\n\n,,,\n  \n") + ",,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header only": HEADER + ",\n" + BODY,
    "header case and spaces": " Length ,WIDTH,Colour ,Kind\n" + BODY,
    "typographic minus": CLEAN.replace("-", "−"),
    "accountant's minus": CLEAN.replace("-3.5", "(3.5)"),
    "trailing minus": CLEAN.replace("-3.5", "3.5-"),
    "full-width digits": CLEAN.replace("5.1", "５．１"),
    "exponent": CLEAN.replace("5.1", "5.1E+00"),
    "units": re.sub(r"\n([\d.]+)", r"\n\1 cm", CLEAN),
    "currency": re.sub(r"\n([\d.]+)", r"\n$\1", CLEAN),
    "category in another case": CLEAN.replace("125,red", "125,red.").replace("3,blue", "3, blue "),
    "saved index": "," + HEADER + "".join(f"\n{i},{row}" for i, row in enumerate(BODY.split())),
    "row names from R": HEADER + "".join(f'\n"r{i}",{row}' for i, row in enumerate(BODY.split())),
}


def assert_clean(table):
    frame = table.features()
    assert frame.T.to_numpy().tolist() == [LENGTHS, WIDTHS, COLOURS]
    assert table.labels("target").tolist() == list("ababa")


@pytest.mark.parametrize("variant", SAME)
def test_variant_gives_the_clean_table(read, variant):
    table = read(SAME[variant], "kind")
    assert_clean(table)
    assert [name.lower() for name in table.features()] == ["length", "width", "colour"]


@pytest.mark.parametrize("text", [BODY, "\ufeff" + BODY, "Survey\n" + BODY, BODY.replace(",", " ")])
def test_without_a_header_the_first_row_is_data(read, text):
    assert_clean(read(text, "-1"))


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("t.CSV.GZ", gzip.compress),
        ("t.csv.bz2", bz2.compress),
        ("t.xz", lzma.compress),
        ("t.zip", zipped),
    ],
)
def test_compressed(read, name, compress):
    assert_clean(read(compress(CLEAN.encode()), "kind", name=name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(read, encoding):
    content = CLEAN.replace("green", "grün").encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, options={"encoding": encoding}).features().colour[3] == "grün"


REFUSED = {
    "t.csv is empty": "\n\n",
    "no rows of data": HEADER,
    "row 4, column 'length': 'about 6' is not a number": CLEAN.replace("6.3", "about 6"),
    "row 8, column 'length': '5.8 kg'": "Title\n" + CLEAN.replace("5.8", "\n \n5.8 kg"),
    "row 2, column 'length': 'cm'": f"{HEADER}\ncm,mm,,\n{BODY}",
    "row 7, column 'length': 'length'": CLEAN + CLEAN,
    "row 7, column 'colour': 'Total' marks a row of totals": CLEAN + "1258.95,18.6,Total,b\n",
    "row 4 has 5 fields where the table has 4": CLEAN.replace("6.3", "6,3"),
    "row 7 has 1 field where": CLEAN + "Source: the survey\n",
    "row 4 has 3 fields": CLEAN.replace("6.3,", "").replace(",", " "),
    "line 3: a quote is not closed": CLEAN.replace("blue,b", 'blue,"b'),
    "line 4: a quote is not closed": CLEAN.replace(",", " ").replace("125 red a", '125 red "a'),
    "columns 1 and 2 are both named 'length'": CLEAN.replace("width", "length"),
    "row 3, column 'a': the mark in '1,234' may be": "a;b\n7;1\n1,234;5\n",
    "row 2, column 'a': the mark in '1.234' may be": "a;b\n1.234;1\n12;5\n",
    "row 4, column 'length': '6,3' is not": SEMICOLONS.replace("6.3", "6,3"),
    "row 2 has only dashes": f"{HEADER}\n-,-,-,-\n{BODY}",
    "row 1 could be column names or data": "0,1\n1,0\n0,0\n1,1\n",
    "cannot be read as a text table": gzip.compress(CLEAN.encode())[:-12],
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusal_names_the_cause(read, message):
    name = "t.csv.gz" if isinstance(REFUSED[message], bytes) else "t.csv"
    with pytest.raises(InputError, match=re.escape(message)):
        read(REFUSED[message], name=name).features()


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a;b\n1,234;5\n7;1\n", {"decimal": ","}, [1.234, 7]),
        ("a;b\n1,234;5\n7;1\n", {"decimal": "."}, [1234, 7]),
        ("a;b\n1.234;5,5\n7;1\n", {}, [1234, 7]),
        ("a;b\n1,234;5,5\n7;1\n", {}, [1.234, 7]),
        ("a,b\n1.234,5\n7,1\n", {}, [1.234, 7]),
        ("a\n1,5\n2,25\n7\n", {}, [1.5, 2.25, 7]),
        ("0,1\n1,0\n0,0\n", {"header_row": 0}, [0, 1, 0]),
        ("0,1\n1,0\n0,0\n", {"header_row": 1}, [1, 0]),
        ("0,1\n0.5,1.5\n2.5,0.25\n", {}, [0.5, 2.5]),
        ("1990,2000,land\n0.5,1.5,a\n2.5,0.25,b\n", {}, [0.5, 2.5]),
        ("1,2\n0.5,1.5\n2.5,0.25\n", {}, [1, 0.5, 2.5]),
        ("−1.5,(2)\n2.5,3\n4,1\n", {}, [-1.5, 2.5, 4]),
        ("a,b\nTRUE,1\nfalse,3\n", {}, [1, 0]),
    ],
)
def test_marks_and_numeric_names(read, text, options, expected):
    assert read(text, options=options).features().iloc[:, 0].tolist() == expected


@pytest.mark.parametrize(
    "cell", ["", " ", "NA", "n/a", "NaN", "NULL", "None", "?", "-", "#N/A", "#DIV/0!"]
)
def test_a_missing_value_keeps_its_row(read, cell):
    lengths = read(CLEAN.replace("6.3", cell)).features().length
    np.testing.assert_array_equal(lengths, [5.1, 1234.25, np.nan, 5.8, 7.5])


def test_skipped_rows_are_reported(read):
    notes = read("Survey\n" + CLEAN.replace("b\n", "b\n,,,\n")).source.notes
    assert [note.split(": ")[1] for note in notes] == [
        "skipped 1 row above the table",
        "skipped 2 empty rows",
    ]


def test_quoted_line_breaks_and_separators_are_text(read):
    assert read(CLEAN.replace("green", '"gr,\n""een"')).features().colour[3] == 'gr,\n"een'


@pytest.mark.parametrize("seed", range(12))
def test_what_pandas_writes_comes_back(read, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rng.integers(3, 300), rng.integers(2, 7))) * 10.0 ** rng.integers(
        -9, 9
    )
    values[1:, 1:][rng.random(values[1:, 1:].shape) < 0.1] = np.nan
    separator, decimal = [",.", ";,", "\t,", "|."][seed % 4]
    header = seed % 3 > 0
    text = pd.DataFrame(values).to_csv(
        sep=separator, decimal=decimal, header=header, index=seed % 3 == 2
    )
    np.testing.assert_array_equal(read(text).features(), values)
