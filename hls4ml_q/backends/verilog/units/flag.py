"""The sticky overflow flag."""

from __future__ import annotations

from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import Flag
from hls4ml_q.technology.resources import Resources


class FlagUnit(RtlUnit[Flag]):
    """A register of the top, and no module."""

    kinds = ("flag",)
    registers = 0

    @property
    def datapath(self) -> Resources:
        return Resources(lut=2, ff=self.layer.type.width)
