"""The engine's instructions for one frame: runs of the array, and moves of tiles to and from its memory.

The array and the mover each take their instructions in order, and wait for each other by counts.
"""

from __future__ import annotations

from collections import ChainMap, Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from hls4ml_q.engine import loops
from hls4ml_q.engine.instructions import Move, Run, Way
from hls4ml_q.engine.layout import Layout
from hls4ml_q.engine.operations import Operation, Pass, Task, Tensor, Transfer
from hls4ml_q.engine.overlap import Overlap, result_of, tensors_of
from hls4ml_q.engine.placement import Placement, source_rows, tile_buffers
from hls4ml_q.engine.records import Format
from hls4ml_q.engine.tiling import ChannelTile, RowTiles, TrafficCost, chosen_tiling


class Program:
    def __init__(self, layout: Layout, placement: Placement, depth: int, word_beats: int, cost: TrafficCost) -> None:
        self.layout, self.placement, self._word_beats, self._cost = layout, placement, word_beats, cost
        self.instructions: list[Move | Run] = []
        self.runs: list[Run] = []
        self.tiles: Counter[Task] = Counter()
        self._has_its_steps: Operation | None = None
        self._results = {operation.result for operation in layout.network.operations}
        self._received: dict[Tensor, int] = {}  # the count of moves after which it is there
        self.groups = self.moves = self._drained = 0
        # For each word, the count of moves or of groups after which it is free of them.
        self._moved, self._read, self._written = (np.zeros(depth, np.int32) for _ in range(3))
        for phase, free in placement.free.items():
            if isinstance(phase, Overlap):
                self._add_overlap(phase, free)
            else:
                self._add_task(phase, range(result_of(phase).height), free, placement.on_chip)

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

    def _add_overlap(self, overlap: Overlap, free: range) -> None:
        """The mover waits for a tile's results while the array makes the next, and then the array uses them."""
        tiles, held = self.layout.tiles(overlap), self.placement.on_chip
        pixels = overlap.tensor.pixels_before(overlap.tensor.height)

        def origins(tile: range) -> Mapping[Tensor, int]:
            moved = {each: held[each] - tile.start * self.layout.row_words(each) for each in overlap.passing}
            return ChainMap(moved, held)

        for earlier, tile in pairwise([None, *tiles, None]):
            if earlier:
                for task in overlap.receives:
                    self._add_task(task, earlier, free, origins(earlier))
            if tile:
                if overlap.producer:
                    self._add_task(overlap.producer, tile, free, origins(tile))
                for task in overlap.sends:
                    share = overlap.tensor.pixels_before(tile.stop) - overlap.tensor.pixels_before(tile.start)
                    rows = range(1) if task.repeats else tile
                    self._add_task(task, rows, free, origins(tile), repeats=task.rows * share // pixels)
            if earlier and (consumer := overlap.consumer):
                for rows, passes in _reading(consumer, earlier).items():
                    self._add_task(consumer, rows, free, origins(earlier), passes)

    def _add_task(
        self,
        task: Task,
        whole: range,
        free: range,
        held: Mapping[Tensor, int],
        passes: Sequence[Pass] = (),
        repeats: int = 0,
    ) -> None:
        """For these rows of its result. `held` has the address of row 0 of each tensor on the chip."""
        layout, external = self.layout, self.placement.external
        tiling = chosen_tiling(layout, task, external, len(whole), len(free), self._cost)
        if not isinstance(tiling, RowTiles):
            assert isinstance(task, Operation)
            self._add_channel_tiles(task, tiling, {**held, task.result: free.start})
            return
        sizes = tile_buffers(layout, task, external, tiling.rows)
        tiles = [whole[first : first + tiling.rows] for first in range(0, len(whole), tiling.rows)]
        self.tiles[task] += len(tiles)

        def origins(number: int) -> Mapping[Tensor, int]:
            """Where row 0 of each tensor would lie, for this tile."""
            found, start = {}, free.start + number % tiling.buffers * sum(sizes.values())
            for tensor, size in sizes.items():
                buffered = tiles[number]
                if isinstance(task, Operation) and tensor is not task.result:
                    buffered = source_rows(task, tensor, buffered)
                found[tensor] = start - buffered.start * self.layout.row_words(tensor)
                start += size
            return {tensor: found.get(tensor, held.get(tensor, 0)) for tensor in tensors_of(task)}

        for number, tile in enumerate(tiles):
            if isinstance(task, Transfer):
                self._add_transfer(task, tile, origins(number)[task.tensor], repeats or task.rows)
                continue
            ahead = number + tiling.buffers
            for loaded in range(ahead - 1 if number else 0, min(ahead, len(tiles))):
                self._add_loads(task, tiles[loaded], origins(loaded))
            self._add_row_tile(task, passes or task.passes, tile, origins(number))

    def _add_row_tile(
        self, task: Operation, passes: Sequence[Pass], tile: range, origins: Mapping[Tensor, int]
    ) -> None:
        for each in passes:
            if steps := each.rows.steps_within(tile):
                self._add_run(task, each, steps, tile, origins)
        if task.result in self.placement.external:
            self._add_copy(task, Way.STORE, task.result, tile, origins[task.result])

    def _add_channel_tiles(self, task: Operation, tiles: list[ChannelTile], origins: Mapping[Tensor, int]) -> None:
        """A tile has short rows, each of which is stored as a part of the result's."""
        result, (only,) = task.result, task.passes
        self.tiles[task] += len(tiles)
        for tile in tiles:
            self._add_run(task, only, range(only.rows.count), range(result.height), origins, tile)
            for row in range(result.height):
                start = origins[result] + row * len(tile.words)
                external = self.placement.external[result] + row * self.layout.row_words(result) + tile.words.start
                self._add_external(task, Way.STORE, slice(start, start + len(tile.words)), external)

    def _words_of(self, tensor: Tensor, rows: range, origin: int) -> slice:
        row_words = self.layout.row_words(tensor)
        return slice(origin + rows.start * row_words, origin + rows.stop * row_words)

    def _add_loads(self, task: Operation, tile: range, origins: Mapping[Tensor, int]) -> None:
        for source in task.sources:
            if source in self.placement.external and (rows := source_rows(task, source, tile)):
                self._add_copy(task, Way.LOAD, source, rows, origins[source])
        if task.partner in self.placement.external:
            self._add_copy(task, Way.LOAD, task.partner, tile, origins[task.result])

    def _add_copy(self, task: Task, way: Way, tensor: Tensor, rows: range, origin: int) -> None:
        words = self._words_of(tensor, rows, origin)
        self._add_external(task, way, words, self.placement.external[tensor] + words.start - origin)

    def _add_external(self, task: Task, way: Way, words: slice, external: int) -> None:
        count = words.stop - words.start
        record = loops.of_copy(count) | {"external": external * self._word_beats, "beats": count * self._word_beats}
        self._add_move(task, way, words, count, record)

    def _add_transfer(self, task: Transfer, rows: range, origin: int, repeats: int) -> None:
        tensor, is_external = task.tensor, task.tensor in self.placement.external
        if is_external and not task.enters:
            self._add_copy(task, Way.LOAD, tensor, rows, origin)
        for stretch in tensor.stretches(rows):
            own = tensor.pixels_before(stretch.stop) - tensor.pixels_before(stretch.start)
            pixels = repeats if task.repeats else own
            unit_rows = repeats if task.repeats else -(-task.rows * own * tensor.channels // tensor.size)
            record = loops.of_stream(self.layout, tensor, pixels) | {"port": task.port}
            way, count = Way.RECEIVE if task.enters else Way.SEND, pixels * self.layout.channels.words(tensor)
            self._add_move(task, way, self._words_of(tensor, stretch, origin), count, record, unit_rows)
        if task.enters:
            self._received[tensor] = self.moves
        if is_external and task.enters:
            self._add_copy(task, Way.STORE, tensor, rows, origin)

    def _add_move(self, task: Task, way: Way, words: slice, count: int, record: dict[str, int], rows: int = 0) -> None:
        waits = max(self._written[words].max(), 0 if way % 2 else self._read[words].max())
        record = {"way": way, "address": words.start, "groups": int(waits), **record}
        self.instructions.append(Move(task, way, count, record, rows))
        self.moves += 1
        self._moved[words] = self.moves

    def _add_run(
        self,
        task: Operation,
        each: Pass,
        steps: range,
        tile: range,
        origins: Mapping[Tensor, int],
        channels: ChannelTile | None = None,
    ) -> None:
        layout, source, result, down = self.layout, each.source, task.result, each.rows
        partner = origins[task.partner] if task.partner in self.placement.on_chip else origins[result]
        top, bottom = (down.start + step * down.stride for step in (steps.start, steps.stop - 1))
        rows = range(max(top, 0), min(bottom + down.span, source.height))
        read = [self._words_of(source, rows, origins[source])] if rows else []
        read += [self._words_of(result, tile, partner)] if task.partner else []
        groups, first_group, words = layout.groups(task, each, steps), 0, range(layout.row_words(result))
        if channels:
            groups, first_group, words = groups[channels.groups], channels.groups.start, channels.words
        written = slice(origins[result] + tile.start * len(words), origins[result] + tile.stop * len(words))

        waits = {"moves": int(max(self._moved[place].max() for place in (*read, written)))}
        waits["drains"] = self._drains(task, origins)
        record = waits | loops.of_rows(layout, task, each, steps, len(words))
        record |= loops.of_columns(layout, task, each, self.left_bands)
        record |= {"top": top, "shares_weights": each.stored_taps < each.taps, "maximum": each.maximum}
        record |= loops.of_operands(layout.network, each)
        first_row = down.first + steps.start * down.period
        addresses = (
            origins[source] + top * layout.row_words(source),
            origins[result] + first_row * len(words) - words.start + each.columns.first,
            partner - origins[result],
        )
        sizes = len(steps) * layout.columns(task, each), layout.reads(task, each), layout.weight_words(task, each)
        loads_steps = any(scaling.steps for scaling in task.scalings) and self._has_its_steps is not task
        self._has_its_steps = task if loads_steps else self._has_its_steps
        self.runs.append(
            Run(task, each, groups, first_group, *sizes, record, *addresses, loads_steps, self._matrix(each))
        )
        self.instructions.append(self.runs[-1])
        self.groups += len(groups)
        for place in read:
            self._read[place] = self.groups
        self._written[written] = self.groups

    def _drains(self, task: Operation, origins: Mapping[Tensor, int]) -> bool:
        """Whether a run must wait until the results of those before it have been written."""
        if self.runs and self.runs[-1].task is task:
            return False
        for tensor in (*task.sources, task.partner):
            if not tensor or tensor not in self._results or tensor not in self.placement.on_chip:
                continue
            if self._written[self._words_of(tensor, range(tensor.height), origins[tensor])].max() > self._drained:
                self._drained = self.groups
                return True
        return False

    def _matrix(self, each: Pass) -> dict[str, int]:
        """It has been read before the decoder goes on, so nothing waits for that."""
        if not each.matrix:
            return {}
        tensor, origin = each.matrix.tensor, self.placement.on_chip[each.matrix.tensor]
        words = self._words_of(tensor, range(tensor.height), origin)
        return {"address": origin, "groups": int(self._written[words].max()), "moves": self._received.get(tensor, 0)}

    @cached_property
    def formats(self) -> dict[str, Format]:
        ends = (loops.of_group(self.layout, run, group) for run in self.runs for group in run.groups.extremes)
        matrices = (record for run in self.runs if run.of.matrix for record in loops.of_any_matrix(self.layout, run))
        moves = (each.record for each in self.instructions if isinstance(each, Move))
        records = {"pass": (run.record for run in self.runs), "group": ends, "move": moves, "matrix": matrices}
        return {name: Format.holding(each) for name, each in records.items()}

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


def _reading(consumer: Operation, rows: range) -> dict[range, list[Pass]]:
    """The rows of its result that need these rows of its sources, each with the passes that make them."""
    found = defaultdict(list)
    for each in consumer.passes:
        down = each.rows
        first, stop = max(rows.start - down.start, 0), min(rows.stop - down.start, down.count)
        if first < stop:
            found[range(down.first + first, down.first + stop)].append(each)
    return found
