import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.metrics import adjusted_rand_score

import hillfold
from hillfold.cli import results
from hillfold.storage.tables import pieces, source, spool, text

CLUSTER = "cluster data.csv --out labels.csv"
TRAIN = "train data.csv --target kind --model model.zip"


def as_typed(path):
    return pd.read_csv(path, dtype=str, na_filter=False)


def test_cluster_then_predict(run, blobs):
    found = run(
        f"{CLUSTER} --keep id --model model.zip --probabilities --report r.html --json"
    ).json
    labels = pd.read_csv("labels.csv", dtype={"id": str})
    assert labels.id.tolist() == blobs.id.tolist()
    assert adjusted_rand_score(blobs.kind, labels.cluster) > 0.95
    assert labels.cluster.tolist() == hillfold.DENCLUE().fit_predict(blobs[["x", "y"]]).tolist()
    assert found["cluster_sizes"] == np.bincount(labels.cluster[labels.cluster >= 0]).tolist()
    assert (found["columns"], list(found["left_out"])) == (["x", "y"], ["id", "kind"])
    assert "kind (text)" in Path("r.html").read_text()
    assert (
        run(
            "predict model.zip data.csv --keep id --probabilities --out again.csv --report p.html"
        ).status
        == 0
    )
    assert Path("again.csv").read_text() == Path("labels.csv").read_text()
    assert [r["state"] for r in run("status labels.run.zarr --json").json["runs"]] == ["finished"]
    assert "finished" in run("status labels.run.zarr").out


def test_train_then_predict_on_another_export(run, blobs):
    outcome = run(f"{TRAIN} --report r.html")
    assert "Using 2 columns: x, y" in outcome.out
    assert "Left out: id (an identifier" in outcome.out
    blobs[["y", "id", "x"]].rename(columns=str.upper).to_csv("new.csv", sep=";", decimal=",")
    assert (
        run("predict model.zip new.csv --out p.parquet --probabilities --report p.html").status == 0
    )
    predicted = pd.read_parquet("p.parquet")
    assert predicted.prediction.tolist() == blobs.kind.tolist()
    assert list(predicted)[1:] == ["probability_007", "probability_NA", "probability_é b"]
    np.testing.assert_array_equal(
        predicted.iloc[:, 1:], hillfold.load("model.zip").predict_proba(blobs)
    )


def test_settings_reach_the_estimators(run):
    run(f"{CLUSTER} --model c.zip --bandwidth 0.5 --scale --seed 3 --jobs 1 --no-pack")
    settings = hillfold.load("c.zip").get_params()
    assert [settings[name] for name in ("bandwidth", "scale", "random_state")] == [0.5, True, 3]
    run(f"{TRAIN} --n-levels 2 --n-clusters 4 --class-weight balanced")
    settings = hillfold.load("model.zip").get_params()
    assert [settings[n] for n in ("n_levels", "n_clusters", "class_weight")] == [2, 4, "balanced"]


def test_a_chosen_number_of_clusters(run):
    assert run(f"{CLUSTER} --n-clusters 2 --no-noise --json").json["cluster_sizes"] == [200, 100]


def test_missing_values_and_a_dominant_column_are_pointed_out(run, blobs):
    blobs.assign(x=blobs.x.mask(blobs.index < 2) * 1000).to_csv("data.csv", index=False)
    found = run(f"{CLUSTER} --json").json
    assert found["n_missing"] == 2
    assert pd.read_csv("labels.csv").cluster[:2].tolist() == [-1, -1]
    assert "2 rows" in found["notes"][0]
    assert "'x'" in found["notes"][1]
    assert len(run(f"{CLUSTER} --scale --json").json["notes"]) == 1


def test_evaluate(run, blobs):
    blobs.assign(site=blobs.index % 6).to_csv("sites.csv", index=False)
    found = run(
        "evaluate sites.csv --target KIND --folds 3 --groups site --report r.html --json"
    ).json
    assert found["columns"] == ["x", "y"]
    assert found["accuracy"] == 1
    assert Path(found["outputs"]["report"]).exists()


@pytest.mark.parametrize("command", [CLUSTER, TRAIN, "evaluate data.csv --target kind"])
def test_a_dry_run_plans_without_connecting_or_writing(run, command):
    plan = run(f"{command} --dry-run --cluster-config absent.yaml --json").json["plan"]
    assert plan["n_rows"] == 300
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_out_of_core_on_a_cluster_gives_the_same_files(run, blobs, client, monkeypatch, name):
    blobs.to_parquet("data.parquet", row_group_size=70)
    where = f"--scheduler {client.scheduler.address}"

    def outputs(tag, options=""):
        for command in (
            f"cluster {name} --keep id --out {tag}-c.csv",
            f"train {name} --target kind --model {tag}.zip",
            f"predict {tag}.zip {name} --keep id --probabilities --out {tag}-p.csv",
        ):
            outcome = run(f"{command} {options}")
            assert outcome.status == 0, outcome.err
        return [Path(f"{tag}-{kind}.csv").read_text() for kind in "cp"]

    in_memory = outputs("small")
    monkeypatch.setattr(source, "IN_MEMORY_BYTES", 1_000)
    monkeypatch.setattr(text, "BLOCK_BYTES", 2_000)
    monkeypatch.setattr(results, "WINDOW_CELLS", 700)
    for module in (pieces, spool):
        monkeypatch.setattr(module, "PIECE_CELLS", 250)
    assert outputs("large", where) == in_memory
    assert not list(Path().glob("*.run.zarr/tables/*/"))


def test_arrays_in_and_out(run, blobs):
    np.save("data.npy", blobs[["x", "y"]].to_numpy())
    run(CLUSTER)
    assert run("cluster data.npy --out labels.zarr").status == 0
    assert (
        zarr.open_group("labels.zarr")["cluster"][:].tolist()
        == pd.read_csv("labels.csv").cluster.tolist()
    )


def test_the_demo_runs_twice_and_only_in_its_own_folder(run):
    first = run("demo --json").json
    assert first["held_out_accuracy"] > 0.95
    assert first["cluster"]["n_rows"] == len(as_typed("hillfold-demo/wine-clusters.csv"))
    assert "Everything is in hillfold-demo" in run("demo").out
    assert run("demo --out .").status == 2


def test_reproduce_passes_its_options_on_and_copies_the_report(run, monkeypatch):
    def experiments(out, **settings):
        (out / "report.html").write_text("findings")
        return {"report": out / "report.html", **settings}

    monkeypatch.setattr("hillfold.reproduce_ensemble.run", experiments)
    found = run("reproduce ensemble --quick --seed 4 --data sets --report r.html --json").json
    assert [found[name] for name in ("quick", "seed", "data")] == [True, 4, "sets"]
    assert found["store"] == "hillfold-ensemble/run.zarr"
    assert Path("r.html").read_text() == "findings"
    assert run("reproduce ensemble --out .").status == 2


def test_profiles(run):
    assert "slurm" in run("profile --json").json
    assert run("profile slurm").out == run("profile slurm --json").json["text"]
    assert run("profile absent").status == 2


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", ["numpy", "dask", "pyarrow"]),
        (CLUSTER, ["dask.dataframe", "distributed", "matplotlib"]),
    ],
)
def test_small_jobs_import_only_what_they_need(blobs, command, unwanted):
    script = (
        "import json, sys; from hillfold.cli import main;"
        "assert main(sys.argv[1:]) == 0; print(json.dumps(list(sys.modules)))"
    )
    out = subprocess.check_output([sys.executable, "-c", script, *command.split()], text=True)
    assert not set(unwanted) & set(json.loads(out.splitlines()[-1]))
