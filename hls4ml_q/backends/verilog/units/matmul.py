"""Products of two tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

from hls4ml_q.backends.verilog.costs import ram_cost
from hls4ml_q.backends.verilog.parts import Memory, Multiplier, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import MatMul
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources


class MatMulUnit(RtlUnit[MatMul]):
    """Its matrix lies in `banks` memories, in blocks of PE x SIMD codes at the address `{outer, inner}`."""

    kinds = ("matmul",)

    @property
    def turns(self) -> int:
        return self.layer.n_in // self.folding.simd

    @property
    def groups(self) -> int:
        return self.layer.n_out // self.folding.pe

    @property
    def banks(self) -> int:
        return self.layer.banks(self.folding)

    @property
    def axes(self) -> dict[str, tuple[str, int]]:
        """For each counter that addresses an arriving word, the one that reads it again, and their count."""
        pair = [("group", self.groups), ("turn", self.turns)]
        return dict(zip(("outer", "inner"), reversed(pair) if self.layer.by_columns else pair))

    @property
    def bank(self) -> Memory:
        (_, outer), (_, inner) = self.axes.values()
        return Memory(
            self.family,
            self.lanes.inputs[1] * self.layer.inputs[1].type.width,
            outer << levels(inner) if outer > 1 else inner,
        )

    @property
    def replay(self) -> Memory | None:
        """The vector that later groups read again."""
        return (
            Memory(self.family, self.folding.simd * self.layer.inputs[0].type.width, self.turns)
            if self.groups > 1
            else None
        )

    @property
    def rams(self) -> Sequence[Memory]:
        return [] if self.wired else [self.bank] * self.banks + ([self.replay] if self.replay else [])

    @cached_property
    def multiplier(self) -> Multiplier:
        x, w = (source.type for source in self.layer.inputs)
        return Multiplier(self.family, x, w, (x * w).width, self.lanes.outputs[0] * self.folding.simd)

    @property
    def multipliers(self) -> Sequence[Multiplier]:
        return [self.multiplier]

    @property
    def term(self) -> IntType:
        return self.multiplier.a * self.multiplier.b

    @property
    def sum_time(self) -> int:
        """When the tree's result is there."""
        return self.fetch + self.multiplier.registers + math.ceil(levels(self.folding.simd) / self.adders_per_cycle)

    @property
    def registers(self) -> int:
        return self.sum_time + (self.turns > 1)

    @property
    def datapath(self) -> Resources:
        simd, x, y = self.folding.simd, self.layer.inputs[0].type.width, self.layer.type.width
        tree = Resources(lut=(simd - 1) * (self.term.width + 0.5), ff=(simd > 1) * (1 + simd // 16) * y)
        total = (tree + Resources(lut=1.5 * y, ff=y) * (self.turns > 1)) * self.lanes.outputs[0]
        if self.wired:
            return total
        memories = (ram_cost(ram) if ram.depth > 1 else Resources(ff=ram.bits) for ram in self.rams)
        return sum(memories, total + Resources(lut=24 + self.banks, ff=24 + simd * x))
