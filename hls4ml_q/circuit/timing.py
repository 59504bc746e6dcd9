"""In which cycle each node works. Registers go where the delay model says, whatever layer a node belongs to."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from hls4ml_q.circuit.bits import Word, fields
from hls4ml_q.circuit.netlist import Circuit, Node
from hls4ml_q.circuit.operations import Accumulate, Receive, TakeTurns

Cycles = dict[int, int]  # by node: the cycle in which it reads the operands of its phase 0

_PERIOD_STEP = 50  # picoseconds


class Read(NamedTuple):
    """The bits `mask` of a node's result in some phase, which the reader wants `turn` cycles after its own cycle."""

    source: int
    phase: int
    turn: int
    mask: int


def _reads_of(words: Sequence[Word], in_turns: bool) -> list[Read]:
    masks: dict[tuple[int, int, int], int] = defaultdict(int)
    for turn, word in enumerate(words):
        for (source, phase), mask in fields(word).items():
            masks[source, phase, turn * in_turns] |= mask
    return [Read(*key, mask) for key, mask in masks.items()]


class Timing:
    """What of a circuit its outputs need: the nodes, without their unread high bits, and the paths through them."""

    def __init__(self, circuit: Circuit, outputs: Mapping[str, Sequence[Word]], tail: int | None = None) -> None:
        """The outputs leave `tail` picoseconds of their cycle to other logic. With None they come from registers."""
        self.fabric, self.owners, self.outputs, self._tail = circuit.fabric, circuit.owners, outputs, tail
        self.results = _reads_of([word for words in outputs.values() for word in words], False)
        self.nodes: dict[int, Node] = {}
        self.reads: dict[int, list[Read]] = {}
        self.once: dict[int, int | None] = {}  # by node: the one phase in which it reads, if there are no more
        needed: dict[int, int] = defaultdict(int)
        phases: dict[int, set[int]] = defaultdict(set)

        def note(reads: list[Read], own: set[int]) -> None:
            for read in reads:
                needed[read.source] |= read.mask
                phases[read.source] |= {read.phase + phase for phase in own}

        note(self.results, {0})
        for number in range(len(circuit.nodes) - 1, 0, -1):
            if needed[number]:
                node = self.nodes[number] = _trimmed(circuit.nodes[number], needed[number].bit_length())
                own = _reading_phases(node, phases[number])
                self.reads[number] = _reads_of(node.operands, isinstance(node.operation, TakeTurns))
                self.once[number] = min(own) if len(own) == 1 else None
                note(self.reads[number], own)
        self.nodes = dict(reversed(self.nodes.items()))
        self._delays = {
            number: operation.delay(operands, width, self.fabric.delays)
            for number, (operation, operands, width) in self.nodes.items()
        }
        self._latencies = {number: node.operation.latency for number, node in self.nodes.items()}

    def _ready(self, read: Read, cycles: Cycles) -> int:
        return cycles[read.source] + self._latencies[read.source] + read.phase - read.turn

    def _needs_own_cycle(self, number: int) -> bool:
        return bool(self._latencies[number]) and self.nodes[number].operation.reads_registers

    def _end(self, number: int, start: int) -> int:
        """When its result is there, within the cycle in which it is."""
        return self.nodes[number].operation.settling if self._latencies[number] else start + self._delays[number]

    def earliest(self, period: int) -> tuple[Cycles, int]:
        """And the latency."""
        budget = period - self.fabric.delays.register
        cycles: Cycles = {}
        ends: dict[int, int] = {}
        for number, reads in self.reads_in_order:
            cycle, start = max([(0, 0), *((self._ready(read, cycles), ends[read.source]) for read in reads)])
            if start and (start + self._delays[number] > budget or self._needs_own_cycle(number)):
                cycle, start = cycle + 1, 0
            cycles[number], ends[number] = cycle, self._end(number, start)
        least, last_end = (1, 0) if self._tail is None else (0, max(budget - self._tail, 0))
        return cycles, max([least, *(self._ready(r, cycles) + (ends[r.source] > last_end) for r in self.results)])

    @cached_property
    def reads_in_order(self) -> list[tuple[int, list[Read]]]:
        return list(reversed(self.reads.items()))

    def latest(self, period: int, latency: int) -> Cycles:
        budget = period - self.fabric.delays.register
        due: dict[int, tuple[int, int]] = {}  # the last cycle for its result, and the time that must remain after it
        cycles: Cycles = {}

        def demand(reads: list[Read], cycle: int, remaining: int) -> None:
            for read in reads:
                wanted = cycle + read.turn - read.phase, -remaining
                due[read.source] = min(due.get(read.source, wanted), wanted)

        demand(self.results, latency, budget if self._tail is None else self._tail)
        for number, reads in self.reads.items():
            (cycle, remaining), delay = due[number], self._delays[number]
            if self._latencies[number]:
                settling = self._end(number, 0)
                cycle -= self._latencies[number] + bool(remaining and settling and settling - remaining > budget)
                after = budget if self._needs_own_cycle(number) else delay
            elif remaining and delay and delay - remaining > budget:
                cycle, after = cycle - 1, delay
            else:
                after = delay - remaining
            cycles[number] = min(cycle, 0) if isinstance(self.nodes[number].operation, Receive) else cycle
            demand(reads, cycle, after)
        return cycles

    def shortest_period(self, latency: int, longest: int) -> int:
        """That keeps this latency. Filling each cycle only so far leaves the most room for routing."""
        periods = range(longest % _PERIOD_STEP, longest + 1, _PERIOD_STEP)
        return periods[bisect_left(periods, True, key=lambda period: self.earliest(period)[1] <= latency)]

    def cycle_times(self, cycles: Cycles, latency: int) -> tuple[int, int]:
        """The longest time from a register to the next, and when in their cycle the outputs are there."""
        ends: dict[int, int] = {}

        def start_of(reads: list[Read], cycle: int) -> int:
            return max((ends[read.source] for read in reads if self._ready(read, cycles) == cycle), default=0)

        longest = 0
        for number, reads in self.reads_in_order:
            start = start_of(reads, cycles[number])
            ends[number] = self._end(number, start)
            longest = max(longest, start + self._delays[number], ends[number])
        settled = start_of(self.results, latency)
        return max(longest, settled + (self._tail or 0)) + self.fabric.delays.register, settled

    def longest_path(self) -> list[tuple[str, int]]:
        """The layers between an input and an output, each with its time. Waiting for a turn counts too."""
        ends: dict[int, int] = {}

        def arrival(read: Read) -> int:
            return ends[read.source] + (read.phase - read.turn) * self.fabric.period

        for number, reads in self.reads_in_order:
            own = self._latencies[number] * self.fabric.period or self._delays[number]
            ends[number] = max([0, *map(arrival, reads)]) + own
        steps, reads = [], self.results
        while reads:
            last = max(reads, key=arrival)
            reads = self.reads[last.source]
            steps.append((self.owners[last.source], arrival(last) - max([0, *map(arrival, reads)])))
        by_layer = [(name, sum(time for _, time in own)) for name, own in groupby(reversed(steps), lambda s: s[0])]
        return [(name, time) for name, time in by_layer if time > 0]


def _trimmed(node: Node, width: int) -> Node:
    if width == node.width or not node.operation.low_to_high:
        return node
    return Node(node.operation, tuple(word[:width] for word in node.operands), width)


def _reading_phases(node: Node, read_in: set[int]) -> set[int]:
    if isinstance(node.operation, Accumulate):
        return set(range(node.operation.turns * node.operation.rounds))
    return read_in if node.operation.timeless else {0}
