"""The past of an endless signal."""

from __future__ import annotations

from collections.abc import Sequence

from hls4ml_q.backends.verilog.costs import logic, ram_cost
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
    def datapath(self) -> Resources:
        ram = self.rams[0]
        registers = Resources(lut=ram.bits, ff=ram.bits * (not ram.block) + self.folding.pe * self.layer.type.width)
        return registers + logic(2 * levels(ram.depth) + 2) + (ram_cost(ram) if ram.depth > 1 else Resources())

    @property
    def paths(self) -> dict[str, int]:
        delays = self.fabric.delays
        return super().paths | {"its delay line": delays.register + self.rams[0].read_time() + delays.logic(1)}
