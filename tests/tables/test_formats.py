"""Every format gives the same table, in memory and out of core."""

import os
import socket
import uuid

import dask
import numpy as np
import pandas as pd
import pytest
import zarr

from hillfold import InputError, RunError
from hillfold.storage.tables.spool import spool_folder

N = 900
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": [f"{i:05}" for i in range(N)],
        "x": RNG.normal(size=N).round(6),
        "n": RNG.integers(0, 50, N).astype(float),
        "colour": RNG.choice(["red", "blue"], N),
        "y": RNG.choice(["007", "b"], N),
    }
)
MATRIX = FRAME[["x", "n"]].to_numpy()


def parts(folder, write):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for i in range(12):
        write(FRAME[i * 75 : (i + 1) * 75].iloc[:, :: -1 if i % 2 else 1], folder / f"part-{i}")


def arff(path):
    declared = [
        "id {" + ",".join(FRAME.id) + "}",
        "x real",
        "n numeric",
        "colour {red,blue}",
        "y {007,b}",
    ]
    header = "".join(f"@attribute {line}\n" for line in declared)
    path.write_text(f"@relation t\n{header}@data\n{FRAME.to_csv(index=False, header=False)}")


def zarr_group(path):
    group = zarr.create_group(path)
    for name, column in FRAME.items():
        group[name] = np.asarray(column, "T" if column.dtype != float else float)


WRITERS = {
    "t.csv": lambda path: FRAME.to_csv(path),
    "t.txt": lambda path: FRAME.to_csv(path, sep=" ", index=False),
    "t.parquet": lambda path: FRAME.set_axis(RNG.permutation(N) * 9).to_parquet(
        path, row_group_size=100
    ),
    "t.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1, index=False),
    "t.arff": arff,
    "t.zarr": zarr_group,
    "csvs": lambda path: parts(path, lambda part, to: part.to_csv(f"{to}.csv", index=False)),
    "parquets": lambda path: parts(path, lambda part, to: part.to_parquet(f"{to}.parquet")),
}


def assert_is_frame(table):
    (X,), (y,) = dask.compute(table.features()), dask.compute(table.labels("target"))
    assert sorted(X) == ["colour", "n", "x"]
    assert X.to_dict("list") == FRAME[list(X)].to_dict("list")
    assert y.tolist() == FRAME.y.tolist()
    windows = list(table.windows(300))
    assert [i for window in windows for i in window.kept()["id"].to_pylist()] == FRAME.id.tolist()
    assert all(FRAME.id[window.start] == window.kept()["id"][0].as_py() for window in windows)


@pytest.mark.parametrize("name", WRITERS)
def test_small_tables_are_pandas(read, tmp_path, name):
    WRITERS[name](tmp_path / name)
    table = read(tmp_path / name, "y", keep=["id"])
    assert isinstance(table.features(), pd.DataFrame)
    assert_is_frame(table)


@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t.parquet", "t.zarr", "csvs", "parquets"])
def test_large_tables_are_dask_and_only_text_is_copied(read, tmp_path, large, name):
    WRITERS[name](tmp_path / name)
    table = read(tmp_path / name, "y", keep=["id"])
    assert dask.is_dask_collection(table.features())
    assert (tmp_path / "spool").exists() == (name in ("t.csv", "t.txt", "csvs"))
    assert_is_frame(table)


@pytest.mark.parametrize("kept", [None, 0, -20])
def test_a_lost_or_damaged_copy_is_a_clear_error(read, tmp_path, large, kept):
    WRITERS["t.csv"](tmp_path / "t.csv")
    table, part = read(tmp_path / "t.csv", "y"), tmp_path / "spool" / "part-0.parquet"
    part.unlink() if kept is None else part.write_bytes(part.read_bytes()[:kept])
    with pytest.raises(RunError, match="lost or damaged"):
        table.features().compute()


def test_globs_urls_and_odd_names(read, tmp_path):
    WRITERS["parquets"](tmp_path / "p")
    assert_is_frame(read(tmp_path / "p" / "part-*.parquet", "y", keep=["id"]))
    FRAME.to_csv(tmp_path / "t [1]::é.csv")
    assert_is_frame(read(tmp_path / "t [1]::é.csv", "y", keep=["id"]))
    FRAME.to_csv(url := f"memory://{uuid.uuid4()}/t.csv.gz")
    assert_is_frame(read(url, "y", keep=["id"]))


@pytest.mark.parametrize("pair", [[True, False], ["1", "2"], [1, 2]])
def test_labels_keep_their_parquet_type(read, tmp_path, pair):
    FRAME.assign(y=pair * (N // 2)).to_parquet(tmp_path / "t.parquet")
    labels = read(tmp_path / "t.parquet", "y").labels("target")
    assert repr(labels[:2].tolist()) == repr(pair)


def test_partition_folders_are_columns(read, tmp_path):
    FRAME.to_parquet(tmp_path / "day=1", partition_cols=["y"])
    table = read(tmp_path / "day=1", "y")
    assert list(table.features()) == ["x", "n", "colour"]
    assert table.labels("target").tolist() == sorted(FRAME.y)


@pytest.mark.parametrize(
    "array", [MATRIX, np.ascontiguousarray(MATRIX), MATRIX.astype(">f4"), MATRIX[:, 0]]
)
def test_npy(read, tmp_path, large, array):
    np.save(tmp_path / "t.npy", array)
    X = read(tmp_path / "t.npy").features().compute().to_numpy()
    np.testing.assert_array_equal(X, array.reshape(N, -1))
    assert X.itemsize == array.itemsize


def test_a_large_zarr_array_is_passed_on_as_it_is(read, tmp_path, large):
    zarr.create_array(tmp_path / "t.zarr", data=MATRIX, chunks=(128, 1))
    table = read(tmp_path / "t.zarr")
    assert isinstance(table.features(), zarr.Array)
    np.testing.assert_array_equal(np.vstack([w.features() for w in table.windows(1)]), MATRIX)


def test_faults_beyond_the_sample_name_their_row(read, tmp_path, large):
    frame = FRAME.astype({"x": str})
    frame.loc[850, "x"] = "oops"
    with pytest.raises(InputError, match="row 854, column 'x': 'oops'"):
        read(frame.to_csv(index=False).replace("\n00400", "\n \n\n00400"))
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=100)
    with pytest.raises(InputError, match="row 851, column 'x': 'oops'"):
        read(tmp_path / "t.parquet").features().compute()
    with pytest.raises(InputError, match="'B' looks like another spelling of 'b'"):
        read(FRAME.to_csv(index=False) + "1,1,1,red,B\n", "y").labels("target")


def test_a_column_that_starts_empty_is_not_lost(read, large):
    table = read(FRAME.assign(late=[None] * 899 + [2.5], never=None).to_csv(index=False), "y")
    assert table.features().compute().late.dropna().tolist() == [2.5]
    assert table.selection.left_out["never"] == "empty"


def test_sheets_must_be_chosen(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Some notes"]}).to_excel(book, sheet_name="Read me", index=False)
        pd.DataFrame({"a": [1.5]}).to_excel(book, sheet_name="one", index=False)
        pd.DataFrame({"b": [2.5]}).to_excel(book, sheet_name="two", index=False)
    with pytest.raises(InputError, match="sheets one, two; choose one with --sheet"):
        read(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", options={"sheet": "two"}).features().b.tolist() == [2.5]


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.arff", "t.npy", "t.zarr", "t.json"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(InputError, match=name):
        read("a,b\n1,2\n", name=name)


def test_what_is_not_a_table(read, tmp_path):
    np.save(tmp_path / "cube.npy", np.zeros((2, 2, 2)))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    (tmp_path / "b.csv").write_text("a,c\n1,2\n")
    for name, message in {
        "cube.npy": "not a table",
        "objects.npy": "pickled",
        "pipe": "a pipe",
        "empty": "no tables",
        "absent.csv": "no such file",
        "*.csv": "differ in their columns: b, c",
        ".": "mixes formats",
    }.items():
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


def test_spools_of_killed_processes_are_cleared_and_others_left(tmp_path):
    host = socket.gethostname()
    dead, others = f"{host}_99999999_a", [f"{host}_{os.getpid()}_b", "elsewhere_99999999_c"]
    for name in [dead, *others]:
        (tmp_path / name).mkdir()
    with spool_folder(str(tmp_path)) as folder:
        (tmp_path / folder).mkdir()
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(others)
