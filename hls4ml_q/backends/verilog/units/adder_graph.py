"""A constant matrix as shifts and additions that its outputs share."""

from __future__ import annotations

from hls4ml_q.backends.adder_graph import AdderGraph
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import MatVec
from hls4ml_q.technology.resources import Resources


class AdderGraphUnit(AdderGraph, RtlUnit[MatVec]):
    """Its inputs have many readers each, so they get registers of their own."""

    kinds = ("matvec",)
    write_spacing = 1

    @property
    def registers(self) -> int:
        return 1 + self.lane.latency

    @property
    def datapath(self) -> Resources:
        return (self.lane.resources + Resources(ff=self.layer.n_in * self.layer.operand.width)) * self.folding.pixels
