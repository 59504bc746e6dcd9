"""A constant matrix as shifts and additions that its outputs share."""

from __future__ import annotations

from hls4ml_q.backends.adder_graph import AdderGraph
from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.adder_graph import adder_graph_members
from hls4ml_q.backends.cpp.costs import levels
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import MatVec
from hls4ml_q.technology.resources import Resources

_PLAIN_ADDERS = 1.25  # times the LUTs of the Verilog, whose adders also hold three-input gates


class AdderGraphUnit(AdderGraph, HlsUnit[MatVec]):
    kinds = ("matvec",)
    kernel = "adder_graph"

    @property
    def accessors(self) -> list[Accessor]:
        """Its weights are in its logic."""
        return []

    @property
    def members(self) -> str:
        return adder_graph_members(self.layer)

    @property
    def logic_levels(self) -> int:
        return 3 + levels(self.folding.simd)

    @property
    def datapath(self) -> Resources:
        return self.lane.resources * _PLAIN_ADDERS
