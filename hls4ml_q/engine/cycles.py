"""The cycle model. It follows the program through the decoder, the array and the mover, an instruction at a time."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from hls4ml_q.engine.hardware import CONSTANT_SLOTS, Datapath, Engine, Packet
from hls4ml_q.engine.instructions import Move, Run, Way
from hls4ml_q.engine.layout import Groups
from hls4ml_q.engine.operations import Operation, Task, Transfer
from hls4ml_q.engine.tiling import Traffic

# Cycles that the RTL's handshakes take.
_PACKET = 2  # a packet's first beat, and the check that follows it
_GROUP = 2  # from the last read of a group to the first of the next
_PASS = 4  # from its last beat until the sequencer has it
_MOVE = 4  # from the end of a move to the first word of the next
_BURST = 4  # beyond the memory's latency, to ask for a burst and to pass on its data
_FRAME = 3
_GATHER = 4  # for a word of a matrix, beyond its reads, their latency and their rotation
_TILE = 100  # for comparing tilings: the pipeline empties, and the mover waits for the memory


def port_uses(operation: Operation, reads: float, groups: Groups, single_port: bool) -> np.ndarray:
    """For each group, how often a position takes the memory's read port."""
    uses: np.ndarray = groups.words * reads + groups.writes * (bool(operation.partner) + single_port)
    return uses


def periods(operation: Operation, reads: float, groups: Groups, single_port: bool, pace: int) -> np.ndarray:
    """For each group, the cycles from one position to the next."""
    uses = port_uses(operation, reads, groups, single_port)
    if pace == 1:
        return np.maximum(uses, groups.rows)
    # A partner's read takes the port in one of the cycles in which a position could end.
    return np.maximum(np.ceil(uses / pace), groups.rows + bool(operation.partner)) * pace


def tiling_cost(datapath: Datapath, task: Task, traffic: Traffic) -> float:
    """Roughly the cycles of a task in tiles."""
    bus, layout = datapath.bus, datapath.layout
    moving, pausing = traffic.words * datapath.word_beats * bus.cycles_per_beat, traffic.pauses * _TILE
    if isinstance(task, Transfer):
        return moving + pausing
    working = fetching = 0.0
    constant_beats = bus.beats(datapath.data_record_bits[Packet.CONSTANTS])
    for each in task.passes:
        groups = layout.channels.groups(task, each)
        period = periods(task, layout.reads(task, each), groups, datapath.store.single_port, datapath.pace).sum()
        working += period * each.rows.count * layout.columns(task, each)
        weight_beats = layout.weight_words(task, each) * datapath.weight_beats[datapath.weight_format(each)]
        data = groups.words.sum() * weight_beats + groups.rows.sum() * constant_beats
        fetching += traffic.fetches * data * bus.cycles_per_beat
    if not traffic.overlaps:
        return max(working, fetching) + moving + pausing
    return max(working, fetching + moving) + moving / traffic.pauses + pausing / 4


@dataclass(frozen=True)
class UnitPace:
    """Of a vector unit's rows."""

    interval: int
    latency: int


@dataclass
class Span:
    """A task's share of a frame."""

    start: float = np.inf  # of its first instruction
    ends: list[float] = field(default_factory=list)  # of its instructions
    bytes: int = 0  # to and from the external memory, with its weights
    busy: Counter[str] = field(default_factory=Counter)  # cycles of each part that can bound it

    @property
    def end(self) -> float:
        return max(self.ends)

    @property
    def bound(self) -> str:
        return max(self.busy, key=self.busy.__getitem__)


class _Stretches:
    """Times in which something else takes a share of what the array or the decoder needs. They may overlap."""

    def __init__(self) -> None:
        self._times: list[float] = [0]
        self._shares: list[float] = [0]  # from each of those times on

    @property
    def end(self) -> float:
        return self._times[-1]

    def add(self, start: float, end: float, share: float) -> None:
        for time in (start, end):
            place = bisect_right(self._times, time)
            self._times.insert(place, time)
            self._shares.insert(place, self._shares[place - 1])
        for place in range(bisect_right(self._times, start) - 1, bisect_right(self._times, end) - 1):
            self._shares[place] = min(self._shares[place] + share, 1)

    def finish(self, now: float, work: float, need: float = 1) -> float:
        """When work ends that takes so many cycles alone, in which it needs this share."""
        for place in range(bisect_right(self._times, now), len(self._times)):
            end, rate = self._times[place], min((1 - self._shares[place - 1]) / need, 1)
            if work <= rate * (end - now):
                return now + work / rate if work else now
            work, now = work - rate * (end - now), end
        return now + work


class Timeline:
    """One frame. `paces` has the cycles for each word of a port's stream, where the stages beside it need over 1."""

    def __init__(self, engine: Engine, paces: Mapping[Task, float], units: Sequence[UnitPace]) -> None:
        self._engine, self._bus, self.paces, self.units = engine, engine.bus, paces, units
        self.spans: dict[Task, Span] = {task: Span() for task in engine.network.tasks}
        self._answered = 0.0  # when a unit will have given the last row of what it was sent
        self._taking: dict[int, float] = {}  # by port: until when its unit takes rows
        self._decoded = 0.0
        self._fetched = float(engine.bus.latency + _BURST if engine.bus.ports else 0)
        self._issued = 0.0  # the loops have run through the last group
        self._drained = 0.0  # the requantizer has taken its last sums
        self._read, self._retired, self._moved = [0.0], [0.0], [0.0]  # by count
        self._running = 0.0  # the share of the memory's read port that the last group needs
        self._port, self._moving, self._beats = _Stretches(), _Stretches(), _Stretches()
        self._front = engine.address_lane.latency + 1
        self._task_beats: Counter[Task] = Counter()
        self._move_beats: Counter[Task] = Counter()
        self._move_counts: Counter[Task] = Counter()
        self._work: dict[Task, float] = Counter()  # type: ignore[assignment]
        for each in engine.program.instructions:
            if isinstance(each, Run):
                self._task_beats[each.task] += engine.beats_of(each)
                self._work[each.task] += float(self._periods(each).sum()) * each.positions
            elif each.way >= Way.LOAD:
                self._move_beats[each.task] += each.record["beats"]
                self._move_counts[each.task] += 1
        for each in engine.program.instructions:
            if isinstance(each, Run):
                self._run(each)
            else:
                self._move(each)
        self.cycles = round(max(self._decode(0), self._retired[-1], self._moved[-1]) + _FRAME)
        for task, span in self.spans.items():
            beats = self._task_beats[task] + self._move_beats[task]
            span.bytes = beats * engine.bus.beat_bits // 8
            span.busy["bandwidth"] = round(beats * engine.bus.cycles_per_beat)

    def _periods(self, run: Run) -> np.ndarray:
        return periods(run.task, run.reads, run.groups, self._engine.store.single_port, self._engine.pace)

    def _decode(self, beats: int, allowed: float = 0) -> float:
        """When a packet's last beat has been taken. The reader runs ahead by its queue."""
        bus = self._bus
        start = max(self._decoded + _PACKET, allowed + _PACKET)
        resumed = max(self._fetched, start - max(bus.queue_beats - bus.latency / 2, 1) * bus.cycles_per_beat)
        self._fetched = self._beats.finish(resumed, (beats + 1) * bus.cycles_per_beat)
        self._decoded = max(start + beats, self._fetched)
        return self._decoded

    def _run(self, run: Run) -> None:
        """A long stretch of equal groups settles to a pace, and is then skipped over."""
        uses = port_uses(run.task, run.reads, run.groups, self._engine.store.single_port)
        sizes = np.stack([run.groups.words, run.groups.rows, self._periods(run), uses], axis=1)
        changes = np.flatnonzero((sizes[1:] != sizes[:-1]).any(axis=1)) + 1
        for first, stop in pairwise([0, *changes.tolist(), len(sizes)]):
            words, rows, period, used = sizes[first].tolist()
            alone = 0  # groups that nothing has held up
            for group in range(first, stop):
                if alone >= 2 * CONSTANT_SLOTS + 1:
                    self._skip(run, stop - group)
                    break
                is_alone = max(self._port.end, self._beats.end) <= min(self._decoded, self._fetched)
                alone = alone + 1 if is_alone else 0
                self._group(run, group == 0, int(words), int(rows), period, used)
            bound = "multipliers" if used >= rows * self._engine.pace else "requantizer"
            self.spans[run.task].busy[bound] += period * run.positions * (stop - first)

    def _skip(self, run: Run, groups: int) -> None:
        pace = (self._retired[-1] - self._retired[-1 - CONSTANT_SLOTS]) / CONSTANT_SLOTS
        for times in (self._read, self._retired):
            times += (times[-1] + pace * np.arange(1, groups + 1)).tolist()
        self._decoded, self._fetched = self._decoded + pace * groups, self._fetched + pace * groups
        self._issued, self._drained = self._issued + pace * groups, self._drained + pace * groups
        self.spans[run.task].ends.append(self._retired[-1])

    def _group(self, run: Run, is_first: bool, words: int, rows: int, period: float, used: float) -> None:
        engine, beats, span = self._engine, self._engine.record_beats, self.spans[run.task]
        has_room = self._read[max(-2, -len(self._read))]
        if run.of.matrix:
            self._gather(run, words, has_room)
        else:
            self._decode(words * run.weight_words * engine.word_beats_of(run), has_room)
        self._decode(rows * beats[Packet.CONSTANTS], self._retired[max(-CONSTANT_SLOTS, -len(self._retired))])
        if is_first:
            for number in engine.step_stages(run):
                self._decode(beats[Packet.STEPS] << engine.requantizer.stages[number].step_levels, self._retired[-1])
            waits = self._moved[run.record["moves"]], self._retired[-1] if run.record["drains"] else self._read[-1]
            self._decoded = max(self._decode(beats[Packet.PASS]), *waits) + _PASS - 1
        self._decoded = max(self._decode(beats[Packet.GROUP]), self._issued) + 1
        start = self._decoded + _GROUP - 1
        # A position's last read waits until the requantizer has taken the sums before.
        taps = words * run.reads
        first_end = max(self._port.finish(start + self._front, taps), self._drained)
        end = self._port.finish(first_end, period * (run.positions - 1), used / period)
        self._issued = max(end - (self._front + 1) * period / taps, start + taps * run.positions)
        self._drained, self._running = end + rows * engine.pace, used / period
        self._read.append(end + engine.store.latency)
        self._retired.append(self._drained + engine.times.gather)
        span.start = min(span.start, start)
        span.ends.append(self._retired[-1])

    def _gather(self, run: Run, words: int, allowed: float) -> None:
        """A group's weights from the memory. The mover's reads come first, and the array gets what is left."""
        engine, beats, simd = self._engine, self._engine.record_beats[Packet.MATRIX], self._engine.array.simd
        self._decoded = max(
            self._decode(beats, allowed), self._retired[run.matrix["groups"]], self._moved[run.matrix["moves"]]
        )
        pause = _GATHER + engine.store.latency + engine.rotation_stages + beats
        start, alone = self._decoded, words * (simd + pause) - beats
        self._decoded = self._moving.finish(start, alone, words * simd / alone)
        self._fetched += (words - 1) * beats * self._bus.cycles_per_beat
        self._take_port(start, self._decoded, words * simd)
        self.spans[run.task].busy["gatherer"] += alone

    def _take_port(self, start: float, end: float, reads: int) -> None:
        """The array's last group was timed without these reads, and ends later by those that fall into it."""
        running = min(self._read[-1] - self._engine.store.latency, end) - start
        if running > 0 and self._running:
            delay = reads * running / (end - start) - (1 - self._running) * running
            if delay > 0:
                self._issued, self._drained = self._issued + delay, self._drained + delay
                self._read[-1], self._retired[-1] = self._read[-1] + delay, self._retired[-1] + delay
                start += running
                reads -= round(reads * running / (end - start + running))
        if end > start:
            self._port.add(start, end, min(reads / (end - start), 1))

    def _move(self, move: Move) -> None:
        engine, bus, span = self._engine, self._bus, self.spans[move.task]
        has_place = self._moved[max(-1 - engine.move_queue, -len(self._moved))]
        self._decoded = max(self._decode(engine.record_beats[Packet.MOVE]), has_place) + 1
        start = max(self._decoded, self._moved[-1], self._retired[move.record["groups"]]) + _MOVE
        returning = (engine.store.latency + 2) / engine.return_depth if move.way % 2 else 0
        if move.way >= Way.LOAD:
            # The program's own beats come in between, at most one for one.
            in_pauses = self._move_counts[move.task] * bus.latency / bus.cycles_per_beat
            others = max(self._task_beats[move.task] - in_pauses, 0) / max(
                self._move_beats[move.task], self._work[move.task], 1
            )
            others = min(others, 1)
            shared = bus.cycles_per_beat if move.way == Way.LOAD else bus.memory_cycles
            length = max(move.record["beats"] * max(shared * (1 + others), 1), move.words * returning)
            start += bus.latency + _BURST if move.way == Way.LOAD else 0
            after = 0 if move.way == Way.LOAD else bus.latency + _BURST - 1
            left = (1 - shared * move.record["beats"] / length) / shared  # beats a cycle, for the program
            self._beats.add(start, start + length, max(1 - left * bus.cycles_per_beat, 0))
        else:
            assert isinstance(move.task, Transfer)
            pace = self.paces.get(move.task, 1) / engine.network.pieces(move.task.tensor)
            length, after = move.words * max(pace, returning, 1), 0
            span.busy["stream"] += round(length)
            if move.task.unit is not None:
                after = round(self._wait_for_unit(move, move.task, start, length))
                span.busy["vector unit"] += round(after + length) if after else 0
        if move.way % 2 or engine.store.single_port:
            self._moving.add(start, start + length, move.words / length)
            self._take_port(start, start + length, move.words)
        self._moved.append(start + length + after + (engine.store.latency + 1 if move.way % 2 else 0))
        span.start = min(span.start, start)
        span.ends.append(self._moved[-1])

    def _wait_for_unit(self, move: Move, task: Transfer, start: float, length: float) -> float:
        """The cycles by which a move outlasts its words. The unit's FIFOs take all that is sent."""
        assert task.unit is not None
        pace = self.units[task.unit]
        if task.enters:
            return max(self._answered - start - length, 0)
        # A tensor that is a single row may still take several moves.
        begins = max(start, self._taking.get(task.port, 0)) if task.rows > 1 else min(start, self.spans[task].start)
        self._taking[task.port] = max(begins + move.rows * pace.interval, start + length)
        self._answered = self._taking[task.port] - pace.interval + pace.latency + self._engine.store.latency + _MOVE
        return 0
