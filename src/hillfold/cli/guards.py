"""Checks, made before any work, that a command can write its outputs and will harm nothing."""

import os
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path, PurePosixPath

from hillfold.errors import InputError
from hillfold.storage import files
from hillfold.storage.tables.paths import FORMATS, suffix
from hillfold.storage.tables.write import check_file_output, check_table_output

STORE_SUFFIX = ".run.zarr"


def store_beside(output: str) -> str:
    """labels.run.zarr for labels.csv."""
    folder, slash, name = output.rstrip("/").rpartition("/")
    return f"{folder}{slash}{PurePosixPath(name).stem}{STORE_SUFFIX}"


def check_outputs(outputs: Mapping[str, str], inputs: Sequence[str]) -> None:
    """`outputs` maps an option to its value."""
    places = {option: _place(location) for option, location in outputs.items()}
    sources = {location: _place(location) for location in inputs}
    for option, location in outputs.items():
        for name, source in sources.items():
            if places[option] == source or _same_file(location, name):
                raise InputError(f"{option} {location} would overwrite the input; choose another")
            if places[option].is_relative_to(source):
                raise InputError(f"{option} {location} is inside the input {name}; put it outside")
            # A store is only ever added to, so a run may read an earlier run's arrays.
            if option != "--store" and source.is_relative_to(places[option]):
                raise InputError(f"{option} {location} holds the input {name}; choose another")
    for (first, one), (second, other) in combinations(places.items(), 2):
        if one.is_relative_to(other) or other.is_relative_to(one):
            raise InputError(f"{first} and {second} overlap at {outputs[second]}; choose another")
    for option, location in outputs.items():
        if option == "--out":
            check_table_output(location)
        elif option != "--store":
            check_file_output(location)
            if suffix(location) in FORMATS:
                raise InputError(f"{option} {location} is named like a table, which it is not")
        _check_writable(location, option)


def claim_folder(location: str, command: str) -> Path:
    """A folder for a command's files: a new or empty one, or one that it has marked before."""
    if files.is_remote(location):
        raise InputError(f"--out must be a local folder for {command}")
    _check_writable(location, "--out")
    folder = Path(location).expanduser()
    mark = folder / f".hillfold-{command}"
    if folder.exists() and not mark.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and was not made by {command}; name another with --out")
    files.put(str(mark), b"")
    return folder


def _check_writable(location: str, option: str) -> None:
    if files.is_remote(url := files.absolute_url(location)):
        return
    path = Path(url)
    nearest = path if path.is_dir() else next(p for p in path.parents if p.exists())
    if not nearest.is_dir():
        raise InputError(f"{option} {location}: {nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{option} {location}: no permission to write in {nearest}")


def _place(location: str) -> PurePosixPath:
    url = files.absolute_url(location)
    return PurePosixPath(url if files.is_remote(url) else Path(url).resolve())


def _same_file(one: str, other: str) -> bool:
    """Hard links, and names that differ only by case on a disk that ignores it."""
    try:
        return Path(one).samefile(other)
    except OSError:
        return False
