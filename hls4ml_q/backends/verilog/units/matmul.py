"""Products of two tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from hls4ml_q.backends.verilog.costs import logic, ram_cost, reading_cost
from hls4ml_q.backends.verilog.parts import Memory, levels
from hls4ml_q.backends.verilog.units.accumulating import AccumulatingUnit
from hls4ml_q.circuit.dots import Dot, LutDot
from hls4ml_q.circuit.packing import Packing
from hls4ml_q.circuit.products import suits_dsp
from hls4ml_q.ir.layers import MatMul
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources

_COUNTER_BITS = 16  # of those that store the matrix and count its vectors


class MatMulUnit(AccumulatingUnit[MatMul]):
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
        return [self.bank] * self.banks + ([self.replay] if self.replay else [])

    @property
    def x(self) -> IntType:
        return self.layer.inputs[0].type

    @property
    def _suits_dsp(self) -> bool:
        return suits_dsp(self.family.dsp, self.x, self.layer.inputs[1].type)

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        return (None, "lut") if self._suits_dsp else (None,)

    @cached_property
    def fetch(self) -> int:
        return max(map(self.read_cycles, self.rams))

    @property
    def _operand_time(self) -> int:
        delays = self.fabric.delays
        bypass = delays.logic(1) if self.replay and self.replay.block else 0
        return bypass + max(map(self.data_time, self.rams))

    @cached_property
    def dot(self) -> Dot:
        w = self.layer.inputs[1].type
        if self._suits_dsp and self.implementation.multiplier != "lut":
            return self._dsp_dot(Packing(w, self.x))
        return LutDot(x=self.x, w=w, **self._dot_fields)

    @property
    def _operands(self) -> Resources:
        codes = self.folding.simd * self.x.width
        cost = logic(_COUNTER_BITS) + Resources(lut=self.banks + codes * bool(self.replay), ff=codes * self.fetch)
        cost += reading_cost(self.bank, self.fetch) * self.banks
        return sum((ram_cost(ram) for ram in self.rams if ram.depth > 1), cost)
