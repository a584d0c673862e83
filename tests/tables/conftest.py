import dask
import pytest

from hillfold.storage.tables import pieces, source, spool, text
from hillfold.storage.tables.cells import ReadOptions
from hillfold.storage.tables.selection import Wishes, select, select_for_model
from hillfold.storage.tables.table import load


@pytest.fixture
def read(tmp_path):
    """Load a table from a path, or from text or bytes that are first saved under `name`."""

    def read(content, target=None, *, name="t.csv", options=None, schema=None, **wishes):
        if isinstance(content, str | bytes) and not str(content).startswith("memory://"):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = path
        opened = source.open_source(str(content), ReadOptions(**options or {}))
        wishes = Wishes(labels={"target": target} if target else {}, **wishes)
        chosen = (
            select(opened, wishes) if schema is None else select_for_model(opened, wishes, schema)
        )
        folder = str(tmp_path / "spool")
        return load(opened, chosen, lambda c: dask.compute(*c), lambda: folder, 2, lambda _: None)

    return read


@pytest.fixture
def large(monkeypatch):
    """Make a few thousand cells count as more than memory holds."""
    monkeypatch.setattr(source, "IN_MEMORY_BYTES", 2_000)
    monkeypatch.setattr(text, "BLOCK_BYTES", 4_000)
    for module in (pieces, spool, text):
        monkeypatch.setattr(module, "PIECE_CELLS", 1_000)
