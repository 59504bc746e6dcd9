"""A table that is read or updated at computed indices."""

from __future__ import annotations

from collections.abc import Sequence

from hls4ml_q.backends.cpp.costs import Cells, levels, logic, memory
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import Indexed
from hls4ml_q.technology.resources import Resources


class IndexedUnit(HlsUnit[Indexed]):
    kinds = ("indexed",)

    @property
    def logic_levels(self) -> int:
        return 4 if self.layer.scatters else 3

    @property
    def _bank(self) -> tuple[int, int]:
        """The bits and the depth of each of the table's memories."""
        layer, pe = self.layer, self.folding.pe
        return pe // layer.banks(self.folding) * layer.type.width, layer.rows * layer.columns // pe

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        return [self._bank]

    @property
    def cells(self) -> dict[str, Cells]:
        return {"stored": self.buffer_cells(*self._bank)}

    @property
    def datapath(self) -> Resources:
        bits, depth = self._bank
        addressing = logic(4 * levels(depth))
        forwarding = Resources(lut=bits, ff=2 * (bits + levels(depth)))
        updating = logic(1.5 * bits) if self.layer.scatters else Resources()
        bank = memory(self.family, bits, depth, self.cells["stored"]) + addressing + forwarding + updating
        return bank * self.layer.banks(self.folding)
