"""Both pipelines through the SLURM profile and the batch script. Run by run.sh."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hillfold
from hillfold.cluster_configs import profiles

COMMANDS = {
    "cluster": ["cluster", "../points.parquet", "--out", "labels.csv", "--store", "store"],
    "train": ["train", "../table.csv", "--target", "y", "--model", "model.zip", "--store", "store"],
}
TWO_WORKERS = ["--ntasks-per-node=1", "--cpus-per-task=1"]


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def run_hillfold(*arguments, **options):
    return output_of(sys.executable, "-m", "hillfold", *arguments, **options)


def result(command, folder):
    if command == "cluster":
        return pd.read_csv(folder / "labels.csv")["cluster"].to_numpy()
    table = pd.read_csv(folder.parent / "table.csv").drop(columns="y")
    return hillfold.load(folder / "model.zip").predict_proba(table)


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, output_of("scontrol", "show", "job")
        time.sleep(0.05)


def jobs(states):
    return output_of("squeue", "--noheader", "--format=%i", f"--states={states}").split()


def submit(*arguments):
    Path("job.sbatch").write_text(run_hillfold("profile", "allocation"))
    return output_of("sbatch", "--parsable", *TWO_WORKERS, "job.sbatch", *arguments).strip()


def exit_status(job):
    wait_until(lambda: job in jobs("completed,failed"))
    fields = dict(
        f.split("=", 1) for f in output_of("scontrol", "show", "job", job).split() if "=" in f
    )
    assert not list(Path().glob(".hillfold-job-*"))
    print(Path(f"slurm-{job}.out").read_text())
    return int(fields["ExitCode"].split(":")[0])


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Jo's runs")
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200_000, 2)) + 8 * rng.integers(2, size=(200_000, 2))
    pd.DataFrame(points, columns=["x", "y"]).to_parquet(folder / "points.parquet")
    table = pd.DataFrame(rng.normal(size=(20_000, 6))).add_prefix("x")
    table.assign(y=table["x0"] * table["x1"] > 0).to_csv(folder / "table.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def on_threads(inputs):
    folder = inputs / "threads"
    folder.mkdir()
    for arguments in COMMANDS.values():
        run_hillfold(*arguments, cwd=folder)
    return {command: result(command, folder) for command in COMMANDS}


@pytest.fixture
def folder(inputs, request, monkeypatch):
    (inputs / request.node.name).mkdir()
    monkeypatch.chdir(inputs / request.node.name)
    monkeypatch.setenv("HILLFOLD_PYTHON", sys.executable)
    return Path.cwd()


@pytest.mark.parametrize("command", COMMANDS)
def test_profile_survives_scancel_and_matches_threads(command, folder, on_threads):
    edited = profiles.text("slurm")
    for shipped, small in [
        ("cores: 8", "cores: 2"),
        ("processes: 4", "processes: 1"),
        ("16GB", "4GB"),
        ("jobs: 4", "jobs: 2"),
    ]:
        edited = edited.replace(shipped, small)
    Path("site.yaml").write_text(edited)

    arguments = [*COMMANDS[command], "--cluster-config", "site.yaml"]
    with subprocess.Popen([sys.executable, "-m", "hillfold", *arguments]) as client:
        wait_until(lambda: list(folder.glob("store/data-*")) or client.poll() is not None)
        output_of("scancel", jobs("running")[0])
    assert client.returncode == 0
    np.testing.assert_array_equal(result(command, folder), on_threads[command])
    assert not jobs("pending,running")


def test_batch_script_clusters_as_threads_do(folder, on_threads):
    assert exit_status(submit(*COMMANDS["cluster"])) == 0
    np.testing.assert_array_equal(result("cluster", folder), on_threads["cluster"])


def test_batch_script_is_watched_requeued_and_resumed(folder, on_threads):
    def finished_units():
        units = folder.glob("store/*/experts/*/zarr.json")
        return {path: path.stat().st_mtime_ns for path in units}

    job = submit(*COMMANDS["train"])
    wait_until(finished_units)
    # Held still, so that the run cannot finish while it is looked at.
    output_of("scontrol", "suspend", job)
    before = finished_units()
    assert "running" in json.dumps(json.loads(run_hillfold("status", "store", "--json")))
    output_of("scontrol", "resume", job)
    output_of("scontrol", "requeue", job)
    wait_until(lambda: job in jobs("pending"))
    assert not (folder / "model.zip").exists()

    assert exit_status(job) == 0
    assert before.items() < finished_units().items()
    np.testing.assert_array_equal(result("train", folder), on_threads["train"])


def test_batch_job_fails_with_the_commands_status(folder):
    assert exit_status(submit("train", "../table.csv", "--target=absent", "--model=m.zip")) == 2
