"""A table that is read or updated at computed indices."""

from __future__ import annotations

from collections.abc import Sequence

from hls4ml_q.backends.verilog.costs import ram_cost
from hls4ml_q.backends.verilog.parts import Memory, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import Indexed
from hls4ml_q.technology.resources import Resources


class IndexedUnit(RtlUnit[Indexed]):
    """Its table lies in `banks` memories, at the address `{row, group}`."""

    kinds = ("indexed",)

    @property
    def groups(self) -> int:
        return self.layer.columns // self.folding.pe

    @property
    def banks(self) -> int:
        return self.layer.banks(self.folding)

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        bits = self.folding.pe // self.banks * self.layer.type.width
        return [(bits, max(self.layer.rows, 2) << levels(self.groups))]

    @property
    def bank(self) -> Memory:
        return self.buffer(*self.buffers[0])

    @property
    def rams(self) -> Sequence[Memory]:
        return [self.bank] * self.banks

    @property
    def datapath(self) -> Resources:
        layer, bits, address = self.layer, self.bank.bits, levels(self.bank.depth)
        counters = levels(layer.rows) + levels(layer.accesses) + levels(self.groups) + 4
        bank = ram_cost(self.bank) + Resources(lut=address, ff=address + bits * (not self.bank.block))
        if layer.scatters:  # the operation, the choice of what is written, and the bypass
            bank += Resources(lut=3 * bits + address / 2, ff=address + bits * (1 + self.bank.block))
        return bank * self.banks + Resources(lut=counters, ff=counters)
