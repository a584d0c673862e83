"""A run: the graph that a pipeline grows stage by stage, with its scheduler and its store."""

import itertools
import uuid
from collections.abc import Sequence
from typing import Any

import dask

from hillfold.pipelines.graph import (
    Call,
    Node,
    Ref,
    dask_graph,
    group_calls,
    needed_nodes,
    place_calls,
)
from hillfold.pipelines.progress import Tally
from hillfold.pipelines.schedulers import Scheduler
from hillfold.storage.run_store import subgroup
from hillfold.tasks.pack import Stage


class Run:
    def __init__(self, scheduler: Scheduler, tally: Tally) -> None:
        self.scheduler = scheduler
        self.tally = tally
        # This run's group in the store; None without a store.
        self.url: str | None = None
        # A reused key would silently return another run's result.
        self._token = uuid.uuid4().hex
        self._pending: list[Call] = []
        self._added: set[tuple[Any, ...]] = set()
        self._groups: dict[str, str] = {}
        self._shared = itertools.count()

    def add(
        self,
        stage: Stage,
        index: tuple[int | str, ...],
        *arguments: Any,
        seconds: float | None = None,
    ) -> Ref:
        """Add one call of the stage's function to the graph.

        `index`, such as (fold, level, cluster), names the call within its stage. It must stand for
        the same work whenever the data and settings are the same, as a rerun loads results by it.
        Arguments are plain values, `Ref`s, `Inline`s or lists of those. With an estimate of its
        `seconds`, the call can be packed with the calls of its stage that are added next to it.
        """
        index = tuple(part if isinstance(part, str) else int(part) for part in index)
        if (stage.name, index) in self._added:
            raise AssertionError(f"{stage.name} {index} was added twice")
        self._added.add((stage.name, index))
        call = Call(stage, index, arguments, None if seconds is None else float(seconds), Ref())
        self._pending.append(call)
        return call.result

    def share(self, value: Any) -> Ref:
        """Put a large value in the graph so that it travels once, and not with each task."""
        key = (f"shared-{self._token}", next(self._shared))
        return Ref(Node(key, graph=self.scheduler.share(key, value)))

    def compute(self, refs: Sequence[Ref]) -> list[Any]:
        """Run what the refs need as one graph. Nothing but shared values stays in memory after."""
        self._place_pending()
        nodes = [ref.node for ref in refs if ref.node is not None]
        outputs = list(dict.fromkeys(nodes))
        if not outputs:
            return []
        needed = needed_nodes(outputs)
        self.tally.begin([node.pack for node in needed if node.pack is not None])
        graph = dask_graph(needed, self.scheduler.report)
        keys = [node.key for node in outputs]
        values = dict(zip(outputs, self.scheduler.get(graph, keys), strict=True))
        return [
            values[node] if ref.position is None else values[node][ref.position]
            for ref, node in zip(refs, nodes, strict=True)
        ]

    def group(self, name: str) -> str | None:
        """The URL of a group of this run in the store; None without a store."""
        if self.url is not None and name not in self._groups:
            self._groups[name] = subgroup(self.url, name)
        return self._groups.get(name)

    def timings(self) -> dict[str, float]:
        """Seconds spent in each stage's tasks so far, summed over workers."""
        return {name: stage["seconds"] for name, stage in self.tally.snapshot()["stages"].items()}

    def _place_pending(self) -> None:
        calls, self._pending = self._pending, []
        packing = dask.config.get("hillfold.pack", True)
        for group in group_calls(calls) if packing else ([call] for call in calls):
            place_calls(group, self._token, self._unit_url(group))

    def _unit_url(self, calls: list[Call]) -> str | None:
        stage = calls[0].stage
        group = self.group(stage.saves) if stage.saves else None
        if group is None:
            return None
        first, last = (".".join(map(str, call.name)) for call in (calls[0], calls[-1]))
        return f"{group}/{stage.name}-{first}" + (f"_{last}" if len(calls) > 1 else "")
