"""The forms of `nnet_fifo`, and what each costs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.costs import logic, lut_ram_cost, multiplexer, ram_cost
from hls4ml_q.backends.verilog.parts import DEEPEST_LUT_RAM, LUTS_PER_BLOCK, Memory, levels
from hls4ml_q.schedule.resources import Resources

_SHIFT_DEPTH = 32  # of one LUT
_SLICE_DEPTH = 128  # that a slice's own multiplexers join
_DEEPEST_SHIFT = 1024


@dataclass(frozen=True)
class Fifo:
    bits: int
    depth: int
    target: Target

    @cached_property
    def _forms(self) -> dict[str, Resources]:
        """Shift registers need less control than a ring, and a block needs more, and a bypass."""
        forms = {"ring": self._ring} if self.depth <= DEEPEST_LUT_RAM else {}
        forms |= {"shift": self._shifting} if self.depth <= _DEEPEST_SHIFT else {}
        return forms | ({"block": self._blocks} if Memory(self.bits, self.depth).block else {})

    @cached_property
    def _form(self) -> str:
        return min(self._forms, key=lambda form: self._forms[form].lut + LUTS_PER_BLOCK * self._forms[form].bram)

    @property
    def block(self) -> bool:
        return self._form == "block"

    @property
    def shifts(self) -> bool:
        return self._form == "shift"

    @property
    def _shifting(self) -> Resources:
        pointer = levels(self.depth)
        slices = math.ceil(self.depth / _SLICE_DEPTH)
        each = math.ceil((self.depth if slices > 1 else 1 << pointer) / _SHIFT_DEPTH) + multiplexer(slices)
        return Resources(lut=4 + pointer + self.bits * each, ff=2 + pointer)

    @property
    def _ring(self) -> Resources:
        pointer = levels(self.depth)
        return Resources(lut=5 + 3 * pointer, ff=2 + 4 * pointer) + lut_ram_cost(self.bits, 1 << pointer, self.target)

    @property
    def _blocks(self) -> Resources:
        pointer = levels(self.depth)
        control = Resources(lut=7 * pointer, ff=3 + 3 * pointer)
        return control + ram_cost(Memory(self.bits, self.depth), self.target) + logic(self.bits)

    @property
    def resources(self) -> Resources:
        if self.depth == 1:
            return Resources(lut=2, ff=self.bits + 1)
        if self.depth == 2:
            return Resources(lut=self.bits + 3, ff=2 * self.bits + 2)
        return self._forms[self._form]
