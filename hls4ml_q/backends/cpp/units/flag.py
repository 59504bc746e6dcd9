"""The sticky overflow flag."""

from __future__ import annotations

from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import Flag
from hls4ml_q.technology.resources import Resources


class FlagUnit(HlsUnit[Flag]):
    kinds = ("flag",)

    @property
    def datapath(self) -> Resources:
        return Resources(lut=4, ff=self.layer.type.width + 2)
