"""Powers, to a relative accuracy over any range: (m 2^k)^p is m^p, from segments, times 2^(k p), from a table."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache

from hls4ml_q.ir import layers
from hls4ml_q.ir.attention_ops import Power, Trim
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import EXPONENTIAL, Affine, Round, Smooth
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.octaves import TWO, Octaves
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value
from hls4ml_q.passes.approximation import Function, approximate

_WIDEST_SCALE, _WIDEST_ARGUMENT = 72, 96
_FAR_FROM_ZERO = Fraction(1, 64)


@cache
def _raising(exponent: float) -> Function:
    """One function for each exponent, by which `approximate` knows a curve that it has made."""
    return lambda m: m**exponent


def _lowest(x: Value) -> Fraction:
    return Fraction(min(bounds(chain, x.type)[0] for chain in x.meaning.entries))


def _stays_a_step(op: Power, x: Value) -> bool:
    """A quantizer's own steps are exact, and 1 / (1 + exp(x)) is better built as one function."""
    if op.quantized:
        lowest = _lowest(x)
        return lowest > 0 or lowest == 0 < op.exponent
    of_exponential = all(EXPONENTIAL in chain for chain in x.meaning.entries)
    return op.exponent < 0 and of_exponential and _lowest(x) >= _FAR_FROM_ZERO


def _power_of_scale(op: Power, parts: Octaves) -> tuple[Value, Fraction]:
    """Its codes and their step. It has the result's sign, and is zero where the power has no value."""
    exponent = op.exponent
    powers = [Fraction(2.0 ** float(shift * exponent)) for shift in parts.shifts]
    step = min(powers) if (parts.stride * exponent).denominator == 1 else min(powers) / 2 ** (op.bits + 2)
    sign = 0 if exponent.denominator > 1 else -1 if exponent.numerator % 2 else 1
    return parts.of_shift([round(power / step) for power in powers], 0, lambda code: sign * code), step


@lower_op.register
def _power(op: Power, builder: Builder, x: Value) -> Value:
    exponent = float(op.exponent)
    if _stays_a_step(op, x):
        return replace(x, waiting=(*x.waiting, op.node)).then(Palette.uniform(Smooth("power", exponent)))
    most_bits = min(int(_WIDEST_SCALE / abs(exponent)), _WIDEST_ARGUMENT)
    is_positive, x = _lowest(x) > 0, builder.unrounded(x, most_bits)
    stride = 2 if op.exponent.denominator == 2 else 1  # so that a root of the scale is a power of two too
    parts = Octaves(builder, x, origin_of(op), op.bits + 1 + int(abs(exponent)).bit_length(), stride, most_bits + 8)
    if is_positive and exponent < 0:
        parts.forbid_zero("it divides by a value that is too small for its type. Calibrate the model on its data.")
    fine = TWO ** (min(math.floor(exponent * stride), 0) - op.bits - 1)
    curve = parts.of_mantissa(approximate(_raising(exponent), 1, 2**stride, float(fine), 2.0 ** -(op.bits + 1)), fine)
    scale, coarse = _power_of_scale(op, parts)
    layer = builder.add(layers.Binary, origin_of(op), [curve, scale], shape=op.shape, operation="mul")

    def line(unit: Fraction) -> Affine:
        return Affine(fine * coarse * Fraction(float(unit * 2**parts.base) ** exponent))

    return Value(layer, op.shape, unquantized=x.unquantized).meaning_lines(parts.units.map(line))


@lower_op.register
def _trim(op: Trim, builder: Builder, x: Value) -> Value:
    """The new step is the old one times a power of two, so this takes no multiplier."""
    x = builder.affine(x) if op.limit else builder.sized(x)

    def grid(line: Affine) -> Affine:
        step = abs(Fraction(line.gain)) or Fraction(1)
        shift = math.frexp(op.resolution / step)[1] - 1
        return Affine(step * TWO ** (shift if line.bias % step else max(shift, 0)))

    fixed = Affine(TWO ** (math.frexp(op.resolution)[1] - 1))  # whatever scale a reload brings
    grids = Palette.uniform(fixed) if x.variable_scale else x.lines.map(grid)
    top = op.limit and math.ceil(op.limit / min(line.gain for line in grids.entries)) + 1
    rounding = Round("half_ceil", -int(top), int(top)) if top else Round("half_ceil")
    return builder.regrid(x, grids, origin_of(op), rounding)
