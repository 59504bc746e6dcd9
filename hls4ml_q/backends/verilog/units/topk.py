"""The best few of each vector."""

from __future__ import annotations

from hls4ml_q.backends.verilog.parts import levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import TopK
from hls4ml_q.technology.resources import Resources


class TopKUnit(RtlUnit[TopK]):
    kinds = ("topk",)

    @property
    def simd(self) -> int:
        return self.layer.classes if self.wired else self.folding.simd

    @property
    def registers(self) -> int:
        return levels(self.simd) + 2

    @property
    def datapath(self) -> Resources:
        x, k, words = self.layer.inputs[0].type.width, self.layer.k, self.lanes.inputs[0]
        entry = x + levels(self.layer.classes)
        return Resources(lut=(x + entry) * k * words, ff=entry * (2 * words - 1 + 2 * k))

    @property
    def paths(self) -> dict[str, int]:
        delays, key = self.fabric.delays, self.layer.inputs[0].type.width + 1
        merging = delays.adder(key) + delays.multiplexer(2 * self.layer.k)
        return super().paths | {"merging its sorted lists": delays.register + merging}
