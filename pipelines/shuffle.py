"""Regroup a table's rows so that one task can hold all the rows of one destination."""

import operator
from typing import Any

from hillfold.pipelines.graph import Ref
from hillfold.pipelines.run import Run
from hillfold.tasks.pack import Inline, Stage
from hillfold.tasks.shuffle import gather_rows, join_rows, spill_rows, split_rows

SPILL = Stage("route", spill_rows)
GATHER = Stage("gather", gather_rows)
SPLIT = Stage("route", split_rows)
TAKE = Stage("take", operator.getitem)
JOIN = Stage("gather", join_rows)


def shuffle(
    run: Run, index: tuple[int | str, ...], routed: list[Inline], n_destinations: int, record: Any
) -> list[Ref]:
    """One `record` of rows for each destination, in their original order.

    Each of `routed` gives a `Routed` for one block. With a store the rows go through its group
    `partitions`, and are written before this returns. Without one they stay in Dask's memory.
    """
    group = run.group("partitions")
    destinations = range(n_destinations)
    if group is None:
        blocks = [run.add(SPLIT, (*index, i), b, n_destinations) for i, b in enumerate(routed)]
        parts = [
            [run.add(TAKE, (*index, i, to), block, to) for i, block in enumerate(blocks)]
            for to in destinations
        ]
        return [run.add(JOIN, (*index, to), parts[to]) for to in destinations]
    prefix = f"{group}/rows-" + "".join(f"{part}." for part in index)
    pieces = run.compute(
        [
            run.add(SPILL, (*index, i), b, n_destinations, f"{prefix}{i}")
            for i, b in enumerate(routed)
        ]
    )
    return [
        run.add(GATHER, (*index, to), [block[to] for block in pieces], record)
        for to in destinations
    ]
