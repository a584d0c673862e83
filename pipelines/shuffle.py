"""Regroup a table's rows so that one task can hold all the rows of one destination."""

import math
import operator
from collections.abc import Iterator

from hillfold.pipelines.graph import Ref
from hillfold.pipelines.run import Run
from hillfold.storage.pieces import Piece
from hillfold.tasks.pack import Inline, Stage
from hillfold.tasks.shuffle import gather_rows, join_rows, reload_rows, spill_rows, split_rows

SPILL = Stage("route", spill_rows)
GATHER = Stage("gather", gather_rows)
SPLIT = Stage("route", split_rows)
TAKE = Stage("take", operator.getitem)
JOIN = Stage("gather", join_rows)

# Splitting every block by every destination would make their product of pieces. Past this many
# destinations, rows are split in rounds, as in a radix sort, and each round stores them again.
MOST_WAYS = 256

Index = tuple[int | str, ...]


def shuffle(run: Run, index: Index, routed: list[Inline], n_destinations: int) -> list[Ref]:
    """The rows of each destination, in their original order.

    Each of `routed` gives a `Routed` for one block. With a store the rows go through its group
    `partitions`, and are written before this returns. Without one they stay in Dask's memory.
    """
    group = run.group("partitions")
    if group is None:
        return _shuffle_in_memory(run, index, routed, n_destinations)
    n_rounds = count_rounds(n_destinations)
    n_ways = math.ceil(n_destinations ** (1 / n_rounds))
    buckets = [routed]
    for power in reversed(range(n_rounds)):
        names = [(*index, power, b, i) for b, part in enumerate(buckets) for i in range(len(part))]
        blocks = [block for bucket in buckets for block in bucket]
        calls = [
            run.add(SPILL, name, block, n_ways, n_ways**power, _url(group, name))
            for name, block in zip(names, blocks, strict=True)
        ]
        spilled = run.compute(calls)
        template, block_rows = spilled[0].template, max(s.pieces[-1].stop for s in spilled)
        ranges: list[list[Piece]] = [[] for _ in range(len(buckets) * n_ways)]
        for name, block in zip(names, spilled, strict=True):
            for position, piece in enumerate(block.pieces, int(name[-2]) * n_ways):
                if piece.stop > piece.start:
                    ranges[position].append(piece)
        buckets = [
            [Inline(reload_rows, batch, template) for batch in _batches(pieces, block_rows)]
            for pieces in ranges
        ]
    return [run.add(GATHER, (*index, to), ranges[to], template) for to in range(n_destinations)]


def count_rounds(n_destinations: int) -> int:
    """How many times a shuffle writes its rows to the store."""
    return max(math.ceil(math.log(n_destinations, MOST_WAYS)), 1)


def _url(group: str, name: Index) -> str:
    return f"{group}/rows-{'.'.join(map(str, name))}"


def _batches(pieces: list[Piece], most_rows: int) -> Iterator[list[Piece]]:
    """Consecutive pieces that together are no larger than a block."""
    batch: list[Piece] = []
    n_rows = 0
    for piece in pieces:
        if batch and n_rows + piece.stop - piece.start > most_rows:
            yield batch
            batch, n_rows = [], 0
        batch.append(piece)
        n_rows += piece.stop - piece.start
    if batch:
        yield batch


def _shuffle_in_memory(
    run: Run, index: Index, routed: list[Inline], n_destinations: int
) -> list[Ref]:
    blocks = [run.add(SPLIT, (*index, i), block, n_destinations) for i, block in enumerate(routed)]
    parts = [
        [run.add(TAKE, (*index, i, to), block, to) for i, block in enumerate(blocks)]
        for to in range(n_destinations)
    ]
    return [run.add(JOIN, (*index, to), rows) for to, rows in enumerate(parts)]
