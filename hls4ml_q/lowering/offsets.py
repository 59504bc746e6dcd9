"""Multiply-add-shifts for lines of few slopes and many offsets, such as a position embedding and its quantizer give.

Whatever its offset, a rounded line takes its steps in one of only as many patterns as there are codes. With a well
chosen multiplier, the patterns lie evenly apart, so the low bits of every bias can be zero and need no memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from hls4ml_q.lowering.segments import Segment, biases

_LINES_OF_A_SLOPE = 16  # on average, at least


def _simplest_like(slope: Fraction, span: int) -> Fraction:
    """The simplest fraction with the same patterns of steps: none with a denominator up to `span` lies between them."""
    (p0, q0), (p1, q1), (rest, divisor) = (0, 1), (1, 0), slope.as_integer_ratio()
    while divisor:
        term = rest // divisor
        if q1 and q0 + term * q1 > span:
            term = (span - q0) // q1 + 1
            return Fraction(p0 + term * p1, q0 + term * q1)
        (p0, q0), (p1, q1) = (p1, q1), (p0 + term * p1, q0 + term * q1)
        rest, divisor = divisor, rest % divisor
    return slope


def coarse_fits(segments: Sequence[Segment], largest_shift: int) -> tuple[int, list[tuple[int, int, int]]] | None:
    """The shift, and each segment's exact multiplier, bias and tie. None unless the segments share their slopes."""
    slopes = {(segment.p, segment.d) for segment in segments}
    if len(slopes) * _LINES_OF_A_SLOPE > len(segments) or any(each.tie_parity is not None for each in segments):
        return None
    span = max(max(segment.high - segment.low for segment in segments), 1)
    simple = {slope: _simplest_like(Fraction(*slope), span) for slope in slopes}
    shift = max(each.denominator for each in simple.values()).bit_length() + span.bit_length() + 1
    if shift > largest_shift:
        return None
    by_slope = {slope: round(each * 2**shift) for slope, each in simple.items()}
    multipliers = [by_slope[segment.p, segment.d] for segment in segments]
    ranges = [biases(segment, segment.q, multiplier, shift) for segment, multiplier in zip(segments, multipliers)]
    for zeros in range(shift, -1, -1):
        if all(highest >> zeros << zeros >= lowest for lowest, highest in ranges):
            chosen = [highest >> zeros << zeros for _, highest in ranges]
            return shift, [(multiplier, bias, 0) for multiplier, bias in zip(multipliers, chosen)]
    return None
