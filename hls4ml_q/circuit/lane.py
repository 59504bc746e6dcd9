"""The arithmetic of one iteration of a stage between streams, for one of its lanes.

A stage is a hand-written shell, with the handshake, the counters and the memories, around copies of its lane.
The lane's latency, cost and timing all come from the netlist that is written out.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hls4ml_q.circuit.bits import HIGH, LOW, Word
from hls4ml_q.circuit.netlist import Circuit, Fabric
from hls4ml_q.circuit.operations import Cost, Operands, Operation, ReadTable, Receive
from hls4ml_q.circuit.pipeline import Pipeline
from hls4ml_q.circuit.timing import Timing
from hls4ml_q.circuit.values import Value
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.delays import Delays
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources


@dataclass(frozen=True)
class TablePort:
    """What a lane knows of one of its shell's tables."""

    name: str
    codes: IntType
    count: int = 1  # codes that it gets at once
    address_bits: int = 0  # of the whole memory, if the lane gives a part of them
    cycles: int = 1  # from its address to its word
    data_time: int = 0  # picoseconds into that cycle at which the word is there
    in_luts: bool = True
    wires: bool = False  # it has one word, which is a constant
    used_bits: int = -1  # a mask of those that any code sets


class TableRead(NamedTuple):
    """Cycles count from the one in which the lane takes its inputs."""

    index_cycle: int
    data_cycle: int
    offset: int  # that the lane expects in each of the table's values


@dataclass(frozen=True, eq=False)
class Lane:
    name: str  # it differs from those of its parts
    pipeline: Pipeline
    inputs: Mapping[str, int]  # the bits of each port

    @property
    def latency(self) -> int:
        return self.pipeline.latency

    @cached_property
    def cost(self) -> Cost:
        return sum(self.pipeline.costs.values(), Cost())

    @cached_property
    def resources(self) -> Resources:
        return Resources(lut=self.cost["lut"], ff=self.cost["ff"], dsp=self.cost["dsp"])

    def resources_of(self, step: str) -> Resources:
        """Of the nodes that have this owner, in its parts too."""
        cost, nodes = self.pipeline.costs.get(step, Cost()), self.pipeline.timing.nodes.values()
        inner = (node.operation.lane.resources_of(step) for node in nodes if isinstance(node.operation, Part))
        return sum(inner, Resources(lut=cost["lut"], ff=cost["ff"], dsp=cost["dsp"]))

    @property
    def is_limited_by_dsp(self) -> bool:
        """Whether a DSP alone fills its longest cycle."""
        fabric = self.pipeline.timing.fabric
        time = self.pipeline.period - fabric.delays.register
        return any(
            operation.delay(operands, width, fabric.delays) == time
            and operation.cost(operands, width, fabric.family)["dsp"]
            for operation, operands, width in self.pipeline.timing.nodes.values()
        )

    @cached_property
    def settling(self) -> int:
        """Picoseconds into their cycle at which the outputs are there."""
        return self.pipeline.timing.cycle_times(self.pipeline.cycles, self.latency)[1]

    @cached_property
    def tables(self) -> dict[str, TableRead]:
        """Those that the outputs depend on."""
        found = {}
        for number, (operation, _, _) in self.pipeline.timing.nodes.items():
            if isinstance(operation, ReadTable):
                cycle = self.pipeline.cycles[number]
                found[operation.table] = TableRead(cycle, cycle + operation.latency, operation.offset)
        return found

    @property
    def parts(self) -> list[Lane]:
        """The lanes right inside it, each once."""
        operations = (node.operation for node in self.pipeline.timing.nodes.values())
        return list({each.lane.name: each.lane for each in operations if isinstance(each, Part)}.values())


@dataclass(frozen=True)
class Part(Operation):
    """Another lane as a module inside this one. It has an operand for each input, and gives all outputs in a row."""

    lane: Lane

    @property
    def latency(self) -> int:
        return self.lane.latency

    @property
    def settling(self) -> int:
        return self.lane.settling

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return self.lane.pipeline.period - delays.register

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        return self.lane.cost


class LaneBuilder(Circuit):
    """A circuit with a lane's ports. Set `owner` to name the signals and the section of the next step."""

    def __init__(self, fabric: Fabric, ready: int = 0) -> None:
        """The inputs are `ready` so many picoseconds into the first cycle."""
        super().__init__(fabric)
        self.owner, self._ready = "input", ready
        self._inputs: dict[str, int] = {}

    def bits(self, port: str, width: int) -> Word:
        """The next bits of an input."""
        start = self._inputs.get(port, 0)
        self._inputs[port] = start + width
        return self.add(Receive(port, start, self._ready), [], width)

    def port(self, name: str, codes: IntType, count: int = 1) -> list[Value]:
        return [Value.of(self.bits(name, codes.width), codes) for _ in range(count)]

    def read(self, table: TablePort, index: Word = (), offset: int = 0) -> list[Value]:
        """The table's codes, each with `offset` added. A table is read once."""
        codes, delays = table.codes + IntType(offset, offset), self.fabric.delays
        if codes.low == codes.high:
            return [Value.constant(codes.low)] * table.count
        address_time = delays.table(table.address_bits) if table.in_luts else delays.logic(1)
        cycles = 0 if table.wires else table.cycles
        operation = ReadTable(table.name, cycles, offset, address_time if index else 0, table.data_time)
        word = self.add(operation, [index] if index else [], table.count * codes.width)
        used = -1 if offset else table.used_bits
        word = tuple(bit if used >> place % codes.width & 1 else LOW for place, bit in enumerate(word))
        return [Value.of(word[start : start + codes.width], codes) for start in range(0, len(word), codes.width)]

    def include(self, lane: Lane, *operands: Word) -> dict[str, list[Word]]:
        """The outputs of a copy of another lane."""
        outputs = lane.pipeline.timing.outputs
        rest = self.add(Part(lane), operands, sum(len(word) for words in outputs.values() for word in words))
        results: dict[str, list[Word]] = {name: [] for name in outputs}
        for name, words in outputs.items():
            for word in words:
                results[name].append(tuple(own if own <= HIGH else bit for own, bit in zip(word, rest)))
                rest = rest[len(word) :]
        return results

    def finish(self, name: str, tail: int | None = None, **outputs: Sequence[Word]) -> Lane:
        """The outputs leave `tail` picoseconds of their cycle to the shell. With None they come from registers."""
        return Lane(name, Pipeline.of(Timing(self, outputs, tail), self.fabric.period, 1), self._inputs)
