"""Smooth functions whose exact steps are too many to store, from straight segments."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.host.stages import LEAST_LOGARITHM_ARGUMENT, apply_stages
from hls4ml_q.ir import layers
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import HALF, Affine, Chain, Curve, Quantizer, Round, Smooth, extend, peak
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.octaves import TWO, Octaves, levels, rounded
from hls4ml_q.lowering.values import LayerMaker, Value
from hls4ml_q.passes.approximation import approximate

_MOST_OCTAVES = 80  # of an exponential
_LONGEST_PHASE = 7  # a little more than a period


def _cut(chain: Chain) -> int:
    return next((i for i, step in enumerate(chain) if isinstance(step, Curve)), len(chain))


def _ends(x: Value) -> tuple[float, float]:
    ends = [float(end) for chain in x.meaning.entries for end in bounds(chain, x.type)]
    return min(ends), max(ends)


def _continued(x: Value, value: Value, skipped: int) -> Value:
    """`x`, with the steps of `value` from `skipped` places behind its first curve."""

    def joined(own: Chain, chain: Chain) -> Chain:
        first, *rest = chain[_cut(chain) + skipped :] or (Affine(),)
        return (*extend(own, first), *rest)

    return replace(x, meaning=Palette.combine(joined, x.meaning, value.meaning), waiting=value.waiting)


def straightened(builder: LayerMaker, value: Value, quantizers: Palette[Quantizer], origin: Composer) -> Value:
    """Without its first smooth function, or with a shorter range for that. One table serves all channels."""
    curves = {next((step for step in chain if isinstance(step, Curve)), None) for chain in value.meaning.entries}
    curve = next(step for step in curves if step)
    before = replace(value, meaning=value.meaning.map(lambda chain: chain[: _cut(chain)]), waiting=())
    gain = peak(math.prod(s.gain for s in c[_cut(c) :] if isinstance(s, Affine)) for c in value.meaning.entries)
    bits = min(max(math.frexp(gain)[1] + 1, 8), 15)  # half a step of the result, within reason
    name = curve.name if isinstance(curve, Smooth) and len(curves) == 1 else None
    if name == "exp":
        octaves = _octaves_that_count(value, quantizers, gain)
        return _continued(_exponential(builder, before, origin, octaves), value, 1)
    if name == "log":
        return _continued(_logarithm(builder, before, origin, bits), value, 1)
    if name in ("sin", "cos") and np.ptp(_ends(before)) > _LONGEST_PHASE:
        return _continued(_phase(builder, before, origin, bits + 5), value, 0)

    grid = Palette.uniform(Affine(Fraction(1, 2 ** (bits + 2))))
    argument = builder.regrid(before, grid, origin.helper("argument"))
    relative = 2.0**-bits * (curve == Smooth("exp"))
    line = approximate(lambda x: apply_stages([curve.describe()], x), *_ends(argument), 2.0**-bits, relative)

    def with_line(own: Chain, chain: Chain) -> Chain:
        rest = chain[_cut(chain) :]
        return (*own, line, *rest[1:]) if rest[:1] == (curve,) else (*own, *rest)

    result = replace(argument, meaning=Palette.combine(with_line, argument.meaning, value.meaning))
    if len(curves) == 1 and not result.meaning.is_uniform:
        shared = builder.regrid(argument.then(Palette.uniform(line)), grid, origin.helper("curve"))
        return _continued(shared, value, 1)
    return replace(result, waiting=value.waiting)


def _octaves_that_count(value: Value, quantizers: Palette[Quantizer], gain: Fraction) -> range:
    """Below them, an exponential is lost in the quantizer's step, and above them the quantizer saturates."""
    lowest = -math.frexp(gain)[1] - 3

    def highest(chain: Chain, quantizer: Quantizer) -> int:
        match chain[_cut(chain) + 1 :] or (Affine(),), quantizer:
            case [Affine() as line], Round(low=int(low), high=int(high), zero=zero, overflow="clip") if line.gain:
                reach = (peak([low - zero, high - zero]) + peak([line.bias]) + 1) / peak([line.gain])
                return math.frexp(reach)[1]
        return lowest + _MOST_OCTAVES

    return range(lowest, min(max(Palette.combine(highest, value.meaning, quantizers).entries), lowest + _MOST_OCTAVES))


def _exponential(builder: LayerMaker, x: Value, origin: Composer, octaves: range, bits: int = 16) -> Value:
    """2^f, from segments, times 2^k, from a table."""
    one, step = 2 ** (bits + 2), TWO ** -(bits + 1)
    within = Round("half_ceil", (octaves.start - 1) * one, max(octaves.stop, octaves.start) * one)
    power = rounded(builder, x, origin.helper("argument"), Affine(Fraction(one / math.log(2))), by=within)
    fraction = rounded(builder, power, origin.helper("fraction"), by=Round("floor", 0, one - 1, overflow="wrap"))
    curve = approximate(np.exp2, 0, 1, float(step), 2.0 ** -(bits + 1))
    mantissa = rounded(builder, fraction, origin.helper("curve"), Affine(Fraction(1, one)), curve, Affine(1 / step))
    reached = range(max(power.type.low // one, octaves.start), power.type.high // one + 1)
    table = levels([k * one - HALF for k in reached], [0, *(2 ** (k - reached.start) for k in reached)])
    scale = rounded(builder, power, origin.helper("scale"), table)
    layer = builder.add(layers.Binary, origin.helper("product"), [mantissa, scale], shape=x.shape, operation="mul")
    y = Value(layer, x.shape, unquantized=x.unquantized)
    return builder.remember(y.meaning_lines(Palette.uniform(Affine(step * TWO**reached.start))))


def _logarithm(builder: LayerMaker, x: Value, origin: Composer, bits: int) -> Value:
    """log(m), from segments, plus k log(2), from a table."""
    parts, step = Octaves(builder, builder.affine(x), origin, bits + 2), TWO ** -(bits + 2)
    offsets = parts.units.map(lambda unit: Fraction(math.log(unit * 2**parts.base)))
    floor = round((math.log(LEAST_LOGARITHM_ARGUMENT) - max(offsets.entries)) / step)
    mantissa = parts.of_mantissa(approximate(np.log, 1, 2, 2.0**-bits), step, negative_slope=0)
    scale = parts.of_shift([round(shift * math.log(2) / step) for shift in parts.shifts], floor, lambda _: floor)
    layer = builder.add(layers.Binary, origin.helper("sum"), [mantissa, scale], shape=x.shape, operation="add")
    y = Value(layer, x.shape, unquantized=x.unquantized)
    return builder.remember(y.meaning_lines(offsets.map(lambda offset: Affine(step, offset))))


def _phase(builder: LayerMaker, x: Value, origin: Composer, bits: int) -> Value:
    """The angle within one period."""
    step, half = Fraction(2 * math.pi) / 2**bits, 2 ** (bits - 1)
    wrapping = Round("half_ceil", -half, half - 1, overflow="wrap")
    return builder.regrid(x, Palette.uniform(Affine(step)), origin.helper("phase"), wrapping)
