"""Matrix products and reductions, from dot products and accumulators."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from hls4ml_q.backends.verilog.costs import delay_cost, ram_cost, reading_cost
from hls4ml_q.backends.verilog.factors import Factors
from hls4ml_q.backends.verilog.parts import Memory, Rom
from hls4ml_q.backends.verilog.units.accumulating import AccumulatingUnit, PartialSums
from hls4ml_q.circuit.dots import Dot, DspDot, Extreme, LutDot, PlainSum, XnorDot
from hls4ml_q.circuit.packing import Packing, densest, unsigned
from hls4ml_q.ir.layers import MatVec, Reduce
from hls4ml_q.ir.layers.matvec import exact_sums
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.technology.resources import Resources

_BIT = IntType(0, 1)
_DEEPEST_LUT_ROM = 64  # in LUTs for each bit
_FEW_WORDS = 4  # of weights: among more, hardly a digit is the same in all
_BOOTH_DIGITS = np.array([0, 1, 1, 2, -2, -1, -1, 0])


def _row_share(words: np.ndarray, codes: IntType, factors: Factors) -> float:
    """What is left of the rows' logic for the weights `[word, lane]`, some of whose digits hardly change.

    A constant digit makes its row of wires, and a zero takes the row's adder with it.
    Synthesis sees only a digit's three bits, so it does not know that 000 and 111 are one digit.
    """
    doubled, places = words.astype((codes * 2).dtype) * 2, range(0, codes.width + (not codes.signed), 2)
    patterns = np.array([doubled >> place & 7 for place in places], int)
    taken = sum((patterns == pattern).any(axis=1).astype(int) for pattern in range(len(_BOOTH_DIGITS)))
    shares = [factors.constant_row * (_BOOTH_DIGITS[patterns[:, 0]] != 0), factors.two_digit_row]
    return float(np.select([taken == 1, taken == 2], shares, 1).mean())


def _whole_width(codes: IntType) -> IntType:
    """Layers of like widths share a lane. Only factors from -1 to 1 make a smaller one."""
    return codes if codes.magnitude == 1 and codes.low < codes.high else IntType.of_width(codes.width, codes.signed)


# The search prices one layer at many foldings in a row.
@lru_cache(maxsize=1)
def _row_sums(layer: MatVec) -> np.ndarray:
    return exact_sums(layer.weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class _PackedRom(Rom):
    """Weights whose last axes are `[output, term]`, as a `DspDot` takes them."""

    packing: Packing

    @cached_property
    def words(self) -> np.ndarray:
        lent = self.packing.lending(self.values.swapaxes(-1, -2)).swapaxes(-1, -2)
        return lent.reshape(-1, self.lanes)


class DotUnit(AccumulatingUnit[MatVec | Reduce]):
    """Its weights, if it has any, are constants."""

    @property
    @abstractmethod
    def weights(self) -> Rom | None:
        """Its word has SIMD weights for each lane, or for fewer lanes that repeat."""

    @property
    @abstractmethod
    def weight_sums(self) -> np.ndarray:
        """`[group, lane of weights]`: the sum of each output's weights."""

    @property
    def bipolar(self) -> bool:
        return False

    @property
    def x(self) -> IntType:
        return self.layer.operand

    def _weight_table(self, values: np.ndarray, merged: int) -> Rom:
        """Its time is set once its memory is known."""
        codes, place = self.layer.weight_type, self.weight_place
        return Rom("weights", values, codes, rows=("row",), merged=merged, family=self.family, **place)

    @cached_property
    def _weight_cycles(self) -> int:
        if not self.weights:
            return 1
        memory = self.weights.memory
        return memory.read_cycles(self.fabric, memory.fold)

    @property
    def fetch(self) -> int:
        return 0 if self.wired else self._weight_cycles

    @property
    def _operand_time(self) -> int:
        memories = [*self.rams, *([self.weights.memory] if self.weights else [])]
        return max([self.fabric.delays.logic(1) if self.wired else 0, *map(self.data_time, memories)])

    @property
    def memory_choices(self) -> Sequence[str | None]:
        if self.layer.weights is None or self.wired:
            return (None,)
        depth = self.layer.weights.size // self.folding.parallelism
        in_luts = depth <= (
            self.family.deepest_lut_ram if self.layer.declared else _DEEPEST_LUT_ROM * self.family.lut.depth
        )
        return (None, *["lut"] * in_luts, *["block", "ultra"][: (depth > 1) * (1 + self.target.has_ultra_rams)])

    @property
    def weight_lanes(self) -> int:
        return self.weights.lanes // self.folding.simd if self.weights else self.width

    @cached_property
    def _packings(self) -> dict[str, tuple[Packing, int]]:
        """By what lies side by side in a DSP: the packing, and how many products share a factor."""
        weight, pixels, dsp = self.layer.weight_type, self.width // self.weight_lanes, self.family.dsp
        return {
            "weights": (densest(weight, self.x, self.sharing, dsp), self.sharing),
            "codes": (densest(unsigned(self.x), weight, pixels, dsp), pixels),
        }

    @cached_property
    def _densest(self) -> str:
        shares = {name: packing.multipliers(count) / count for name, (packing, count) in self._packings.items()}
        return min(shares, key=shares.__getitem__)

    @property
    def run(self) -> int:
        return self._packings[self.packed][1] if self.packed else 1

    @property
    def packed(self) -> str | None:
        in_dsps = self.implementation.multiplier == "dsp"
        return self._densest if in_dsps and self._packings[self._densest][0].lanes > 1 else None

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        if not self.weights:
            return (None,)
        packing = self._packings[self._densest][0]
        trivial = self.bipolar or min(self.x.width, self.layer.weight_type.width) == 1
        return ("lut",) if trivial or packing.product_bits < self.family.dsp.least_product_bits else ("dsp", "lut")

    @cached_property
    def dot(self) -> Dot:
        sizes, weights = self._dot_fields, self.weights
        if self.operation != "sum":
            return Extreme(x=self.x, operation=self.operation, **sizes)
        if not weights:
            return PlainSum(x=self.x, **sizes)
        if self.implementation.multiplier == "dsp":
            return self._dsp_dot(self._packings[self._densest][0], "x" if self.packed == "codes" else "w")
        if self.bipolar and self.x | _BIT == _BIT:
            return XnorDot(**sizes)
        w = None if self.bipolar else _whole_width(self.layer.weight_type)
        return LutDot(x=_whole_width(self.x), w=w, fixed=not (weights.address or weights.loaded), **sizes)

    @property
    def lifts_codes(self) -> bool:
        """Whether it inverts the codes' sign bits, which makes them unsigned."""
        return self.x.signed and self.packed == "codes"

    @cached_property
    def offsets(self) -> Rom:
        loaded = bool(self.layer.declared)
        if isinstance(self.dot, XnorDot):  # a weight of -1 counts 1 - x
            return self._offsets((self.weight_sums - self.turns * self.folding.simd) // 2, loaded)
        if self.lifts_codes:
            return self._offsets(-(self.weight_sums.astype(object) << self.x.width - 1), loaded)
        return super().offsets

    @cached_property
    def stored_weights(self) -> Rom | None:
        if not (weights := self.weights):
            return None
        layout: dict[str, Any] = {each.name: getattr(weights, each.name) for each in fields(weights)}
        layout |= {"time": self.fetch, "read_cycles": self._weight_cycles}
        if isinstance(self.dot, DspDot) and self.packed == "weights":
            return _PackedRom(**layout, packing=self.dot.packing)
        return Rom(**layout)

    @property
    def tables(self) -> Sequence[Rom]:
        return [weights, *super().tables] if (weights := self.stored_weights) else super().tables

    @property
    def _lane_cost(self) -> Resources:
        weights, dot = self.weights, self.dot
        if not (weights and isinstance(dot, LutDot) and dot.w) or weights.loaded or weights.memory.depth > _FEW_WORDS:
            return self.lane.resources
        recoding = self.lane.resources_of("digit")  # of constants, so it takes no logic
        return (self.lane.resources + recoding * -1) * _row_share(weights.words, self.layer.weight_type, self.factors)

    @property
    def _operands(self) -> Resources:
        return delay_cost(self.lanes.inputs[0] * self.x.width, self.fetch, self.family)


class MatVecUnit(DotUnit):
    kinds = ("matvec",)
    layer: MatVec

    @classmethod
    def builds(cls, implementation: Implementation) -> bool:
        return implementation.multiplier != "adders"

    @property
    def turns(self) -> int:
        return self.layer.n_in // self.folding.simd

    @property
    def groups(self) -> int:
        return self.layer.n_out // self.folding.pe

    @property
    def bipolar(self) -> bool:
        return self.layer.bipolar

    @property
    def fetch(self) -> int:
        """A vector that it replays is written in one cycle, and read from the next on."""
        return max([super().fetch, *(1 + self.read_cycles(ram) for ram in self.rams if ram.depth > 1)])

    def _by_word(self, rows: np.ndarray) -> np.ndarray:
        """From `[matrix, output, ...]` to `[word of vectors, group, vector, lane, ...]`, without what repeats."""
        matrices, vectors = len(rows), self.width // self.folding.pe
        at_once = vectors if vectors % matrices else matrices
        if matrices % at_once:
            rows = rows[np.arange(math.lcm(matrices, at_once)) % matrices]
        return rows.reshape(-1, at_once, self.groups, self.folding.pe, *rows.shape[2:]).swapaxes(1, 2)

    @cached_property
    def weights(self) -> Rom:
        by_turn = self.layer.stored_weights.reshape(*self.layer.weights.shape[:2], self.turns, self.folding.simd)
        values = np.moveaxis(self._by_word(by_turn), 4, 2)
        return self._weight_table(values, merged=3)

    @property
    def weight_sums(self) -> np.ndarray:
        return self._by_word(_row_sums(self.layer)).reshape(-1, self.weight_lanes)

    @property
    def rams(self) -> Sequence[Memory]:
        """The vector that later groups replay."""
        return [Memory(self.family, self.lanes.inputs[0] * self.x.width, self.turns)] if self.groups > 1 else []

    @property
    def _operands(self) -> Resources:
        for ram in self.rams:
            if ram.depth > 1:
                return ram_cost(ram) + reading_cost(ram, self.fetch - 1)
        return super()._operands


class ReduceUnit(DotUnit):
    kinds = ("reduce",)
    layer: Reduce
    sharing = 1

    @property
    def turns(self) -> int:
        return self.layer.taps // self.folding.simd

    @property
    def groups(self) -> int:
        return self.layer.channels // self.folding.pe

    @cached_property
    def weights(self) -> Rom | None:
        if self.layer.weights is None:
            return None
        values = self.layer.weights.reshape(self.turns, self.folding.simd, self.groups, -1).transpose(0, 2, 3, 1)
        return self._weight_table(values, merged=2)

    @property
    def weight_sums(self) -> np.ndarray:
        assert self.layer.weights is not None
        return exact_sums(self.layer.weights.T).reshape(self.groups, -1)

    @property
    def operation(self) -> str:
        return self.layer.operation

    @property
    def partial_sums(self) -> PartialSums | None:
        if self.turns == 1 or self.groups == 1:
            return None
        return PartialSums(Memory(self.family, self.width * self.layer.type.width, self.groups), self.groups)
