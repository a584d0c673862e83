"""Content hashes: they tie a run to its data and show when stored arrays are damaged."""

import json
from typing import Any

import numpy as np
import xxhash

from hillfold.arrays import Array


def checksum(*arrays: Array) -> str:
    digest = xxhash.xxh3_128()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def fingerprint(*parts: Any) -> str:
    """Hash plain values: what JSON holds, and NumPy arrays and scalars."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return xxhash.xxh3_128_hexdigest(text.encode())[:20]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype != object:
        return checksum(value)
    raise TypeError(f"cannot fingerprint {type(value).__name__}")
