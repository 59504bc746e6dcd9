"""A circuit that is shared in time, as straight-line code for one frame.

The circuit computes a shared node in several cycles, its phases. C++ computes it once for each phase, so the nodes that
have the same phases become one function, of which Vitis may build a single copy. A call waits for all of its operands,
so a function holds the nodes of only one cycle.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hls4ml_q.circuit.operations import Accumulate, Instance, TakeTurns
from hls4ml_q.circuit.pipeline import Pipeline


class Signal(NamedTuple):
    node: int
    phase: int
    registered: bool


@dataclass(frozen=True)
class Block:
    """Nodes in their order. With `phases`, they are a function that is called for each."""

    nodes: list[int]
    phases: tuple[int, ...] | None


class Turns:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._timing = pipeline, pipeline.timing
        self.phases: dict[int, set[int]] = defaultdict(set)  # in which each node is computed
        self.readers: dict[Signal, set[int | None]] = defaultdict(set)  # None stands for the outputs
        self._note(None, 0)
        for number, node in reversed(self._timing.nodes.items()):
            if isinstance(node.operation, Accumulate):
                turns = node.operation.turns
                self.phases[number] = {t for last in self.phases[number] for t in range(last - last % turns, last + 1)}
            for phase in self.phases[number]:
                self._note(number, phase)

    def signal(self, reader: int | None, source: int, phase: int, turn: int = 0) -> Signal:
        """An operand of the reader's phase 0. A kernel's results have the registers that Vitis gives them."""
        is_kernel = isinstance(self._timing.nodes[source].operation, Instance)
        return Signal(source, phase, not is_kernel and self._pipeline.tap(reader, source, phase, turn).depth > 0)

    def operands(self, reader: int | None, phase: int) -> Iterator[Signal]:
        takes_turns = reader is not None and isinstance(self._timing.nodes[reader].operation, TakeTurns)
        for read in self._timing.results if reader is None else self._timing.reads[reader]:
            signal = self.signal(reader, read.source, read.phase, read.turn)
            if not takes_turns:
                yield signal._replace(phase=signal.phase + phase)
            elif read.turn == phase:
                yield signal

    def readers_in_any_phase(self, signal: Signal) -> set[int | None]:
        signals = (signal._replace(phase=phase) for phase in self.phases[signal.node])
        return {reader for each in signals for reader in self.readers.get(each, ())}

    def _note(self, reader: int | None, phase: int) -> None:
        for signal in self.operands(reader, phase):
            self.phases[signal.node].add(signal.phase)
            self.readers[signal].add(reader)

    def _function_of(self, number: int) -> Hashable:
        """What nodes must have in common to be in one function, or None for a node that is in none."""
        operation, phases = self._timing.nodes[number].operation, tuple(sorted(self.phases[number]))
        if len(phases) < 2 or isinstance(operation, TakeTurns | Instance):
            return None
        return phases, self._pipeline.cycles[number], operation.latency, isinstance(operation, Accumulate)

    def blocks(self) -> list[Block]:
        """Each after those that it reads. A function reads its own nodes only in the same phase."""
        functions = {number: self._function_of(number) for number in self._timing.nodes if self.phases[number]}
        levels: dict[int, int] = {}
        members = defaultdict(list)
        for number, function in functions.items():
            levels[number] = 0
            for read in (read for read in self._timing.reads[number] if read.source in functions):
                stays_inside = functions[read.source] == function and (function is None or read.phase == 0)
                levels[number] = max(levels[number], levels[read.source] + (not stays_inside))
            members[levels[number], function].append(number)
        ordered = sorted(members.items(), key=lambda item: item[0][0])
        return [
            Block(nodes, tuple(sorted(self.phases[nodes[0]])) if function else None) for (_, function), nodes in ordered
        ]
