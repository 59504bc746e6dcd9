"""Arithmetic on two streams."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.circuit.elementwise import Combining
from hls4ml_q.circuit.lane import Lane
from hls4ml_q.ir.layers import Binary
from hls4ml_q.technology.resources import Resources


class BinaryUnit(RtlUnit[Binary]):
    kinds = ("binary",)
    write_spacing = 1

    @cached_property
    def lane(self) -> Lane:
        return Combining(
            fabric=self.fabric,
            ready=self.input_time,
            x=self.layer.inputs[0].type,
            other=self.layer.inputs[1].type,
            y_bits=self.layer.type.width,
            operation=self.layer.operation,
            gains=tuple(self.layer.gains),
            takes_dsps=self.implementation.multiplier != "lut",
        ).lane

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        return (None, "lut") if self.lane.resources.dsp else (None,)

    @property
    def registers(self) -> int:
        return self.lane.latency

    @property
    def datapath(self) -> Resources:
        return self.lane.resources * self.lanes.outputs[0]
