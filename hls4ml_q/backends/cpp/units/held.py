"""A matrix layer whose weights come from DDR."""

from __future__ import annotations

from collections.abc import Sequence

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.costs import Cells, logic, memory
from hls4ml_q.backends.cpp.units.dot import MatVecUnit
from hls4ml_q.backends.cpp.units.window import axis_accessor
from hls4ml_q.ir.layers import HeldMatVec
from hls4ml_q.technology.resources import Resources

_BLOCK_DISTANCE = 4  # iterations between two uses of a sum, from which a block has the time to read and write it


class HeldUnit(MatVecUnit):
    kinds = ("held_matvec",)
    layer: HeldMatVec
    memory_choices = ("external",)

    @property
    def accessors(self) -> list[Accessor]:
        geometry = self.layer.geometry
        return [*super().accessors, axis_accessor("row", geometry.rows), axis_accessor("column", geometry.columns)]

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        """The image, and the sums."""
        stored, _, sums = self.layer.phases(self.folding)
        x, y = self.layer.inputs[0].type.width, self.layer.accumulator.width
        return [(self.folding.simd * x, stored), (self.folding.pe * y, sums)]

    @property
    def cells(self) -> dict[str, Cells]:
        image, sums = (self.buffer_cells(*shape) for shape in self.buffers)
        spaced = self.layer.vectors >= _BLOCK_DISTANCE or sums == "registers"
        return {"products": self._product_cells, "image": image, "sums": sums if spaced else "luts"}

    @property
    def datapath(self) -> Resources:
        image, sums = (
            memory(self.family, *shape, self.cells[name]) for name, shape in zip(("image", "sums"), self.buffers)
        )
        word = Resources(ff=self.folding.parallelism * self.layer.weight_type.width)
        return self._products(self.folding.parallelism) + image + sums + word + logic(2 * self.buffers[1][0] + 100)
