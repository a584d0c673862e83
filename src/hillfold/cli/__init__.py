"""The command line. Nothing heavy is imported until a command runs."""

import contextlib
import importlib
import io
import json
import math
import signal
import sys
from collections.abc import Sequence
from typing import Any

from hillfold.cli.arguments import make_parser
from hillfold.errors import InputError, RunError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        arguments = make_parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    if argv is None:
        # The process is ours, so `kill` and `scancel` may clean up as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        module, function = arguments.handler.split(".")
        command = getattr(importlib.import_module(f"hillfold.cli.{module}"), function)
        with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
            result = command(arguments)
        if arguments.json:
            print(json.dumps(_plain(result), indent=2))
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except (RunError, OSError) as error:
        return _fail(str(error), FAILED)
    except MemoryError:
        return _fail("out of memory; try fewer --jobs, or a cluster", FAILED)
    except KeyboardInterrupt:
        return _fail("interrupted; run the same command again to continue", INTERRUPTED)
    return 0


def _fail(message: str, status: int) -> int:
    print("hillfold:", *message.splitlines(), file=sys.stderr)
    return status


def _plain(value: Any) -> Any:
    """JSON has no NumPy types, no paths and no NaN."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
