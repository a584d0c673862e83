import csv
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import zarr

from hillfold import InputError
from hillfold.storage.tables.write import write_table

TABLE = pa.table(
    {"id": ["007", 'a,"b"\n', "é", "NA", "x"], "cluster": [0, 0, -1, 0, 0], "p": np.arange(5) / 8}
)
BLOCKS = [TABLE[:2], TABLE[2:3], TABLE[3:]]
NAMES = ["t.csv", "t.tsv.gz", "t.parquet", "t.zarr"]


def read_back(location):
    if location.endswith(".zarr"):
        return {
            name: array[:].tolist() for name, array in zarr.open_group(location, mode="r").arrays()
        }
    if location.endswith(".parquet"):
        return pd.read_parquet(location).to_dict("list")
    separator = "\t" if ".tsv" in location else ","
    options = {"dtype": {"id": str}, "na_filter": False}
    return pd.read_csv(location, sep=separator, **options).to_dict("list")


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_blocks_replace_an_earlier_output(tmp_path, name, remote):
    location = f"memory://{uuid.uuid4()}/{name}" if remote else str(tmp_path / "new" / name)
    write_table(location, [pa.table({"old": range(9)})], [])
    write_table(location, BLOCKS, [])
    assert read_back(location) == TABLE.to_pydict()
    assert [path.name for path in tmp_path.glob("new/*")] == ([] if remote else [name])


@pytest.mark.parametrize("name", NAMES)
def test_a_failure_leaves_the_earlier_output(tmp_path, name):
    def failing():
        yield TABLE[:1]
        raise KeyboardInterrupt

    write_table(str(tmp_path / name), BLOCKS, [])
    with pytest.raises(KeyboardInterrupt):
        write_table(str(tmp_path / name), failing(), [])
    assert read_back(str(tmp_path / name)) == TABLE.to_pydict()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_only_our_own_zarr_is_replaced(tmp_path):
    zarr.create_group(tmp_path / "theirs.zarr")["cluster"] = np.arange(3)
    write_table(str(tmp_path / "ours.zarr"), BLOCKS, [])
    (tmp_path / "ours.zarr" / "notes.txt").write_text("mine")
    for name in ("theirs.zarr", "ours.zarr"):
        with pytest.raises(InputError, match="not an output of hillfold"):
            write_table(str(tmp_path / name), BLOCKS, [])


def test_formulas_stay_text_and_signs_and_numbers_stay_as_typed(tmp_path):
    formulas = ["=1+1", "@SUM(A1)", "-2+cmd|' /C calc'!A0", "+A1", "\t=A1"]
    harmless = ["-1", "+1.5e3", "-", "+", "<=50K", "a=b", "-1,5"]
    notes = []
    write_table(str(tmp_path / "t.csv"), [pa.table({"=name": formulas + harmless})], notes)
    with (tmp_path / "t.csv").open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'" + text for text in ["=name", *formulas]] + harmless
    assert "apostrophe" in notes[0]
