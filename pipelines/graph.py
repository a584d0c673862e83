"""Turn calls into a Dask graph, packing small calls so that the scheduler keeps up."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dask.task_spec import Task, TaskRef

from hillfold.tasks.pack import Finished, Inline, Pack, Slot, Stage, run_pack

# A distributed task costs about 3 ms and a saved unit 20 ms, so a pack should last this long.
GOOD_PACK_SECONDS = 0.25
# A killed worker loses at most the pack that it is working on.
LONGEST_PACK_SECONDS = 2.0
# A short stage still needs enough packs to share between cores, and a long one few files.
FEWEST_PACKS, MOST_PACKS = 8, 256
SHORTEST_PACK_SECONDS = 0.002
# The weight in the progress display of a call that came with no estimate.
DEFAULT_SECONDS = 0.05


@dataclass(eq=False)
class Node:
    """One Dask key: a pack of calls, or a value that `graph` provides."""

    key: Any
    pack: Pack | None = None
    dependencies: Sequence[Node] = ()
    graph: Mapping[Any, Any] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Ref:
    """A value in the graph. Pass it as an argument, alone or in a list, or compute it."""

    node: Node | None = None
    position: int | None = None


class Call(NamedTuple):
    stage: Stage
    name: tuple[int | str, ...]
    arguments: tuple[Any, ...]
    seconds: float | None
    result: Ref


def pack_seconds(stage_seconds: float) -> float:
    """How long a pack should be. It ignores the worker count, so any cluster can resume a run."""
    shortest = max(min(stage_seconds / FEWEST_PACKS, GOOD_PACK_SECONDS), SHORTEST_PACK_SECONDS)
    return min(max(stage_seconds / MOST_PACKS, shortest), LONGEST_PACK_SECONDS)


def group_calls(calls: Sequence[Call]) -> Iterator[list[Call]]:
    """Pack calls of one stage that were added in a row; packing others could make a cycle."""
    totals: dict[str, float] = defaultdict(float)
    for call in calls:
        totals[call.stage.name] += call.seconds or 0
    for stage, neighbours in itertools.groupby(calls, lambda call: call.stage):
        target = pack_seconds(totals[stage.name])
        group: list[Call] = []
        load = 0.0
        for call in neighbours:
            seconds = float("inf") if call.seconds is None else call.seconds
            if group and (load + seconds > target or _waits_for_group(call)):
                yield group
                group, load = [], 0.0
            group.append(call)
            load += seconds
        yield group


def _waits_for_group(call: Call) -> bool:
    """Whether the call needs a result of the open group, the only calls without a node yet."""
    return any(ref.node is None for ref in _refs(call.arguments))


def _refs(arguments: Sequence[Any]) -> Iterator[Ref]:
    for argument in arguments:
        if isinstance(argument, Ref):
            yield argument
        elif isinstance(argument, Inline):
            yield from _refs(argument.arguments)
        elif type(argument) is list:
            yield from _refs(argument)


def place_calls(calls: list[Call], token: str, unit_url: str | None) -> None:
    """Make one node of the calls, and point their results at it."""
    inputs: dict[Node, int] = {}
    inlines: dict[Inline, Inline] = {}

    def with_slots(argument: Any) -> Any:
        if isinstance(argument, Ref):
            assert argument.node is not None
            return Slot(inputs.setdefault(argument.node, len(inputs)), argument.position)
        if isinstance(argument, Inline):
            if argument not in inlines:
                inlines[argument] = Inline(argument.function, *map(with_slots, argument.arguments))
            return inlines[argument]
        return [with_slots(item) for item in argument] if type(argument) is list else argument

    first = calls[0]
    arguments = [tuple(map(with_slots, call.arguments)) for call in calls]
    seconds = sum(DEFAULT_SECONDS if call.seconds is None else call.seconds for call in calls)
    pack = Pack(first.stage, arguments, seconds, unit_url)
    node = Node((f"{first.stage.name}-{token}", *first.name), pack, list(inputs))
    for position, call in enumerate(calls):
        call.result.node, call.result.position = node, position


def needed_nodes(outputs: Sequence[Node]) -> list[Node]:
    needed = dict.fromkeys(outputs)
    waiting = list(needed)
    while waiting:
        for dependency in waiting.pop().dependencies:
            if dependency not in needed:
                needed[dependency] = None
                waiting.append(dependency)
    return list(needed)


def dask_graph(nodes: Sequence[Node], report: Callable[[Finished], None]) -> dict[Any, Any]:
    graph: dict[Any, Any] = {}
    for given in {id(node.graph): node.graph for node in nodes}.values():
        graph.update(given)
    for node in nodes:
        if node.pack is not None:
            inputs = [TaskRef(dependency.key) for dependency in node.dependencies]
            graph[node.key] = Task(node.key, run_pack, node.pack, report, *inputs)
    return graph
