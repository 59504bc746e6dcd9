"""The rules for sums, products, maxima and minima of two tensors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from hls4ml_q.ir import layers, ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Number, Polyline, Step, peak
from hls4ml_q.lowering.builder import Builder, whole_factors
from hls4ml_q.lowering.chains import MULTIPLIER_BITS, bounds, is_power_of_two, unit_of_sum
from hls4ml_q.lowering.losers import near_each_other
from hls4ml_q.lowering.reloadable import GAIN_ROOM, filling
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value

_WIDE_SUM = 62  # beyond it, an unquantized operand loses a scale that is no power of two
_WIDEST_SUM = 104  # and beyond this, it is cast whatever its scale
_BITS_BY_POSITION = 24  # of such multipliers: as many as a float32 has
_KEPT_BITS_BY_POSITION = 18  # of the smallest element's range, at least
_WITH_CONSTANT: dict[str, Callable[[Number], Step]] = {
    "add": lambda c: Affine(1, c),
    "mul": Affine,
    "max": lambda c: Polyline.clip(c, None),
    "min": lambda c: Polyline.clip(None, c),
}


@lower_op.register
def _binary(op: ops.Binary, builder: Builder, a: Value, b: Value) -> Value:
    kind = op.kind
    if kind == "sub":
        kind, b = "add", _negated(builder, b)
    for x, other in ((a, b), (b, a)):
        if not other.variable_scale and (constants := constants_of(other)):
            return replace(x, waiting=(*x.waiting, op.node)).then(constants.map(_WITH_CONSTANT[kind]))
    if kind == "add":
        return _sum(op, builder, a, b)
    if kind == "mul":
        return _product(op, builder, a, b)
    a, b = builder.on_grid(near_each_other(a, b, kind == "max"), ())
    layer = builder.add(layers.Binary, origin_of(op), [a, b], shape=op.shape, operation=kind)
    y = Value(layer, op.shape, unquantized=a.unquantized or b.unquantized, grown=a.grown or b.grown)
    return y.meaning_lines(a.lines)


def _negated(builder: Builder, x: Value) -> Value:
    return builder.affine(x).then(Palette.uniform(Affine(-1)))


def constants_of(x: Value) -> Palette[Number] | None:
    """Its values, if they provably never change."""
    values = []
    for chain in x.meaning.entries:
        low, high = bounds(chain, x.type)
        if low != high:
            return None
        values.append(low)
    return Palette.build(values, x.meaning.index)


def _product(op: ops.Binary, builder: Builder, a: Value, b: Value) -> Value:
    # A flag only passes or clears the other factor, which therefore needs no cast.
    selects = any(x.is_affine and x.type.width == 1 and not x.unquantized for x in (a, b))
    prepare = builder.affine if selects else builder.sized
    centred = {x: _without_offset(builder, prepare(x)) for x in dict.fromkeys((a, b))}  # a square stays one
    a, b = centred[a], centred[b]
    layer = builder.add(layers.Binary, origin_of(op), [a, b], shape=op.shape, operation="mul")
    lines = Palette.combine(lambda p, q: Affine(p.gain * q.gain), a.lines, b.lines)
    return Value(layer, op.shape, unquantized=a.unquantized or b.unquantized, grown=True).meaning_lines(lines)


def _without_offset(builder: Builder, x: Value) -> Value:
    return builder.on_grid([x], (), through_zero=True)[0] if any(line.bias for line in x.lines.entries) else x


def _sum(op: ops.Binary, builder: Builder, a: Value, b: Value) -> Value:
    operands = _narrow_enough(builder, [builder.affine(a), builder.affine(b)])
    variable = any(x.variable_scale for x in operands)
    lines, origin = _lines_of_sum(operands, variable), origin_of(op)
    if not variable and (unit := _unit_for_all_positions(operands, lines)):
        lines = lines.map(lambda line: Affine(unit, line.bias))
        origin = replace(origin, approximation=f"multipliers rounded to {_BITS_BY_POSITION} bits")
    units, gains = lines.map(lambda line: Fraction(line.gain)), [1, 1]
    for side, x in enumerate(operands):
        factors, rounded = whole_factors(_gains(x), units)
        origin = replace(origin, approximation=origin.approximation or rounded)
        if factors.is_uniform and not variable:
            gains[side] = factors.entries[0]
        else:
            bits = _factor_bits(x, factors) if variable else MULTIPLIER_BITS
            scaled = builder.multiply(replace(x, trained=variable), factors, Composer(op.node, "gain"), bits)
            operands[side] = builder.remember(scaled.meaning_lines(units.map(Affine)))
    layer = builder.add(layers.Binary, origin, operands, shape=op.shape, operation="add", gains=tuple(gains))
    return Value(layer, op.shape, unquantized=any(x.unquantized for x in operands), grown=True).meaning_lines(lines)


def _factor_bits(x: Value, factors: Palette[int]) -> int:
    """An embedding that is added to a sum of others has a factor beyond the usual bits, which a reload can raise."""
    needed = max(map(abs, factors.entries)).bit_length()
    return (
        needed + GAIN_ROOM if needed >= MULTIPLIER_BITS and isinstance(x.layer, layers.Embedding) else MULTIPLIER_BITS
    )


def _lines_of_sum(operands: list[Value], variable: bool) -> Palette[Affine]:
    first, second = (x.type for x in operands)

    def unit(p: Number, q: Number) -> Number:
        exact = unit_of_sum((p, first), (q, second))
        return filling(exact, [p, q]) if variable else exact

    units = Palette.combine(unit, *map(_gains, operands))
    return Palette.combine(lambda p, q, gain: Affine(gain, p.bias + q.bias), *(x.lines for x in operands), units)


def _unit_for_all_positions(operands: list[Value], lines: Palette[Affine]) -> Fraction | None:
    """For gains that change with the position and must be rounded anyway, as those of rotary embeddings.

    With a unit for each position, the next requantizer would need a table of very wide multipliers.
    """
    units = lines.map(lambda line: Fraction(line.gain))
    by_position = any(size > 1 for size in units.index.shape[:-1])
    if not by_position or not any(whole_factors(_gains(x), units)[1] for x in operands):
        return None
    first, second = (x.type.magnitude for x in operands)
    unit = peak(line.gain for x in operands for line in x.lines.entries) / 2 ** (_BITS_BY_POSITION - 1)
    reaches = Palette.combine(lambda p, q: peak([p.gain * first, q.gain * second]), *(x.lines for x in operands))
    is_fine_enough = unit * (first + second) * 2**_KEPT_BITS_BY_POSITION <= min(filter(None, reaches.entries))
    return unit if is_fine_enough else None


def _narrow_enough(builder: Builder, operands: list[Value]) -> list[Value]:
    """Exact scales would pile up along a residual stream. Unquantized operands owe them nothing."""
    if any(x.variable_scale for x in operands):  # whatever their present scales, each gets a full multiplier
        return [builder.sized(x) if x.unquantized else x for x in operands]
    if not any(x.unquantized for x in operands) or _width_of_sum(operands) <= _WIDE_SUM:
        return operands
    operands = [builder.rounded(x) if x.unquantized and _has_odd_scale(x) else x for x in operands]
    if _width_of_sum(operands) <= _WIDEST_SUM:
        return operands
    return [builder.rounded(x) if x.unquantized else x for x in operands]


def _has_odd_scale(x: Value) -> bool:
    return not all(is_power_of_two(line.gain) for line in x.lines.entries)


def _width_of_sum(operands: list[Value]) -> int:
    first, second = (x.type for x in operands)

    def magnitude(p: Number, q: Number) -> int:
        reach = peak([p]) * first.magnitude + peak([q]) * second.magnitude
        return reach // unit_of_sum((p, first), (q, second))

    return max(Palette.combine(magnitude, *map(_gains, operands)).entries).bit_length() + 1


def _gains(x: Value) -> Palette[Number]:
    """Often they are far fewer than the lines, whose biases may change with the position."""
    return x.lines.map(lambda line: line.gain)
