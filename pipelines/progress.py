"""Count finished tasks, and show the count as a bar, as log lines and in the store's status."""

import contextlib
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hillfold.jit import announce_compiling
from hillfold.storage.run_store import write_status
from hillfold.tasks.pack import Finished, Pack

BAR_SECONDS = 0.2
STATUS_SECONDS = 2.0
# Log lines come this far apart at first, and further apart as a run goes on.
LOG_SECONDS = 5.0


class Tally:
    """Totals for each stage of a run, and how far the graph now running has come."""

    def __init__(self) -> None:
        self.stages: dict[str, dict[str, Any]] = {}
        self._lock = threading.Lock()
        self.started = time.time()
        self.begin([])

    def begin(self, packs: Sequence[Pack]) -> None:
        expected: dict[str, float] = defaultdict(float)
        with self._lock:
            for pack in reversed(packs):
                expected[pack.stage.name] += pack.expected_seconds
                empty = {"tasks": 0, "done": 0, "reused": 0, "seconds": 0.0}
                self.stages.setdefault(pack.stage.name, empty)["tasks"] += len(pack.calls)
            self._stage = max(expected, key=expected.__getitem__, default="start")
            self._expected = sum(expected.values())
            self._computed = self._reused = 0.0
            self._began = time.monotonic()

    def add(self, event: Finished) -> None:
        with self._lock:
            stage = self.stages[event.stage]
            # A task runs again when its worker dies.
            stage["done"] = min(stage["done"] + event.n_calls, stage["tasks"])
            stage["seconds"] += event.seconds
            if event.reused:
                stage["reused"] += event.n_calls
                self._reused += event.expected_seconds
            else:
                self._computed += event.expected_seconds

    def snapshot(self) -> dict[str, Any]:
        with self._lock:
            left = max(self._expected - self._computed - self._reused, 0.0)
            elapsed = time.monotonic() - self._began
            return {
                "started": self.started,
                "stage": self._stage,
                "fraction": 1 - left / self._expected if self._expected else 0.0,
                "seconds_left": elapsed * left / self._computed if self._computed else None,
                "stages": {name: dict(stage) for name, stage in self.stages.items()},
            }


class Monitor(threading.Thread):
    """Shows a tally from a thread of its own, so that long tasks don't look like a dead run."""

    def __init__(self, tally: Tally, verbose: bool) -> None:
        super().__init__(daemon=True)
        self.tally = tally
        self.verbose = verbose
        self._stopped = threading.Event()
        self._saving = threading.Lock()
        self._status: tuple[str, dict[str, Any]] | None = None
        self._bar = _make_bar() if verbose else None
        self._logged = self._saved = time.monotonic()
        if verbose:
            announce_compiling()

    def keep_status(self, url: str, description: dict[str, Any]) -> None:
        """Write the status to this group from now on, and mark the previous one finished."""
        with self._saving:
            self._save("finished")
            self._status = (url, description)
            self._save("running")

    def run(self) -> None:
        while not self._stopped.wait(BAR_SECONDS):
            if self.verbose:
                self._show()
            if time.monotonic() - self._saved > STATUS_SECONDS:
                with self._saving:
                    self._save("running")

    def finish(self, error: BaseException | None) -> None:
        self._stopped.set()
        if self.is_alive():
            self.join()
        if self._bar is not None:
            self._bar.close()
        failure = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        self._save("finished" if error is None else failure, str(error or ""))
        if self.verbose and error is None:
            print(_summary(self.tally.snapshot()), file=sys.stderr, flush=True)

    def _save(self, state: str, error: str = "") -> None:
        if self._status is None:
            return
        url, description = self._status
        self._saved = time.monotonic()
        # The status is only news: a full disk must not hide the error of the task that hit it.
        with contextlib.suppress(OSError):
            write_status(
                url, {**description, **self.tally.snapshot(), "state": state, "error": error}
            )

    def _show(self) -> None:
        progress = self.tally.snapshot()
        elapsed = time.time() - self.tally.started
        if self._bar is not None:
            self._bar.n = progress["fraction"]
            self._bar.set_description_str(describe_progress(progress))
        elif time.monotonic() - self._logged > max(LOG_SECONDS, elapsed / 20):
            self._logged = time.monotonic()
            print(
                f"[{duration(elapsed)}] {describe_progress(progress)}", file=sys.stderr, flush=True
            )


def describe_progress(progress: dict[str, Any]) -> str:
    left = progress["seconds_left"]
    estimate = "" if left is None else f", about {duration(left)} left"
    return f"{progress['stage']} {progress['fraction']:.0%}{estimate}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _summary(progress: dict[str, Any]) -> str:
    tasks = sum(stage["tasks"] for stage in progress["stages"].values())
    reused = sum(stage["reused"] for stage in progress["stages"].values())
    resumed = f", {reused:,} of them reused from the store" if reused else ""
    return f"Finished {tasks:,} tasks in {duration(time.time() - progress['started'])}{resumed}"


def _make_bar() -> Any:
    """A bar for a terminal or notebook, and None for a log."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return None
    from tqdm import tqdm

    return tqdm(total=1.0, bar_format="{bar:30} {desc}", leave=False)
