"""Writing results block by block as CSV, Parquet or Zarr, so that they appear whole or not."""

import csv
import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from fsspec.utils import infer_compression

from hillfold.errors import InputError
from hillfold.storage import files
from hillfold.storage.tables.columns import is_text
from hillfold.storage.tables.paths import FORMATS, file_system, suffix

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
ZARR_CHUNK_ROWS = 1 << 20
# The attribute by which a Zarr output is known, and so may be replaced.
_ZARR_MARK = "hillfold_output"
# A spreadsheet takes text for a formula if it starts like one, unless it is a number or one sign.
_FORMULA = r"(?s)^\s*(=.|[-+@].*[\pL\pN])"
_SIGNED_NUMBER = r"^\s*[-+][0-9.,]+([eE][-+]?[0-9]+)?\s*$"


def check_table_output(location: str) -> None:
    """Refuse, before any work is done, a table that could not be written here."""
    kind = _output_format(location)
    fs, path = file_system(location)
    if kind != "zarr":
        check_file_output(location)
    elif fs.exists(path):
        url = files.absolute_url(location)
        parts = set(files.children(url)) - {"zarr.json"}
        groups = [f"{url}/{name}" for name in parts] or [url] * len(files.children(url))
        if fs.isfile(path) or not all(_ZARR_MARK in (files.read_group(g) or {}) for g in groups):
            raise InputError(f"{location} exists and is not an output of hillfold; choose another")


def check_file_output(location: str) -> None:
    fs, path = file_system(location)
    if fs.isdir(path):
        raise InputError(f"{location} is a folder; name a file to write")
    if not files.is_remote(location) and fs.exists(path) and not fs.isfile(path):
        raise InputError(f"{location} is a pipe or a device; name a file to write")


def write_table(location: str, blocks: Iterable[pa.Table], notes: list[str]) -> None:
    """Write to a hidden folder, then rename the result into place or upload it."""
    check_table_output(location)
    kind = _output_format(location)
    fs, path = file_system(location)
    beside = None if files.is_remote(files.absolute_url(location)) else Path(path).parent
    if beside is not None:
        beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, ".", beside) as folder:
        draft = Path(folder, PurePosixPath(path).name)
        blocks = iter(blocks)
        first = next(blocks)
        writer = {"text": _write_text, "parquet": _write_parquet, "zarr": _write_zarr}[kind]
        writer(draft, first.schema, chain([first], blocks), notes)
        if beside is None:
            _upload(draft, fs, path)
            return
        if Path(path).is_dir():
            Path(path).rename(f"{draft}.old")
        draft.replace(path)


def _output_format(location: str) -> str:
    extension = suffix(location)
    compressed = infer_compression(location.lower())
    if extension in _SEPARATORS or (
        FORMATS.get(extension) in ("parquet", "zarr") and not compressed
    ):
        return FORMATS[extension]
    raise InputError(f"{location}: an output table must end in .csv, .tsv, .parquet or .zarr")


def _upload(draft: Path, fs: Any, path: str) -> None:
    """Object stores have no rename. A group's own metadata goes first and comes back last."""
    if draft.is_file():
        fs.put_file(str(draft), path)
        return
    if fs.exists(path):
        with suppress(FileNotFoundError):
            fs.rm_file(f"{path}/zarr.json")
        fs.rm(path, recursive=True)
    new = [file for file in draft.rglob("*") if file.is_file()]
    for file in sorted(new, key=lambda file: (file.parent == draft, file.name != "zarr.json")):
        fs.put_file(str(file), f"{path}/{file.relative_to(draft).as_posix()}")


def _write_text(
    draft: Path, schema: pa.Schema, blocks: Iterator[pa.Table], notes: list[str]
) -> None:
    import pyarrow.csv

    separator = _SEPARATORS[suffix(draft.name)]
    header = io.StringIO()
    names = _as_text(pa.array(schema.names)).to_pylist()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
    fs, path = file_system(str(draft))
    marked = False
    with fs.open(path, "wb", compression=infer_compression(path.lower())) as stream:
        stream.write(header.getvalue().encode())
        for block in blocks:
            columns = [_as_text(c) if is_text(c.type) else c for c in block.columns]
            marked |= not all(
                a.equals(b) for a, b in zip(columns, block.columns, strict=True) if is_text(b.type)
            )
            special = (
                pc.match_substring_regex(c, f'["\r\n{separator}]')
                for c in columns
                if is_text(c.type)
            )
            # Arrow quotes either all text or none.
            quoting = "needed" if any(pc.any(found).as_py() for found in special) else "none"
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter=separator, quoting_style=quoting
            )
            pyarrow.csv.write_csv(pa.table(columns, names=schema.names), stream, options)
    if marked:
        notes.append(
            "text that a spreadsheet would run as a formula was written after an apostrophe"
        )


def _as_text(values: Any) -> Any:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    values = values.cast(pa.string())
    formulas = pc.match_substring_regex(values, _FORMULA)
    if not pc.any(formulas).as_py():
        return values
    formulas = pc.and_not(formulas, pc.match_substring_regex(values, _SIGNED_NUMBER))
    return pc.if_else(formulas, pc.binary_join_element_wise("'", values, ""), values)


def _write_parquet(
    draft: Path, schema: pa.Schema, blocks: Iterator[pa.Table], notes: list[str]
) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(draft, schema) as writer:
        for block in blocks:
            writer.write_table(block)


def _write_zarr(
    draft: Path, schema: pa.Schema, blocks: Iterator[pa.Table], notes: list[str]
) -> None:
    """A group with one array for each column."""
    import zarr
    from zarr.codecs import Crc32cCodec, ZstdCodec

    if bad := [
        n for n in schema.names if set(n) & set("/\\") or n.startswith((".", "__", "zarr.json"))
    ]:
        raise InputError(f"a Zarr array cannot be named {bad[0]!r}; write CSV or Parquet instead")
    group = zarr.create_group(draft, attributes={_ZARR_MARK: schema.names})
    arrays: dict[str, Any] = {}
    for block in blocks:
        for name, column in zip(schema.names, block.columns, strict=True):
            if pa.types.is_floating(column.type) or (
                pa.types.is_integer(column.type) and not column.null_count
            ):
                values = column.to_numpy()
            else:
                values = column.cast(pa.string()).fill_null("").to_numpy().astype("T")
            if name not in arrays:
                arrays[name] = group.create_array(
                    name,
                    shape=(0,),
                    dtype=values.dtype,
                    chunks=(min(ZARR_CHUNK_ROWS, len(values)),),
                    compressors=[ZstdCodec(), Crc32cCodec()],
                    attributes={_ZARR_MARK: True},
                    config={"write_empty_chunks": True},
                )
            if values.dtype != arrays[name].dtype:
                raise InputError(
                    f"column {name!r} has gaps, which Zarr's integers lack; write CSV or Parquet"
                )
            arrays[name].append(values)
