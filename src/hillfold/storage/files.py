"""Whole-file writes that a reader never sees half done, on disk or at an fsspec URL."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import fsspec

PARTIAL_SUFFIX = ".partial"


def is_remote(url: str) -> bool:
    return "://" in url


def absolute_url(location: str | os.PathLike[str]) -> str:
    """Spell a location so that workers with another working folder find it."""
    url = os.fspath(location).removeprefix("file://")
    return url.rstrip("/") if is_remote(url) else str(Path(url).expanduser().absolute())


def put(url: str, content: bytes) -> None:
    if is_remote(url):  # Object stores have no rename, and publish each upload whole.
        filesystem, path = fsspec.url_to_fs(url)
        filesystem.pipe_file(path, content)
        return
    final = Path(url)
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        partial.write_bytes(content)
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def get(url: str, start: int | None = None, stop: int | None = None) -> bytes | None:
    """The file's content, or a range of it, or None if there is no such file."""
    filesystem, path = fsspec.url_to_fs(url)
    try:
        return bytes(filesystem.cat_file(path, start=start, end=stop))
    except FileNotFoundError, NotADirectoryError:
        return None


def children(url: str) -> list[str]:
    filesystem, path = fsspec.url_to_fs(url)
    try:
        paths = filesystem.ls(path, detail=False, refresh=True)
    except FileNotFoundError:
        return []
    return sorted(name.rstrip("/").rsplit("/", 1)[-1] for name in paths)


def write_group(url: str, attributes: dict[str, Any]) -> None:
    """Create a Zarr group or replace its attributes. Zarr's own overwrite would empty it."""
    document = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    put(f"{url}/zarr.json", json.dumps(document).encode())


def read_group(url: str) -> dict[str, Any] | None:
    """A Zarr group's attributes, or None if it is absent or unreadable."""
    try:
        attributes = json.loads(get(f"{url}/zarr.json") or b"")["attributes"]
    except ValueError, KeyError, TypeError, RecursionError:
        return None
    return attributes if isinstance(attributes, dict) else None
