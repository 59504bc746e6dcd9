"""Smooth functions whose exact steps are too many to store, from straight segments."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from hls4ml_q.host.stages import LEAST_LOGARITHM_ARGUMENT, apply_stages
from hls4ml_q.ir import layers
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import above
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import (
    EXPONENTIAL,
    HALF,
    Affine,
    Chain,
    Curve,
    Polyline,
    Quantizer,
    Round,
    Smooth,
    Step,
    describe,
    extend,
    peak,
)
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.octaves import TWO, Octaves, levels, rounded
from hls4ml_q.lowering.values import LayerMaker, Value
from hls4ml_q.passes.accuracy import function_bits
from hls4ml_q.passes.approximation import approximate, approximate_within

_MOST_OCTAVES = 80  # of an exponential
_USUAL_BITS, _MOST_BITS, _RELATIVE_BITS = 15, 48, 11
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


@dataclass(frozen=True)
class _Accuracy:
    bits: int  # of the absolute error
    least: int  # of that near zero, which is less where small values matter
    relative: int = 0  # the bits that those keep

    def tolerance(self, y: np.ndarray) -> np.ndarray:
        return np.minimum(2.0**-self.bits, 2.0**-self.least + 2.0**-self.relative * np.abs(y))


def _accuracy(builder: LayerMaker, value: Value, quantizers: Palette[Quantizer], after: Sequence[Chain]) -> _Accuracy:
    """Half a step of the result, within reason. `after` has the steps that follow the function."""
    gain = peak(math.prod(step.gain for step in chain if isinstance(step, Affine)) for chain in after)
    wanted, extra = math.frexp(gain)[1] + 1, function_bits(builder.settings)
    bits = min(max(wanted, 8), _USUAL_BITS + extra)
    if any(_is_singular(step) for chain in after for step in chain):
        return _Accuracy(max(bits, _USUAL_BITS), _MOST_BITS, _RELATIVE_BITS + extra)
    levels = min((q.high - q.low for q in quantizers.entries if _is_bounded(q)), default=math.inf)  # type: ignore[attr-defined]
    if value.fine or extra or levels < gain / 2:
        return _Accuracy(bits, min(max(wanted, bits), _MOST_BITS), _RELATIVE_BITS + extra)
    return _Accuracy(bits, bits)


def _is_bounded(quantizer: Quantizer) -> bool:
    return isinstance(quantizer, Round) and quantizer.low is not None and quantizer.high is not None


def _is_singular(step: Step) -> bool:
    return isinstance(step, Smooth) and step.name in ("log", "power")


def straightened(builder: LayerMaker, value: Value, quantizers: Palette[Quantizer], origin: Composer) -> Value:
    """Without its first smooth function, or with a shorter range for that. One table serves all channels."""
    curves = {next((step for step in chain if isinstance(step, Curve)), None) for chain in value.meaning.entries}
    curve = next(step for step in curves if step)
    before = replace(value, meaning=value.meaning.map(lambda chain: chain[: _cut(chain)]), waiting=())
    if whole := _as_one_function(builder, value, before, quantizers, origin):
        return whole
    after = [chain[_cut(chain) + 1 :] for chain in value.meaning.entries if chain[_cut(chain) :]]
    accuracy = _accuracy(builder, value, quantizers, after)
    name = curve.name if isinstance(curve, Smooth) and len(curves) == 1 else None
    if name == "exp":
        octaves = _octaves_that_count(value, quantizers, accuracy)
        _watch_top(builder, value, before, quantizers, octaves.stop, origin.node)
        bits = 16 + function_bits(builder.settings)
        return _continued(_exponential(builder, before, origin, octaves, bits), value, 1)
    if name == "log":
        return _continued(_logarithm(builder, before, origin, accuracy.bits), value, 1)
    if name in ("sin", "cos") and np.ptp(_ends(before)) > _LONGEST_PHASE:
        return _continued(_phase(builder, before, origin, accuracy.least + 5), value, 0)

    function = partial(apply_stages, [curve.describe()])
    line = accuracy.relative and approximate_within(function, *_ends(before), accuracy.tolerance)
    step = _step_of_argument(line, accuracy) if line else TWO ** -(accuracy.bits + 2)
    argument = builder.regrid(before, Palette.uniform(Affine(step)), origin.helper("argument"))
    relative = 2.0**-accuracy.bits * (curve == EXPONENTIAL)
    line = line or approximate(function, *_ends(argument), 2.0**-accuracy.bits, relative)
    if len(curves) == 1:
        return _with_line(builder, value, argument, line, 1, accuracy, origin)

    def with_line(own: Chain, chain: Chain) -> Chain:
        rest = chain[_cut(chain) :]
        return (*own, line, *rest[1:]) if rest[:1] == (curve,) else (*own, *rest)

    return replace(argument, meaning=Palette.combine(with_line, argument.meaning, value.meaning), waiting=value.waiting)


def _with_line(
    builder: LayerMaker,
    value: Value,
    argument: Value,
    line: Polyline,
    steps: int,
    accuracy: _Accuracy,
    origin: Composer,
) -> Value:
    """`value`, with `line` of `argument` for so many `steps` from its first curve on."""
    y = argument.then(Palette.uniform(line))
    if (result := _continued(y, value, steps)).meaning.is_uniform:
        return result
    grid = Palette.uniform(Affine(TWO ** -(accuracy.least + 2)))
    return _continued(builder.regrid(y, grid, origin.helper("curve")), value, steps)


def _as_one_function(
    builder: LayerMaker, value: Value, before: Value, quantizers: Palette[Quantizer], origin: Composer
) -> Value | None:
    """Between the two functions of log(softplus(x)) or 1 / (1 + exp(x)), the values span too many octaves."""
    runs = {_from_first_curve_to_last(chain) for chain in value.meaning.entries}
    run = runs.pop()
    if runs or len(run) < 2 or _is_singular(run[0]) or not (run[0] == EXPONENTIAL or _is_singular(run[-1])):
        return None
    if run[-1] == EXPONENTIAL or any(isinstance(step, Smooth) and step.is_periodic for step in run):
        return None
    after = [chain[_cut(chain) + len(run) :] for chain in value.meaning.entries]
    accuracy = _accuracy(builder, value, quantizers, after)
    line = approximate_within(partial(apply_stages, describe(run)), *_ends(before), accuracy.tolerance)
    if line is None:
        return None
    grid = Palette.uniform(Affine(_step_of_argument(line, accuracy)))
    argument = builder.regrid(before, grid, origin.helper("argument"))
    return _with_line(builder, value, argument, line, len(run), accuracy, origin)


def _from_first_curve_to_last(chain: Chain) -> Chain:
    return chain[_cut(chain) : len(chain) - _cut(chain[::-1])]


def _step_of_argument(line: Polyline, accuracy: _Accuracy) -> Fraction:
    """Its rounding moves the result by a quarter of the tolerance at most."""
    values = np.array([float(line.exact(knot)) for knot in line.knots])
    least = np.where(values[:-1] * values[1:] > 0, np.minimum(np.abs(values[:-1]), np.abs(values[1:])), 0)
    slopes = np.abs([float(each.gain) for each in line.lines[1:-1]])
    steepest = (slopes / accuracy.tolerance(least)).max(initial=1)
    return TWO ** -(math.frexp(steepest)[1] + 1)


def _watch_top(
    builder: LayerMaker, value: Value, before: Value, quantizers: Palette[Quantizer], top: int, node: str
) -> None:
    """An exponential stops at 2 ** top. That is harmless where all that follows has saturated by then."""

    def is_flat(chain: Chain, quantizer: Quantizer) -> bool:
        rest = describe((*chain[_cut(chain) + 1 :], quantizer))
        return bool(np.ptp(apply_stages(rest, np.exp2(np.linspace(top, max(top, 128) + 1, 8)))) == 0)

    if not all(Palette.combine(is_flat, value.meaning, quantizers).entries):
        fault = f"its exponential is above {2.0**top:.2g}. Calibrate the model on its data."
        builder.forbid(before, above(Fraction(math.ceil(top * math.log(2) * 256), 256)), node, fault)


def _octaves_that_count(value: Value, quantizers: Palette[Quantizer], accuracy: _Accuracy) -> range:
    """Below them, an exponential is lost in the quantizer's step, and above them the quantizer saturates."""
    gain = peak(math.prod(s.gain for s in c[_cut(c) :] if isinstance(s, Affine)) for c in value.meaning.entries)
    lowest = -math.frexp(gain)[1] - 3
    lowest = min(lowest, -accuracy.least) if accuracy.relative else lowest

    def highest(chain: Chain, quantizer: Quantizer) -> int:
        match chain[_cut(chain) + 1 :] or (Affine(),), quantizer:
            case [Affine() as line], Round(low=int(low), high=int(high), zero=zero, overflow="clip") if line.gain:
                reach = (peak([low - zero, high - zero]) + peak([line.bias]) + 1) / peak([line.gain])
                return math.frexp(reach)[1]
        return lowest + _MOST_OCTAVES

    return range(lowest, min(max(Palette.combine(highest, value.meaning, quantizers).entries), lowest + _MOST_OCTAVES))


def _exponential(builder: LayerMaker, x: Value, origin: Composer, octaves: range, bits: int) -> Value:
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
    parts, step = Octaves(builder, builder.unrounded(x), origin, bits + 2), TWO ** -(bits + 2)
    offsets = parts.units.map(lambda unit: Fraction(math.log(unit * 2**parts.base)))
    floor = round((math.log(max(_ends(x)[0], LEAST_LOGARITHM_ARGUMENT)) - max(offsets.entries)) / step)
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
