"""The run store: a Zarr group with one subgroup for each data set and each run."""

import os
import time
from typing import Any

from hillfold.errors import InputError
from hillfold.storage import files

FORMAT_VERSION = 1
# A live run writes its status every few seconds.
SILENCE_SECONDS = 30
# Names the group that holds a run's status while its input is being read.
READING_PREFIX = "reading-"
_STATUS: dict[str, Any] = {
    **dict.fromkeys(["state", "stage", "error"], str),
    **dict.fromkeys(["updated", "fraction"], float),
    "seconds_left": float | None,
    "stages": dict,
}


def claim_store(location: str | os.PathLike[str]) -> str:
    """Create the store, or check that an existing folder is one. Returns its absolute URL."""
    url = files.absolute_url(location)
    try:
        # Listed first: another run may be creating the same store at this moment.
        names = [name for name in files.children(url) if not name.endswith(files.PARTIAL_SUFFIX)]
        if names:
            _check_format(url, "exists and is not a hillfold store; choose a new or empty folder")
        else:
            files.write_group(url, {"hillfold_store": FORMAT_VERSION})
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"cannot use {url} as a store: {error.strerror or error}") from error
    return url


def subgroup(parent: str, name: str) -> str:
    """Make sure that a Zarr group exists, and return its URL."""
    url = f"{parent}/{name}"
    if files.read_group(url) is None:
        files.write_group(url, {})
    return url


def write_status(run_url: str, status: dict[str, Any]) -> None:
    files.write_group(run_url, {**status, "updated": time.time()})


def read_status(location: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """The status of each run in a store, oldest first. docs/formats.md lists the keys."""
    url = files.absolute_url(location)
    _check_format(url, "is not a hillfold store")
    runs = []
    for name in files.children(url):
        status = files.read_group(f"{url}/{name}") or {}
        if name.startswith(READING_PREFIX) and status.get("state") == "finished":
            continue
        if _is_status(status):
            if status["state"] == "running" and time.time() - status["updated"] > SILENCE_SECONDS:
                status["state"] = "interrupted"
            runs.append({"run": name, **status})
    return sorted(runs, key=lambda status: status["updated"])


def _is_status(attributes: dict[str, Any]) -> bool:
    """Whether these are a run's attributes, undamaged. A rerun writes them anew."""
    return all(isinstance(attributes.get(key), kind) for key, kind in _STATUS.items()) and all(
        isinstance(stage, dict) and all(isinstance(stage.get(k), int) for k in ("tasks", "done"))
        for stage in attributes["stages"].values()
    )


def _check_format(url: str, otherwise: str) -> None:
    version = (files.read_group(url) or {}).get("hillfold_store")
    if not isinstance(version, int):
        raise InputError(f"{url} {otherwise}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{url} has store format {version}, and this hillfold reads up to {FORMAT_VERSION};"
            " upgrade hillfold or choose another store"
        )
