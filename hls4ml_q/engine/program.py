"""The engine's instructions for one frame: runs of the array, and moves of tiles to and from its memory.

The array and the mover each take their instructions in order, and wait for each other by counts.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from hls4ml_q.engine.layout import Groups, Layout
from hls4ml_q.engine.operations import Operation, Pass, Task, Tensor, Transfer
from hls4ml_q.engine.placement import Placement, result_of, source_rows, tensors_of, tile_buffers
from hls4ml_q.engine.records import Format

TileCost = Callable[[Task, int, int, bool], float]  # of so many tiles, which move so many words, perhaps meanwhile


class Way(IntEnum):
    """Of a move. The odd ones read the engine's memory."""

    RECEIVE = 0
    SEND = 1
    LOAD = 2
    STORE = 3


@dataclass(frozen=True, eq=False)
class Move:
    task: Task
    way: Way
    words: int  # accesses of the engine's memory
    record: dict[str, int]


@dataclass(frozen=True, eq=False)
class Run:
    """A pass over one tile. It is an instruction for each of its groups."""

    task: Operation
    of: Pass
    groups: Groups
    positions: int
    reads: float  # for each position and word of channels
    weight_words: int  # for each word of channels
    record: dict[str, int]
    source: int  # the address of the first tap's row
    target: int  # of the first result
    partner: int  # less the target
    loads_steps: bool


def _counter(count: int) -> int:
    """A counter runs down from this, and is at its last value when it is negative."""
    return count - 2


class Program:
    def __init__(self, layout: Layout, placement: Placement, depth: int, word_beats: int, cost: TileCost) -> None:
        self.layout, self.placement, self._word_beats = layout, placement, word_beats
        self.instructions: list[Move | Run] = []
        self.runs: list[Run] = []
        self.tiles: dict[Task, int] = {}
        self.groups = self.moves = self._drained = 0
        # For each word, the count of moves or of groups after which it is free of them.
        self._moved, self._read, self._written = (np.zeros(depth, np.int32) for _ in range(3))
        for task, free in zip(layout.network.tasks, placement.free):
            self._add_task(task, free, cost)

    @cached_property
    def _reached_bands(self) -> list[int]:
        """The lowest and the highest band that each pass reads, counted from a pixel's own."""
        layout, bands = self.layout, [0]
        for task in layout.network.operations if layout.array.pixels > 1 else ():
            bands += [end // layout.widths[each.source] for each in task.passes for end in self.reach(task, each)]
        return bands

    @property
    def left_bands(self) -> int:
        """Columns are counted from so many bands left of a pixel's own, which keeps them from being negative."""
        return -min(self._reached_bands)

    @property
    def band_bits(self) -> int:
        return (max(self._reached_bands) + self.left_bands).bit_length()

    def _tiling(self, task: Task, room: int, cost: TileCost) -> tuple[int, int]:
        """The rows of a tile, and how many tiles have a buffer."""
        layout, external, height = self.layout, self.placement.external, result_of(task).height
        if not external.keys() & set(tensors_of(task)):
            return height, 1
        partner = layout.row_words(task.partner) if isinstance(task, Operation) and task.partner in external else 0
        options = []
        for rows in {-(-height // tiles) for tiles in range(1, height + 1)}:
            size, tiles = sum(tile_buffers(layout, task, external, rows).values()), -(-height // rows)
            for copies in (1, 2)[: 1 + (tiles > 1 and isinstance(task, Operation))]:
                if size * copies <= room:
                    options.append((cost(task, tiles, (size + partner * rows) * tiles, copies > 1), rows, copies))
        return min(options)[1:]

    def _add_task(self, task: Task, free: range, cost: TileCost) -> None:
        rows, copies = self._tiling(task, len(free), cost)
        height, sizes = result_of(task).height, tile_buffers(self.layout, task, self.placement.external, rows)
        tiles = [range(first, min(first + rows, height)) for first in range(0, height, rows)]
        self.tiles[task] = len(tiles)

        def origins(number: int) -> dict[Tensor, int]:
            """Where row 0 of each tensor would lie, for this tile."""
            found, start = dict(self.placement.on_chip), free.start + number % copies * sum(sizes.values())
            for tensor, size in sizes.items():
                held = tiles[number]
                if isinstance(task, Operation) and tensor is not task.result:
                    held = source_rows(task, tensor, held)
                found[tensor] = start - held.start * self.layout.row_words(tensor)
                start += size
            return found

        for number, tile in enumerate(tiles):
            if isinstance(task, Transfer):
                self._add_transfer(task, tile, origins(number)[task.tensor])
                continue
            # With two buffers, the next tile is loaded while the array works on this one.
            for loaded in range(0 if number == 0 else number + copies - 1, min(number + copies, len(tiles))):
                self._add_loads(task, tiles[loaded], origins(loaded))
            for each in task.passes:
                self._add_run(task, each, tile, origins(number))
            if task.result in self.placement.external:
                self._add_copy(task, Way.STORE, task.result, tile, origins(number)[task.result])

    def _words_of(self, tensor: Tensor, rows: range, origin: int) -> slice:
        row_words = self.layout.row_words(tensor)
        return slice(origin + rows.start * row_words, origin + rows.stop * row_words)

    def _add_loads(self, task: Operation, tile: range, origins: dict[Tensor, int]) -> None:
        for source in task.sources:
            if source in self.placement.external and (rows := source_rows(task, source, tile)):
                self._add_copy(task, Way.LOAD, source, rows, origins[source])
        if task.partner in self.placement.external:
            self._add_copy(task, Way.LOAD, task.partner, tile, origins[task.result])

    def _add_copy(self, task: Task, way: Way, tensor: Tensor, rows: range, origin: int) -> None:
        words = self._words_of(tensor, rows, origin)
        count, once = words.stop - words.start, _counter(1)
        record = {"words": _counter(count), "word_jump": 1, "pixels": once, "rows": once}
        external = self.placement.external[tensor] + words.start - origin
        record |= {"external": external * self._word_beats, "beats": count * self._word_beats}
        self._add_move(task, way, words, count, record)

    def _add_transfer(self, task: Transfer, rows: range, origin: int) -> None:
        tensor, layout = task.tensor, self.layout
        width, words, is_external = (
            layout.widths[tensor],
            layout.channels.words(tensor),
            tensor in self.placement.external,
        )
        if is_external and not task.enters:
            self._add_copy(task, Way.LOAD, tensor, rows, origin)
        last_word = (words - 1) * width
        record = {"port": task.port, "words": _counter(words), "columns": _counter(width)}
        record |= {"pixels": _counter(tensor.width), "rows": _counter(len(rows)), "word_jump": width}
        record |= {"column_jump": 1 - last_word, "lane_jump": 1 - width - last_word}
        record["row_jump"] = width - (tensor.width - 1) % width
        way = Way.RECEIVE if task.enters else Way.SEND
        self._add_move(task, way, self._words_of(tensor, rows, origin), len(rows) * tensor.width * words, record)
        if is_external and task.enters:
            self._add_copy(task, Way.STORE, tensor, rows, origin)

    def _add_move(self, task: Task, way: Way, words: slice, count: int, record: dict[str, int]) -> None:
        waits = max(self._written[words].max(), 0 if way % 2 else self._read[words].max())
        self.instructions.append(
            Move(task, way, count, {"way": way, "address": words.start, "groups": int(waits), **record})
        )
        self.moves += 1
        self._moved[words] = self.moves

    def _add_run(self, task: Operation, each: Pass, tile: range, origins: dict[Tensor, int]) -> None:
        if not (steps := each.rows.steps_within(tile)):
            return
        layout, source, result, down, across = self.layout, each.source, task.result, each.rows, each.columns
        groups, columns = layout.channels.groups[each], layout.columns(task, each)
        partner = origins[task.partner] if task.partner in self.placement.on_chip else origins[result]
        read = [self._words_of(source, rows, origins[source])] if (rows := source_rows(task, source, tile)) else []
        read += [self._words_of(result, tile, partner)] if task.partner else []
        written = self._words_of(result, tile, origins[result])

        is_first = not self.runs or self.runs[-1].task is not task
        kept = [tensor for tensor in task.operands if tensor in self.placement.on_chip and is_first]
        wholes = (self._words_of(tensor, range(tensor.height), origins[tensor]) for tensor in kept)
        drains = any(self._written[words].max() > self._drained for words in wholes)
        self._drained = self.groups if drains else self._drained
        top = down.start + steps.start * down.stride
        record = {"moves": int(max(self._moved[words].max() for words in (*read, written))), "drains": drains}
        record |= self._row_loops(task, each, steps) | self._column_loops(task, each)
        record |= {"top": top, "shares_weights": each.stored_taps < each.taps, "maximum": each.maximum}
        record["fill"] = each.fill - layout.network.offset(source)
        first_row = down.first + steps.start * down.period
        addresses = (
            origins[source] + top * layout.row_words(source),
            origins[result] + first_row * layout.row_words(result) + across.first,
            partner - origins[result],
        )
        sizes = len(steps) * columns, layout.reads(task, each), layout.weight_words(task, each)
        self.runs.append(Run(task, each, groups, *sizes, record, *addresses, is_first))
        self.instructions.append(self.runs[-1])
        self.groups += len(groups)
        for words in read:
            self._read[words] = self.groups
        self._written[written] = self.groups

    def _row_loops(self, task: Operation, each: Pass, steps: range) -> dict[str, int]:
        """A step that a loop never takes is left out, so that it widens no field."""
        down, row_words = each.rows, self.layout.row_words(each.source)
        fields = {"rows": _counter(len(steps)), "tap_rows": _counter(down.kernel), "height": each.source.height}
        if len(steps) > 1:
            swept = (self.layout.columns(task, each) - 1) * each.columns.period
            fields |= {"y_stride": down.stride, "row_stride": down.stride * row_words}
            fields["row_jump"] = down.period * self.layout.row_words(task.result) - swept
        if down.kernel > 1:
            fields |= {"y_dilation": down.dilation, "row_dilation": down.dilation * row_words}
        return fields

    def _column_loops(self, task: Operation, each: Pass) -> dict[str, int]:
        layout, across, width = self.layout, each.columns, self.layout.widths[each.source]
        columns, slides = layout.swept_columns(task, each), layout.slides(task, each)
        fields = {"columns": _counter(columns), "tap_columns": _counter(1 if slides else across.kernel), "width": width}
        fields |= {"left": across.start + self.left_bands * width, "slides": slides}
        fields["skips_every_other"] = slides and across.stride == 2
        if layout.array.pixels > 1:
            lanes, rest = divmod(each.source.width, width)
            fields |= {
                "whole_lanes": (1 << lanes) - 1,
                "rest": rest,
                "broadcasts": across.count > 1 and not across.stride,
            }
        if columns > 1:
            fields |= {"x_stride": 1 if slides else across.stride, "column_jump": across.period}
        if across.kernel > 1:
            fields["x_dilation"] = across.dilation
        return fields

    def group_record(self, run: Run, group: int) -> dict[str, int]:
        groups = run.groups
        source = run.source + int(groups.first_word[group]) * self.layout.widths[run.of.source]
        return {
            "source": source,
            "words": _counter(int(groups.words[group])),
            "slices": _counter(int(groups.rows[group])),
        }

    @cached_property
    def formats(self) -> dict[str, Format]:
        ends = [
            self.group_record(run, int(pick(values)))
            for run in self.runs
            for values in (run.groups.first_word, run.groups.words, run.groups.rows)
            for pick in (np.argmin, np.argmax)
        ]
        moves = (each.record for each in self.instructions if isinstance(each, Move))
        passes = Format.holding(run.record for run in self.runs)
        return {"pass": passes, "group": Format.holding(ends), "move": Format.holding(moves)}

    def reach(self, task: Operation, each: Pass) -> tuple[int, int]:
        """The lowest and the highest column that it reads, counted from the start of a pixel's own band."""
        across, columns = each.columns, self.layout.columns(task, each)
        return across.start, across.start + (columns - 1) * across.stride + across.span - 1

    @cached_property
    def lane_sources(self) -> dict[int, list[int]]:
        """For each pixel of the array, the lanes of the memory that it ever reads."""
        layout, found = self.layout, defaultdict[int, set[int]](set)
        for run in {run.of: run for run in self.runs}.values():
            width = layout.widths[run.of.source]
            low, high = (end // width for end in self.reach(run.task, run.of))
            filled = -(-run.of.source.width // width)
            for pixel in range(-(-run.task.result.width // layout.widths[run.task.result])):
                own = 0 if run.record.get("broadcasts") else pixel
                found[pixel].update(range(max(own + low, 0), min(own + high + 1, filled)))
        return {pixel: sorted(found[pixel]) for pixel in range(layout.array.pixels)}
