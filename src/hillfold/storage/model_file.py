"""The model file: a zip of one JSON document and flat arrays. Reading it runs no code."""

import io
import json
import math
import os
import zipfile
from typing import Any

import fsspec
import numpy as np

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.storage import files
from hillfold.storage.checksums import fingerprint
from hillfold.version import __version__

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 16 * 2**30
_MANIFEST = "model.json"
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, NotImplementedError, RuntimeError, SyntaxError),
    *(KeyError, TypeError, ValueError, OverflowError),
)


def write_model(
    path: str | os.PathLike[str], description: dict[str, Any], arrays: dict[str, Array]
) -> None:
    description = json.loads(json.dumps(description, default=lambda value: value.tolist()))
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    manifest = {
        "hillfold_model": FORMAT_VERSION,
        "written_by": __version__,
        "description": description,
        "arrays": sorted(arrays),
        "checksum": fingerprint(description, arrays),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for name, array in sorted(arrays.items()):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
    _check_size(path, content.tell())
    files.put(files.absolute_url(path), content.getvalue())


def read_model(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    filesystem, name = fsspec.url_to_fs(files.absolute_url(path))
    if not filesystem.isfile(name):
        raise InputError(f"there is no model file at {path}")
    _check_size(path, filesystem.size(name))
    with filesystem.open(name) as file:
        try:
            return _read_archive(path, zipfile.ZipFile(file), filesystem.size(name))
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{path} is not a hillfold model, or is damaged: {error}") from error


def _check_size(path: str | os.PathLike[str], size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(f"{path}: a model file may have at most {MAX_MODEL_BYTES >> 30} GiB")


def _read_archive(
    path: str | os.PathLike[str], archive: zipfile.ZipFile, file_size: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    members = archive.infolist()
    # Nothing is compressed, so reading never takes more memory than the file has bytes.
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it holds compressed members")
    if sum(max(member.file_size, member.compress_size) for member in members) > file_size:
        raise ValueError("its members are larger than the file")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["hillfold_model"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {manifest['hillfold_model']}, and this hillfold reads up to"
            f" {FORMAT_VERSION}; upgrade hillfold"
        )
    arrays = {name: _read_array(archive, f"{name}.npy") for name in set(manifest["arrays"])}
    if fingerprint(manifest["description"], arrays) != manifest["checksum"]:
        raise ValueError("its content does not match its checksum")
    return manifest["description"], arrays


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    content = io.BytesIO(archive.read(name))
    np.lib.format.read_magic(content)
    shape, _, dtype = np.lib.format.read_array_header_1_0(content)
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} does not hold numbers")
    values = np.frombuffer(content.getbuffer(), dtype, math.prod(shape), content.tell())
    return values.reshape(shape).copy()
