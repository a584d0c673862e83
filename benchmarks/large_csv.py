"""Time the streaming of a large CSV file beside other readers."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from dask.system import CPU_COUNT
from measure import best_time, print_header, print_row

from hillfold.storage.tables.cells import ReadOptions
from hillfold.storage.tables.selection import Wishes, select
from hillfold.storage.tables.source import open_source
from hillfold.storage.tables.table import load

COLUMNS = 20


def time_streaming(folder, n_rows):
    import dask.dataframe as dd

    values = np.random.default_rng(0).normal(size=(COLUMNS, n_rows)).round(5)
    path = folder / "large.csv"
    pyarrow.csv.write_csv(pa.table({f"x{j}": values[j] for j in range(COLUMNS)}), path)

    def stream():
        source = open_source(str(path), ReadOptions())
        selection = select(source, Wishes())
        load(source, selection, list, lambda: str(folder / "parts"), CPU_COUNT, lambda _: None)

    seconds, _ = best_time(stream, 2)
    peers = {
        "`pandas.read_csv`": lambda: pd.read_csv(path),
        "Dask, CSV to Parquet": lambda: dd.read_csv(path).to_parquet(
            folder / "dask", compression=None
        ),
        "`pyarrow.csv.read_csv`": lambda: pyarrow.csv.read_csv(path),
    }
    for name, job in peers.items():
        peer, _ = best_time(lambda job=job: job() is None, 2)
        what = f"Streaming {path.stat().st_size / 1e6:.0f} MB of CSV into parts"
        print_row([what, seconds, name, peer, seconds / peer])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the large CSV")
    rows = parser.parse_args().rows
    print_header(["Job", "Seconds", "Beside", "Seconds", "Time ratio"])
    with tempfile.TemporaryDirectory() as scratch:
        time_streaming(Path(scratch), rows)
