"""A Zarr array that tasks fill block by block, with a checksum for each finished block."""

from typing import Any, NamedTuple

from hillfold.arrays import Array
from hillfold.errors import DamagedStoreError
from hillfold.storage import files
from hillfold.storage.checksums import checksum
from hillfold.storage.zarr_arrays import declare_array, read_rows, write_chunk


class BlockArray(NamedTuple):
    url: str
    shape: tuple[int, ...]
    dtype: Any
    block_rows: int

    def declare(self) -> None:
        declare_array(self.url, self.shape, self.dtype, self.block_rows)

    def write(self, index: int, values: Array) -> None:
        values = values.astype(self.dtype, copy=False)
        write_chunk(self.url, index * self.block_rows, values)
        files.put(f"{self.url}/checksum.{index}", checksum(values).encode())

    def load(self, index: int) -> Array | None:
        """The block, or None unless it is finished and whole."""
        expected = files.get(f"{self.url}/checksum.{index}")
        if expected is None:
            return None
        values = read_rows(self.url, index * self.block_rows, (index + 1) * self.block_rows)
        return values if values is not None and checksum(values).encode() == expected else None

    def read(self, index: int) -> Array:
        values = self.load(index)
        if values is None:
            raise DamagedStoreError(
                f"block {index} of {self.url} is lost or damaged; run again to recompute it"
            )
        return values
