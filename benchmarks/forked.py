"""Commands and Dask clusters forked from this process, which spares each its imports."""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dask
import psutil
from distributed.cli import dask_scheduler, dask_worker

HANG_SECONDS = 120
POLL_SECONDS = 0.01
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# By default a client looks for a dead scheduler for 30 s.
PATIENCE = {"distributed.comm.timeouts.connect": "4s"}


class Forked:
    """`main(arguments)` in a child process. Its messages go to a pipe, which no full disk stops."""

    def __init__(self, main: Callable[[list[str]], int], arguments: list[str], cwd: Path) -> None:
        self.log = ""
        self._cpu_seconds = 0.0
        self._messages, writer = os.pipe()
        os.set_blocking(self._messages, False)

        def run() -> None:
            os.chdir(cwd)
            os.dup2(writer, 1)
            os.dup2(writer, 2)
            # The inherited streams may take themselves for files that can seek.
            sys.stdout = sys.stderr = os.fdopen(writer, "w", buffering=1)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            dask.config.set(PATIENCE)
            sys.exit(main(arguments))

        gc.freeze()  # Or the child's first collection copies every page.
        self._child = multiprocessing.get_context("fork").Process(target=run)
        self._child.start()
        self._process = psutil.Process(self._child.pid)
        os.close(writer)

    def running(self) -> bool:
        self.cpu_seconds()
        with contextlib.suppress(BlockingIOError):
            self.log += os.read(self._messages, 2**16).decode(errors="replace")
        return self._child.is_alive()

    def cpu_seconds(self) -> float:
        with contextlib.suppress(psutil.NoSuchProcess):
            self._cpu_seconds = sum(self._process.cpu_times()[:2])
        return self._cpu_seconds

    def send(self, number: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process.send_signal(number)

    def limit_file_size(self, n_bytes: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            self._process.rlimit(psutil.RLIMIT_FSIZE, (n_bytes, n_bytes))

    def wait(self) -> int:
        deadline = time.monotonic() + HANG_SECONDS
        while self.running():
            assert time.monotonic() < deadline, f"the run hangs:\n{self.log}"
            time.sleep(POLL_SECONDS)
        self.running()  # For the last of its messages.
        return self._child.exitcode

    def stop(self) -> None:
        self._child.kill()
        self._child.join()
        os.close(self._messages)


class Cluster(contextlib.ExitStack):
    """`dask scheduler` and two `dask worker`s on loopback."""

    def __enter__(self) -> Cluster:
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.scheduler_file = self._folder / "scheduler.json"
        self.scheduler = self._start(dask_scheduler, "--port", "0")
        self._wait_for(self.scheduler, "Scheduler at")
        one_thread = ("--nthreads", "1", "--no-nanny", "--local-directory", str(self._folder))
        self.workers = [self._start(dask_worker, *one_thread) for _ in range(2)]
        for worker in self.workers:
            self._wait_for(worker, "Registered to")
        return self

    def _start(self, command, *options: str) -> Forked:
        arguments = [*options, *LOOPBACK, "--scheduler-file", str(self.scheduler_file)]
        process = Forked(command.main, arguments, self._folder)
        self.callback(process.stop)
        return process

    def _wait_for(self, process: Forked, message: str) -> None:
        while message not in process.log:
            assert process.running(), process.log
            time.sleep(POLL_SECONDS)
