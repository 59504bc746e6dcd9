"""The past of an endless signal."""

from __future__ import annotations

from collections.abc import Sequence

from hls4ml_q.backends.cpp.costs import Cells, levels, logic, memory
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import Delays
from hls4ml_q.technology.resources import Resources


class DelaysUnit(HlsUnit[Delays]):
    kinds = ("delays",)
    logic_levels = 2

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        return [self.layer.memory(self.folding)]

    @property
    def cells(self) -> dict[str, Cells]:
        return {"past": self.buffer_cells(*self.buffers[0])}

    @property
    def datapath(self) -> Resources:
        bits, depth = self.buffers[0]
        return memory(self.family, bits, depth, self.cells["past"]) + logic(bits / 2 + levels(depth))
