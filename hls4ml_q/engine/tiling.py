"""Cuts a task whose tensors lie in external memory into tiles that fit on the chip: by rows, or by channels."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from hls4ml_q.engine.layout import Layout
from hls4ml_q.engine.operations import Operation, Task, Tensor
from hls4ml_q.engine.overlap import tensors_of
from hls4ml_q.engine.placement import tile_buffers


@dataclass(frozen=True)
class Traffic:
    """What one way of tiling asks of the external memory."""

    fetches: int  # of all the task's weights
    pauses: int  # in which the mover waits for the memory to answer
    words: int  # that it moves
    overlaps: bool = False  # with the array's work


TrafficCost = Callable[[Task, Traffic], float]


@dataclass(frozen=True)
class RowTiles:
    rows: int
    buffers: int  # with two, the next tile is loaded while the array works on this one
    cycles: float = 0


@dataclass(frozen=True)
class ChannelTile:
    """Some output channels of all rows. Their weights are fetched only once."""

    groups: slice
    words: range  # that they fill in each row of the result


def chosen_tiling(
    layout: Layout, task: Task, external: Collection[Tensor], height: int, room: int, cost: TrafficCost
) -> RowTiles | list[ChannelTile]:
    """For so many rows of the task's result, in so many words."""
    if not any(tensor in external for tensor in tensors_of(task)):
        return RowTiles(height, 1)
    rows = _by_rows(layout, task, external, height, room, cost)
    if isinstance(task, Operation) and rows.rows < height == task.result.height:
        return _by_channels(layout, task, external, room, cost, rows.cycles) or rows
    return rows


def _by_rows(
    layout: Layout, task: Task, external: Collection[Tensor], height: int, room: int, cost: TrafficCost
) -> RowTiles:
    partner = 0
    if isinstance(task, Operation) and task.partner and task.partner in external:
        partner = layout.row_words(task.partner)
    options = []
    for rows in sorted({-(-height // tiles) for tiles in range(1, height + 1)}):
        size, tiles = sum(tile_buffers(layout, task, external, rows).values()), -(-height // rows)
        can_overlap = tiles > 1 and isinstance(task, Operation)
        for buffers in (1, 2) if can_overlap else (1,):
            if size * buffers <= room:
                traffic = Traffic(tiles, tiles, (size + partner * rows) * tiles, overlaps=buffers > 1)
                options.append(RowTiles(rows, buffers, cost(task, traffic)))
    return min(options, key=lambda option: option.cycles)


def _by_channels(
    layout: Layout, task: Operation, external: Collection[Tensor], room: int, cost: TrafficCost, to_beat: float
) -> list[ChannelTile]:
    """For a layer that widens what is on the chip, such as the scores of a vocabulary. Empty if it is no faster."""
    result, (only, *others) = task.result, task.passes
    if others or task.partner or any(operand in external for operand in task.operands):
        return []
    groups = layout.channels.groups(task, only)
    channel_word = layout.network.pieces(result) * layout.widths[result]
    starts = groups.slices[:, 0] // layout.array.slices * channel_word
    stops = (groups.slices.max(axis=1) // layout.array.slices + 1) * channel_word
    # A tile ends only where no two groups write to one word.
    ends = np.append(np.flatnonzero(starts[1:] >= stops[:-1]) + 1, len(groups))
    tiles, first = [], 0
    while first < len(groups):
        fitting = ends[(ends > first) & ((stops[ends - 1] - starts[first]) * result.height <= room)]
        if not len(fitting):
            return []
        end = int(fitting[-1])
        tiles.append(ChannelTile(slice(first, end), range(int(starts[first]), int(stops[end - 1]))))
        first = end
    traffic = Traffic(fetches=1, pauses=len(tiles) * result.height, words=layout.size(result))
    return tiles if cost(task, traffic) < to_beat else []
