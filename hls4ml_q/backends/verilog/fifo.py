"""The forms of `nnet_fifo`, and what each costs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from hls4ml_q.backends.verilog.costs import lut_ram_cost, ram_cost
from hls4ml_q.backends.verilog.factors import factors_for
from hls4ml_q.backends.verilog.parts import Memory, levels
from hls4ml_q.technology.family import Family, ShiftRegister
from hls4ml_q.technology.resources import Resources


@dataclass(frozen=True)
class Fifo:
    bits: int
    depth: int
    family: Family

    @cached_property
    def _forms(self) -> dict[str, Resources]:
        """Shift registers need less control than a ring, and a block needs more, and a bypass."""
        forms, shifter = {}, self.family.shift_register
        if self.depth <= self.family.deepest_lut_ram:
            forms["ring"] = self._ring
        if shifter and self.depth <= shifter.deepest:
            forms["shift"] = self._shifting(shifter)
        if Memory(self.family, self.bits, self.depth).block:
            forms["block"] = self._blocks
        return forms

    @cached_property
    def _form(self) -> str:
        return min(self._forms, key=lambda form: self.family.worth_in_luts(self._forms[form]))

    @property
    def block(self) -> bool:
        return self._form == "block"

    @property
    def shifts(self) -> bool:
        return self._form == "shift"

    @property
    def _control(self) -> float:
        return factors_for(self.family).fifo_control

    def _shifting(self, shifter: ShiftRegister) -> Resources:
        pointer = levels(self.depth)
        slices = math.ceil(self.depth / shifter.slice_depth)
        places = self.depth if slices > 1 else 1 << pointer
        each = math.ceil(places / shifter.depth) + self.family.lut.multiplexer(slices)
        return Resources(lut=self._control * (4 + pointer) + self.bits * each, ff=2 + pointer)

    @property
    def _ring(self) -> Resources:
        pointer = levels(self.depth)
        return Resources(lut=self._control * (5 + 3 * pointer), ff=2 + 4 * pointer) + lut_ram_cost(
            self.bits, 1 << pointer, self.family
        )

    @property
    def _blocks(self) -> Resources:
        """The two oldest words lie outside the block: in its output register, or in two that pass it."""
        pointer, places = levels(self.depth), self.depth - 2
        control = Resources(lut=self._control * (14 + 4 * pointer), ff=7 + 3 * pointer)
        outside = Resources(lut=self.family.lut.multiplexer(3), ff=3) * self.bits
        return control + outside + ram_cost(Memory(self.family, self.bits, places, style="block"))

    @property
    def resources(self) -> Resources:
        if self.depth == 1:
            return Resources(lut=self._control * 2, ff=self.bits + 1)
        if self.depth == 2:
            return Resources(lut=self.bits + self._control * 3, ff=2 * self.bits + 2)
        return self._forms[self._form]
