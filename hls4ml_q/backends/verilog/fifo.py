"""The forms of `nnet_fifo`, and what each costs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from hls4ml_q.backends.verilog.costs import logic, lut_ram_cost, ram_cost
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
        if self._memory.block:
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
    def _memory(self) -> Memory:
        return Memory(self.family, self.bits, self.depth)

    def _shifting(self, shifter: ShiftRegister) -> Resources:
        pointer = levels(self.depth)
        slices = math.ceil(self.depth / shifter.slice_depth)
        places = self.depth if slices > 1 else 1 << pointer
        each = math.ceil(places / shifter.depth) + self.family.lut.multiplexer(slices)
        return Resources(lut=4 + pointer + self.bits * each, ff=2 + pointer)

    @property
    def _ring(self) -> Resources:
        pointer = levels(self.depth)
        return Resources(lut=5 + 3 * pointer, ff=2 + 4 * pointer) + lut_ram_cost(self.bits, 1 << pointer, self.family)

    @property
    def _blocks(self) -> Resources:
        pointer = levels(self.depth)
        control = Resources(lut=7 * pointer, ff=3 + 3 * pointer)
        return control + ram_cost(self._memory) + logic(self.bits)

    @property
    def resources(self) -> Resources:
        if self.depth == 1:
            return Resources(lut=2, ff=self.bits + 1)
        if self.depth == 2:
            return Resources(lut=self.bits + 3, ff=2 * self.bits + 2)
        return self._forms[self._form]
