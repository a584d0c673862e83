"""Break runs of both pipelines at random moments, and check that they finish or resume.

    python benchmarks/faults.py --trials 100

A trial's number is its seed, so `--first N --trials 1` repeats one. Linux only.
"""

import argparse
import collections
import contextlib
import importlib
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from forked import Cluster, Forked
from measure import print_header, print_row

import hillfold
from hillfold import cli

# Enough rows for several blocks, and few enough for a run of about a second.
CLUSTER_ROWS, TRAIN_ROWS = 150_000, 3_000
# Lowered, so that these small inputs are streamed and regrouped through the store like huge ones.
THRESHOLDS = {
    "hillfold.storage.tables.source.IN_MEMORY_BYTES": 0,
    "hillfold.ensemble.regions.MOST_REGION_ROWS": TRAIN_ROWS // 2,
}
POLL_SECONDS = 0.005
# What SLURM allows between SIGTERM and SIGKILL, shortened from its 30 s.
KILL_WAIT_SECONDS = 1.0
# A larger file system is somebody's real disk.
LARGEST_SMALL_DISK = 256 * 2**20


class Pipeline(NamedTuple):
    arguments: list[str]
    outputs: list[str]


class Attempt(NamedTuple):
    """A command that is running in `folder`, on threads if `cluster` is None."""

    folder: Path
    client: Forked
    cluster: Cluster | None

    def processes(self) -> list[Forked]:
        return [self.client, *(self.cluster.workers if self.cluster else [])]

    def cpu_seconds(self) -> float:
        return sum(process.cpu_seconds() for process in self.processes())


def kill_worker(attempt: Attempt, rng: random.Random) -> None:
    rng.choice(attempt.cluster.workers).send(signal.SIGKILL)


def kill_client(attempt: Attempt, rng: random.Random) -> None:
    attempt.client.send(signal.SIGKILL)


def kill_scheduler(attempt: Attempt, rng: random.Random) -> None:
    attempt.cluster.scheduler.send(signal.SIGKILL)


def ctrl_c(attempt: Attempt, rng: random.Random) -> None:
    attempt.client.send(signal.SIGINT)


def cancel_job(attempt: Attempt, rng: random.Random) -> None:
    """The signals that `scancel` sends. tests/slurm uses the command itself."""
    worker = rng.choice(attempt.cluster.workers)
    worker.send(signal.SIGTERM)
    time.sleep(KILL_WAIT_SECONDS)
    worker.send(signal.SIGKILL)


def delete_chunk(attempt: Attempt, rng: random.Random) -> None:
    some_chunk(attempt, rng).unlink()


def corrupt_chunk(attempt: Attempt, rng: random.Random) -> None:
    chunk = some_chunk(attempt, rng)
    content = bytearray(chunk.read_bytes())
    position = rng.randrange(len(content))
    content[position] ^= 1 << rng.randrange(8)
    chunk.write_bytes(content[:position] if rng.random() < 0.25 else content)


def fill_disk(attempt: Attempt, rng: random.Random) -> None:
    """Fill a small file system. On a large one, make writes fail with a file size limit."""
    if shutil.disk_usage(attempt.folder).total > LARGEST_SMALL_DISK:
        for process in attempt.processes():
            process.limit_file_size(rng.randrange(2048))
        return
    with contextlib.suppress(OSError), (attempt.folder / "filler").open("wb", 0) as filler:
        while filler.write(bytes(2**20)):
            pass


def some_chunk(attempt: Attempt, rng: random.Random) -> Path:
    while True:
        running = attempt.client.running()
        chunks = sorted(
            Path(folder, name)
            for folder, _, names in os.walk(attempt.folder / "store")
            for name in names
            if name != "zarr.json" and not name.startswith(".")
        )
        if chunks:
            return rng.choice(chunks)
        if not running:
            raise FileNotFoundError("the run ended before it saved a chunk")
        time.sleep(POLL_SECONDS)


Fault = Callable[[Attempt, random.Random], None]
NEED_CLUSTER = [kill_worker, cancel_job, kill_scheduler]
DAMAGE = [delete_chunk, corrupt_chunk]
MUST_FINISH = [kill_worker, cancel_job]
FAULTS: list[Fault] = [*NEED_CLUSTER, kill_client, ctrl_c, *DAMAGE, fill_disk]


def make_pipelines(folder: Path) -> dict[str, Pipeline]:
    """Write the inputs, and load the kernels here so that every forked process has them."""
    for name, value in THRESHOLDS.items():
        mock.patch(name, value).start()
    rng = np.random.default_rng(0)
    blobs = rng.normal(size=(CLUSTER_ROWS, 2)) + 8 * rng.integers(2, size=(CLUSTER_ROWS, 2))
    features = rng.normal(size=(TRAIN_ROWS, 6))
    target = (features[:, 0] * features[:, 1] > 0).astype(int)
    points, table = folder / "points.parquet", folder / "table.csv"
    pd.DataFrame(blobs, columns=["x", "y"]).to_parquet(points)
    pd.DataFrame(features).add_prefix("x").assign(y=target).to_csv(table, index=False)
    hillfold.DENCLUE(n_jobs=1).fit(blobs)
    hillfold.ClusterEnsembleClassifier(n_jobs=1).fit(features, target).predict(features[:9])
    for module in ("dask.array", "dask.dataframe", "zarr", "hillfold.cluster_configs.connect"):
        importlib.import_module(module)
    model = ["--model", "model.zip", "--store", "store"]
    return {
        "DENCLUE": Pipeline(
            ["cluster", str(points), "--out", "labels.parquet", *model],
            ["labels.parquet", "model.zip"],
        ),
        "classifier": Pipeline(["train", str(table), "--target", "y", *model], ["model.zip"]),
    }


def start(pipeline: Pipeline, folder: Path, cluster: Cluster | None) -> Attempt:
    where = ["--scheduler-file", str(cluster.scheduler_file)] if cluster else []
    return Attempt(folder, Forked(cli.main, [*pipeline.arguments, *where], folder), cluster)


def read_outputs(pipeline: Pipeline, folder: Path) -> dict[str, object]:
    def content(path: Path) -> object:
        if path.suffix != ".zip":
            return path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return {name: content(folder / name) for name in pipeline.outputs if (folder / name).exists()}


class Reference(NamedTuple):
    outputs: dict[str, object]
    cpu_seconds: dict[bool, float]  # Of an undisturbed run, by whether it is on a cluster.


def undisturbed(pipeline: Pipeline, scratch: Path) -> Reference:
    outputs, cpu_seconds = {}, {}
    for on_cluster in (False, True):
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
            attempt = start(
                pipeline, folder, stack.enter_context(Cluster()) if on_cluster else None
            )
            idle = attempt.cpu_seconds()
            assert attempt.client.wait() == 0, attempt.client.log
            cpu_seconds[on_cluster] = attempt.cpu_seconds() - idle
            outputs[on_cluster] = read_outputs(pipeline, folder)
    assert outputs[False] == outputs[True], "threads and cluster disagree"
    assert list(outputs[False]) == pipeline.outputs
    return Reference(outputs[False], cpu_seconds)


def trial(
    pipeline: Pipeline, reference: Reference, fault: Fault, rng: random.Random, folder: Path
) -> str | None:
    """Returns how the run ended, or None if it was over before the fault came."""
    on_cluster = fault in NEED_CLUSTER or rng.random() < 0.5
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(Cluster()) if on_cluster else None
        attempt = start(pipeline, folder, cluster)
        stack.callback(attempt.client.stop)
        # Measured in CPU time, the moment does not depend on how busy the machine is.
        moment = attempt.cpu_seconds() + rng.random() * reference.cpu_seconds[on_cluster]
        while attempt.client.running() and attempt.cpu_seconds() < moment:
            time.sleep(POLL_SECONDS)
        if not attempt.client.running():
            return None
        with contextlib.suppress(FileNotFoundError):  # The run removed a temporary chunk first.
            fault(attempt, rng)
        finished = attempt.client.wait() == 0
        check_outputs(pipeline, reference, attempt, finished)
        assert finished or attempt.client.log.count("Traceback") == 0, attempt.client.log
        assert finished or fault not in MUST_FINISH, attempt.client.log
        if finished and fault not in DAMAGE:
            return "finished"

        (folder / "filler").unlink(missing_ok=True)
        if fault in DAMAGE:  # Once more, now that every kind of chunk exists.
            with contextlib.suppress(FileNotFoundError):
                fault(attempt, rng)
            for name in pipeline.outputs:
                (folder / name).unlink(missing_ok=True)
        # A dead client's tasks may still be writing while its cluster serves the second run.
        again = start(pipeline, folder, cluster if fault in (kill_client, ctrl_c) else None)
        stack.callback(again.client.stop)
        assert again.client.wait() == 0, again.client.log
        check_outputs(pipeline, reference, again, True)
        return "finished" if finished else "resumed"


def check_outputs(pipeline: Pipeline, reference: Reference, attempt: Attempt, done: bool) -> None:
    outputs = read_outputs(pipeline, attempt.folder)
    for name, content in outputs.items():
        assert content == reference.outputs[name], f"{name} differs from an undisturbed run's"
    assert not done or list(outputs) == pipeline.outputs, "success without every output"


def run_trials(seeds: range, inputs: Path, scratch: Path) -> collections.Counter:
    pipelines = make_pipelines(inputs)
    references = {name: undisturbed(pipeline, scratch) for name, pipeline in pipelines.items()}
    counts = collections.Counter()
    for seed in seeds:
        name = list(pipelines)[seed % 2]
        fault, rng, outcome = FAULTS[seed // 2 % len(FAULTS)], random.Random(seed), None
        while outcome is None:
            with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
                try:
                    outcome = trial(pipelines[name], references[name], fault, rng, Path(folder))
                except AssertionError as error:
                    outcome = "failed"
                    print(error, file=sys.stderr)
        print(f"trial {seed}: {name}, {fault.__name__}: {outcome}", file=sys.stderr, flush=True)
        counts[fault, outcome] += 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2 * len(FAULTS))
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--small-disk", type=Path, help="a tmpfs of 64 to 256 MB, to fill for real")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that children are stopped.
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(options.first, options.first + options.trials)
        counts = run_trials(seeds, Path(folder), options.small_disk or Path(folder))
    outcomes = ("finished", "resumed", "failed")
    print_header(["fault", *outcomes])
    for fault in FAULTS:
        print_row([fault.__name__.replace("_", " "), *(counts[fault, end] for end in outcomes)])
    return int(any(counts[fault, "failed"] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
