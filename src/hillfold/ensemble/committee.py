"""The experts of every region and level, packed in a few flat arrays, and their votes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.expert import Expert
from hillfold.ensemble.lanes import WIDTH, full, if_above, load, store, total
from hillfold.ensemble.partition import Partition
from hillfold.ensemble.routing import as_tiles, padded_count, route
from hillfold.ensemble.views import Views
from hillfold.jit import inline, kernel


class Committee(NamedTuple):
    """Each array is in the order region, level, cluster, so regions join by concatenation."""

    level_weights: Array  # (regions, levels), summing to 1
    sharpness: Array  # (regions,): the power that fused votes are raised to
    n_centres: Array  # (regions, levels)
    n_experts: Array  # (regions, levels)
    centres: Array  # (centres, inputs)
    owners: Array  # (centres,): a cluster of the centre's own level
    n_classes: Array  # (experts,)
    classes: Array  # (Σ n_classes,)
    counts: Array  # (Σ n_classes,)
    # Only experts with two classes or more have these.
    hidden: Array  # (networks, network inputs + 1, 32)
    output: Array  # (their classes, 32)
    bias: Array  # (their classes,)


class Index(NamedTuple):
    """Where a committee keeps each thing. It is worked out, never saved."""

    tiles: Array
    tile_starts: Array
    owners: Array  # The expert of each slot in the tiles, or -1.
    experts: Array  # (experts, 4): number of classes, first class, network, first output


def pack(
    partitions: Sequence[Partition], levels: Sequence[Sequence[Expert]], n_network_inputs: int
) -> Committee:
    """One region's committee, with equal level weights."""
    experts = [expert for level in levels for expert in level]
    networks = [expert for expert in experts if len(expert.classes) > 1]
    hidden = np.zeros((len(networks), n_network_inputs + 1, WIDTH), np.float32)
    for layer, expert in zip(hidden, networks, strict=True):
        layer[:, : expert.hidden.shape[1]] = expert.hidden
    last = np.concatenate([e.output for e in networks] or [np.empty((1, 0), np.float32)], axis=1)
    output = np.zeros((last.shape[1], WIDTH), np.float32)
    output[:, : len(last) - 1] = last[:-1].T
    return Committee(
        np.full((1, len(levels)), 1 / len(levels)),
        np.ones(1),
        np.array([[len(partition.owners) for partition in partitions]]),
        np.array([[len(level) for level in levels]]),
        np.concatenate([partition.centres for partition in partitions]),
        np.concatenate([partition.owners for partition in partitions]),
        np.array([len(expert.classes) for expert in experts]),
        np.concatenate([expert.classes for expert in experts]),
        np.concatenate([expert.counts for expert in experts]),
        hidden,
        output,
        last[-1].copy(),
    )


def join_committees(regions: Sequence[Committee]) -> Committee:
    if len(regions) == 1:
        return regions[0]
    return Committee(*map(np.concatenate, zip(*regions, strict=True)))


def make_index(committee: Committee) -> Index:
    n_centres, n_classes = committee.n_centres.ravel(), committee.n_classes
    n_slots = padded_count(n_centres)
    slots = np.arange(n_centres.sum()) + np.repeat(_starts(n_slots - n_centres), n_centres)
    owners = np.full(n_slots.sum(), -1, np.int32)
    owners[slots] = committee.owners + np.repeat(_starts(committee.n_experts.ravel()), n_centres)
    is_network = n_classes > 1
    places = [n_classes, _starts(n_classes), _starts(is_network), _starts(n_classes * is_network)]
    return Index(
        as_tiles(committee.centres, slots, len(owners)),
        np.append(_starts(n_slots), len(owners)) // WIDTH,
        owners,
        np.column_stack(places),
    )


def _starts(sizes: Array) -> Array:
    return np.asarray(np.cumsum(sizes) - sizes)


def add_votes(
    votes: Array, seen: Array, regions: Array, views: Views, committee: Committee, index: Index
) -> None:
    """Add each level's weighted vote to `votes`: (rows, levels, classes), or (rows, 1, classes)."""
    pairs = route(seen, regions, views.level_views, views.metrics, *index[:3])
    _vote(
        votes, seen, regions, views.level_views, pairs, committee.level_weights, index.experts,
        committee.classes, committee.hidden, committee.output, committee.bias,
    )  # fmt: skip


@inline
def _default_units(seen: Array, view: int, i: int, hidden: Array, network: int, out: Array) -> None:
    """relu((x, |x|, 1) @ hidden)."""
    n, stride = seen.shape[2], hidden.shape[1]
    first, n_folded = network * stride, stride - n - 1
    plain, folded = load(hidden, first + stride - 1), full(0.0)
    for j in range(n_folded, n):
        plain = plain + seen[view, i, j] * load(hidden, first + j)
    for j in range(n_folded):
        x = seen[view, i, j]
        plain = plain + x * load(hidden, first + j)
        folded = folded + abs(x) * load(hidden, first + n + j)
    units = plain + folded
    store(out, 0, if_above(units, 0.0, units, 0.0))


@inline
def _published_units(seen: Array, i: int, hidden: Array, network: int, out: Array) -> None:
    """tanh((x, 1) @ hidden)."""
    n = seen.shape[2]
    units = load(hidden, network * (n + 1) + n)
    for j in range(n):
        units = units + seen[0, i, j] * load(hidden, network * (n + 1) + j)
    store(out, 0, units)
    for unit in range(WIDTH):
        if out[unit] != 0:
            out[unit] = np.tanh(out[unit])


@kernel
def _vote(
    votes: Array, seen: Array, regions: Array, level_views: Array, pairs: Array,
    level_weights: Array, experts: Array, classes: Array, hidden: Array, output: Array, bias: Array,
) -> None:  # fmt: skip
    """By default, the mean softmax of two experts. As published, the nearest one's top class."""
    as_published = len(seen) == 1  # Only the paper's method has a single view.
    units, scores = np.empty(WIDTH, np.float32), np.empty(votes.shape[2], np.float32)
    for level in range(len(pairs)):
        slot = level if votes.shape[1] > 1 else 0
        for i in range(len(regions)):
            second = pairs[level, i, 1]
            n_voters = 1 if as_published or second < 0 or second == pairs[level, i, 0] else 2
            weight = level_weights[regions[i], level] / n_voters
            for voter in range(n_voters):
                expert = max(pairs[level, i, voter], 0)  # -1 only if distances overflowed.
                n_classes, first_class = experts[expert, 0], experts[expert, 1]
                if n_classes < 2:
                    if n_classes:
                        votes[i, slot, classes[first_class]] += weight
                    continue
                if as_published:
                    _published_units(seen, i, hidden, experts[expert, 2], units)
                else:
                    _default_units(seen, level_views[level], i, hidden, experts[expert, 2], units)
                top, best = np.float32(-np.inf), 0
                for c in range(n_classes):
                    row = experts[expert, 3] + c
                    scores[c] = total(load(units, 0) * load(output, row)) + bias[row]
                    top, best = (scores[c], c) if scores[c] > top else (top, best)
                if as_published:
                    votes[i, slot, classes[first_class + best]] += weight
                    continue
                partition = 0.0
                for c in range(n_classes):
                    scores[c] = np.exp(max(scores[c] - top, np.float32(-30)))
                    partition += scores[c]
                for c in range(n_classes):
                    votes[i, slot, classes[first_class + c]] += weight / partition * scores[c]
