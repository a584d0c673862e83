"""The body of every Dask task: load a finished unit, or make the calls and publish the results."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from hillfold.tasks.process import as_local, single_threaded_blas


class Stage(NamedTuple):
    """One kind of task. `name` starts its Dask keys.

    With `saves`, the function returns a `record`: a named tuple of numeric arrays and numbers.
    A run with a store keeps the records in the group `saves`, and a rerun loads them.
    """

    name: str
    function: Callable[..., Any]
    saves: str | None = None
    record: Any = None


class Inline:
    """An argument that the task using it works out for itself, such as a block read from Zarr."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function = function
        self.arguments = arguments


class Slot(NamedTuple):
    """An argument that another task made: which input, and which of that input's results."""

    dependency: int
    position: int | None


class Finished(NamedTuple):
    """What a task tells the progress display."""

    stage: str
    n_calls: int
    expected_seconds: float
    seconds: float
    reused: bool


class Pack(NamedTuple):
    """One or more calls of a stage's function, which run as one task."""

    stage: Stage
    calls: list[tuple[Any, ...]]
    expected_seconds: float
    unit_url: str | None


def run_pack(pack: Pack, report: Callable[[Finished], None], *inputs: Any) -> list[Any]:
    start = time.perf_counter()
    with single_threaded_blas():
        results, reused = _results(pack, as_local(inputs))
    seconds = time.perf_counter() - start
    report(Finished(pack.stage.name, len(pack.calls), pack.expected_seconds, seconds, reused))
    return results


def _results(pack: Pack, inputs: tuple[Any, ...]) -> tuple[list[Any], bool]:
    if pack.unit_url is None:
        return _make_calls(pack, inputs), False
    from hillfold.storage.units import load_unit, save_unit  # Zarr is slow to import.

    saved = load_unit(pack.unit_url, pack.stage.record)
    if saved is not None and len(saved) == len(pack.calls):
        return saved, True
    results = _make_calls(pack, inputs)
    save_unit(pack.unit_url, results)
    return results, False


def _make_calls(pack: Pack, inputs: tuple[Any, ...]) -> list[Any]:
    # Neighbouring calls often use the same block. Older blocks are dropped to bound memory.
    previous: dict[Inline, Any] = {}
    results = []
    for arguments in pack.calls:
        previous = {
            argument: previous[argument] if argument in previous else _resolve(argument, inputs)
            for argument in arguments
            if isinstance(argument, Inline)
        }
        values = [
            previous[argument] if isinstance(argument, Inline) else _resolve(argument, inputs)
            for argument in arguments
        ]
        results.append(pack.stage.function(*values))
    return results


def _resolve(argument: Any, inputs: tuple[Any, ...]) -> Any:
    if isinstance(argument, Slot):
        value = inputs[argument.dependency]
        return value if argument.position is None else value[argument.position]
    if isinstance(argument, Inline):
        return argument.function(*(_resolve(inner, inputs) for inner in argument.arguments))
    if type(argument) is list:
        return [_resolve(item, inputs) for item in argument]
    return as_local(argument)
