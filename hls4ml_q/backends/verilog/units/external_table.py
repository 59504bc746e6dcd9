"""An embedding whose table lies in external memory."""

from __future__ import annotations

from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import ExternalTable
from hls4ml_q.schedule.fetching import row_latency
from hls4ml_q.technology.resources import Resources


class ExternalTableUnit(RtlUnit[ExternalTable]):
    """Only wires: the loader takes the indices, and reads the rows."""

    kinds = ("external_table",)
    memory_choices = ("external",)
    registers = 0
    datapath = Resources()

    @property
    def latency(self) -> int:
        return row_latency(self.target.clock_period)
