"""The runtime, driven by a toy pipeline whose right answer NumPy gives directly."""

from typing import NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr

from hillfold.errors import DamagedStoreError, InputError
from hillfold.inputs import training_source
from hillfold.pipelines.execute import Job, Options, execute, make_plan
from hillfold.pipelines.plan import Step
from hillfold.pipelines.rowwise import label_rows
from hillfold.pipelines.shuffle import shuffle
from hillfold.storage.run_store import read_status
from hillfold.tasks.pack import Inline, Stage
from hillfold.tasks.shuffle import Routed

X = np.random.default_rng(0).normal(size=(70_000, 8))
Y = np.arange(len(X)) % 3


class Group(NamedTuple):
    features: np.ndarray
    target: np.ndarray


class Total(NamedTuple):
    sums: np.ndarray
    count: int


def route(block):
    return Routed(block.target, Group(block.features, block.target))


def total(group, column):
    return Total(group.features[:, : column + 1].sum(axis=0), len(group.target))


def sign(features, column):
    return (features[:, column] > 0).astype(np.int64)


TOTAL = Stage("total", total, saves="totals", record=Total)


def toy(run, rows):
    groups = shuffle(run, (0,), [Inline(route, block) for block in rows.blocks], 4)
    refs = [run.add(TOTAL, (g, c), groups[g], c, seconds=0.001) for g in range(4) for c in range(8)]
    return run.compute(refs), label_rows(run, rows, sign, 1, np.int64), run.tally.stages


def run_toy(features=X, target=Y, settings=None, pipeline=toy, **options):
    source = training_source(features, target, text=True)
    return execute(Job("toy", [source], settings), Options(**options), pipeline)


def assert_right(result, features=X):
    totals, labels, _ = result
    for position, found in enumerate(totals):
        group, column = divmod(position, 8)
        rows = features[group == Y]
        np.testing.assert_array_equal(found.sums, rows[:, : column + 1].sum(axis=0))
        assert found.count == len(rows)
    np.testing.assert_array_equal(np.asarray(labels), features[:, 1] > 0)


def inputs(kind, folder):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    if kind == "dask frame":
        lazy = dd.from_pandas(frame.assign(y=Y.astype(str)), npartitions=3)
        return lazy.drop(columns="y"), lazy["y"]
    if kind == "zarr":
        return zarr.create_array(folder / "x.zarr", data=X, chunks=(9_000, 4)), Y
    if kind == "dask":
        return da.from_array(X, chunks=(11_111, 3)), da.from_array(Y, chunks=20_000)
    return (frame if kind == "pandas" else X), Y


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("kind", ["numpy", "pandas", "dask", "dask frame", "zarr"])
def test_every_input_gives_the_same_result(kind, stored, tmp_path):
    result = run_toy(*inputs(kind, tmp_path), store=tmp_path / "run" if stored else None)
    assert_right(result)
    assert isinstance(result[1], np.ndarray if kind in ("numpy", "pandas") else da.Array)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("kind", ["numpy", "dask frame"])
def test_a_client_gives_the_same_result(kind, stored, tmp_path, client):
    result = run_toy(*inputs(kind, tmp_path), store=tmp_path / "run" if stored else None)
    assert_right(result)
    assert result[2]["total"]["done"] == 32
    assert "total" in client.run_on_scheduler(
        lambda dask_scheduler: [*dask_scheduler.task_prefixes]
    )


@pytest.mark.parametrize(("pack", "n_units"), [(True, 8), (False, 32)])
def test_packing_changes_only_the_number_of_tasks(pack, n_units, tmp_path):
    with dask.config.set({"hillfold.pack": pack}):
        assert_right(run_toy(store=tmp_path))
    assert len(list(tmp_path.glob("toy-*/totals/total-*"))) == n_units


@pytest.mark.parametrize("n_destinations", [1, 3, 4, 9, 20])
def test_a_shuffle_in_rounds_keeps_every_row_in_order(n_destinations, tmp_path, monkeypatch):
    monkeypatch.setattr("hillfold.pipelines.shuffle.MOST_WAYS", 3)
    # Squaring makes the destinations uneven, and leaves some empty.
    target = np.random.default_rng(0).integers(40, size=len(X)) ** 2 % n_destinations

    def route_by_target(block):
        destination = target[block.start : block.start + len(block.features)]
        return Routed(destination, Group(block.features, block.target))

    def regroup(run, rows):
        routed = [Inline(route_by_target, block) for block in rows.blocks]
        return run.compute(shuffle(run, (0,), routed, n_destinations))

    groups = run_toy(store=tmp_path, pipeline=regroup)
    assert len(groups) == n_destinations
    for destination, group in enumerate(groups):
        np.testing.assert_array_equal(group.features, X[target == destination])


def test_a_rerun_reuses_units_only_for_the_same_data_and_settings(tmp_path):
    changed = X.copy()
    changed[-1, -1] += 1
    assert run_toy(store=tmp_path)[2]["total"]["reused"] == 0
    assert run_toy(da.from_array(X, chunks=9_999), store=tmp_path)[2]["total"]["reused"] == 32
    assert run_toy(settings={"k": 2}, store=tmp_path)[2]["total"]["reused"] == 0
    assert_right(run_toy(changed, store=tmp_path), changed)
    assert [status["state"] for status in read_status(tmp_path)] == ["finished"] * 3


def test_zarr_reads_the_store(tmp_path):
    run_toy(store=tmp_path)
    (status,) = read_status(tmp_path)
    root = zarr.open_group(tmp_path, mode="r")
    np.testing.assert_array_equal(root[status["data"][0]]["features"][:], X)
    np.testing.assert_array_equal(root[status["run"]]["labels"][:], X[:, 1] > 0)
    assert len(root.members(max_depth=None)) > 20


@pytest.mark.parametrize("damage", ["delete", "flip", "truncate"])
@pytest.mark.parametrize("pattern", ["c.*", "*/**/zarr.json", "checksum.*"])
def test_a_rerun_repairs_damage(damage, pattern, tmp_path):
    run_toy(da.from_array(X), store=tmp_path)
    for path in sorted(set(tmp_path.rglob(pattern)))[::2]:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content if damage == "flip" else content[:5])
        if damage == "delete":
            path.unlink()
    assert_right(run_toy(da.from_array(X), store=tmp_path))


@pytest.mark.parametrize("content", ["7", '{"attributes": {"state": "failed", "updated": 1.0}}'])
def test_metadata_of_another_shape_counts_as_damage(content, tmp_path):
    run_toy(store=tmp_path)
    for path in tmp_path.glob("*/**/zarr.json"):
        path.write_text(content)
    assert read_status(tmp_path) == []
    assert_right(run_toy(store=tmp_path))


def test_a_chunk_lost_during_the_run_is_recomputed(tmp_path):
    attempts = []

    def sabotaged(run, rows):
        if not attempts:
            next(tmp_path.glob("data-*/features/c.1.0")).unlink()
        attempts.append(run)
        return toy(run, rows)

    assert_right(run_toy(da.from_array(X), store=tmp_path, pipeline=sabotaged))
    assert len(attempts) == 2


def test_lazy_labels_fail_on_a_lost_chunk(tmp_path):
    labels = run_toy(da.from_array(X), store=tmp_path)[1]
    next(tmp_path.glob("toy-*/labels/c.1")).unlink()
    with pytest.raises(DamagedStoreError):
        labels.compute()


def test_input_that_changes_during_the_run_is_an_error(tmp_path):
    array = zarr.create_array(tmp_path / "x.zarr", data=X, chunks=(9_000, 8))

    def rewrite(run, rows):
        array[5, 5] = 0
        return toy(run, rows)

    with pytest.raises(InputError, match="changed during the run"):
        run_toy(array, store=tmp_path / "run", pipeline=rewrite)
    assert read_status(tmp_path / "run")[0]["state"] == "failed"


def test_a_foreign_folder_or_file_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for store in (tmp_path, tmp_path / "thesis.txt"):
        with pytest.raises(InputError, match="not a hillfold store"):
            run_toy(store=store)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("step", "advice"),
    [(Step("huge", 1, 10**15), "more memory"), (Step("huge", 1, 1, 10**18), "larger disk")],
)
def test_a_plan_that_cannot_fit_is_refused(step, advice, tmp_path):
    job = Job("toy", [training_source(X, text=False)], None, [step])
    with pytest.raises(InputError, match=advice):
        make_plan(job, Options(tmp_path / "run"))
    assert not list(tmp_path.iterdir())


def test_calls_may_depend_on_calls_of_their_own_stage():
    add = Stage("add", sum)

    def tree(run, rows):
        refs = list(range(16))
        while len(refs) > 1:
            pairs = range(0, len(refs), 2)
            refs = [run.add(add, (len(refs), i), refs[i : i + 2], seconds=1e-6) for i in pairs]
        return run.compute(refs)

    assert run_toy(pipeline=tree) == [120]


@pytest.mark.parametrize("stored", [False, True])
def test_lazy_labels_can_be_assigned_to_their_frame(stored, tmp_path):
    table = pd.DataFrame(X, columns=list("abcdefgh"))
    table.to_parquet(tmp_path / "x.parquet", row_group_size=15_000)
    frame = dd.read_parquet(tmp_path / "x.parquet", split_row_groups=True)
    frame = frame[frame.a > -1]
    labels = run_toy(
        frame[["a", "b"]],
        None,
        store=tmp_path / "run" if stored else None,
        pipeline=lambda run, rows: label_rows(run, rows, sign, 1, np.int64),
    )
    found = frame.assign(label=labels).compute()
    np.testing.assert_array_equal(found.label, table.b[table.a > -1] > 0)
