"""Products of two tensors."""

from __future__ import annotations

from hls4ml_q.backends.cpp.costs import Cells, levels, logic, memory, memory_cells, multiplier, product_cells
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import MatMul
from hls4ml_q.technology.resources import Resources


class MatMulUnit(HlsUnit[MatMul]):
    kinds = ("matmul",)

    @property
    def logic_levels(self) -> int:
        return 3 + levels(self.folding.simd)

    @property
    def _bank(self) -> tuple[int, int]:
        """The bits and the depth of each memory that holds the matrix."""
        layer, block = self.layer, self.folding.pe * self.folding.simd
        return block // layer.banks(self.folding) * layer.inputs[1].type.width, layer.n_in * layer.n_out // block

    @property
    def cells(self) -> dict[str, Cells]:
        layer, simd, (x, w) = self.layer, self.folding.simd, (source.type.width for source in self.layer.inputs)
        kept = memory_cells(simd * x, layer.n_in // simd) if self.folding.pe < layer.n_out else "luts"
        return {"products": product_cells(self.family, x, w), "kept": kept, "stored": memory_cells(*self._bank)}

    @property
    def datapath(self) -> Resources:
        layer, pe, simd = self.layer, self.folding.pe, self.folding.simd
        x, w = (source.type.width for source in layer.inputs)
        cost = (multiplier(x, w, self.target) + logic((x + w) * 0.75)) * (pe * simd) + logic(layer.type.width) * pe
        if self.wired:
            return cost
        bits, depth = self._bank
        matrix = (memory(self.family, bits, depth) if depth > 1 else Resources(ff=bits)) * layer.banks(self.folding)
        return cost + matrix + (memory(self.family, simd * x, layer.n_in // simd) if pe < layer.n_out else Resources())
