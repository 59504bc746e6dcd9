"""A constant matrix as shifts and additions that its outputs share."""

from __future__ import annotations

from collections.abc import Callable

from hls4ml_q.backends.adder_graph import AdderGraph
from hls4ml_q.backends.verilog.datapath import datapath_module
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import MatVec
from hls4ml_q.technology.resources import Resources


class AdderGraphUnit(AdderGraph, RtlUnit[MatVec]):
    kinds = ("matvec",)

    def submodules(self, name_for: Callable[[str], str]) -> dict[str, tuple[str, str]]:
        name, ports = name_for("adders"), {"x": (self.layer.n_in, self.layer.operand.width)}
        return {"adders": (name, datapath_module(self.pipeline, name, f"The matrix of {self.layer.name}.", ports))}

    @property
    def registers(self) -> int:
        return self.fetch + self.pipeline.latency

    @property
    def datapath(self) -> Resources:
        return (self.adders + Resources(ff=self.layer.n_in * self.layer.operand.width)) * self.folding.pixels
