"""The modules that make dot products: their parameters, cycles and cost.

Each gives `y + carry`, which is the dot product plus its `constant`, and leaves its last cycle room for an adder.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar, TypeVar

import numpy as np

from hls4ml_q.backends.packing import Packing
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.costs import multiplier_cost
from hls4ml_q.backends.verilog.parts import Multiplier, levels
from hls4ml_q.backends.verilog.sums import Level, Tree, cost_of, mask, radices, registers_between
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources

BIPOLAR = IntType(-1, 1)
_BOOTH_DIGITS = np.array([0, 1, 1, 2, -2, -1, -1, 0])
_CONSTANT_ROW, _TWO_DIGIT_ROW = 0.6, 0.73  # of the cost of a row whose digit takes any value


def row_share(words: np.ndarray, codes: IntType) -> float:
    """What is left of the rows' logic for the weights `[word, lane]`, some of whose digits hardly change.

    A constant digit makes its row of wires, and a zero takes the row's adder with it.
    """
    doubled, places = words.astype((codes * 2).dtype) * 2, range(0, codes.width + (not codes.signed), 2)
    digits = _BOOTH_DIGITS[np.array([doubled >> place & 7 for place in places], int)]
    taken = sum((digits == digit).any(axis=1).astype(int) for digit in range(-2, 3))
    return float(np.select([taken == 1, taken == 2], [_CONSTANT_ROW * (digits[:, 0] != 0), _TWO_DIGIT_ROW], 1).mean())


@dataclass(frozen=True, kw_only=True)
class Dot(ABC):
    module: ClassVar[str]
    outputs: int = 1  # dot products that share one operand

    terms: int
    y_bits: int
    adders_per_cycle: int
    radix: int = 2

    @property
    @abstractmethod
    def steps(self) -> list[Level]:
        """Its logic in order, for one output."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, int]: ...

    @property
    def constant(self) -> int:
        return 0

    @property
    def carries(self) -> bool:
        """Whether `carry` can be set."""
        return False

    @cached_property
    def registers(self) -> list[bool]:
        """Whether one follows each step."""
        return registers_between([*(step.depth for step in self.steps), 1], self.adders_per_cycle)

    @property
    def cycles(self) -> int:
        return sum(self.registers)

    @cached_property
    def resources(self) -> Resources:
        return cost_of(self.steps, self.registers) * self.outputs

    def variants(self: AnyDot) -> Iterable[AnyDot]:
        """Other shapes of the same sum."""
        return (replace(self, radix=radix) for radix in radices(self.adders_per_cycle))


AnyDot = TypeVar("AnyDot", bound=Dot)


@cache
def best_variant(dot: AnyDot, quickest: bool) -> AnyDot:
    """The smallest, or the smallest of the quickest. A slice has two registers for each LUT."""
    return min(dot.variants(), key=lambda each: (quickest * each.cycles, each.resources.lut + each.resources.ff / 2))


def _operand(name: str, codes: IntType) -> dict[str, int]:
    return {f"{name}_BITS": codes.width, f"{name}_SIGNED": codes.signed}


@dataclass(frozen=True, kw_only=True)
class PlainSum(Dot):
    """Signed terms go in with their sign bit inverted."""

    module = "nnet_sum"
    x: IntType

    @cached_property
    def steps(self) -> list[Level]:
        return Tree(self.terms, self.x.width, self.y_bits, self.radix).levels

    @property
    def constant(self) -> int:
        return self.x.signed * self.terms << self.x.width - 1

    @property
    def parameters(self) -> dict[str, int]:
        sizes = {"TERMS": self.terms, "X_BITS": self.x.width, "Y_BITS": self.y_bits}
        return {**sizes, "RADIX": self.radix, "REGISTERS": mask(self.registers)}


@dataclass(frozen=True, kw_only=True)
class XnorDot(Dot):
    module = "nnet_xnor_dot"

    @cached_property
    def steps(self) -> list[Level]:
        leaves = math.ceil(self.terms / 3)
        bits = 2 * leaves - (self.terms % 3 == 1)
        return [Level(1, bits, bits), *Tree(leaves, 2, self.y_bits, self.radix).levels]

    @property
    def parameters(self) -> dict[str, int]:
        return {"TERMS": self.terms, "Y_BITS": self.y_bits, "RADIX": self.radix, "REGISTERS": mask(self.registers)}


@dataclass(frozen=True, kw_only=True)
class LutDot(Dot):
    """Rows of `a`, one for each Booth digit of `b`."""

    module = "nnet_lut_dot"
    a: IntType
    b: IntType
    bipolar: bool = False  # `b` is -1 or +1, and comes as one bit
    fixed: bool = False  # `b` is wired to constants
    row_share: float = 1
    chain_terms: int = 1
    chain_digits: int = 1

    @property
    def digits(self) -> int:
        return 1 if self.bipolar else (self.b.width + 2 - self.b.signed) // 2

    @property
    def doubles(self) -> bool:
        return self.b.magnitude > 1

    @property
    def row_bits(self) -> int:
        return self.a.width + (not self.a.signed) + self.doubles

    @property
    def carries(self) -> bool:
        return self.b.signed or self.doubles

    @property
    def constant(self) -> int:
        return self.terms * (4**self.digits - 1) // 3 << self.row_bits - 1

    @cached_property
    def _trees(self) -> tuple[Tree, Tree]:
        """Over the chains of one place, and over the places."""
        growth = levels(self.chain_terms) + (2 * self.chain_digits - 1) * (self.chain_digits > 1)
        chains, places = math.ceil(self.terms / self.chain_terms), math.ceil(self.digits / self.chain_digits)
        by_terms = Tree(chains, self.row_bits + growth, self.y_bits, self.radix, self.carries)
        return by_terms, Tree(places, by_terms.bits, self.y_bits, carries=self.carries, shift=2 * self.chain_digits)

    @cached_property
    def steps(self) -> list[Level]:
        by_terms, by_places = self._trees
        rows = sum(min(self.row_bits, max(self.y_bits - 2 * digit, 0)) for digit in range(self.digits)) * self.terms
        held = by_terms.terms * by_places.terms * (by_terms.x_bits + self.carries)
        places = by_places.terms
        return [
            Level(min(self.chain_terms * self.chain_digits, self.adders_per_cycle), rows, held),
            *(Level(each.depth, each.luts * places, each.bits * places) for each in by_terms.levels),
            *by_places.levels,
        ]

    @cached_property
    def resources(self) -> Resources:
        return cost_of(self.steps, self.registers) * self.row_share

    def variants(self) -> Iterable[LutDot]:
        rows = max(self.adders_per_cycle, 2)  # the first row needs no adder
        for terms in range(1, min(rows, self.terms) + 1):
            for digits in {1, min(rows // terms, self.digits)}:
                for radix in radices(self.adders_per_cycle):
                    yield replace(self, chain_terms=terms, chain_digits=digits, radix=radix)

    @property
    def parameters(self) -> dict[str, int]:
        split = 1 + len(self._trees[0].levels)
        return {
            "TERMS": self.terms,
            **_operand("A", self.a),
            **({"B_BITS": 1, "B_BIPOLAR": 1} if self.bipolar else _operand("B", self.b)),
            "B_FIXED": self.fixed,
            "DOUBLES": self.doubles,
            "Y_BITS": self.y_bits,
            "CHAIN_TERMS": self.chain_terms,
            "CHAIN_DIGITS": self.chain_digits,
            "RADIX": self.radix,
            "REGISTERS": mask(self.registers[:split]),
            "DIGIT_REGISTERS": mask(self.registers[split:]),
        }


@dataclass(frozen=True, kw_only=True)
class DspDot(Dot):
    """Its `a` is the packed operand, with a vector for each output."""

    module = "nnet_dsp_dot"
    packing: Packing
    target: Target

    @property
    def chains(self) -> int:
        return math.ceil(self.terms / self.packing.chain)

    @cached_property
    def steps(self) -> list[Level]:
        return Tree(self.chains, self.packing.field_bits, self.y_bits, self.radix, self.carries).levels

    @property
    def carries(self) -> bool:
        return self.packing.lanes > 1

    @property
    def constant(self) -> int:
        return self.chains << self.packing.field_bits - 1

    @property
    def cycles(self) -> int:
        return self.packing.wraps + 1 + (self.packing.chain > 1) + sum(self.registers)

    @property
    def multiplier(self) -> Multiplier:
        packing = self.packing
        count = packing.multipliers(self.outputs) * self.terms
        return Multiplier(self.target.family, packing.wide, packing.shared, packing.product_bits, count, style="dsp")

    @cached_property
    def resources(self) -> Resources:
        packing, multiplier = self.packing, self.multiplier
        each = multiplier_cost(multiplier) + Resources(lut=2, ff=1) * packing.overlaps
        if packing.wraps:
            held = (packing.packed.width + 1) * packing.lanes * (not self.target.family.dsp.adds)
            each += Resources(lut=(packing.lanes - 1) * math.ceil(packing.packed.width / 5), ff=held)
        inverters = Resources(lut=math.ceil(self.chains / self.radix))
        return each * multiplier.count + (cost_of(self.steps, self.registers) + inverters) * self.outputs

    @property
    def parameters(self) -> dict[str, int]:
        packing = self.packing
        return {
            "TERMS": self.terms,
            "OUTPUTS": self.outputs,
            "LANES": packing.lanes,
            **_operand("A", packing.packed),
            "A_WRAPS": packing.wraps,
            **_operand("B", packing.shared),
            "FIELD_BITS": packing.field_bits,
            "OVERLAPS": packing.overlaps,
            "CHAIN": packing.chain,
            "Y_BITS": self.y_bits,
            "RADIX": self.radix,
            "REGISTERS": mask(self.registers),
        }


@dataclass(frozen=True, kw_only=True)
class DspChain(DspDot):
    """One chain with one lane. It needs no tree, and a DSP can hold its accumulator too."""

    module = "nnet_dsp_chains"

    @property
    def constant(self) -> int:
        return 0

    @cached_property
    def resources(self) -> Resources:
        return multiplier_cost(self.multiplier) * self.terms

    @property
    def parameters(self) -> dict[str, int]:
        operands = _operand("A", self.packing.packed) | _operand("B", self.packing.shared)
        return {"TERMS": self.terms, "CHAIN": self.terms, **operands, "Y_BITS": self.y_bits}
