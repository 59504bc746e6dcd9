"""A circuit with its registers."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from hls4ml_q.circuit.operations import Cost, ReadTable, TakeTurns
from hls4ml_q.circuit.timing import Cycles, Read, Timing

_SHIFT_REGISTER_FROM = 3  # synthesis packs such a delay into a LUT


class Tap(NamedTuple):
    """A node's result after `depth` registers.

    With `loaded`, the first takes it when a frame is so many cycles old, and each holds it for a whole interval.
    """

    node: int
    depth: int = 0
    loaded: int | None = None


class Pipeline:
    """It takes a frame every `interval` cycles or less often, and gives its results `latency` cycles later."""

    def __init__(self, timing: Timing, cycles: Cycles, latency: int, interval: int) -> None:
        self.timing, self.cycles, self.latency, self.interval = timing, cycles, latency, interval

    @classmethod
    def of(cls, timing: Timing, period: int, interval: int) -> Pipeline:
        """With the fewest cycles at this period. In an unrolled design, each is filled as evenly as can be."""
        early, latency = timing.earliest(period)
        if not timing.fabric.streamed:
            period = timing.shortest_period(latency, period)
            early = timing.earliest(period)[0]
        late = timing.latest(period, latency)
        # Early nodes leave results to delay, and late ones operands. Either can be the cheaper.
        plans = [_with_late_constants(timing, early), *([late] if min(late.values(), default=0) >= 0 else [])]
        return min((cls(timing, cycles, latency, interval) for cycles in plans), key=lambda each: each._register_bits)

    def tap(self, reader: int | None, source: int, phase: int, turn: int = 0) -> Tap:
        """Where a node, or with None an output, finds its operand."""
        cycle, once = (self.latency, 0) if reader is None else (self.cycles[reader], self.timing.once[reader])
        made = self.cycles[source] + self.timing.nodes[source].operation.latency + phase
        delay = cycle + turn - made
        if self.interval == 1 or once is None or delay < 2:
            return Tap(source, delay)
        return Tap(source, -(-delay // self.interval), made + once)

    @cached_property
    def _tapped(self) -> dict[Tap, int]:
        masks: dict[Tap, int] = defaultdict(int)
        readers: list[tuple[int | None, list[Read]]] = [*self.timing.reads.items(), (None, self.timing.results)]
        for reader, reads in readers:
            for source, phase, turn, mask in reads:
                masks[self.tap(reader, source, phase, turn)] |= mask
        return masks

    @cached_property
    def registers(self) -> dict[Tap, int]:
        """Each with a mask of the bits that it holds."""
        masks: dict[Tap, int] = defaultdict(int)
        for tap, mask in self._tapped.items():
            for depth in range(1, tap.depth + 1):
                masks[Tap(tap.node, depth, tap.loaded)] |= mask
        return masks

    def follows_shift_register(self, tap: Tap) -> bool:
        """A shift register's output is slow, so one plain register stands between it and any logic."""
        is_long = self._shift_length > 0 and tap.loaded is None and tap.depth >= _SHIFT_REGISTER_FROM
        return is_long and tap in self._tapped

    @property
    def _shift_length(self) -> int:
        """The registers that one LUT can stand for."""
        shift_register = self.timing.fabric.family.shift_register
        return shift_register.depth if shift_register else 0

    @property
    def _register_bits(self) -> int:
        return sum(map(int.bit_count, self.registers.values()))

    @cached_property
    def counters(self) -> dict[tuple[int, int], int]:
        """For each first cycle and number of turns that needs a counter, a node that reads it."""
        return {
            (self.cycles[number], len(node.operands)): number
            for number, node in self.timing.nodes.items()
            if isinstance(node.operation, TakeTurns)
        }

    @cached_property
    def period(self) -> int:
        """The shortest clock period that the delay model allows it, in picoseconds."""
        return self.timing.cycle_times(self.cycles, self.latency)[0]

    @cached_property
    def costs(self) -> dict[str, Cost]:
        """By layer."""
        timing, costs = self.timing, defaultdict[str, Cost](Cost)
        inverters = {}
        for number, (operation, operands, width) in timing.nodes.items():
            costs[timing.owners[number]].update(operation.cost(operands, width, timing.fabric.family))
            inverters.update({(bit, self.cycles[number]): number for bit in operation.inverters(operands)})
        for number in inverters.values():
            costs[timing.owners[number]]["lut"] += 1
        for (_, turns), number in self.counters.items():
            costs[timing.owners[number]].update(lut=(turns - 1).bit_length(), ff=(turns - 1).bit_length())
        for tap, mask in self.registers.items():
            costs[timing.owners[tap.node]]["ff"] += mask.bit_count()
        for node, length in self._unbroken_delays() if self._shift_length else ():
            costs[timing.owners[node]].update(lut=-(-length // self._shift_length), ff=-length)
        return costs

    def _unbroken_delays(self) -> list[tuple[int, int]]:
        """The node and the length of each bit's runs of registers that make a shift register."""
        taps: dict[int, dict[int, int]] = defaultdict(dict)
        for tap, mask in self._tapped.items():
            if tap.loaded is None:
                taps[tap.node][tap.depth] = mask
        return [
            (node, last - first - 1)
            for node, masks in taps.items()
            if max(masks) >= _SHIFT_REGISTER_FROM
            for bit in range(max(masks.values()).bit_length())
            for first, last in pairwise(sorted({0, *(depth for depth, mask in masks.items() if mask >> bit & 1)}))
            if last - first > _SHIFT_REGISTER_FROM
        ]


def _with_late_constants(timing: Timing, cycles: Cycles) -> Cycles:
    """Tables, and constants that take turns, are read as late as leaves them in a register for their first reader."""
    due: Cycles = {}
    for number, reads in timing.reads.items():
        for source, phase, turn, _ in reads:
            operation = timing.nodes[source].operation
            if isinstance(operation, ReadTable):
                lead = operation.latency + bool(operation.settling)
            elif isinstance(operation, TakeTurns) and not timing.reads[source]:
                lead = 1
            else:
                continue
            cycle = max(cycles[number] + turn - phase - lead, cycles[source])
            due[source] = min(due.get(source, cycle), cycle)
    return cycles | due
