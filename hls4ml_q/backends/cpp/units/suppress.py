"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hls4ml_q.backends.cpp import costs
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.backends.units import Target
from hls4ml_q.ir.layers import Suppress
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.technology.resources import Resources

_TEST_LEVELS = 14  # to intersect two boxes, multiply twice, and compare
_SPARE_CYCLES = 4  # in a pause, in case Vitis makes the pipeline deeper than estimated


class SuppressUnit(HlsUnit[Suppress]):
    kinds = ("suppress",)

    def __init__(self, layer: Suppress, implementation: Implementation, target: Target) -> None:
        super().__init__(layer, implementation, target)
        self.pace(self.latency + _SPARE_CYCLES)

    @property
    def logic_levels(self) -> int:
        return _TEST_LEVELS + self.folding.simd

    @property
    def _words(self) -> int:
        return self.layer.boxes // self.folding.simd

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        return [(self.folding.simd * self.layer.entry_bits, self._words)]

    @property
    def _numerator(self) -> np.ndarray:
        return np.array([self.layer.overlap.numerator], object)

    @property
    def cells(self) -> dict[str, costs.Cells]:
        side, area = self.layer.side.width, self.layer.area.width
        return {
            "stored": self.buffer_cells(*self.buffers[0]),
            "alive": costs.memory_cells(self.folding.simd, self._words),
            "products": self._as_asked(costs.product_cells(self.family, side, side)),
            "gains": self._as_asked(costs.constant_product_cells(self.family, self._numerator, area + 1)),
        }

    @property
    def datapath(self) -> Resources:
        layer, cells, simd = self.layer, self.cells, self.folding.simd
        area = costs.multiplier(layer.side.width, layer.side.width, self.target, cells["products"])
        limit = costs.by_constants(self._numerator, layer.area.width + 1, self.target, cells["gains"])
        test = costs.logic(12 * layer.coordinate.width + 2 * layer.area.width + layer.accumulator.width)
        selection = costs.logic(layer.entry_bits + layer.type.width)
        stored = costs.memory(self.family, *self.buffers[0], cells["stored"])
        alive = costs.memory(self.family, simd, self._words, cells["alive"])
        return (area * 2 + limit + test + selection * 2) * simd + area + selection * 2 + stored + alive
