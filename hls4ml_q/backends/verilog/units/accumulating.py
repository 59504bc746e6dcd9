"""What matrix products and reductions share: a dot product and an accumulator for each output lane."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hls4ml_q.backends.verilog.costs import delay_cost, ram_cost, reading_cost
from hls4ml_q.backends.verilog.parts import Memory, Rom, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.circuit.dots import Dot, DspDot
from hls4ml_q.circuit.lane import Lane
from hls4ml_q.circuit.packing import Packing
from hls4ml_q.ir.layers import MatMul, MatVec, Reduce
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources

AnyProduct = TypeVar("AnyProduct", bound=MatVec | Reduce | MatMul, covariant=True)
_WIDTH_STEP = 8  # accumulators of like widths leave the same time, so that they share a lane


class PartialSums(NamedTuple):
    """The memory of an accumulator that several groups of outputs take turns on."""

    memory: Memory
    spacing: int  # the fewest iterations from a group to the same again


class AccumulatingUnit(RtlUnit[AnyProduct]):
    """An iteration's operands are there after `fetch` cycles, and its dot products after `sum_time`."""

    @property
    @abstractmethod
    def turns(self) -> int:
        """Iterations for each output."""

    @property
    @abstractmethod
    def groups(self) -> int: ...

    @property
    @abstractmethod
    def x(self) -> IntType: ...

    @property
    @abstractmethod
    def fetch(self) -> int: ...

    @property
    @abstractmethod
    def dot(self) -> Dot: ...

    @property
    @abstractmethod
    def _operands(self) -> Resources:
        """The cost of all that brings them to the lanes, but for tables."""

    @property
    def operation(self) -> str:
        return "sum"

    @property
    def width(self) -> int:
        """Output lanes."""
        return self.lanes.outputs[0]

    @property
    def sharing(self) -> int:
        """How many neighbouring lanes take the same codes."""
        return self.folding.pe

    @property
    def weight_lanes(self) -> int:
        """How many lanes have weights of their own. Further ones repeat them."""
        return self.width

    @property
    def packed(self) -> str | None:
        """Which operands share DSPs: the `weights` of several outputs, or the `codes` of several pixels."""
        return None

    @property
    def run(self) -> int:
        """How many lanes could share a DSP."""
        return 1

    @property
    def copies(self) -> int:
        """Of its lane."""
        return self.width // self.run * math.ceil(self.run / self.dot.outputs)

    @property
    def partial_sums(self) -> PartialSums | None:
        return None

    @property
    def write_spacing(self) -> int:
        return 1 if self.partial_sums else self.turns

    @property
    def _operand_time(self) -> int:
        """Picoseconds into their cycle at which the operands are there."""
        return 0

    @property
    def _accumulator_time(self) -> int:
        """From its input on. A sum has a multiplexer on its other operand, and a maximum one behind its comparison."""
        delays = self.fabric.delays
        adder = delays.adder(math.ceil(self.layer.type.width / _WIDTH_STEP) * _WIDTH_STEP)
        return adder if self.operation == "sum" else adder + delays.logic(1)

    @property
    def _dot_fields(self) -> dict[str, Any]:
        times = {"ready": self._operand_time, "tail": self._accumulator_time}
        return {"fabric": self.fabric, "terms": self.folding.simd, **times}

    def _dsp_dot(self, packing: Packing, packs: str = "w") -> DspDot:
        if self.family.dsp.adds:
            longest = (self.fabric.period - self.fabric.delays.register) // self.fabric.delays.cascade
            packing = packing.chained(min(self.folding.simd, longest), self.family.dsp)
        return DspDot(packing=packing, packs=packs, **self._dot_fields)

    @cached_property
    def lane(self) -> Lane:
        return self.dot.built.lane

    @cached_property
    def sum_time(self) -> int:
        return self.fetch + self.lane.latency

    @property
    def registers(self) -> int:
        return self.sum_time + 1

    def _offsets(self, values: np.ndarray, loaded: bool = False) -> Rom:
        """What each sum starts from, so that it ends without the constants that its lane adds."""
        values = values.astype(object) - self.dot.built.constant * self.turns
        codes = IntType.of_width(self.layer.type.width, False) if loaded else IntType.of(values)
        table = Rom("offsets", values, codes, self.sum_time, ("offset_row",), loaded=loaded, family=self.family)
        return replace(table, read_cycles=max(self.read_cycles(table.memory), 2)) if table.memory.block else table

    @cached_property
    def offsets(self) -> Rom:
        return self._offsets(np.zeros((1, 1), int))

    @property
    def tables(self) -> Sequence[Rom]:
        return [self.offsets] if self.operation == "sum" else []

    @property
    def _varying_offsets(self) -> bool:
        return self.operation == "sum" and bool(self.offsets.address or self.offsets.loaded)

    @property
    def accumulates_in_dsp(self) -> bool:
        lone_product = isinstance(self.dot, DspDot) and self.dot.is_plain and self.folding.simd == 1
        in_registers = not (self._varying_offsets or self.partial_sums)
        return lone_product and self.family.dsp.adds and self.lane.settling > 0 and in_registers

    @property
    def partial_sums_cycles(self) -> int:
        """To read one. A sum that was just written is not yet in the output register, so that needs some spacing."""
        if not (sums := self.partial_sums):
            return 0
        return max(min(self.read_cycles(sums.memory), sums.spacing - 1, self.sum_time), 1)

    @property
    def _accumulators(self) -> Resources:
        y, sums = self.layer.type.width, self.partial_sums
        if self.accumulates_in_dsp:
            return Resources()
        selects = y * (self.turns > 1 and not self.family.lut.ternary_adders)
        if self.operation != "sum":
            luts = (2 * y + selects) * (self.turns > 1)
        elif self.turns > 1 or self._varying_offsets or not self.family.lut.ternary_adders:
            luts = y + selects
        else:
            luts = (int(self.offsets.values.flat[0]) % (1 << y)).bit_count()
        cost = Resources(lut=luts, ff=y) * self.width
        if sums:
            memory, bypasses = sums.memory, sums.spacing == 1
            cost += ram_cost(memory) + reading_cost(memory, self.partial_sums_cycles)
            cost += Resources(lut=memory.bits, ff=memory.bits * memory.block) * bypasses
            cost += delay_cost(levels(memory.depth), self.sum_time, self.family)
        return cost + delay_cost(2, self.sum_time, self.family, feeds_logic=True)

    @property
    def _lane_cost(self) -> Resources:
        return self.lane.resources

    @property
    def datapath(self) -> Resources:
        """Synthesis drops the logic behind a DSP's unused fields."""
        each, used = self._lane_cost, self.width / self.dot.outputs
        lanes = Resources(lut=each.lut * used, ff=each.ff * used, dsp=each.dsp * self.copies)
        counters = [self.turns, self.groups, *(table.memory.depth for table in self.tables)]
        control = self.control_cost(sum(levels(count) + 1 for count in counters if count > 1))
        return lanes + self._accumulators + control + self._operands

    @property
    def paths(self) -> dict[str, int]:
        delays, sums = self.fabric.delays, self.partial_sums
        loop = delays.register + delays.logic(1) + delays.adder(self.layer.type.width)
        if sums and sums.memory.block and self.partial_sums_cycles == 1:
            loop += sums.memory.read_time()
        return super().paths | {"its accumulator": loop}
