"""Splits numbers into a mantissa and a power of two, so that a function's accuracy is relative over any range."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from hls4ml_q.ir import layers
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import ZERO
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import HALF, Affine, Minifloat, Number, Polyline, Quantizer, Round, Step, peak
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.reloadable import RANGE_ROOM
from hls4ml_q.lowering.values import LayerMaker, Value

TWO = Fraction(2)
_LONGEST_SHIFT = 24  # in one layer, where it is a multiplier's width
_NEAREST = Round("half_ceil")


def rounded(builder: LayerMaker, x: Value, origin: Composer, *steps: Step, by: Quantizer = _NEAREST) -> Value:
    """The codes that `by` makes of `x` after these steps."""
    for step in steps:
        x = x.then(Palette.uniform(step))
    return builder.remember(builder.quantize(x, Palette.uniform(by), origin))


def levels(knots: list[Fraction], values: list[int]) -> Polyline:
    """No value may fall on one of its knots, where it jumps."""
    return Polyline(tuple(knots), tuple(Affine(0, value) for value in values))


def _least(line: Affine, codes: IntType) -> Fraction:
    """The smallest magnitude that the line takes on these codes, but for zero."""
    root = math.floor(-line.bias / Fraction(line.gain)) if line.gain else 0
    near = (min(max(code, codes.low), codes.high) for code in (root - 1, root, root + 1, codes.low + 1, codes.high - 1))
    return min((abs(Fraction(value)) for code in near if (value := line.exact(code))), default=Fraction(1))


def _at_fixed_scale(builder: LayerMaker, x: Value, origin: Composer) -> Value:
    """In the step that it had before any reload, as the octaves are hardware, and with room for its range to grow."""
    step = builder.sizing.keep("octave steps", min(peak([line.gain]) or Fraction(1) for line in x.lines.entries))
    ends = [end / step for chain in x.meaning.entries for end in bounds(chain, x.type)]
    needed = IntType(math.floor(min(ends)), math.ceil(max(ends)))
    codes = builder.sizing.keep("octave ranges", needed | needed * (1 << RANGE_ROOM)) | needed  # a wider one is refused
    rounding = Round("half_ceil", codes.low, codes.high)
    return builder.regrid(x, Palette.uniform(Affine(step)), origin.helper("fixed"), rounding)


class Octaves:
    """An affine `x` as `unit * mantissa * 2 ** shift`. Mantissas lie from `2 ** base` up to `2 ** (base + stride)`."""

    def __init__(
        self, builder: LayerMaker, x: Value, origin: Composer, base: int, stride: int = 1, most_bits: int = 96
    ) -> None:
        self._builder, self._origin, self.base, self.stride = builder, origin, base, stride
        x = _at_fixed_scale(builder, x, origin) if x.variable_scale else x
        self._most_bits = most_bits
        self.units = x.lines.map(lambda line: self._unit(line, x.type))
        lines = Palette.combine(lambda a, unit: Affine(a.gain / unit, round(a.bias / unit)), x.lines, self.units)
        self._whole = x.meaning_lines(lines)
        if any(line.gain.denominator > 1 for line in lines.entries):
            self._whole = rounded(builder, self._whole, origin.helper("argument"))
        ends = [end for chain in self._whole.meaning.entries for end in bounds(chain, self._whole.type)]
        self._signed = min(ends) < 0
        self._count = max(int(peak(ends)).bit_length() - base, 1)
        self.shifts = range(0, self._count, stride)

    def _unit(self, line: Affine, codes: IntType) -> Fraction:
        """In these, the least magnitude is a mantissa, unless it is a constant so tiny that it counts as zero."""
        step = abs(Fraction(line.gain)) or Fraction(1)
        octave = math.frexp(_least(line, codes) / step)[1] - 1
        return step * TWO ** (max(octave, min(codes.width - self._most_bits, 0)) - self.base)

    def forbid_zero(self, fault: str) -> None:
        self._builder.forbid(self._whole, ZERO, self._origin.node, fault)

    def _starts(self, shifts: range) -> list[Fraction]:
        """Between whole numbers, so that none falls on a jump."""
        return [2 ** (self.base + shift) - HALF for shift in shifts]

    def _shifted(self, x: Value, shifts: range) -> Value:
        jumps = Polyline(tuple(self._starts(shifts[1:])), tuple(Affine(TWO**-shift) for shift in shifts))
        return rounded(self._builder, x, self._origin.helper("mantissa"), jumps, by=Round("floor"))

    def of_mantissa(self, curve: Polyline, step: Fraction, negative_slope: int = -1) -> Value:
        """`curve` of the mantissa as a number from 1 up, in codes of this step."""
        x = self._whole.then(Palette.uniform(Polyline.leaky(negative_slope) if self._signed else Affine()))
        count = self._count
        while count > _LONGEST_SHIFT:
            half = self.stride * math.ceil(count / (2 * self.stride))
            x, count = self._shifted(x, range(0, 2 * half, half)), half
        x = self._shifted(x, range(0, count, self.stride))
        return rounded(self._builder, x, self._origin.helper("curve"), Affine(TWO**-self.base), curve, Affine(1 / step))

    def of_shift(self, codes: list[int], zero: int, negative: Callable[[int], int]) -> Value:
        """One of `codes` for each of `shifts`."""
        starts = [HALF, *self._starts(self.shifts[1:])]
        table = levels([*(-start for start in starts[::-1]), *starts], [*map(negative, codes[::-1]), zero, *codes])
        return rounded(self._builder, self._whole, self._origin.helper("scale"), table)


def rounded_by_octave(builder: LayerMaker, x: Value, kind: Minifloat, origin: Composer) -> Value:
    """Exactly, for a piecewise linear `x`. A value on a jump is the same float on either side of it."""
    starts: list[Number] = [2 ** (kind.mantissa + shift) for shift in range(1, kind.octaves)]
    knots, shifts = (*(-start for start in starts[::-1]), *starts), range(1 - kind.octaves, kind.octaves)
    x = x.then(Palette.uniform(Polyline.clip(-kind.largest, kind.largest)))
    shifting = Polyline(knots, tuple(Affine(TWO ** -abs(shift)) for shift in shifts))
    steps = Polyline(knots, tuple(Affine(0, 2 ** abs(shift)) for shift in shifts))
    mantissa = rounded(builder, x, origin.helper("mantissa"), shifting, by=Round(kind.mode))
    step = rounded(builder, replace(x, waiting=()), origin.helper("step"), steps)
    layer = builder.add(layers.Binary, origin, [mantissa, step], shape=x.shape, operation="mul")
    return Value(layer, x.shape, unquantized=x.unquantized)
