"""A matrix layer whose weights come from DDR."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hls4ml_q.backends.verilog.costs import delay_cost, logic, ram_cost, reading_cost
from hls4ml_q.backends.verilog.parts import Memory, Rom, levels
from hls4ml_q.backends.verilog.units.accumulating import PartialSums
from hls4ml_q.backends.verilog.units.dot import MatVecUnit
from hls4ml_q.ir.geometry import FILL, Axis
from hls4ml_q.ir.layers import HeldMatVec
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources


class HeldUnit(MatVecUnit):
    """An address takes a cycle, then the image is read, and the fill takes a last cycle."""

    kinds = ("held_matvec",)
    layer: HeldMatVec
    memory_choices = ("external",)
    _operand_time = 0

    @property
    def fetch(self) -> int:
        return 2 + self.read_cycles(self.rams[0])

    @property
    def _accumulator_time(self) -> int:
        """While it gives the sums out, a gate keeps the products from them."""
        return super()._accumulator_time + self.fabric.delays.logic(1)

    @property
    def paths(self) -> dict[str, int]:
        delays, deepest = self.fabric.delays, max(table.memory.depth for table in self.tables[:2])
        summing = delays.table(levels(deepest)) + delays.adder(self.address_bits) + delays.logic(1)
        return super().paths | {"its image's address": delays.register + summing}

    @property
    def partial_sums(self) -> PartialSums:
        return PartialSums(self.rams[1], self.rams[1].depth // self.groups)

    @property
    def parts(self) -> int:
        """The words of a pixel."""
        return self.layer.geometry.channels // self.folding.simd

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        """The image, and the sums."""
        stored, _, sums = self.layer.phases(self.folding)
        return [
            (self.folding.simd * self.layer.inputs[0].type.width, stored),
            (self.width * self.layer.type.width, sums),
        ]

    @property
    def rams(self) -> Sequence[Memory]:
        return [self.buffer(*shape) for shape in self.buffers]

    @property
    def address_bits(self) -> int:
        return max(levels(self.rams[0].depth), 1)

    def _places(self, name: str, axis: Axis, pitch: int) -> Rom:
        """Each tap's share of the address, below a bit that is set outside the image."""
        values = np.where(axis.taps == FILL, 1 << self.address_bits, axis.taps * pitch)[..., None]
        codes = IntType.of_width(self.address_bits + 1, False)
        return Rom(f"{name}_place", values, codes, 0, (name, f"{name}_tap"), storage="lut", family=self.family)

    @cached_property
    def tables(self) -> Sequence[Rom]:
        rows, columns = self.layer.geometry.rows, self.layer.geometry.columns
        places = self._places("row", rows, columns.size * self.parts), self._places("column", columns, self.parts)
        return [*places, self.offsets]

    @property
    def _operands(self) -> Resources:
        (image, sums), word = self.rams, self.folding.parallelism * self.layer.weight_type.width
        steering = image.bits * self.layer.geometry.fills + self.width * self.dot.built.codes.width
        registers = Resources(lut=steering, ff=word + 2 * image.bits) + reading_cost(image, self.fetch - 2)
        registers += delay_cost(word, self.fetch - 1, self.family)
        return ram_cost(image, one_address=True) + registers + logic(levels(image.depth * sums.depth))
