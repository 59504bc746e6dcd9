"""Matrix products and reductions, from dot products and accumulators."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from hls4ml_q.backends.packing import Packing, densest, unsigned
from hls4ml_q.backends.verilog.costs import adds_in_dsp, ram_cost
from hls4ml_q.backends.verilog.dots import (
    BIPOLAR,
    Dot,
    DspChain,
    DspDot,
    LutDot,
    PlainSum,
    XnorDot,
    best_variant,
    row_share,
)
from hls4ml_q.backends.verilog.parts import Memory, Rom, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import MatVec, Reduce
from hls4ml_q.ir.layers.matvec import exact_sums
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.technology.resources import Resources

_BIT = IntType(0, 1)
# In a row between two registers of a folded layer, whatever the clock. Its latency hardly counts.
_MOST_ADDERS, _MOST_COUNTERS = 2, 3
_DEEPEST_LUT_ROM = 4096
_FEW_WORDS = 4  # of weights: among more, hardly a digit is the same in all


# The search prices one layer at many foldings in a row.
@lru_cache(maxsize=1)
def _stored(layer: MatVec) -> np.ndarray:
    return (layer.weights > 0).astype(np.uint8) if layer.bipolar else np.ascontiguousarray(layer.weights)


@lru_cache(maxsize=1)
def _row_sums(layer: MatVec) -> np.ndarray:
    return exact_sums(layer.weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class _PackedRom(Rom):
    """Weights whose last axes are `[output, term]`, as `nnet_dsp_dot` takes them."""

    packing: Packing

    @cached_property
    def words(self) -> np.ndarray:
        lent = self.packing.lending(self.values.swapaxes(-1, -2)).swapaxes(-1, -2)
        return lent.reshape(-1, self.lanes)


class DotUnit(RtlUnit[MatVec | Reduce]):
    """For each output lane: a dot product of SIMD terms, and an accumulator over `turns` iterations."""

    @property
    @abstractmethod
    def turns(self) -> int: ...

    @property
    @abstractmethod
    def weights(self) -> Rom | None:
        """Its word has SIMD weights for each lane, or for fewer lanes that repeat."""

    @property
    @abstractmethod
    def weight_sums(self) -> np.ndarray:
        """`[group, lane of weights]`: the sum of each output's weights."""

    @property
    @abstractmethod
    def sharing(self) -> int:
        """How many neighbouring lanes take the same codes."""

    @property
    def bipolar(self) -> bool:
        return False

    @property
    def width(self) -> int:
        """Lanes."""
        return self.lanes.outputs[0]

    @property
    def x(self) -> IntType:
        return self.layer.operand

    @property
    def memory_choices(self) -> Sequence[str | None]:
        if self.layer.weights is None or self.wired:
            return (None,)
        depth = self.layer.weights.size // self.folding.parallelism
        in_luts = depth <= (self.family.deepest_lut_ram if self.layer.declared else _DEEPEST_LUT_ROM)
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
    def packed(self) -> str | None:
        """Which operands share DSPs: the weights of several outputs, or the codes of several pixels."""
        in_dsps = self.implementation.multiplier == "dsp"
        return self._densest if in_dsps and self._packings[self._densest][0].lanes > 1 else None

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        if not self.weights:
            return (None,)
        packing = self._packings[self._densest][0]
        trivial = self.bipolar or min(self.x.width, self.layer.weight_type.width) == 1
        return ("lut",) if trivial or packing.product_bits < self.family.dsp.least_product_bits else ("dsp", "lut")

    def _dsp_dot(self, **sizes: Any) -> DspDot:
        packing, count = self._packings[self._densest]
        if self.family.dsp.adds:
            packing = packing.chained(min(self.folding.simd, self.adders_per_cycle + 1), self.family.dsp)
        kind = DspChain if packing.lanes == 1 and packing.chain == self.folding.simd else DspDot
        return kind(packing=packing, target=self.target, outputs=count if self.packed else 1, **sizes)

    @property
    def _counts(self) -> bool:
        return self.bipolar and self.x | _BIT == _BIT

    @cached_property
    def dot(self) -> Dot:
        sizes: dict[str, Any] = {
            "terms": self.folding.simd,
            "y_bits": self.layer.type.width,  # a sum is right in its low bits, whatever wraps on the way
            "adders_per_cycle": self.adders_per_cycle,
        }
        if not self.wired:
            sizes["adders_per_cycle"] = min(self.adders_per_cycle, _MOST_COUNTERS if self._counts else _MOST_ADDERS)
        dot: Dot
        if not self.weights:
            dot = PlainSum(x=self.x, **sizes)
        elif self.implementation.multiplier == "dsp":
            dot = self._dsp_dot(**sizes)
        elif self._counts:
            dot = XnorDot(**sizes)
        else:
            weight = BIPOLAR if self.bipolar else self.layer.weight_type
            shallow = self.weights.memory.depth <= _FEW_WORDS and not (self.bipolar or self.weights.loaded)
            share = row_share(self.weights.words, weight) if shallow else 1
            fixed = not (self.weights.address or self.weights.loaded)
            dot = LutDot(a=self.x, b=weight, bipolar=self.bipolar, fixed=fixed, row_share=share, **sizes)
        return best_variant(dot, self.wired)

    @property
    def lifts_codes(self) -> bool:
        """Whether it inverts the codes' sign bits, which makes them unsigned."""
        return self.x.signed and (self.packed == "codes" or not self.weights)

    @cached_property
    def offsets(self) -> Rom:
        """What each sum starts from, so that it ends without the constants that its parts add."""
        values = np.array([[-self.dot.constant * self.turns]], object)
        follows_weights = isinstance(self.dot, XnorDot) or (self.weights is not None and self.lifts_codes)
        if isinstance(self.dot, XnorDot):  # a weight of -1 counts 1 - x
            values = values + (self.weight_sums - self.turns * self.folding.simd) // 2
        elif follows_weights:
            values = values - (self.weight_sums << self.x.width - 1)
        loaded = follows_weights and bool(self.layer.declared)
        codes = IntType.of_width(self.layer.type.width, False) if loaded else IntType.of(values)
        return Rom("offsets", values, codes, self.sum_time, ("offset_row",), loaded=loaded, family=self.family)

    @property
    def stored_weights(self) -> Rom | None:
        if (weights := self.weights) and isinstance(self.dot, DspDot) and self.packed == "weights":
            layout = (weights.name, weights.values, weights.type, weights.time, weights.rows)
            return _PackedRom(
                *layout, merged=weights.merged, packing=self.dot.packing, family=self.family, **self.weight_place
            )
        return weights

    @property
    def tables(self) -> Sequence[Rom]:
        return [weights, self.offsets] if (weights := self.stored_weights) else [self.offsets]

    @property
    def sum_time(self) -> int:
        """When an iteration's results reach the accumulator."""
        return self.fetch + self.dot.cycles

    @property
    def registers(self) -> int:
        return self.sum_time + 1

    @property
    def accumulates_in_dsp(self) -> bool:
        return (
            isinstance(self.dot, DspChain)
            and self.folding.simd == 1
            and not (self.offsets.address or self.offsets.loaded)
        )

    @property
    def _accumulator(self) -> Resources:
        y = self.layer.type.width
        if isinstance(self.dot, DspChain) and self.accumulates_in_dsp and adds_in_dsp(self.dot.multiplier):
            return Resources()
        if self.turns > 1 or self.offsets.address or self.offsets.loaded:
            return Resources(lut=y, ff=y)
        return Resources(lut=(int(self.offsets.values.flat[0]) % (1 << y)).bit_count(), ff=y)

    @property
    def _arithmetic(self) -> Resources:
        return self.dot.resources * (self.width // self.dot.outputs) + self._accumulator * self.width

    @property
    def datapath(self) -> Resources:
        if self.wired:
            return self._arithmetic
        counters = [self.turns, self.groups, *(table.memory.depth for table in self.tables)]
        control = sum(levels(count) + 1 for count in counters if count > 1)
        held = Resources(lut=control, ff=control + 3 * self.registers + self.lanes.inputs[0] * self.x.width)
        return self._arithmetic + held + self._memory

    @property
    @abstractmethod
    def groups(self) -> int: ...

    @property
    @abstractmethod
    def _memory(self) -> Resources: ...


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
    def sharing(self) -> int:
        return self.folding.pe

    @property
    def bipolar(self) -> bool:
        return self.layer.bipolar

    @property
    def fetch(self) -> int:
        """A vector that it replays is written in one cycle, and read in the next. Block RAM takes two as well."""
        word = self.folding.pe * self.folding.simd
        stored = Memory(
            self.family,
            word * self.layer.weight_type.width,
            self.layer.weights.size // word,
            1,
            self.weight_place["loaded"],
            self.implementation.memory,
        )
        return super().fetch + (not self.wired and (stored.block or (self.groups > 1 and self.turns > 1)))

    def _by_word(self, rows: np.ndarray) -> np.ndarray:
        """From `[matrix, output, ...]` to `[word of vectors, group, vector, lane, ...]`, without what repeats."""
        matrices, vectors = len(rows), self.width // self.folding.pe
        at_once = vectors if vectors % matrices else matrices
        if matrices % at_once:
            rows = rows[np.arange(math.lcm(matrices, at_once)) % matrices]
        return rows.reshape(-1, at_once, self.groups, self.folding.pe, *rows.shape[2:]).swapaxes(1, 2)

    @cached_property
    def weights(self) -> Rom:
        by_turn = _stored(self.layer).reshape(*self.layer.weights.shape[:2], self.turns, self.folding.simd)
        values = np.moveaxis(self._by_word(by_turn), 4, 2)
        return Rom(
            "weights",
            values,
            self.layer.weight_type,
            self.fetch,
            ("row",),
            merged=3,
            family=self.family,
            **self.weight_place,
        )

    @property
    def weight_sums(self) -> np.ndarray:
        return self._by_word(_row_sums(self.layer)).reshape(-1, self.weight_lanes)

    @property
    def rams(self) -> Sequence[Memory]:
        """The vector that later groups replay."""
        return [Memory(self.family, self.lanes.inputs[0] * self.x.width, self.turns)] if self.groups > 1 else []

    @property
    def _memory(self) -> Resources:
        return sum((ram_cost(ram) for ram in self.rams if ram.depth > 1), Resources())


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
        return Rom(
            "weights",
            values,
            self.layer.weight_type,
            self.fetch,
            ("row",),
            merged=2,
            family=self.family,
            **self.weight_place,
        )

    @property
    def weight_sums(self) -> np.ndarray:
        assert self.layer.weights is not None
        return exact_sums(self.layer.weights.T).reshape(self.groups, -1)

    @property
    def compares(self) -> bool:
        return self.layer.operation != "sum"

    @property
    def lifts_codes(self) -> bool:
        return not self.compares and super().lifts_codes

    @property
    def tables(self) -> Sequence[Rom]:
        return () if self.compares else super().tables

    @property
    def sum_time(self) -> int:
        if not self.compares:
            return super().sum_time
        return self.fetch + math.ceil(levels(self.folding.simd) / self.adders_per_cycle)

    @property
    def registers(self) -> int:
        return self.sum_time + (self.turns > 1 or not self.compares)

    @property
    def _arithmetic(self) -> Resources:
        if not self.compares:
            return super()._arithmetic
        simd, y = self.folding.simd, self.layer.type.width
        comparisons = simd - 1 + (self.turns > 1)
        held = (simd > 1) * (1 + simd // 16) + (self.turns > 1)
        return Resources(lut=comparisons * (1.7 * y if y > 1 else 1), ff=held * y) * self.width

    @property
    def rams(self) -> Sequence[Memory]:
        """Each group's result so far."""
        by_turns = self.turns > 1 and self.groups > 1
        return [Memory(self.family, self.width * self.layer.type.width, self.groups)] if by_turns else []

    @property
    def _memory(self) -> Resources:
        return sum((ram_cost(ram) + Resources(lut=ram.bits, ff=ram.bits) for ram in self.rams), Resources())
