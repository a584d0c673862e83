"""What a run will need, worked out from the input's shape before anything is computed."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

from hillfold.errors import InputError
from hillfold.storage import files


class Step(NamedTuple):
    """Estimates for one stage: its tasks, the bytes that one holds, and the bytes it stores."""

    name: str
    tasks: int
    memory: int
    disk: int = 0


class Plan(NamedTuple):
    n_rows: int
    n_columns: int
    steps: list[Step]

    @property
    def disk(self) -> int:
        return sum(step.disk for step in self.steps)

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "steps": [step._asdict() for step in self.steps]}

    def __repr__(self) -> str:
        lines = [f"{self.n_rows:,} rows x {self.n_columns:,} columns"]
        lines.append(f"{'stage':<12}{'tasks':>12}{'memory per task':>18}{'disk':>12}")
        for name, tasks, memory, disk in self.steps:
            lines.append(f"{name:<12}{tasks:>12,}{_size(memory):>18}{_size(disk):>12}")
        return "\n".join(lines)

    def check_memory(self, memory_per_thread: int) -> None:
        largest = max(self.steps, key=lambda step: step.memory)
        if largest.memory > memory_per_thread:
            raise InputError(
                f"a {largest.name} task needs about {_size(largest.memory)}, but each thread has"
                f" {_size(memory_per_thread)}; give workers more memory or fewer threads"
            )

    def check_disk(self, store_url: str) -> None:
        if files.is_remote(store_url):
            return
        store = Path(store_url)
        free = shutil.disk_usage(next(p for p in [store, *store.parents] if p.exists())).free
        if self.disk <= free:
            return
        # A rerun needs no new room for what it has already written.
        used = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
        if self.disk > free + used:
            raise InputError(
                f"the store needs about {_size(self.disk)}, but {store_url} has {_size(free)} free;"
                " put it on a larger disk"
            )


def _size(n_bytes: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if n_bytes >= size:
            return f"{n_bytes / size:.1f} {unit}"
    return f"{n_bytes / 1e3:.0f} kB"
