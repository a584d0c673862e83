"""From what the user typed (a file, folder, glob or URL) to files and their format."""

import re
from glob import has_magic
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import fsspec
from fsspec.utils import infer_compression

from hillfold.errors import InputError
from hillfold.storage.files import absolute_url, is_remote
from hillfold.storage.tables.cells import File, listed, reading

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), "text"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
    ".arff": "arff",
    ".npy": "npy",
    ".zarr": "zarr",
}
_OTHER_FORMATS = {".json", ".jsonl", ".npz", ".h5", ".hdf5", ".feather", ".pkl", ".mat", ".html"}
_ZARR_MARKS = {"zarr.json", ".zarray", ".zgroup"}


def suffix(path: str) -> str:
    """The extension in lower case, looking past a compression's: .csv for a.CSV.gz."""
    name = PurePosixPath(path.lower())
    return (name.with_suffix("") if infer_compression(name.name) else name).suffix


def file_system(location: str) -> tuple[Any, str]:
    if not is_remote(location := absolute_url(location)):
        return fsspec.filesystem("file"), location
    with reading(location, "a URL"):
        return fsspec.url_to_fs(location)  # type: ignore[no-any-return]


def find_files(location: str) -> tuple[str, list[File]]:
    """The format and the files of a table, in the order that people number them."""
    fs, path = file_system(location)
    with reading(location, "a table"):
        if fs.isdir(path):
            if _ZARR_MARKS & {PurePosixPath(name).name for name in fs.ls(path, detail=False)}:
                return "zarr", [File(fs, path, location)]
            paths = _tables_in(fs, path, location)
        elif fs.isfile(path):
            return _format(path), [File(fs, path, location)]
        elif fs.exists(path):
            raise InputError(f"{location} is a pipe or a device; save the table as a file")
        elif not (paths := [p for p in fs.glob(path) if fs.isfile(p)] if has_magic(path) else []):
            raise InputError(f"{location}: no such file")
    paths.sort(key=lambda p: [int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", p))])
    formats = sorted({_format(path) for path in paths})
    if len(formats) > 1:
        raise InputError(f"{location} mixes formats ({listed(formats)}); choose one with a glob")
    names = map(fs.unstrip_protocol, paths) if is_remote(location) else paths
    return formats[0], [File(fs, path, name) for path, name in zip(paths, names, strict=True)]


def partition_values(file: File, location: str) -> dict[str, str]:
    """The columns that folders such as year=2024 stand for, below the folder that was named."""
    root = re.split(r"[^/]*[*?[]", file_system(location)[1])[0]
    folders = PurePosixPath(file.path.removeprefix(root)).parent.parts
    pairs = (unquote(folder).partition("=") for folder in folders if "=" in folder)
    return {name: value.replace("__HIVE_DEFAULT_PARTITION__", "") for name, _, value in pairs}


def _tables_in(fs: Any, folder: str, location: str) -> list[str]:
    """Writers hide their bookkeeping behind a dot or underscore, and Excel its locks behind ~$."""
    visible = [
        path
        for path in fs.find(folder)
        if not re.search(r"/([._]|~\$)|\.zarr/|/readme[^/]*$", path.removeprefix(folder).lower())
    ]
    tables = [path for path in visible if suffix(path) in FORMATS]
    if not tables:
        raise InputError(f"{location} is a folder with no tables in it")
    return tables


def _format(path: str) -> str:
    if suffix(path) in _OTHER_FORMATS:
        raise InputError(
            f"{path}: hillfold does not read {suffix(path)}; save it as CSV or Parquet"
        )
    return FORMATS.get(suffix(path), "text")
