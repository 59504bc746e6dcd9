"""Arithmetic on two streams."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from hls4ml_q.backends.verilog.parts import Multiplier
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import Binary
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources


class BinaryUnit(RtlUnit[Binary]):
    kinds = ("binary",)

    @cached_property
    def operands(self) -> list[IntType]:
        return [source.type * gain for source, gain in zip(self.layer.inputs, self.layer.gains)]

    @cached_property
    def gains(self) -> list[Multiplier]:
        sides = zip(self.layer.inputs, self.layer.gains, self.operands)
        lanes, style = self.lanes.outputs[0], self.implementation.multiplier
        return [
            Multiplier(self.family, x.type, IntType(gain, gain), y.width, lanes, True, style) for x, gain, y in sides
        ]

    @property
    def gain_cycles(self) -> int:
        return max(gain.registers for gain in self.gains)

    @property
    def multipliers(self) -> Sequence[Multiplier]:
        (a, b), style = self.operands, self.implementation.multiplier
        product = Multiplier(self.family, a, b, self.layer.type.width, self.lanes.outputs[0], style=style)
        return [*self.gains, product] if self.layer.operation == "mul" else self.gains

    @property
    def registers(self) -> int:
        return self.fetch + self.gain_cycles + 1

    @property
    def datapath(self) -> Resources:
        x, y = self.layer.inputs[0].type.width, self.layer.type.width
        adder = Resources(lut=1.5 * y, ff=y + 2 * x * self.fetch)
        return Resources() if self.layer.operation == "mul" else adder * self.lanes.outputs[0]
