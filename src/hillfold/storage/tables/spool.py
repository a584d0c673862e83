"""Streaming a large text table once into Parquet parts, which workers then read in place."""

import os
import socket
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from hillfold.errors import RunError
from hillfold.storage import files
from hillfold.storage.tables.cells import PIECE_CELLS, Cells, File
from hillfold.storage.tables.columns import Column
from hillfold.storage.tables.paths import file_system

# Converting and writing take about three times as long as the parsing that feeds them.
MOST_THREADS = 4


class SpooledPart(NamedTuple):
    """Converted rows. Columns are stored by position, as one may serve in two roles."""

    file: File
    n_rows: int
    positions: dict[tuple[type, str], int]

    def read(self, columns: Sequence[Column]) -> pa.Table:
        stored = [str(self.positions[type(column), column.name]) for column in columns]
        try:
            with self.file.fs.open(self.file.path) as stream:
                parquet = pq.ParquetFile(stream, page_checksum_verification=True)
                table = parquet.read(stored, use_threads=False)
            if table.shape != (self.n_rows, len(stored)):
                raise ValueError("its shape has changed")
        except (OSError, ValueError, NotImplementedError) as error:
            raise RunError(
                f"{self.file.path} is lost or damaged ({error}); run again to rewrite it"
            ) from error
        return table.rename_columns([column.name for column in columns])


@contextmanager
def spool_folder(parent: str) -> Iterator[str]:
    """A folder for one process, removed when it ends, or by the next one if it was killed."""
    host = socket.gethostname()
    for name in files.children(parent):
        owner, _, pid = name.rpartition("_")[0].rpartition("_")
        if owner == host and pid.isdigit() and not psutil.pid_exists(int(pid)):
            _remove(f"{parent}/{name}")
    folder = f"{parent}/{host}_{os.getpid()}_{uuid.uuid4().hex}"
    try:
        yield folder
    finally:
        _remove(folder)


def spool(
    batches: Iterable[Cells],
    columns: Sequence[Column],
    folder: str,
    n_threads: int,
    progress: Callable[[int], None],
) -> list[SpooledPart]:
    """Convert and write parts on other threads while this one parses the next."""
    fs, path = file_system(folder)
    fs.makedirs(path, exist_ok=True)
    positions = {(type(column), column.name): i for i, column in enumerate(columns)}

    def write(group: list[Cells], file: File) -> SpooledPart:
        arrays = [
            pa.chunked_array([column.convert(cells) for cells in group]) for column in columns
        ]
        table = pa.table(arrays, names=[str(i) for i in range(len(columns))])
        with fs.open(file.path, "wb") as stream:
            # Floats hardly compress, and nobody filters these parts.
            plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
            pq.write_table(table, stream, len(table), write_page_checksum=True, **plain)
        return SpooledPart(file, len(table), positions)

    n_threads = min(n_threads, MOST_THREADS)
    parts: list[SpooledPart] = []
    pending: deque[Future[SpooledPart]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for number, group in enumerate(_grouped(batches)):
            if len(pending) >= n_threads:
                parts.append(pending.popleft().result())
                progress(parts[-1].n_rows)
            name = f"part-{number}.parquet"
            pending.append(pool.submit(write, group, File(fs, f"{path}/{name}", name)))
        return parts + [future.result() for future in pending]


def _grouped(batches: Iterable[Cells]) -> Iterator[list[Cells]]:
    group: list[Cells] = []
    n_cells = 0
    for cells in batches:
        group.append(cells)
        if (n_cells := n_cells + cells.table.num_rows * cells.table.num_columns) >= PIECE_CELLS:
            yield group
            group, n_cells = [], 0
    if group:
        yield group


def _remove(folder: str) -> None:
    fs, path = file_system(folder)
    with suppress(FileNotFoundError):
        fs.rm(path, recursive=True)
