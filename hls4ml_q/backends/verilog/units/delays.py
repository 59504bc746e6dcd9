"""The past of an endless signal."""

from __future__ import annotations

from collections.abc import Sequence

from hls4ml_q.backends.verilog.costs import logic, ram_cost, reading_cost
from hls4ml_q.backends.verilog.parts import Memory, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import Delays
from hls4ml_q.technology.resources import Resources


class DelaysUnit(RtlUnit[Delays]):
    kinds = ("delays",)

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        return [self.layer.memory(self.folding)]

    @property
    def rams(self) -> Sequence[Memory]:
        return [self.buffer(*self.buffers[0])]

    @property
    def registers(self) -> int:
        return self.read_cycles(self.rams[0])

    @property
    def datapath(self) -> Resources:
        ram, taps = self.rams[0], self.layer.taps
        waiting = self.folding.pe * self.layer.type.width + levels(ram.depth) + taps
        cost = Resources(lut=ram.bits, ff=waiting * self.registers + taps) + reading_cost(ram, self.registers)
        return cost + logic(levels(ram.depth) + 2) + (ram_cost(ram) if ram.depth > 1 else Resources())
