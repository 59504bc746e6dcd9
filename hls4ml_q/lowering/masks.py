"""The rules for masks, and for checks at run time."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction

from hls4ml_q.ir import layers
from hls4ml_q.ir.attention_ops import Masked
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import ZERO
from hls4ml_q.ir.mask_ops import Checked, HasCode, Hide, NonFinite
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import IDENTITY, Affine, Chain, peak
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.arithmetic import constants_of
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.requantizers import Tables
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value

_FAR_BELOW = 24  # exp(-24) is less than any step of a softmax
_MOST_TABLED_SCORES = 1 << 10  # a larger mask is a table of bits, and not one of multipliers and biases


@lower_op.register
def _checked(op: Checked, builder: Builder, x: Value) -> Value:
    builder.forbid(x, op.test, op.node, op.fault)
    return x


@lower_op.register
def _non_finite(op: NonFinite, builder: Builder, x: Value) -> Value:
    return Value(x.layer, x.shape).meaning_lines(Palette.uniform(Affine(0)))


@lower_op.register
def _has_code(op: HasCode, builder: Builder, x: Value) -> Value:
    *steps, test = (Affine(1, -x.type.low - op.above_lowest), *ZERO)
    tested = Value(x.layer, x.shape, Palette.uniform(tuple(steps)))
    return builder.quantize(tested, Palette.uniform(test), origin_of(op))  # type: ignore[arg-type]


@lower_op.register
def _masked(op: Masked, builder: Builder, x: Value) -> Value:
    """A mask's own values would only widen the softmax, by up to 128 bits."""
    y = replace(x, waiting=(*x.waiting, op.node)).then(op.stages[0])
    pairs = Palette.combine(lambda chain, line: (chain, line.bias <= op.hides_from), y.meaning, op.stages[0])
    lowest = min((bounds(chain, x.type)[0] for chain, hides in pairs.entries if not hides), default=0)
    floor = math.floor(lowest) - _FAR_BELOW

    def lifted(pair: tuple[Chain, bool]) -> Chain:
        chain, hides = pair
        return (Affine(0, floor),) if hides and bounds(chain, x.type)[1] <= floor else chain

    meaning, shown = pairs.map(lifted), [chain for chain, hides in pairs.entries if not hides]
    if meaning.index.size > _MOST_TABLED_SCORES and len(shown) == 1 and len(meaning.entries) == 2:
        flags = _pattern(builder, x, pairs.map(lambda pair: pair[1]), op.node)
        hide = Hide(node=op.node, role="mask", shape=op.shape, level=-math.inf, margin=_FAR_BELOW)
        return _hide(hide, builder, replace(y, meaning=Palette.uniform(shown[0])), flags)
    return replace(y, meaning=meaning)


def _pattern(builder: Builder, x: Value, hidden: Palette[bool], node: str) -> Value:
    """A table of one bit for each place, which is read in step with `x`."""
    tables = Tables(hidden.index, x.shape)
    values = tables.of([[int(not hides)] for hides in hidden.entries], keep_entries=True)
    fields = {"row_class": tables.rows, "column_class": tables.columns, "range": IntType(0, 1), "first": x.type.low}
    layer = builder.add(layers.Lookup, Composer(node, "pattern"), [x], shape=x.shape, values=values, **fields)
    return builder.remember(Value(layer, x.shape)).meaning_lines(Palette.uniform(Affine(-1, 1)))


@lower_op.register
def _hide(op: Hide, builder: Builder, x: Value, hidden: Value) -> Value:
    """The codes count from the masks' level, so clearing one masks it."""
    if not builder.ranges.real_ends(hidden).any():
        return x
    x = builder.for_port(x) if op.at_output else builder.affine(x)
    if not x.unquantized or not all(line.gain for line in x.lines.entries):
        (x,) = builder.on_grid([x], range(len(x.shape)))
    level = _beyond_all(builder, x, op)
    origins = x.lines.map(lambda line: round((level - line.bias) / Fraction(line.gain)))
    if x.unquantized:
        lines = x.lines.map(lambda line: Affine(line.gain, level))
    else:  # on its own grid, it stays exact
        lines = Palette.combine(lambda line, origin: Affine(line.gain, line.exact(origin)), x.lines, origins)
    whole, build = Palette.uniform(IDENTITY), Composer(op.node, "level")
    counted = builder.regrid(x.meaning_lines(origins.map(lambda origin: Affine(1, -origin)), waiting=()), whole, build)
    shown = hidden.then(Palette.uniform(Affine(-1, 1)))
    bound = level - Fraction(math.copysign(op.margin / 2, op.level)) if op.at_output else None
    y = Value(counted.layer, op.shape, unquantized=x.unquantized, grown=x.grown and not op.at_output, mask_bound=bound)
    if constants := constants_of(shown):
        return y.meaning_lines(Palette.combine(lambda line, on: Affine(line.gain * on, line.bias), lines, constants))
    shown = builder.regrid(replace(shown, waiting=()), whole, Composer(op.node, "shown"))
    layer = builder.add(layers.Binary, origin_of(op), [counted, shown], shape=op.shape, operation="mul")
    return y.meaning_lines(lines, layer=layer)


def _beyond_all(builder: Builder, x: Value, op: Hide) -> Fraction:
    ends = builder.ranges.real_ends(x)
    lowest, highest = Fraction(ends.min()), Fraction(ends.max())
    gap = max(Fraction(op.margin), (highest - lowest) / 256, 2 * peak(line.gain for line in x.lines.entries))
    grain = Fraction(2) ** (math.frexp(gap)[1] - 1)  # a short number keeps an output's port on its grid
    return math.floor((lowest - gap) / grain) * grain if op.level < 0 else math.ceil((highest + gap) / grain) * grain
