"""An embedding whose table lies in external memory."""

from __future__ import annotations

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import ExternalTable
from hls4ml_q.schedule.fetching import row_latency
from hls4ml_q.technology.resources import Resources

_PROCESSES = 2  # for the indices, and for the rows
_STREAM_REGISTERS = 2  # of an AXI4-Stream port


class ExternalTableUnit(HlsUnit[ExternalTable]):
    """It only passes words on: the loader takes the indices, and reads the rows."""

    kinds = ("external_table",)
    memory_choices = ("external",)

    @property
    def accessors(self) -> list[Accessor]:
        return []

    @property
    def latency(self) -> int:
        return _PROCESSES * (super().latency + _STREAM_REGISTERS) + row_latency(self.target.clock_period)

    @property
    def datapath(self) -> Resources:
        bits = self.layer.inputs[0].type.width + self.folding.pe * self.layer.type.width
        return Resources(lut=bits, ff=(_STREAM_REGISTERS + 1) * bits)
