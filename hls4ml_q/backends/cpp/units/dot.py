"""Matrix products and reductions, from multipliers and trees."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.costs import Cells, levels, logic, memory, memory_cells, multiplier
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.circuit.packing import Packing, densest
from hls4ml_q.ir.layers import (
    MatVec,
    Reduce,
)
from hls4ml_q.schedule.limits import MODEST
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.technology.resources import Resources


class DotUnit(HlsUnit[MatVec | Reduce]):
    """For each output lane, SIMD products and their sum."""

    @property
    @abstractmethod
    def _sharers(self) -> dict[str, int]:
        """How many products can lie side by side, by which operand differs among them."""

    @property
    def _widths(self) -> tuple[int, int]:
        return self.layer.operand.width, self.layer.weight_type.width

    @property
    def memory_choices(self) -> Sequence[str | None]:
        if self.layer.weights is None or self.wired:
            return (None,)
        deep = self.layer.weights.size > self.folding.parallelism
        return (None, "lut", *["block", "ultra"][: deep * (1 + self.target.has_ultra_rams)])

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        if self.layer.weights is None:
            return (None,)
        return ("lut",) if min(self._widths) == 1 or self.layer.weight_type.magnitude <= 1 else ("dsp", "lut")

    @property
    def _product_cells(self) -> Cells:
        return "dsps" if self.implementation.multiplier == "dsp" else "luts"

    @cached_property
    def _densest(self) -> tuple[str, Packing]:
        x, weight, dsp = self.layer.operand, self.layer.weight_type, self.family.dsp
        factors = {"weights": (weight, x), "codes": (x, weight)}
        packings = {name: densest(*factors[name], count, dsp) for name, count in self._sharers.items()}
        name = min(packings, key=lambda name: packings[name].multipliers(self._sharers[name]) / self._sharers[name])
        return name, packings[name].chained(self.folding.simd, dsp)

    @property
    def packing(self) -> Packing:
        return self._densest[1]

    @property
    def packed(self) -> str | None:
        """Which operands share DSPs. One datapath multiplies by constants, which synthesis makes cheaper alone."""
        shares = self._product_cells == "dsps" and not self.wired and self.packing.lanes > 1
        return self._densest[0] if shares else None

    @property
    def obstacle(self) -> str | None:
        """Its loops also run over the empty places of the last DSP and the last chain."""
        if not self.packed:
            return None
        packing, sharers, simd = self.packing, self._sharers[self.packed], self.folding.simd
        lanes = self.lanes.outputs[0] // sharers * packing.multipliers(sharers) * packing.lanes
        places = lanes * math.ceil(simd / packing.chain) * packing.chain
        return f"{places} unrolled operations" if places > MODEST.layer_operations else None

    @property
    def logic_levels(self) -> int:
        return 3 + levels(self.folding.simd) + 2 * bool(self.packed)

    def _products(self, count: int) -> Resources:
        """With their adders."""
        x, w = self._widths
        if not self.packed:
            return (multiplier(x, w, self.target, self._product_cells) + logic((x + w) * 0.75)) * count
        packing, sharers = self.packing, self._sharers[self.packed]
        dsps = self.folding.pe * self.folding.simd * packing.multipliers(sharers) / sharers
        borrows = logic(packing.packed.width * (packing.lanes - 1) * packing.packed.signed)
        return (Resources(dsp=1) + borrows + logic(packing.lanes * packing.field_bits / packing.chain)) * dsps


class MatVecUnit(DotUnit):
    kinds = ("matvec",)
    layer: MatVec

    @property
    def _sharers(self) -> dict[str, int]:
        return {"weights": self.folding.pe, "codes": max(self.folding.pixels // len(self.layer.weights), 1)}

    @classmethod
    def builds(cls, implementation: Implementation) -> bool:
        return implementation.multiplier != "adders"

    @property
    def accessors(self) -> list[Accessor]:
        layer, pe, simd = self.layer, self.folding.pe, self.folding.simd
        weights = Accessor(
            "weight",
            layer.weights.reshape(-1, pe, layer.n_in // simd, simd),
            layer.constants["weights"].type,
            indices=("group", "lane", "word", "tap"),
            fields=("group", "lane", "tap") if self.folding.pixels > 1 and not self.wired else ("lane", "tap"),
            bipolar=layer.bipolar,
            wired=self.wired,
            **self.weight_place,
        )
        return [weights]

    @property
    def cells(self) -> dict[str, Cells]:
        layer, simd, x = self.layer, self.folding.simd, self.layer.inputs[0].type.width
        kept = memory_cells(simd * x, layer.n_in // simd) if self.folding.pe < layer.n_out else "luts"
        return {"products": self._product_cells, "kept": kept}

    @property
    def datapath(self) -> Resources:
        layer, pe, simd = self.layer, self.folding.pe, self.folding.simd
        x, depth = layer.inputs[0].type.width, layer.weights.size // (pe * simd)
        used = (
            np.count_nonzero(layer.weights) if depth == 1 and not layer.declared else pe * simd
        )  # constant zeros vanish
        replay = memory(self.family, simd * x, layer.n_in // simd) if pe < layer.n_out else Resources()
        return (
            self._products(int(used)) + self.accessors[0].resources(self.family) + logic(layer.type.width) * pe + replay
        )


class ReduceUnit(DotUnit):
    kinds = ("reduce",)
    layer: Reduce

    @property
    def _sharers(self) -> dict[str, int]:
        return {"codes": self.folding.pixels}

    @property
    def accessors(self) -> list[Accessor]:
        layer, pe, simd = self.layer, self.folding.pe, self.folding.simd
        indices = ("word", "tap", "group", "lane")
        if layer.weights is None:
            return [Accessor("weight", np.ones((1, 1, 1, 1), int), indices=indices)]
        values, fields = layer.weights.reshape(layer.taps // simd, simd, -1, pe), ("tap", "lane")
        return [
            Accessor("weight", values, layer.weight_type, indices, fields=fields, wired=self.wired, **self.weight_place)
        ]

    @property
    def cells(self) -> dict[str, Cells]:
        layer = self.layer
        return {
            "products": self._product_cells,
            "totals": memory_cells(layer.type.width, layer.channels // self.folding.pe),
        }

    @property
    def datapath(self) -> Resources:
        layer, pe, terms = self.layer, self.folding.pe, self.folding.pe * self.folding.simd
        y = layer.type.width
        tree = (
            logic(y) * terms
            if layer.weights is None
            else self._products(terms) + self.accessors[0].resources(self.family)
        )
        return tree + memory(self.family, y, layer.channels // pe) * pe
