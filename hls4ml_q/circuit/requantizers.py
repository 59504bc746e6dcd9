"""Rounding, clipping, thresholds and tables, for one element at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from hls4ml_q.circuit.arithmetic import clamped_bits, exceeds, wrapped
from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word, resized
from hls4ml_q.circuit.multipliers import product_bits
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.circuit.products import times
from hls4ml_q.circuit.values import Value, is_negative, low_bits, settled
from hls4ml_q.ir.types import IntType

MAX_ADDRESS_BITS = 10  # of a table in LUTs
_MAX_SEARCHED_CODES = 1 << 21


Ties = TypeVar("Ties", int, np.ndarray)


@dataclass(frozen=True)
class Rounding:
    """What a `Rescale` does to its sum: the shift, the move of half-even ties, and the limits."""

    sums: IntType  # holds each sum, and each sum less its tie
    shift: int
    tie_parity: int
    limits: IntType

    @property
    def _unlimited(self) -> IntType:
        return IntType(self.sums.low >> self.shift, self.sums.high >> self.shift)

    @property
    def _clamps(self) -> bool:
        return self._unlimited | self.limits != self.limits

    @property
    def _base(self) -> int:
        """Counted from here, the limits are all zeros and, if their distance allows it, all ones."""
        if not self._clamps:
            return 0
        if self._unlimited.low < self.limits.low:
            return self.limits.low
        return self.limits.high + 1 - (1 << (self.limits.high - self._unlimited.low).bit_length())

    @property
    def _parity(self) -> int:
        return self.tie_parity ^ self._base & 1

    def addend(self, tie: Ties) -> Ties:
        """What the sum must hold besides its bias."""
        return (-self._base << self.shift) - tie * self._parity

    @property
    def totals(self) -> IntType:
        """Holds each sum with its addend."""
        return self.sums + IntType(self.addend(0), self.addend(0))

    def build(self, circuit: Circuit, total: Value, tie: Value) -> Value:
        """`total` is the sum with its addend."""
        floor, ceiling = self.limits.low, self.limits.high
        codes = IntType(*(min(max(end, floor), ceiling) for end in (self._unlimited.low, self._unlimited.high)))
        if codes.low == codes.high:
            return Value.constant(codes.low)
        if not (self._clamps or self.shift or tie.range.high):
            return total.within(codes)
        word, reach = self._quotient(circuit, total, tie)
        if not self._clamps:
            return Value.of(word, reach).within(codes)
        return Value.above(self._base, clamped_bits(circuit, word, reach, ceiling - self._base), codes)

    def _quotient(self, circuit: Circuit, total: Value, tie: Value) -> tuple[Word, IntType]:
        """A tie never needs a carry: it clears the lowest bit or, from a little further down, sets it."""
        parity, low, high = self._parity, total.range.low >> self.shift, total.range.high >> self.shift
        reach = IntType(low & ~1, high | 1) if tie.range.high else IntType(low, high)
        word = low_bits(circuit, total, self.shift + reach.width)
        rest, quotient = word[: self.shift], word[self.shift :]
        if not tie.range.high:
            return quotient, reach
        rest = tuple(bit ^ parity for bit in rest)
        if not tie.terms and tie.offset.bit_count() == 1:
            beyond = rest[tie.offset.bit_length() - 1 :]
        else:
            beyond = (exceeds(circuit, tie, Value.above(0, rest, IntType(0, (1 << self.shift) - 1))) ^ 1,)
        (lowest,) = circuit.logic(*([(quotient[0] ^ parity,), (bit,)] for bit in beyond))
        return (lowest ^ parity, *quotient[1:]), reach


@dataclass(frozen=True)
class Line:
    """One segment of a `Rescale`, with what follows it."""

    multiplier: int
    bias: int
    tie: int
    tie_parity: int
    shift: int
    limits: IntType
    wrap: IntType | None

    def build(self, circuit: Circuit, x: Value, dsp: bool) -> Value:
        total = times(circuit, x, self.multiplier, dsp) + self.bias
        rounding = Rounding(total.range + IntType(-self.tie, 0), self.shift, self.tie_parity, self.limits)
        y = rounding.build(circuit, total + rounding.addend(self.tie), Value.constant(self.tie))
        return wrapped(circuit, y, self.wrap) if self.wrap else y


def distance_within(circuit: Circuit, x: Value, first: int, last: int) -> Word:
    """How far a code is from `first`, once it is kept from `first` to `last`."""
    x += -first
    word = clamped_bits(circuit, low_bits(circuit, x, x.range.width), x.range, last - first)
    return resized(word, (last - first).bit_length())


def _clamped(circuit: Circuit, x: Value, first: int, last: int) -> Word:
    """Its distance from `first`. A code beyond `last` gives some distance that is no less than that of `last`."""
    return distance_within(circuit, x, first, first + (1 << (last - first).bit_length()) - 1)


def count_of_leading(circuit: Circuit, passed: Sequence[Bit]) -> Word:
    """How many of the bits are set, if those all come first."""
    steps, bits = len(passed), [HIGH, *passed, *[LOW] * (len(passed) + 1)]
    return tuple(
        circuit.logic(*([(bits[k],), (bits[k + size] ^ 1,)] for k in range(size, steps + 1, 2 * size)))[0]
        for size in (1 << place for place in range(steps.bit_length()))
    )


@dataclass(frozen=True)
class Tabulated:
    """`values[code - first]`, where codes beyond the table take its ends."""

    first: int
    values: tuple[int, ...]

    def build(self, circuit: Circuit, x: Value, dsp: bool) -> Value:
        if not x.terms:
            return Value.constant(self._at(x.offset))
        if len(x.terms) == 1 and len(x.terms[0].word) <= (len(self.values) - 1).bit_length():
            ((address, high, factor),) = x.terms
            entries = [self._at(x.offset + factor * code) for code in range(high + 1)]
        else:
            address, entries = _clamped(circuit, x, self.first, self.first + len(self.values) - 1), list(self.values)
        codes = IntType(min(entries), max(entries))
        return Value.of(circuit.table(address, entries, codes.width), codes)

    def _at(self, code: int) -> int:
        return self.values[min(max(code - self.first, 0), len(self.values) - 1)]


@dataclass(frozen=True)
class Steps:
    """`low`, plus one for each threshold that the code reaches or, if it is `falling`, does not."""

    thresholds: tuple[int, ...]
    falling: bool
    low: int

    def build(self, circuit: Circuit, x: Value, dsp: bool) -> Value:
        x = settled(circuit, x) if len(set(self.thresholds)) > 1 else x
        if len(x.terms) == 1 and len(x.terms[0].word) <= circuit.fabric.delays.lut_inputs:
            ((address, high, factor),) = x.terms
            counts = [self._count(x.offset + factor * code) for code in range(high + 1)]
            word = circuit.table(address, counts, len(self.thresholds).bit_length())
            return Value.above(self.low, word, IntType(min(counts) + self.low, max(counts) + self.low))
        ordered = sorted(self.thresholds, reverse=self.falling)
        word = count_of_leading(circuit, [is_negative(circuit, x + -each) ^ (not self.falling) for each in ordered])
        ends = sorted(self.low + self._count(code) for code in (x.range.low, x.range.high))
        return Value.above(self.low, word, IntType(*ends))

    def _count(self, code: int) -> int:
        return sum((code >= each) != self.falling for each in self.thresholds)


@dataclass(frozen=True)
class Interpolated:
    """`(slopes[cell] * rest + bases[cell]) >> shift`, where a code's high bits are its cell and the rest follow."""

    first: int
    rest_bits: int
    slopes: tuple[int, ...]
    bases: tuple[int, ...]
    shift: int
    codes: IntType

    def build(self, circuit: Circuit, x: Value, dsp: bool) -> Value:
        place = _clamped(circuit, x, self.first, self.first + (len(self.bases) << self.rest_bits) - 1)
        rest, cell = place[: self.rest_bits], place[self.rest_bits :]
        width = self.shift + self.codes.width
        total = circuit.table(cell, self.bases, width)
        if any(self.slopes) and rest:
            slope = circuit.table(cell, self.slopes, IntType(min(*self.slopes, -1), max(self.slopes)).width)
            total = product_bits(circuit, slope, (*rest, LOW), width, total)
        return Value.of(total[self.shift :], self.codes)


@lru_cache(maxsize=256)
def interpolated(starts: tuple[int, ...], lines: tuple[Line, ...], x: IntType) -> Interpolated | None:
    """The same function with no search for a code's segment, if its segments start on a coarse enough grid."""
    shift, limits = lines[0].shift, lines[0].limits
    reach = max(abs(line.multiplier) * 4 * x.magnitude + abs(line.bias) for line in lines)
    if any(line.tie or line.wrap for line in lines) or x.high - x.low > _MAX_SEARCHED_CODES or reach >> 60:
        return None
    multipliers, biases = (np.array([getattr(line, name) for line in lines]) for name in ("multiplier", "bias"))

    def segment_of(codes: np.ndarray) -> np.ndarray:
        return np.maximum(np.searchsorted(starts, codes, "right") - 1, 0)

    def exact(codes: np.ndarray) -> np.ndarray:
        segment = segment_of(codes := np.clip(codes, x.low, x.high))
        return np.clip((multipliers[segment] * codes + biases[segment]) >> shift, limits.low, limits.high)

    results = exact(np.arange(x.low, x.high + 1))
    changes = np.flatnonzero(np.diff(results)) + x.low
    begin, end = (int(changes[0]), int(changes[-1]) + 1) if len(changes) else (x.low, x.low + 1)
    for rest_bits in range((end - begin).bit_length(), -1, -1):
        first = begin >> rest_bits << rest_bits
        if (address_bits := ((end - first) >> rest_bits).bit_length()) > MAX_ADDRESS_BITS:
            break
        codes = first + np.arange(1 << address_bits + rest_bits).reshape(-1, 1 << rest_bits)
        wanted, middle = exact(codes), segment_of(codes[:, codes.shape[1] // 2])
        flat = (wanted == wanted[:, :1]).all(1)
        slopes = np.where(flat, 0, multipliers[middle])
        bases = np.where(flat, wanted[:, 0] << shift, slopes * codes[:, 0] + biases[middle])
        if ((slopes[:, None] * np.arange(1 << rest_bits) + bases[:, None]) >> shift == wanted).all():
            tables = tuple(slopes.tolist()), tuple(bases.tolist())
            return Interpolated(first, rest_bits, *tables, shift, IntType.of(results))
    return None
