"""The layers that only steer codes."""

from __future__ import annotations

import math

from hls4ml_q.backends.cpp.costs import levels
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import (
    Concat,
    Layer,
)
from hls4ml_q.schedule.plumbing import AxiEnd, Convert, ConvertRows
from hls4ml_q.technology.resources import Resources


class SteeringUnit(HlsUnit[Layer]):
    kinds = ("fork", "input", "output")
    datapath = Resources()


class ConcatUnit(HlsUnit[Concat]):
    kinds = ("concat",)

    @property
    def datapath(self) -> Resources:
        return Resources(lut=0 if self.wired else self.folding.pe * self.layer.type.width / 2)


class AxiEndUnit(HlsUnit[AxiEnd]):
    kinds = ("pack", "unpack")

    @property
    def datapath(self) -> Resources:
        return Resources(lut=self.layer.beat_bits, ff=2 * self.layer.beat_bits)


class ConvertUnit(HlsUnit[Convert]):
    kinds = ("convert",)

    @property
    def datapath(self) -> Resources:
        narrow, wide = sorted((self.layer.lanes_in, self.layer.lanes_out))
        shifter = levels(wide // math.gcd(wide, narrow)) / 2 if wide % narrow else 0.5
        bits = (wide + narrow) * self.layer.type.width
        return Resources(lut=bits * shifter, ff=bits)


class ConvertRowsUnit(HlsUnit[ConvertRows]):
    kinds = ("convert_rows",)

    @property
    def datapath(self) -> Resources:
        wide = max(self.layer.lanes_in, self.layer.lanes_out)
        bits = (wide + self.layer.lanes_out) * self.layer.type.width
        return Resources(lut=bits * (1 + levels(wide // self.layer.granule)) / 2, ff=bits)
