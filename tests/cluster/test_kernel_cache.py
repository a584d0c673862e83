"""Compiling kernels where the cache is cold and shared, or cannot be written."""

import os
import subprocess
import sys

import numpy as np
from sklearn.datasets import make_blobs

import hillfold


def test_four_workers_race_to_fill_a_cold_cache(start_cluster, tmp_path, monkeypatch):
    points, _ = make_blobs(500, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = hillfold.DENCLUE().fit(points)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))

    for n_workers in (4, 1):  # The last one runs what the race left in the cache.
        folder = tmp_path / f"{n_workers}-workers"
        folder.mkdir()
        with (
            start_cluster(folder, n_workers) as path,
            hillfold.connect("scheduler", scheduler_file=path) as client,
        ):
            client.wait_for_workers(n_workers, timeout=120)
            labels = [
                client.submit(model.predict, points, workers=name, pure=False)
                for name in client.nthreads()
            ]
            np.testing.assert_array_equal(client.gather(labels), [model.labels_] * n_workers)
        assert list(tmp_path.glob("kernels/**/*.nbi"))


def test_kernel_runs_where_neither_install_nor_home_is_writable(tmp_path):
    # A file in the place of each cache folder stops root as well.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "program.py").write_text(
        "from hillfold.jit import kernel\n@kernel\ndef twice(x): return 2 * x\nprint(twice(21))"
    )
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    environment.pop("NUMBA_CACHE_DIR", None)
    output = subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment)
    assert output.strip() == b"42"
