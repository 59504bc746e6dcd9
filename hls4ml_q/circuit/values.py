"""One element of a tensor, as a sum that is not built until something needs its bits.

So a bias, a scale and the half that rounding adds all end up in the one tree that adds a neuron's products.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word, constant, inverted, later, resized
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.circuit.shift_add import signed_digits
from hls4ml_q.circuit.trees import total
from hls4ml_q.ir.types import IntType


class Term(NamedTuple):
    """`factor` times an unsigned word, which is at most `high`."""

    word: Word
    high: int
    factor: int = 1


@dataclass(frozen=True)
class Value:
    terms: tuple[Term, ...]
    offset: int
    range: IntType

    @classmethod
    def constant(cls, value: int) -> Value:
        return cls((), value, IntType(value, value))

    @classmethod
    def above(cls, base: int, word: Word, codes: IntType, step: int = 1) -> Value:
        """`base + step * word`, which is known to lie within `codes`."""
        high = min((codes.high - base) // step, (1 << len(word)) - 1)
        word = word[: high.bit_length()]
        if max(word, default=LOW) <= HIGH:
            return cls.constant(base + step * sum(bit << place for place, bit in enumerate(word)))
        while word[0] == LOW:
            word, high, step = word[1:], high >> 1, step * 2
        return cls((Term(word, high, step),), base, IntType(base, base + step * high)).within(codes)

    @classmethod
    def of(cls, word: Word, codes: IntType) -> Value:
        """From two's complement. With its sign inverted, a signed word is an unsigned one with an offset."""
        word = word[: codes.width]
        if codes.signed:
            return cls.above(-1 << len(word) - 1, (*word[:-1], word[-1] ^ 1), codes)
        return cls.above(0, word, codes)

    @classmethod
    def sum(cls, values: Iterable[Value]) -> Value:
        values = list(values)
        factors: dict[tuple[Word, int], int] = {}
        for word, high, factor in (term for value in values for term in value.terms):
            factors[word, high] = factors.get((word, high), 0) + factor
        terms = tuple(Term(*key, factor) for key, factor in factors.items() if factor)
        offset = sum(value.offset for value in values)
        ends = [term.high * term.factor for term in terms]
        reach = IntType(offset + sum(end for end in ends if end < 0), offset + sum(end for end in ends if end > 0))
        known = IntType(sum(value.range.low for value in values), sum(value.range.high for value in values))
        return cls(terms, offset, reach).within(known)

    def within(self, codes: IntType) -> Value:
        """With more that is known of it."""
        low, high = max(self.range.low, codes.low), min(self.range.high, codes.high)
        return Value.constant(low) if low >= high else Value(self.terms, self.offset, IntType(low, high))

    def later(self, phases: int) -> Value:
        return replace(self, terms=tuple(term._replace(word=later(term.word, phases)) for term in self.terms))

    def __add__(self, number: int) -> Value:
        return Value(self.terms, self.offset + number, IntType(self.range.low + number, self.range.high + number))

    def __mul__(self, factor: int) -> Value:
        terms = tuple(Term(word, high, own * factor) for word, high, own in self.terms if factor)
        return Value(terms, self.offset * factor, self.range * factor)

    def __floordiv__(self, step: int) -> Value:
        """For a step that divides its factors and its offset."""
        terms = tuple(Term(word, high, factor // step) for word, high, factor in self.terms)
        return Value(terms, self.offset // step, IntType(-(-self.range.low // step), self.range.high // step))


def summands_of(value: Value) -> tuple[list[tuple[Word, int]], int]:
    """Unsigned words with their largest values, and the constant that completes the sum."""
    summands, offset = [], value.offset
    for word, high, factor in value.terms:
        full = (1 << len(word)) - 1
        for shift, sign in signed_digits(factor):
            summands.append(
                ((LOW,) * shift + (word if sign > 0 else inverted(word)), (high if sign > 0 else full) << shift)
            )
            offset -= full << shift if sign < 0 else 0
    return summands, offset


def low_bits(circuit: Circuit, value: Value, width: int) -> Word:
    """In two's complement."""
    own = min(value.range.width, width)
    summands, offset = summands_of(value)
    word = total(circuit, [*summands, (constant(offset, own), offset % (1 << own))], own)
    return resized(word, width, value.range.signed)


def signed_bits(circuit: Circuit, value: Value) -> Word:
    return low_bits(circuit, value, value.range.width + (not value.range.signed))


def _common_step(numbers: Iterable[int]) -> int:
    divisor = math.gcd(*numbers)
    return divisor & -divisor or 1


def settled(circuit: Circuit, value: Value) -> Value:
    """With its terms added into one. The offset stays apart, where it costs nothing."""
    if len(value.terms) < 2:
        return value
    if max(value.terms, key=lambda term: abs(term.factor) << len(term.word)).factor < 0:
        return settled(circuit, value * -1) * -1  # bits above all others would each need an inverter
    step = _common_step(term.factor for term in value.terms)
    summands, offset = summands_of((value + -value.offset) // step)
    base = value.offset + step * offset
    word = total(circuit, summands, ((value.range.high - base) // step).bit_length())
    return Value.above(base, word, value.range, step)


def aligned(circuit: Circuit, values: Sequence[Value]) -> tuple[list[Word], int, int]:
    """Words of one width, and the base and the step that they share."""
    low, high = min(value.range.low for value in values), max(value.range.high for value in values)
    offsets = {value.offset for value in values if value.terms}
    terms = [term for value in values for term in value.terms]
    step = _common_step([*(term.factor for term in terms), *(value.offset - values[0].offset for value in values)])
    if len(offsets) == 1 and min(offsets) <= low and all(term.factor > 0 for term in terms):
        base = min(offsets)
    else:
        base = 0 if low >= 0 else -1 << IntType(low, high).width - 1
        base -= (base - values[0].offset) % step
    width = max(((high - base) // step).bit_length(), 1)
    return [low_bits(circuit, (value + -base) // step, width) for value in values], base, step


def is_negative(circuit: Circuit, value: Value) -> Bit:
    if value.range.low >= 0 or value.range.high < 0:
        return HIGH if value.range.signed else LOW
    return low_bits(circuit, value, value.range.width)[-1]
