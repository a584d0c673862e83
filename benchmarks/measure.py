"""Timing and table printing that the benchmarks share."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def best_time(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The shortest wall time of several calls, and the last result. Warm the job up first."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_row(cells: Iterable[Any]) -> None:
    """One row of a Markdown table."""
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(names: Sequence[str]) -> None:
    print_row(names)
    print("|" + "---|" * len(names))
