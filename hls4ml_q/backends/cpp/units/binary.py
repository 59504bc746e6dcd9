"""Arithmetic on two streams."""

from __future__ import annotations

import numpy as np

from hls4ml_q.backends.cpp.costs import Cells, by_constants, constant_product_cells, logic, multiplier, product_cells
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import (
    Binary,
)
from hls4ml_q.technology.resources import Resources


class BinaryUnit(HlsUnit[Binary]):
    kinds = ("binary",)
    logic_levels = 3

    @property
    def cells(self) -> dict[str, Cells]:
        widths = [source.type.width for source in self.layer.inputs]
        first, second = (
            constant_product_cells(self.family, np.array([gain], object), bits)
            for gain, bits in zip(self.layer.gains, widths)
        )
        products = product_cells(self.family, *widths) if self.layer.operation == "mul" else "luts"
        return dict(zip(("products", "gains", "gains2"), map(self._as_asked, (products, first, second))))

    @property
    def datapath(self) -> Resources:
        layer, (a, b) = self.layer, (source.type.width for source in self.layer.inputs)
        if layer.operation == "mul":
            return multiplier(a, b, self.target, self.cells["products"]) * self.folding.pe
        sides = zip(layer.gains, (a, b), (self.cells["gains"], self.cells["gains2"]))
        gains = (by_constants(np.array([gain], object), bits, self.target, cells) for gain, bits, cells in sides)
        return sum(gains, logic(layer.type.width)) * self.folding.pe
