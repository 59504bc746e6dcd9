"""A rounded line as integer arithmetic, and the shortest multiply-add-shift that hits all of its steps."""

from __future__ import annotations

import math
from typing import NamedTuple

from hls4ml_q.ir.steps import Round
from hls4ml_q.lowering.chains import Piece, middle, split


class Segment(NamedTuple):
    """`(p * x + q) // d` from `low` to `high`. With `tie_parity`, a whole quotient of the other parity is one less."""

    low: int
    high: int
    p: int
    q: int
    d: int = 1
    tie_parity: int | None = None

    def __call__(self, x: int) -> int:
        value, remainder = divmod(self.p * x + self.q, self.d)
        return value - (self.tie_parity is not None and remainder == 0 and value % 2 != self.tie_parity)

    def first_past(self, level: int) -> int:
        """The first code whose value is above `level`, or below it if the line falls; `high + 1` if there is none."""
        if self.p == 0:
            return self.low if self(self.low) > level else self.high + 1
        edge = level + 1 if self.p > 0 else level
        least = edge * self.d + (self.tie_parity is not None and edge % 2 != self.tie_parity)  # that rounds to `edge`
        code = -((self.q - least) // self.p) if self.p > 0 else (least - self.q) // self.p + 1
        return min(max(code, self.low), self.high + 1)

    def between(self, low: int, high: int) -> Segment:
        return Segment(low, high, self.p, self.q, self.d, self.tie_parity)

    def within(self, floor: int, ceiling: int) -> tuple[int, int]:
        """The first and last code whose values lie from `floor` to `ceiling`."""
        if self.p >= 0:
            return self.first_past(floor - 1), self.first_past(ceiling) - 1
        return self.first_past(ceiling + 1), self.first_past(floor) - 1


def rounded(piece: Piece, rounding: Round) -> list[Segment]:
    """The piece's values after rounding, before any overflow is dealt with."""
    segments = []
    for part in split(piece, [0]) if "zero" in rounding.mode else [piece]:
        gain, bias = part.line.gain, part.line.bias
        mode = rounding.mode_for(middle(part) < 0) if "zero" in rounding.mode else rounding.mode
        d = 2 * math.lcm(gain.denominator, bias.denominator)
        p, q = gain.numerator * (d // gain.denominator), bias.numerator * (d // bias.denominator)
        q += rounding.zero * d + {"floor": 0, "ceil": d - 1, "half_floor": d // 2 - 1}.get(mode, d // 2)
        common = math.gcd(p, d)
        parity = rounding.zero % 2 if mode == "half_even" and q % common == 0 else None
        segments.append(Segment(part.low, part.high, p // common, q // common, d // common, parity))
    return segments


def settle_ties(segment: Segment) -> Segment:
    """Only ties that go both ways need hardware; otherwise the offset takes care of them."""
    if segment.tie_parity is None:
        return segment
    p, q, d = segment.p, segment.q, segment.d
    first = segment.low + (-q * pow(p, -1, d) - segment.low) % d
    if first + d <= segment.high and p % 2:
        return segment
    goes_down = first <= segment.high and segment(first) * d != p * first + q
    return Segment(segment.low, segment.high, p, q - goes_down, d)


def _highest(a: int, b: int, p: int, q: int, d: int, n: int) -> int:
    """max(a * x + b * ((p * x + q) // d) for x in range(n + 1)), in logarithmic time, as Euclid's algorithm goes."""
    base, candidates = 0, list[int]()
    while True:
        a, base = a + b * (p // d), base + b * (q // d)
        p, q = p % d, q % d
        top = (p * n + q) // d
        candidates += (base, base + a * n + b * top)
        if top and a < 0 < b:  # the best x is the first of a step, and those follow a line of their own
            base, q = base + b, d - q + p - 1
        elif top and b < 0 < a:  # or the last of a step
            q = d - q - 1
        else:
            return max(candidates)
        a, b, p, d, n = b, a, d, p, top - 1


def biases(segment: Segment, q: int, multiplier: int, shift: int) -> tuple[int, int]:
    """The lowest and highest bias with which `(multiplier * x + bias) >> shift` is `(p * x + q) // d` everywhere."""
    line = (segment.p, segment.p * segment.low + q, segment.d, segment.high - segment.low)
    lowest = _highest(-multiplier, 1 << shift, *line) - multiplier * segment.low
    highest = (1 << shift) - 1 - _highest(multiplier, -(1 << shift), *line) - multiplier * segment.low
    return lowest, highest


def _bias(segment: Segment, q: int, multiplier: int, shift: int) -> int | None:
    """The smallest of those, if there is one."""
    lowest, highest = biases(segment, q, multiplier, shift)
    return min(max(lowest, 0), highest) if lowest <= highest else None


def fit(segment: Segment, shift: int) -> tuple[int, int, int] | None:
    """The multiplier, bias and tie of a `Rescale` that is exact on this segment, if this shift allows one."""
    if segment.d == 1 and segment.tie_parity is None:  # a whole line: any bias within one step will do
        lowest = segment.q << shift
        return segment.p << shift, min(max(lowest, 0), lowest + (1 << shift) - 1), 0
    nearest, remainder = divmod(segment.p << shift, segment.d)
    for multiplier in (nearest, nearest + 1) if remainder else (nearest,):
        if (bias := _bias(segment, segment.q, multiplier, shift)) is None:
            continue
        if segment.tie_parity is None:
            return multiplier, bias, 0
        if (bias_down := _bias(segment, segment.q - 1, multiplier, shift)) is not None:
            return multiplier, bias, bias - bias_down
    return None


def nearest_fit(segment: Segment, shift: int) -> tuple[int, int, int]:
    """For when no exact fit is narrow enough."""
    multiplier, centre = (segment.p << shift) // segment.d, (segment.low + segment.high) // 2
    return multiplier, ((segment.p * centre + segment.q) << shift) // segment.d - multiplier * centre, 0
