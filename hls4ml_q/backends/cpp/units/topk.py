"""The best few of each vector."""

from __future__ import annotations

from hls4ml_q.backends.cpp.costs import levels, logic
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import (
    TopK,
)
from hls4ml_q.technology.resources import Resources


class TopKUnit(HlsUnit[TopK]):
    kinds = ("topk",)

    @property
    def logic_levels(self) -> int:
        return self.layer.classes if self.wired else self.folding.simd

    @property
    def datapath(self) -> Resources:
        layer = self.layer
        return logic(2 * layer.inputs[0].type.width + levels(layer.classes)) * (self.folding.simd * layer.k)
