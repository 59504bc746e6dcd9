"""What the templates and the planner know of any layer's module."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter

from hls4ml_q.backends.units import UNCOUNTED, AnyLayer, Unit
from hls4ml_q.backends.verilog.costs import rom_cost
from hls4ml_q.backends.verilog.factors import Factors, factors_for
from hls4ml_q.backends.verilog.fifo import Fifo
from hls4ml_q.backends.verilog.parts import Memory, Rom, levels
from hls4ml_q.circuit.lane import Lane
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.ir.layers import Layer
from hls4ml_q.technology.delays import TimedPath
from hls4ml_q.technology.resources import Resources

_MOST_ENABLED_REGISTERS = 2000
_CREDIT_RETURN = 2  # cycles, beyond those of the pipeline
_CONTROL_LEVELS = 3  # of LUTs


class RtlUnit(Unit[AnyLayer]):
    """The defaults describe logic, and then one register."""

    @property
    def template(self) -> str:
        """Its name in templates/verilog/layers."""
        return self.layer.kind

    @property
    def fabric(self) -> Fabric:
        return self.target.stream_fabric

    @property
    def factors(self) -> Factors:
        return factors_for(self.family)

    def control_cost(self, bits: float) -> Resources:
        """Of counters with so many bits."""
        return Resources(lut=self.factors.loop_counter * bits, ff=bits)

    @property
    def lane(self) -> Lane | None:
        """The arithmetic that its template instantiates, as `lane_module`."""
        return None

    @property
    def registers(self) -> int:
        """Enabled cycles from an iteration's inputs to its outputs."""
        return 1

    @property
    def latency(self) -> int:
        """With the cycle that the FIFO behind it takes."""
        return self.registers + (not self.wired) + bool(self.queue)

    @property
    def write_spacing(self) -> int | None:
        """The fewest iterations from a result to the next, if its template writes them to `result`."""
        return None

    @cached_property
    def queue(self) -> Fifo | None:
        """In a wide stage one enable cannot reach every register, so its pipeline runs freely into this FIFO."""
        if self.wired or not self.write_spacing or self._own_cost.ff <= _MOST_ENABLED_REGISTERS:
            return None
        depth = math.ceil((self.registers + _CREDIT_RETURN) / self.write_spacing)
        return Fifo(self.lanes.outputs[0] * self.layer.type.width, depth, self.family)

    @property
    def result(self) -> str:
        """The signal that its datapath drives."""
        return "result_word" if self.queue else "out0"

    @property
    def input_time(self) -> int:
        """Picoseconds into their cycle at which its inputs are there."""
        return 0 if self.wired else self.fabric.delays.fifo_read

    @property
    def tables(self) -> Sequence[Rom]:
        return ()

    def buffer(self, bits: int, depth: int) -> Memory:
        """For one of `buffers`."""
        return Memory(self.family, bits, depth, style="ultra" if self.is_ultra(bits, depth) else None)

    @property
    def rams(self) -> Sequence[Memory]:
        return ()

    def read_cycles(self, memory: Memory) -> int:
        return memory.read_cycles(self.fabric)

    def data_time(self, memory: Memory) -> int:
        """Picoseconds into their last cycle at which its word is there."""
        return memory.read_time() if self.read_cycles(memory) == 1 else 0

    @property
    @abstractmethod
    def datapath(self) -> Resources:
        """The cost of all but its tables and its handshake."""

    @cached_property
    def _own_cost(self) -> Resources:
        handshake = Resources() if self.wired else Resources(lut=self.factors.handshake, ff=self.registers)
        return sum(map(rom_cost, self.tables), self.datapath + handshake)

    @cached_property
    def resources(self) -> Resources:
        if not self.queue:
            return self._own_cost
        return self._own_cost + self.queue.resources + self.control_cost(levels(self.queue.depth) + 2)

    @property
    def paths(self) -> dict[str, int]:
        """The picoseconds from a register to the next, by what lies between them."""
        delays = self.fabric.delays
        paths = {"its handshake and counters": delays.register + _CONTROL_LEVELS * delays.logic(1)}
        for table in self.tables:
            if table.reading and not table.memory.block:
                paths[f"its table of {table.name}"] = delays.register + delays.table(levels(table.memory.depth))
        reads = [ram.read_time(self.read_cycles(ram)) for ram in self.rams]
        reads += [table.memory.read_time(1 if table.loaded else table.reading) for table in self.tables]
        if any(reads):
            paths["reading block RAM"] = delays.register + max(reads)
        if lane := self.lane:
            paths["a multiplier" if lane.is_limited_by_dsp else "its arithmetic"] = lane.pipeline.period
        return paths

    @cached_property
    def longest_path(self) -> TimedPath:
        description, time = max(self.paths.items(), key=itemgetter(1))
        return self.fabric.delays.timed(time, description)


class UsersUnit(RtlUnit[Layer]):
    datapath = Resources()
    note = UNCOUNTED
