"""The lanes of matrix products and reductions: each takes `terms` values at `x`, and their weights at `w`.

A lane gives `y + carry`, which is its result plus a constant. The accumulator behind it takes the carry for free, and
starts from minus the constant. A long lane is made of copies of a short one, which keeps it quick to price and to read.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, NamedTuple

from hls4ml_q.circuit.arithmetic import extreme
from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word, inverted, resized
from hls4ml_q.circuit.lane import Lane, LaneBuilder
from hls4ml_q.circuit.multipliers import BoothRow, booth_rows, digits_of, multiplied, product_bits, sum_of_rows
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.circuit.operations import MultiplyChain
from hls4ml_q.circuit.packing import Packing
from hls4ml_q.circuit.trees import total
from hls4ml_q.circuit.values import Value, low_bits, signed_bits, summands_of
from hls4ml_q.ir.types import IntType

_KEPT_LANES = 1024
_MOST_PARTS = 16
_MOST_ROWS = 64  # that one module adds
_BIT = IntType(0, 1)


class DotLane(NamedTuple):
    lane: Lane
    codes: IntType  # of each output's `y`
    constant: int


@dataclass(frozen=True, kw_only=True)
class Dot(ABC):
    name: ClassVar[str] = "dot"

    fabric: Fabric
    terms: int
    ready: int = 0  # picoseconds into their cycle at which the inputs are there
    tail: int = 0  # picoseconds that the outputs leave of theirs

    @property
    def outputs(self) -> int:
        """Dot products that share one operand."""
        return 1

    @property
    def built(self) -> DotLane:
        return _built(self)

    @property
    def part_terms(self) -> int:
        """The most that it builds without parts."""
        return _MOST_ROWS

    @property
    def is_plain(self) -> bool:
        """Whether its result is one word already, which needs no constant and no carry."""
        return False

    @abstractmethod
    def results(self, circuit: LaneBuilder) -> list[Value]:
        """One for each output, from the ports that it declares."""

    def rows_at(self, port: str) -> int:
        """How many vectors of `terms` values lie at a port."""
        return 1

    def joined(self, circuit: LaneBuilder, parts: Sequence[Value]) -> Value:
        return Value.sum(parts)


@lru_cache(maxsize=_KEPT_LANES)
def _built(dot: Dot) -> DotLane:
    if dot.terms <= dot.part_terms:
        circuit = LaneBuilder(dot.fabric, dot.ready)
        values = dot.results(circuit)
    else:
        circuit = LaneBuilder(dot.fabric)
        values = _from_parts(circuit, dot)
    circuit.owner, name = "sum", f"{dot.name}{dot.terms}"
    if dot.is_plain:
        codes = values[0].range
        lane = circuit.finish(name, dot.tail, y=[low_bits(circuit, values[0], codes.width)], carry=[(LOW,)])
        return DotLane(lane, codes, 0)
    (constant,) = {-summands_of(value)[1] for value in values}
    codes = IntType(0, max(value.range.high for value in values) + constant)
    sums, carries = zip(*(_sum_and_carry(circuit, value, codes.width) for value in values))
    return DotLane(circuit.finish(name, dot.tail, y=sums, carry=carries), codes, constant)


def _sum_and_carry(circuit: LaneBuilder, value: Value, width: int) -> tuple[Word, Word]:
    summands = summands_of(value)[0]
    singles = [place for place, (word, _) in enumerate(summands) if len(word) == 1]
    carry = summands.pop(singles[0])[0] if singles and len(summands) > 1 else (LOW,)
    return total(circuit, summands, width), carry


def _from_parts(circuit: LaneBuilder, dot: Dot) -> list[Value]:
    size = dot.part_terms
    while dot.terms > size * _MOST_PARTS:
        size *= _MOST_PARTS
    inputs = replace(dot, terms=size, tail=0).built.lane.inputs
    widths = {port: bits // size // dot.rows_at(port) for port, bits in inputs.items()}
    rows = {port: [circuit.bits(port, dot.terms * widths[port]) for _ in range(dot.rows_at(port))] for port in widths}
    circuit.owner, by_part = "part", []
    for start in range(0, dot.terms, size):
        part = replace(dot, terms=min(size, dot.terms - start), tail=0).built
        operands = (
            tuple(bit for row in rows[port] for bit in row[start * width : (start + size) * width])
            for port, width in widths.items()
        )
        given = circuit.include(part.lane, *operands)
        pairs = zip(given["y"], given["carry"])
        by_part.append([Value.sum([Value.of(y, part.codes), Value.of(c, _BIT)]) + -part.constant for y, c in pairs])
    circuit.owner = "join"
    return [dot.joined(circuit, parts) for parts in zip(*by_part)]


@dataclass(frozen=True, kw_only=True)
class PlainSum(Dot):
    name = "sum"
    x: IntType

    @property
    def is_plain(self) -> bool:
        return self.terms == 1

    def results(self, circuit: LaneBuilder) -> list[Value]:
        return [Value.sum(circuit.port("x", self.x, self.terms))]


@dataclass(frozen=True, kw_only=True)
class Extreme(Dot):
    name = "extreme"
    is_plain = True
    x: IntType
    operation: str  # max or min

    def results(self, circuit: LaneBuilder) -> list[Value]:
        values = circuit.port("x", self.x, self.terms)
        circuit.owner = self.operation
        return [self.joined(circuit, values)]

    def joined(self, circuit: LaneBuilder, parts: Sequence[Value]) -> Value:
        return extreme(circuit, self.operation, parts)


@dataclass(frozen=True, kw_only=True)
class XnorDot(Dot):
    """The number of places in which `x` and `w` agree. Three pairs fill a LUT for each bit of their count."""

    part_terms = 3 * _MOST_ROWS

    def results(self, circuit: LaneBuilder) -> list[Value]:
        x, w = circuit.bits("x", self.terms), inverted(circuit.bits("w", self.terms))
        circuit.owner, third = "count", self.terms // 3
        counts = []
        if third:
            words = [side[start : start + third] for start in range(0, 3 * third, third) for side in (x, w)]
            pairs = zip(circuit.gate("pair_parity", *words), circuit.gate("pair_majority", *words))
            counts += [Value.of(pair, IntType(0, 3)) for pair in pairs]
        if self.terms % 3:
            counts += [Value.of((bit,), _BIT) for bit in circuit.gate("xor", x[3 * third :], w[3 * third :])]
        return [Value.sum(counts)]


@dataclass(frozen=True, kw_only=True)
class LutDot(Dot):
    """A row for each Booth digit of each product."""

    x: IntType
    w: IntType | None  # None for weights of -1 and +1, which come as one bit
    fixed: bool = False  # `w` is wired to constants

    @property
    def part_terms(self) -> int:
        digits = min(digits_of(self.x), digits_of(self.w)) if self.w else 1
        return max(_MOST_ROWS // digits, 2)

    def results(self, circuit: LaneBuilder) -> list[Value]:
        x = circuit.port("x", self.x, self.terms)
        if self.w is None:
            factors, signs = (low_bits(circuit, value, self.x.width) for value in x), circuit.bits("w", self.terms)
            rows = [BoothRow.of(factor, self.x, (w ^ 1, w ^ 1, w)) for factor, w in zip(factors, signs)]
        else:
            pairs = list(zip(x, circuit.port("w", self.w, self.terms)))
            circuit.owner = "digit"
            rows = [row for a, b in pairs for row in booth_rows(circuit, a, b, self.fixed)]
        circuit.owner = "rows"
        return [sum_of_rows(circuit, rows, self.ready).within(self.x * (self.w or IntType(-1, 1)) * self.terms)]


@dataclass(frozen=True, kw_only=True)
class DspDot(Dot):
    """A DSP for each term, in which the factors of all outputs lie side by side. Their products come out in fields.

    - A negative factor borrows one from the next. Signed factors come with that one already taken off.
    - Likewise a negative field borrows one from the next, which gets it back as a carry.
    - An overlapping field shares its top bit with the next field's lowest. One AND gives that lowest bit alone.
    - Fields with bits to spare hold the sum of a chain of products, which the DSPs' own adders make.
    """

    packing: Packing
    packs: str = "w"  # the port that has a vector for each output

    @property
    def outputs(self) -> int:
        return self.packing.lanes

    @property
    def part_terms(self) -> int:
        return max(_MOST_ROWS // (2 * self.outputs), 2) * self.packing.chain

    @property
    def is_plain(self) -> bool:
        return self.outputs == 1 and self.terms <= self.packing.chain and self.packing.fits(self.fabric.family.dsp)

    def rows_at(self, port: str) -> int:
        return self.outputs if port == self.packs else 1

    def results(self, circuit: LaneBuilder) -> list[Value]:
        packing, terms = self.packing, self.terms
        shared = circuit.port("x" if self.packs == "w" else "w", packing.shared, terms)
        if not packing.fits(self.fabric.family.dsp):
            pairs = list(zip(circuit.port(self.packs, packing.packed, terms), shared))
            circuit.owner = "product"
            return [Value.sum(multiplied(circuit, *pair) for pair in pairs)]
        factors = [circuit.bits(self.packs, packing.packed.width) for _ in range(self.outputs * terms)]
        circuit.owner = "pack"
        wide, lowest_bits = zip(*(self._side_by_side(circuit, factors[term::terms]) for term in range(terms)))
        narrow, by_chain = [signed_bits(circuit, value) for value in shared], []
        circuit.owner = "product"
        for start in range(0, terms, packing.chain):
            chain = list(zip(wide, narrow))[start : start + packing.chain]
            word = self._chain(circuit, chain)
            if self.outputs == 1:
                by_chain.append([Value.of(word, packing.packed * packing.shared * len(chain))])
            else:
                by_chain.append(self._fields(circuit, word, lowest_bits[start], narrow[start][0]))
        codes = packing.packed * packing.shared * terms
        return [Value.sum(fields).within(codes) for fields in zip(*by_chain)]

    def _side_by_side(self, circuit: LaneBuilder, factors: Sequence[Word]) -> tuple[Word, list[tuple[Bit, Bit]]]:
        """The wide factor, and for each output two bits that differ if its true factor is odd."""
        packing, borrows, lowest_bits = self.packing, LOW, []
        word: Word = ()
        for output, factor in enumerate(factors):
            word = (*word, *(borrows,) * (packing.place(output) - len(word)), *factor)
            lowest_bits.append((factor[0], borrows))
            if packing.wraps:  # lending one has turned the lowest factor into the highest
                (borrows,) = circuit.logic([factor[-1:]], [(bit,) for bit in (borrows, *factor[:-1])])
            elif packing.packed.signed:
                borrows = factor[-1]
        return (*word, borrows) if packing.wraps or not packing.packed.signed else word, lowest_bits

    def _chain(self, circuit: LaneBuilder, pairs: Sequence[tuple[Word, Word]]) -> Word:
        if not self.fabric.family.dsp.adds:
            return product_bits(circuit, *pairs[0], self.packing.product_bits)
        operands = [resized(word, max(len(word), 2), True) for pair in pairs for word in pair]
        return circuit.add(MultiplyChain(len(pairs), self.fabric.delays.cascade), operands, self.packing.product_bits)

    def _fields(self, circuit: LaneBuilder, word: Word, parities: Sequence[tuple[Bit, Bit]], odd: Bit) -> list[Value]:
        """`odd` is the shared factor's lowest bit."""
        packing, lent, values = self.packing, LOW, []
        for output in range(self.outputs):
            *low, negative = word[packing.place(output) : packing.place(output) + packing.field_bits]
            if output < packing.overlaps and odd != LOW:
                own, borrowed = parities[output + 1]
                next_is_odd = circuit.logic(*([(own ^ flip,), (borrowed ^ flip ^ HIGH,), (odd,)] for flip in (0, 1)))
                (negative,) = circuit.gate("xor", (negative,), next_is_odd)
            field = Value.of((*low, negative), IntType.of_width(packing.field_bits, True))
            values.append(Value.sum([field, Value.of((lent,), _BIT)]))
            lent = negative
        return values
